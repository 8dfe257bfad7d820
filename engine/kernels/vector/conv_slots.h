/* Which of an output channel's weights belongs in which slot. */
#pragma once

#include "engine/kernels/vector/conv.h"

struct slot_map {
    int32_t slots;       /* of a group's bundles */
    int32_t *sources;    /* by output phase, slot and lane: the weight's index, or NO_WEIGHT */
    uint32_t *positions; /* by slot, within its slab */
};

bool slot_map_create(struct pool *pool, const struct layer *layer, const struct conv_layout *layout,
                     struct slot_map *map, struct error *err);
