/*
 * Caffe-SSD's Normalize: each pixel's channels, or the whole tensor, divided by their length. The
 * loops are here so that each set of kernels compiles them for its own instructions.
 */
#pragma once

#include <string.h>

#include "engine/kernels/kernel.h"

/* A channel's accumulators, then an inverse length and a sum of squares for each pixel. */
static inline uint64_t normalize_scratch_bytes(struct shape shape)
{
    return (uint64_t)shape_area(shape) * (sizeof(int32_t) + sizeof(float) + sizeof(uint64_t));
}

/* The input's Q cancels out. A vector of zeros stays zeros. */
float normalize_inverse_length(uint64_t squares);

/* From an element over its length to its accumulator. */
static inline float normalize_scale(const struct layer *layer, size_t channel)
{
    const struct params *scales = &layer->factors;
    return params_float(scales, scales->count == 1 ? 0 : channel) * ((float)scales->q / 256);
}

static inline void normalize_find_lengths(const struct layer_call *call)
{
    const struct tensor input = *call_input(call, 0);
    size_t area = shape_area(input.shape);
    float *inverses = (float *)call->scratch + area;
    uint64_t *restrict squares = (uint64_t *)call->scratch + area, total = 0;
    memset(squares, 0, area * sizeof *squares);
    const uint8_t *restrict in = call->in[0];
    for (int32_t c = 0; c < input.shape.c; c++, in += area) {
        for (size_t i = 0; i < area; i++) {
            int value = element_value(input.dtype, in[i]);
            squares[i] += (uint32_t)(value * value);
        }
    }
    for (size_t i = 0; i < area; i++)
        total += squares[i];
    float whole = normalize_inverse_length(total);
    for (size_t i = 0; i < area; i++)
        inverses[i] = call->layer->across_pixels ? whole : normalize_inverse_length(squares[i]);
}

static inline void normalize_accumulate(const struct layer_call *call, size_t channel,
                                        int32_t *restrict accumulators)
{
    const struct tensor input = *call_input(call, 0);
    size_t area = shape_area(input.shape);
    const uint8_t *in = call->in[0] + channel * area;
    const float *inverses = (const float *)call->scratch + area;
    float scale = normalize_scale(call->layer, channel);
    for (size_t i = 0; i < area; i++)
        accumulators[i] =
            rounded_accumulator((float)element_value(input.dtype, in[i]) * inverses[i] * scale);
}
