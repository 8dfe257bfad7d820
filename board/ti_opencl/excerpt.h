/*
 * A layer group as a network of its own. TI's firmware is given a whole net.bin, so this is how it
 * runs part of a network that has layers which it does not know, or too many.
 */
#pragma once

#include "engine/backend.h"

/* What the firmware calls a tensor. */
struct ti_tensor_name {
    int32_t id, layer; /* its dataId and its producer */
};

struct ti_excerpt {
    struct net *net;
    struct layer_set layers; /* the group's, in that network */
};

/* Also fills in `names` for the tensors of the whole network that the group takes or makes. */
bool ti_excerpt_make(struct pool *pool, const struct group_spec *spec, struct ti_excerpt *excerpt,
                     struct ti_tensor_name *names, struct error *err);
