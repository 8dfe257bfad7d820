/* TI's models in the test data, as listed in tidl/expected/index.tsv. */
#pragma once

#include "engine/model/net_file.h"

struct ti_model {
    const char *name;
    struct net_files files;
    struct net *net;
    const uint8_t *frame;
};

/* Skips the calling test without the data, and fails it if there is no such model. */
struct ti_model ti_model_named(struct pool *pool, const char *name);

/* The network of a model by its name, or of a net.bin without weights by its path under tidl/. */
struct net *ti_net(struct pool *pool, const char *name_or_path);

/* The whole of a file under tidl/ in the test data. */
struct bytes ti_file(struct pool *pool, const char *path);
