/*
 * The C66x kernels, which run one layer at a time on a core. engine/dsp cuts a layer into tiles for
 * L1 and L2, and gives a convolution the kernel with the fewest estimated cycles:
 *
 *   dense   16 products a cycle, with the weights read from param.bin. It suits layers where more
 *           than about half of them are not zero.
 *   sparse  7.1, skipping each zero. It adds in 16 bits and widens whenever the weights' sizes add
 *           up to 257, so it suits small weights.
 *   pairs   6. For depthwise layers, sums of tensors, and very sparse layers with large weights.
 *
 * A deconvolution is a convolution for each phase of its stride. Past 3 MB its weights are split
 * into phases anew in each frame, which is up to three times slower. In range mode `frame` a layer
 * keeps its accumulators in DDR until its range is known, in 16 bits where they fit, or else
 * computes twice if that is quicker.
 *
 * SoftMax and DetectionOutput run the reference kernels. So do, many times slower, layers with
 * weights beyond 16 bits, windows of more than 1,024 taps or 16 phases of a stride, and resizing
 * to more than 2,048 columns.
 */
#pragma once

#include "engine/kernels/isa.h"

extern const struct isa isa_c66x;
