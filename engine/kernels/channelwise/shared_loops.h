/*
 * The loops that are the same on every instruction set, compiled once for each. Its file first
 * defines these, where a *segment* is 16 bytes of a vector:
 *
 *   PAIRING                  how many words an instruction multiplies and adds into one sum
 *   load_segments            a vector from segments at equal distances, and store_segments back
 *   transpose_words          eight vectors, as an 8x8 matrix in each segment
 *   even_bytes               of two vectors
 *   times, times_six, greater_sums
 *   narrow_two_pixels        four vectors of accumulators, to words with a byte of each pixel;
 *                            with lanes_for and struct narrowing_lanes
 */
#pragma once

#include "engine/kernels/channelwise/moves.h"
#include "engine/kernels/channelwise/winograd_transforms.h"

#define SHARED_LOOPS                                                              \
    .lanes = LANES, .pairing = PAIRING, .pad = pad, .interleave = interleave,     \
    .transform_inputs = transform_inputs, .transform_weights = transform_weights, \
    .transform_outputs = transform_outputs, .pool = pool, .narrow = narrow, .copy = copy
