/* A set of layer indexes. A zeroed one is empty. */
#pragma once

#include "engine/model/net.h"

struct layer_set {
    uint32_t bits[NET_MAX_LAYERS / 32];
};

static inline bool layer_set_has(const struct layer_set *set, int layer)
{
    return set->bits[layer / 32] >> (layer % 32) & 1;
}

static inline void layer_set_add(struct layer_set *set, int layer)
{
    set->bits[layer / 32] |= UINT32_C(1) << (layer % 32);
}

/* The first member from `layer` on, or NET_MAX_LAYERS. */
static inline int layer_set_next(const struct layer_set *set, int layer)
{
    while (layer < NET_MAX_LAYERS && !layer_set_has(set, layer))
        layer++;
    return layer;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): `layer` is declared here */
#define FOR_EACH_LAYER(layer, set)                                   \
    for (int layer = layer_set_next(set, 0); layer < NET_MAX_LAYERS; \
         layer = layer_set_next(set, layer + 1))
/* NOLINTEND(bugprone-macro-parentheses) */

/* Every layer that computes: all but the Data layers. */
struct layer_set net_all_layers(const struct net *net);

/* Whether a layer of the set reads the tensor and none of them produces it. */
bool layer_set_takes(const struct net *net, const struct layer_set *set, int tensor);

/* Whether a layer of the set produces the tensor and one outside, Data included, reads it. */
bool layer_set_gives(const struct net *net, const struct layer_set *set, int tensor);
