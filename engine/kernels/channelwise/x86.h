/*
 * What AVX2 and AVX-512 have in common. Each first defines `native`, X86 for the names of its
 * intrinsics, CHUNK_TILES and add_dots.
 */
#pragma once

#include <string.h>

#include "engine/kernels/channelwise/vectors.h"

enum { PAIRING = 2 };

/* Of a constant factor, GCC would make several shifts and sums. */
ALWAYS_INLINE native hidden(native value)
{
    __asm__("" : "+v"(value));
    return value;
}

ALWAYS_INLINE words times_six(words value)
{
    return value * (words)hidden(X86(set1_epi16)(6));
}

ALWAYS_INLINE sums times(sums value, uint32_t factor)
{
    return value * (sums)hidden(X86(set1_epi32)((int32_t)factor));
}

ALWAYS_INLINE sums greater_sums(sums a, sums b)
{
    return (sums)X86(max_epi32)((native)a, (native)b);
}

ALWAYS_INLINE void transpose_words(words v[8])
{
    native pairs[8], fours[8];
    UNROLLED for (int i = 0; i < 8; i += 2)
    {
        pairs[i] = X86(unpacklo_epi16)((native)v[i], (native)v[i + 1]);
        pairs[i + 1] = X86(unpackhi_epi16)((native)v[i], (native)v[i + 1]);
    }
    UNROLLED for (int i = 0; i < 4; i++)
    {
        int from = i / 2 * 4 + i % 2;
        fours[2 * i] = X86(unpacklo_epi32)(pairs[from], pairs[from + 2]);
        fours[2 * i + 1] = X86(unpackhi_epi32)(pairs[from], pairs[from + 2]);
    }
    UNROLLED for (int i = 0; i < 4; i++)
    {
        v[2 * i] = (words)X86(unpacklo_epi64)(fours[i], fours[i + 4]);
        v[2 * i + 1] = (words)X86(unpackhi_epi64)(fours[i], fours[i + 4]);
    }
}

struct narrowing_lanes {
    native low, high;
    sums factor, rounding;
};

static struct narrowing_lanes lanes_for(const struct narrowing *narrowing)
{
    return (struct narrowing_lanes){X86(set1_epi32)(narrowing->low),
                                    X86(set1_epi32)(narrowing->high), (sums){0} + narrowing->factor,
                                    (sums){0} + narrowing->rounding};
}

ALWAYS_INLINE words narrow_two_pixels(const uint8_t **from, const struct narrowing_lanes *with)
{
    native scaled[4];
    UNROLLED for (int i = 0; i < 4; i++)
    {
        native clamped =
            X86(min_epi32)(X86(max_epi32)((native)take(from, VECTOR_BYTES), with->low), with->high);
        scaled[i] = (native)(((sums)clamped * with->factor + with->rounding) >> 24);
    }
    return (words)X86(packus_epi32)(scaled[0], scaled[1]) |
           (words)X86(packus_epi32)(scaled[2], scaled[3]) << 8;
}

/* It needs all of the above. */
#include "engine/kernels/channelwise/shared_loops.h"

/* One point. Two planes of a tile are broadcast, and meet both halves of the block. */
ALWAYS_INLINE void multiply_point(const struct product *p, const uint8_t *inputs,
                                  const uint8_t *weights, sums *to, int tiles)
{
    enum { TILE_APART = 2 * PRODUCTS };
    sums totals[CHUNK_TILES][2];
    UNROLLED for (int i = 0; i < tiles; i++) totals[i][0] = totals[i][1] = (sums){0};
    for (int32_t left = p->planes; left > 0; left -= LANES, inputs += p->vector_apart) {
        const uint8_t *pair = inputs, *end = pair + MIN(left, LANES) * sizeof(int16_t);
        do {
            native first = (native)take(&weights, VECTOR_BYTES),
                   second = (native)take(&weights, VECTOR_BYTES);
            UNROLLED for (int i = 0; i < tiles; i++)
            {
                int32_t both;
                memcpy(&both, pair + i * VECTOR_BYTES, sizeof both);
                const native pairs = X86(set1_epi32)(both);
                totals[i][0] = add_dots(totals[i][0], pairs, first);
                totals[i][1] = add_dots(totals[i][1], pairs, second);
            }
            pair += sizeof(int32_t);
        } while (pair < end);
    }
    if (p->adds) {
        UNROLLED for (int i = 0; i < tiles; i++)
        {
            totals[i][0] += to[i * TILE_APART];
            totals[i][1] += to[i * TILE_APART + 1];
        }
    }
    UNROLLED for (int i = 0; i < tiles; i++)
    {
        to[i * TILE_APART] = totals[i][0];
        to[i * TILE_APART + 1] = totals[i][1];
    }
}

ALWAYS_INLINE void multiply_tiles(const struct product *given, int tiles)
{
    struct product p = *given;
    const size_t apart = weight_point_bytes(p.planes, LANES);
    _Pragma("GCC unroll 1") for (size_t point = 0; point < PRODUCTS; point++)
    {
        fetch_ahead(&p);
        multiply_point(&p, p.inputs + point * p.point_apart, p.weights + point * apart,
                       (sums *)p.sums + 2 * point, tiles);
    }
}

static void multiply(const struct product *product)
{
    UNROLLED for (int tiles = 1; tiles <= CHUNK_TILES; tiles++)
    {
        if (product->tiles == tiles)
            multiply_tiles(product, tiles);
    }
}
