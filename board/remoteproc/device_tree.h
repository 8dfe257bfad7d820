/* What the running kernel's device tree says about memory. Paths are folders in sysfs. */
#pragma once

#include "board/remoteproc/rproc.h"
#include "board/remoteproc/sysfs.h"

#define DEVICE_TREE "/sys/firmware/devicetree/base"
#define RESERVED_MEMORY DEVICE_TREE "/reserved-memory"

/* A range before it is known to fit 32 bits. */
struct extent {
    uint64_t address, size;
};

static inline bool extent_overlaps(struct extent a, struct extent b)
{
    return a.address < b.address + b.size && b.address < a.address + a.size;
}

static inline bool extent_covers(struct extent outer, struct extent inner)
{
    return inner.address >= outer.address &&
           inner.address + inner.size <= outer.address + outer.size;
}

/* The range of a child of reserved-memory. */
bool device_tree_read_extent(const char *node, struct extent *extent, struct error *err);

/* The first enabled reservation that overlaps the range, other than the shared region's own. */
bool device_tree_find_overlap(const char *root, struct extent extent, struct sysfs_path *node);

/* The pool from which the kernel takes a processor's image, rings and message buffers. */
bool device_tree_find_pool(const struct rproc *rproc, struct extent *pool, struct error *err);

/* Also true if the tree lists no memory at all. */
bool device_tree_is_ram(const char *root, struct extent extent);
