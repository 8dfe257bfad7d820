/* A plan with its memory, for tools and tests that run a whole network frame by frame. */
#pragma once

#include "engine/run/plan.h"

struct runner {
    const struct net *net;
    const struct plan *plan;
    struct run run; /* after runner_run: the results in `tensors`, and the `samples` */
};

struct runner_options {
    enum range_mode range;
    const struct isa *isa;     /* NULL for the best */
    bool keep_all;             /* keep every layer's output, not only the network's */
    struct run_helper *helper; /* may be NULL */
};

struct runner *runner_create(struct pool *pool, const struct net *net,
                             struct runner_options options, struct error *err);

/* Runs one raw frame of net_frame_bytes(). The input slots point into it afterwards. */
void runner_run(struct runner *runner, const uint8_t *frame);

/* Points the slots of the network's inputs into a raw frame, and sets their Qs. */
void runner_bind_frame(const struct net *net, struct tensor_slot *slots, const uint8_t *frame);
