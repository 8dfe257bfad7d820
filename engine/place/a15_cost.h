/* What the engine's NEON kernels cost, from the counts of tests/bench/a15.sh. */
#pragma once

#include "engine/model/net.h"

/* For each multiply-accumulate of a dense convolution. */
#define A15_DENSE_INSTRUCTIONS 0.27

/* The instructions of one frame. `measures` says that the layer's range is taken from the frame. */
double a15_instructions(const struct net *net, const struct layer *layer, struct layer_work work,
                        bool measures);
