/*
 * Running a group of layers. Planning packs the weights and lays out the arena; a run then neither
 * allocates nor calls the operating system, and cannot fail. A plan is immutable, so any number of
 * threads may run it at once, each with an arena of its own.
 */
#pragma once

#include "engine/kernels/isa.h"
#include "engine/model/layer_set.h"

enum range_mode {
    RANGE_STORED, /* the ranges in the file: TI's first frame, bit for bit */
    RANGE_FRAME,  /* each layer's range from the frame itself */
};

/* "stored" or "frame". */
const char *range_mode_name(enum range_mode mode);
bool range_mode_named(const char *name, enum range_mode *mode, struct error *err);

enum { ARENA_ALIGNMENT = 64 };

/*
 * Where one tensor of one frame is; a frame has an array of these, indexed like net.tensors.
 * The caller gives memory to the tensors that the group takes and gives, and to any other that it
 * wants to see, as for a trace. That memory is tensor_bytes() long, with any alignment, and kernels
 * stay within it. Tensors left NULL live in the arena.
 */
struct tensor_slot {
    uint8_t *data;
    int32_t q; /* the caller sets it for the tensors taken; a run sets it for all it produces */
};

/* What a run saw in one layer; an array of these is indexed like net.layers. */
struct layer_sample {
    uint64_t ticks;              /* of the run's clock */
    int32_t low, high;           /* the accumulator range used; 0, 0 in a layer that has none */
    uint32_t saturated, sampled; /* of `sampled` outputs, those at an end where values clip */
};

struct run {
    struct tensor_slot *tensors;
    uint8_t *arena;               /* plan_arena_bytes() long, aligned; holds nothing between runs */
    struct layer_sample *samples; /* may be NULL; only the group's layers are written */
    uint64_t (*clock)(void);      /* may be NULL */
    bool count_saturation;        /* looks at a few thousand outputs of each layer that can clip */
    struct run_helper *helper;    /* may be NULL; ignored unless the plan is `helped` */
};

struct plan_options {
    const struct layer_set *layers; /* NULL for the whole network */
    enum range_mode range;
    const struct isa *isa;
    bool helped; /* runs may bring a helper, for which the arena is a little larger */
};

/*
 * The network must be valid and outlive the plan. Its tensors' ranges are read on every run, so
 * calibration may change them between runs; but an arena has room to measure a range only where
 * the mode is RANGE_FRAME or the layer was uncalibrated when planned.
 */
struct plan *plan_create(struct pool *pool, const struct net *net, struct plan_options options,
                         struct error *err);

size_t plan_arena_bytes(const struct plan *plan);

/* An arena for the plan, on huge pages if it is large. */
uint8_t *plan_alloc_arena(struct pool *pool, const struct plan *plan, struct error *err);

void plan_run(const struct plan *plan, const struct run *run);
