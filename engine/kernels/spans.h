/*
 * BatchNorm, Bias, EltWise, Concat and ChannelProduct are made of *spans*: runs of outputs that one
 * formula covers. A span is a channel, one input of a Concat, or a whole EltWise.
 */
#pragma once

#include "engine/kernels/kernel.h"

/* Each term is an input times a factor. `op` joins the terms, and then come the bias and slope. */
struct span {
    size_t length;
    int terms;
    const uint8_t *in[LAYER_MAX_TENSORS];
    enum dtype dtypes[LAYER_MAX_TENSORS];
    int32_t factors[LAYER_MAX_TENSORS];
    enum eltwise_op op;
    int32_t bias;
    bool has_slope;
    int32_t slope;
    uint8_t *out;
};

typedef void span_fn(const struct span *span, void *context);

/* In the order of the outputs. */
void spans_visit(const struct layer_call *call, span_fn *visit, void *context);

/* Such a span has its extremes where its input has. */
static inline bool span_is_monotonic(const struct span *span)
{
    return span->terms == 1 && span->slope >= 0;
}

/* The range of a monotonic span's accumulators, from that of its input's elements. */
struct range span_range(const struct span *span, struct range elements);
