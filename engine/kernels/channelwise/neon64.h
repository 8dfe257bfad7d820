/* What neon32.h has in assembly, for 64-bit ARM. */
#pragma once

#include <arm_neon.h>

#include "engine/kernels/channelwise/vectors.h"

enum { CHUNK_TILES = 4 };

/* Interleaving the two halves three times over brings every word to its place. */
ALWAYS_INLINE void transpose_words(words v[8])
{
    UNROLLED for (int round = 0; round < 3; round++)
    {
        uint16x8x2_t zipped[4];
        UNROLLED for (int i = 0; i < 4; i++) zipped[i] =
            vzipq_u16((uint16x8_t)v[i], (uint16x8_t)v[i + 4]);
        UNROLLED for (int i = 0; i < 8; i++) v[i] = (words)zipped[i / 2].val[i % 2];
    }
}

ALWAYS_INLINE int16x8_t join_narrowed(int32x4_t first, int32x4_t second)
{
    return vqmovn_high_s32(vqmovn_s32(first), second);
}

ALWAYS_INLINE void add_tap(sums totals[2], words pixel, int16x8_t weights)
{
    totals[0] += (sums)vmull_s16(vget_low_s16((int16x8_t)pixel), vget_low_s16(weights));
    totals[1] += (sums)vmull_high_s16((int16x8_t)pixel, weights);
}

/* It multiplies whole chunks, and drops the tiles that do not exist. */
static void multiply(const struct product *product)
{
    struct product p = *product;
    const uint8_t *weights = p.weights;
    for (size_t point = 0; point < PRODUCTS; point++, weights += WEIGHT_POINT_GAP) {
        fetch_ahead(&p);
        sums totals[CHUNK_TILES][2] = {0}, *to = (sums *)p.sums + 2 * point;
        for (size_t plane = 0; plane < (size_t)p.planes; plane++) {
            const int16_t *inputs =
                (const void *)(p.inputs + point * p.point_apart + plane / LANES * p.vector_apart);
            const words weight = (words)take(&weights, VECTOR_BYTES);
            UNROLLED for (size_t i = 0; i < CHUNK_TILES; i++)
                add_tap(totals[i], weight, vld1q_dup_s16(inputs + i * LANES + plane % LANES));
        }
        for (int32_t i = 0; i < p.tiles; i++, to += 2 * PRODUCTS)
            for (int half = 0; half < 2; half++)
                to[half] = p.adds ? to[half] + totals[i][half] : totals[i][half];
    }
}
