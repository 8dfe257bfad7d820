/* How a plan calls the code for one layer. */
#pragma once

#include "engine/kernels/arithmetic.h"

/* A second thread that a run may share its larger layers with. */
struct run_helper {
    /*
     * Calls work(context, 0) on this thread, and meanwhile work(context, 1) on another if one is
     * idle. Returns when those that began have returned. The two divide the work as they go, so the
     * second may begin late or never.
     */
    void (*share)(struct run_helper *helper, void (*work)(void *context, int worker),
                  void *context);
};

/* One layer on one frame. Inputs, outputs and scratch do not overlap. */
struct layer_call {
    const struct net *net;
    const struct layer *layer;
    const uint8_t *in[LAYER_MAX_TENSORS];
    uint8_t *out[LAYER_MAX_TENSORS];
    int32_t input_qs[LAYER_MAX_TENSORS];
    const struct kernel *kernel;
    void *scratch; /* aligned for vectors */

    int64_t acc_q; /* 0 if the layer does not requantise */
    /* If set, the kernel measures the accumulators' range and calls call_set_range before it
     * writes its output. Otherwise `requant` is ready. */
    bool measure;
    struct requant requant;

    struct run_helper *helper; /* only for a kernel that was requested as `helped` */
};

struct kernel {
    void (*run)(struct layer_call *call);
    uint64_t scratch_bytes;
    const struct microkernels *micro; /* of a vector kernel */
    const void *packed;               /* what a vector kernel prepared at load */
};

/* Takes the least and greatest accumulator, from before the activation. */
static inline void call_set_range(struct layer_call *call, struct range seen)
{
    struct range passed = arith_activation_range(call->net, call->layer, call->acc_q);
    struct range range = {CLAMP(seen.low, passed.low, passed.high),
                          CLAMP(seen.high, passed.low, passed.high)};
    call->requant = arith_requant_for(call->net, call->layer, call->acc_q, range);
}

static inline const struct tensor *call_input(const struct layer_call *call, int i)
{
    return layer_input(call->net, call->layer, i);
}

static inline const struct tensor *call_output(const struct layer_call *call, int i)
{
    return layer_output(call->net, call->layer, i);
}

/* The greatest output of a ReLU layer. */
static inline int32_t relu_highest(const struct layer_call *call)
{
    int32_t highest = dtype_highest(call_output(call, 0)->dtype);
    return call->layer->activation == ACT_RELU6 ? MIN(highest, 6 * call->input_qs[0] >> 8)
                                                : highest;
}

/* The plain kernel of a validated layer. Every other kernel gives its bytes. */
struct kernel reference_kernel(const struct net *net, const struct layer *layer);
