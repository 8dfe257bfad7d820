/*
 * How much each channel matters to the results, measured by backpropagation. Random signs go back
 * from the results, so the mean square of a gradient is the squared error that noise there causes.
 * Estimates from the weights alone are often wrong by a factor of a hundred, since trained filters
 * cancel most of their signal and none of its noise.
 */
#pragma once

#include "client/import/import.h"
#include "client/import/quantise/frames.h"
#include "client/import/quantise/profile.h"

/* Follows observe_pictures, and runs an even spread of the frames. */
bool sensitivity_measure(struct profile *profile, const struct lowered *lowered,
                         struct frame_choices frames, struct import_progress progress,
                         struct error *err);
