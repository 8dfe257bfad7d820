/*
 * Rounding weights so that their errors cancel. Neighbouring taps and related channels carry much
 * the same signal, so what one weight loses the next can make up for.
 */
#pragma once

#include "client/import/quantise/batch.h"
#include "client/import/quantise/encode.h"

/*
 * Stores all weights, and replaces each by what it lost. A zero stays zero. The node's input is the
 * network's `tensor` in the batch.
 */
bool rounding_store_weights(struct pool *scratch, const struct encoding *encoding,
                            const struct graph *graph, const struct node *node,
                            const struct batch *batch, int tensor, float *weights,
                            struct error *err);
