/* net.bin and param.bin. */
#pragma once

#include "engine/model/net.h"

enum net_layout { NET_LAYOUT_NEW /* TIDL API 1.3 and later */, NET_LAYOUT_OLD };

enum { NET_FILE_SIZE_NEW = 484384, NET_FILE_SIZE_OLD = 483364 };

/* Also that of a longer network, whose file has the new layout with a record for each layer. */
bool net_file_size_is_known(size_t size);

struct net_files {
    struct bytes net, param;
};

/* Reads and validates a pair. The network points into `files.param`, which must outlive it. */
struct net *net_read(struct pool *pool, struct net_files files, struct error *err);

/* Reads and validates a net.bin alone. */
struct net *net_read_graph(struct pool *pool, struct bytes net_file, struct error *err);

/* Writes a validated network as TI's firmware expects it. */
bool net_write(struct pool *pool, const struct net *net, enum net_layout layout,
               struct net_files *files, struct error *err);

/* Where a layer's layersGroupId and coreID lie in a net.bin of the new layout. */
size_t net_file_group_offset(int layer);
size_t net_file_core_offset(int layer);
