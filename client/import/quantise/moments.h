/*
 * Noise does not average out through a ReLU or a table: it moves a channel's mean and variance, and
 * later layers amplify that. So each layer with weights is scaled and shifted to give the float
 * model's moments from the input that it really gets, as if its BatchNorm were estimated again.
 * Restoring only the means would make scores fade, since a signal that has come out slightly small
 * would meet the next ReLU's full threshold.
 */
#pragma once

#include "client/import/quantise/batch.h"
#include "client/import/quantise/profile.h"

/* An output before its activation becomes scale * x + shift, in the source model's units. */
struct moment_fit {
    double scale, shift;
};

/* One for each output channel of a node whose input is the network's `tensor` in the batch. */
struct moment_fit *moments_fit(struct pool *pool, const struct profile *profile,
                               const struct node *node, const struct batch *batch, int tensor,
                               struct error *err);
