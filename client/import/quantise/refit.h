/*
 * Part of the error that reaches a layer follows from what the layer reads, above all that of
 * earlier weights. So a convolution's weights are fitted anew, by least squares, to give the float
 * model's outputs from the 8-bit input.
 */
#pragma once

#include "client/import/quantise/batch.h"
#include "client/import/quantise/profile.h"

/* Picks the layers, and gives their outputs room for `targets` from so many sampled frames. */
bool refit_prepare(struct pool *pool, const struct profile *profile, size_t frames,
                   struct error *err);

/* Keeps its targets of a tensor's float values, before the activation. Threads may do so at once.
 */
void refit_note_frame(const struct profile *profile, int tensor, size_t frame, const float *values);

/*
 * Gives a copy of a picked node new weights and biases, in the pool. Its input is the network's
 * `tensor` in the batch. Any other node stays as it is.
 */
bool refit_weights(struct pool *pool, const struct profile *profile, struct node *node,
                   const struct batch *batch, int tensor, struct error *err);
