/* Winograd's three transforms. shared_loops.h says what they need. */
#pragma once

#include "engine/kernels/channelwise/vectors.h"

/* At the points 0, 1, -1, 2, -2 and infinity. Magnitudes grow at most tenfold. */
ALWAYS_INLINE void input_points(const uint8_t *from, size_t from_apart, uint8_t *to,
                                size_t to_apart)
{
    words d[POINTS];
    UNROLLED for (int i = 0; i < POINTS; i++) d[i] = (words)take(&from, from_apart);
    const words even = d[4] - d[2], odd = d[3] - d[1], twice_odd = odd + odd;
    const words near_even = d[4] - (d[2] << 2), near_odd = d[3] - (d[1] << 2);
    put(&to, (bytes)(((d[0] - d[2]) << 2) + even), to_apart);
    put(&to, (bytes)(near_even + near_odd), to_apart);
    put(&to, (bytes)(near_even - near_odd), to_apart);
    put(&to, (bytes)(even + twice_odd), to_apart);
    put(&to, (bytes)(even - twice_odd), to_apart);
    put(&to, (bytes)(d[5] - d[3] - (odd << 2)), to_apart);
}

static void transform_inputs(const uint8_t *staged, struct tiles tiles, uint8_t *to,
                             size_t point_apart)
{
    const size_t down = tiles.down * VECTOR_BYTES, across = tiles.across * VECTOR_BYTES;
    for (int32_t tile = 0; tile < tiles.count; tile++, to += VECTOR_BYTES) {
        const uint8_t *from = staged + (size_t)tiles.places[tile].staged * VECTOR_BYTES;
        bytes half[POINTS][POINTS];
        UNROLLED for (size_t x = 0; x < POINTS; x++)
            input_points(from + x * across, down, (uint8_t *)&half[0][x], sizeof half[0]);
        UNROLLED for (size_t y = 0; y < POINTS; y++) input_points(
            (uint8_t *)half[y], VECTOR_BYTES, to + y * POINTS * point_apart, point_apart);
    }
}

/* Each point is scaled to whole numbers. Magnitudes grow at most sevenfold. */
ALWAYS_INLINE void weight_points(const uint8_t *from, size_t from_apart, uint8_t *to,
                                 size_t to_apart)
{
    words g[TAPS];
    UNROLLED for (int i = 0; i < TAPS; i++) g[i] = (words)take(&from, from_apart);
    const words near = g[0] + g[2], far = g[0] + (g[2] << 2), twice = g[1] + g[1];
    put(&to, (bytes)times_six(g[0]), to_apart);
    put(&to, (bytes)(near + g[1]), to_apart);
    put(&to, (bytes)(near - g[1]), to_apart);
    put(&to, (bytes)(far + twice), to_apart);
    put(&to, (bytes)(far - twice), to_apart);
    put(&to, (bytes)times_six(g[2]), to_apart);
}

static void transform_weights(const uint8_t *taps, int32_t planes, uint8_t *to)
{
    const size_t apart = weight_point_bytes(planes, LANES);
    for (; planes > 0; planes--, taps += TAPS * TAPS * VECTOR_BYTES, to += VECTOR_BYTES) {
        bytes half[POINTS][TAPS];
        UNROLLED for (size_t x = 0; x < TAPS; x++) weight_points(
            taps + x * VECTOR_BYTES, TAPS * VECTOR_BYTES, (uint8_t *)&half[0][x], sizeof half[0]);
        UNROLLED for (size_t y = 0; y < POINTS; y++)
            weight_points((uint8_t *)half[y], VECTOR_BYTES, to + y * POINTS * apart, apart);
    }
}

/* Gives 24, 12, 6 and 6 times the four outputs. */
ALWAYS_INLINE void output_points(const uint8_t *from, size_t apart, sums outputs[TILE])
{
    sums m[POINTS];
    UNROLLED for (int i = 0; i < POINTS; i++) m[i] = (sums)take(&from, apart);
    const sums near_sum = m[1] + m[2], near_difference = m[1] - m[2];
    const sums far_sum = m[3] + m[4], far_difference = m[3] - m[4];
    const sums difference = far_difference - near_difference;
    outputs[0] = m[0] + far_sum - (near_sum << 2);
    outputs[1] = difference - near_difference;
    outputs[2] = far_sum - near_sum;
    outputs[3] = difference + far_difference + m[5];
}

/* The twos in those factors. The threes of both axes go by their inverse modulo 2^32. */
#define TWOS(output) ((output) < 2 ? 3 - (output) : 1)
#define INVERSE_OF_NINE UINT32_C(0x38e38e39)

/* Half of a block's channels. */
ALWAYS_INLINE void transform_output(const uint8_t *from, sums start, uint8_t *to, size_t down,
                                    size_t across, int rows, int columns)
{
    const size_t apart = 2 * VECTOR_BYTES;
    sums half[TILE][POINTS], outputs[TILE];
    UNROLLED for (size_t x = 0; x < POINTS; x++)
    {
        output_points(from + x * apart, POINTS * apart, outputs);
        uint8_t *at = (uint8_t *)&half[0][x];
        UNROLLED for (int y = 0; y < TILE; y++) put(&at, (bytes)outputs[y], sizeof half[0]);
    }
    UNROLLED for (int y = 0; y < TILE; y++, to += down)
    {
        if (y == rows)
            break;
        output_points((uint8_t *)half[y], VECTOR_BYTES, outputs);
        uint8_t *at = to;
        UNROLLED for (int x = 0; x < TILE; x++)
        {
            if (x == columns)
                break;
            signed_sums scaled = (signed_sums)times(outputs[x], INVERSE_OF_NINE);
            put(&at, (bytes)((sums)(scaled >> (TWOS(y) + TWOS(x))) + start), across);
        }
    }
}

static void transform_outputs(const int32_t *products, struct tiles tiles, const int32_t *starts,
                              int32_t *accumulators)
{
    const size_t pixel = LANES * sizeof(int32_t);
    const size_t down = tiles.down * pixel, across = tiles.across * pixel;
    for (int32_t tile = 0; tile < tiles.count; tile++, products += PRODUCTS * LANES) {
        const struct tile_place place = tiles.places[tile];
        _Pragma("GCC unroll 1") for (size_t first = 0; first < LANES; first += HALF)
            transform_output((const uint8_t *)(products + first), *(const sums *)(starts + first),
                             (uint8_t *)(accumulators + first) + place.output * pixel, down, across,
                             place.rows, place.columns);
    }
}
