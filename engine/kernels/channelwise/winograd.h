/*
 * Winograd's convolution F(4x4, 3x3), exact in integers. A *tile* of 4x4 outputs takes 36 products
 * for each input plane in place of 144: inputs and weights are each transformed to 6x6 *points*,
 * multiplied point by point and summed over the planes, and the sums are transformed back.
 *
 * The usual fractions are scaled away. Signed bytes grow at most 100 times and weights 49 times, so
 * both fit 16 bits. The sums wrap in 32 bits, and come back as up to 576 times the output. The
 * factor 9 has an inverse modulo 2^32. The factor 64 costs the six top bits, so the output is exact
 * if it fits 26, which the weights must guarantee.
 *
 * A larger kernel, or one with a stride of two, is cut into *pieces* of at most 3x3 taps. Each
 * piece of each input channel is a *plane*. With a dilation, tiles interleave.
 *
 * The work is cut up into these, and into the blocks of loops.h:
 *
 *   patch    a rectangle of tiles, whose inputs are transformed together
 *   chunk    the tiles whose sums fit the registers
 *   section  a group, or as many small groups as fit a block
 *   slab     the planes whose transformed weights are at hand at once
 *
 * Transformed weights would take eight bytes for each. Transforming a slab of them for each patch
 * is no slower than fetching that much, so a layer holds only its weights, as words.
 */
#pragma once

#include "engine/kernels/channelwise/loops.h"
#include "engine/kernels/isa.h"

/*
 * Takes the layer if it is exact for these weights, and is predicted to cost less than `rival`.
 * Otherwise it leaves `kernel` as it is.
 */
bool winograd_convolution(const struct kernel_request *request,
                          const struct channelwise_loops *loops, double rival,
                          struct kernel *kernel, struct error *err);
