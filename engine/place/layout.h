/*
 * The working form of a placement, private to this folder. It needs no allocation, so that `auto`
 * can try thousands. Layers are first assigned to groups, by label; arranging
 * then finds an order in which those groups can run, and splits any that have none.
 */
#pragma once

#include "engine/place/target.h"

/* Where each layer may run, and its time there. */
struct layer_costs {
    const struct net *net;
    const struct place_target *target;
    struct layer_set layers;
    unsigned allowed[NET_MAX_LAYERS]; /* a KIND_BIT for each kind that gets it right */
    uint64_t cost_ns[NET_MAX_LAYERS][CORE_KIND_COUNT];
};

void layout_init_costs(struct layer_costs *costs, const struct net *net,
                       const struct place_target *target);

/* `wanted` if the layer is allowed there or nowhere; otherwise the fastest kind that it may use. */
enum core_kind layout_kind_for(const struct layer_costs *costs, int layer, enum core_kind wanted);

enum { MAX_LABELS = NET_MAX_LAYERS + CORE_KIND_COUNT };

/* Layers with one label have one kind. */
struct assignment {
    int labels[NET_MAX_LAYERS];
    enum core_kind kinds[NET_MAX_LAYERS];
};

/* Joins the layer to the others that have nothing but their kind in common. */
static inline void layout_set_kind(struct assignment *assignment, int layer, enum core_kind kind)
{
    assignment->labels[layer] = NET_MAX_LAYERS + (int)kind;
    assignment->kinds[layer] = kind;
}

struct layout_group {
    enum core_kind kind;
    int first_layer;
    int takes, gives;  /* tensors */
    uint64_t stage_ns; /* its layers, and fetching what it takes from other groups */
};

struct layout {
    int group_of[NET_MAX_LAYERS]; /* NO_GROUP for a Data layer */
    struct layout_group groups[NET_MAX_LAYERS];
    int group_count;
};

void layout_arrange(const struct layer_costs *costs, const struct assignment *assignment,
                    struct layout *layout);

/* The first group with more tensors at its edge than TI's library takes, or NO_GROUP. */
int layout_oversized_group(const struct layer_costs *costs, const struct layout *layout);

/* Splits groups until none is oversized. */
void layout_split_oversized(const struct layer_costs *costs, struct layout *layout);

int layout_groups_on(const struct layout *layout, enum core_kind kind);

/* How many more groups of this kind there are than cores that can each hold only one. */
int layout_excess_groups(const struct layer_costs *costs, const struct layout *layout,
                         enum core_kind kind);

uint64_t layout_latency_ns(const struct layout *layout);
uint64_t layout_period_ns(const struct layer_costs *costs, const struct layout *layout);

/* The search behind `auto`. */
void layout_search(const struct layer_costs *costs, struct layout *best);
