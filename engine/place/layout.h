/*
 * The working form of a placement, private to this folder. It needs no allocation, so that `auto`
 * can try thousands. Layers are first labelled with the group that is wished for them; arranging
 * then finds an order in which those groups can run, and splits any that have none.
 */
#pragma once

#include "engine/place/target.h"

/* What is known of each layer before anything is placed. */
struct survey {
    const struct net *net;
    const struct place_target *target;
    struct layer_set layers;
    unsigned allowed[NET_MAX_LAYERS]; /* a KIND_BIT for each kind that gets it right */
    uint64_t cost_ns[NET_MAX_LAYERS][CORE_KIND_COUNT];
};

void survey_network(struct survey *survey, const struct net *net,
                    const struct place_target *target);

/* `wanted` if the layer is allowed there or nowhere; otherwise the fastest kind that it may use. */
enum core_kind survey_kind_for(const struct survey *survey, int layer, enum core_kind wanted);

enum { MAX_LABELS = NET_MAX_LAYERS + CORE_KIND_COUNT };

/* Layers with one label have one kind. */
struct wish {
    int labels[NET_MAX_LAYERS];
    enum core_kind kinds[NET_MAX_LAYERS];
};

/* Joins the layer to the others that have nothing but their kind in common. */
static inline void wish_for_kind(struct wish *wish, int layer, enum core_kind kind)
{
    wish->labels[layer] = NET_MAX_LAYERS + (int)kind;
    wish->kinds[layer] = kind;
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

void layout_arrange(const struct survey *survey, const struct wish *wish, struct layout *layout);

/* The first group with more tensors at its edge than TI's library takes, or NO_GROUP. */
int layout_crowded_group(const struct survey *survey, const struct layout *layout);

/* Splits groups until none is crowded. */
void layout_split_crowded(const struct survey *survey, struct layout *layout);

int layout_groups_on(const struct layout *layout, enum core_kind kind);

/* How many more groups of this kind there are than cores that can each hold only one. */
int layout_excess_groups(const struct survey *survey, const struct layout *layout,
                         enum core_kind kind);

uint64_t layout_latency_ns(const struct layout *layout);
uint64_t layout_period_ns(const struct survey *survey, const struct layout *layout);

/* The search behind `auto`. */
void layout_search(const struct survey *survey, struct layout *best);
