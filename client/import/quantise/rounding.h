/*
 * Rounding weights so that their errors cancel. Neighbouring taps and related channels carry much
 * the same signal, so what one weight loses the next can make up for.
 */
#pragma once

#include "client/import/quantise/encode.h"

/* A layer's 8-bit input in some frames, end to end. */
struct input_samples {
    const uint8_t *elements;
    enum dtype dtype;
    size_t frames;
};

/* Stores all weights, and replaces each by what it lost. Zeros stay zero. */
bool rounding_store_weights(struct pool *scratch, const struct encoding *encoding,
                            const struct graph *graph, const struct node *node,
                            struct input_samples samples, float *weights, struct error *err);
