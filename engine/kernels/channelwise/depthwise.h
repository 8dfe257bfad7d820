/* Depthwise convolution on AVX2 and NEON. */
#pragma once

#include "engine/kernels/channelwise/loops.h"
#include "engine/kernels/isa.h"

/* Leaves `kernel` as it is unless the layer has one input and one output for each of many groups.
 */
bool depthwise_convolution(const struct kernel_request *request,
                           const struct channelwise_loops *loops, struct kernel *kernel,
                           struct error *err);
