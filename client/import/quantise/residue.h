/*
 * Rounding does not average out where most values are smaller than a step: they all go to zero. The
 * mean of what a layer without weights gains so is measured, for the next one to take off.
 */
#pragma once

#include "client/import/quantise/batch.h"
#include "client/import/quantise/profile.h"

/* Sets `residue` in the layer's output channels. The batch has just run it, and holds its inputs.
 */
bool residue_measure(const struct profile *profile, const struct batch *batch,
                     struct float_runner *runner, const struct node *node, int layer,
                     struct error *err);
