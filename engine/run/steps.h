/* A plan's insides, between planning and running. */
#pragma once

#include "engine/run/plan.h"

struct step {
    int layer;
    bool can_measure, helped;
    bool holds_scores; /* one of which may be all that clips, and the one that matters */
    struct kernel kernel;
};

struct plan {
    const struct net *net;
    enum range_mode range;
    struct step *steps;
    int step_count;
    size_t *offsets; /* of each tensor in the arena */
    size_t scratch_offset, arena_bytes;
    bool helped;
};

/* Gives the steps' scratch, and the tensors that stay inside the group, their places. */
bool plan_lay_out_arena(struct plan *plan, const struct layer_set *layers, struct error *err);
