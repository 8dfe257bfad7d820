/* The optional offsets of ChannelProduct and StridedSlice, in the steps of one frame. */
#pragma once

#include "engine/kernels/kernel.h"

/* What a ChannelProduct adds to each accumulator of a channel that it multiplies by `factor`. */
static inline int32_t offsets_product_bias(const struct layer_call *call, size_t channel,
                                           int32_t factor)
{
    const struct params *offsets = &call->layer->factors;
    if (offsets->count == 0)
        return 0;
    float before = params_float(offsets, 2 * channel) * (float)factor;
    float after = params_float(offsets, 2 * channel + 1) * ((float)call->input_qs[1] / 256);
    return rounded_accumulator((before + after) * ((float)call->input_qs[0] / 256));
}

/* The byte that a StridedSlice gives outside its input. */
static inline uint8_t offsets_padding(const struct layer_call *call, size_t channel)
{
    const struct params *offsets = &call->layer->factors;
    if (offsets->count == 0)
        return 0;
    enum dtype dtype = call_input(call, 0)->dtype;
    int32_t steps =
        rounded_accumulator(params_float(offsets, channel) * ((float)call->input_qs[0] / 256));
    return (uint8_t)CLAMP(steps, dtype_lowest(dtype), dtype_highest(dtype));
}
