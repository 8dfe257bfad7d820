/*
 * The loops that are the same on every instruction set, compiled once for each. Its file first
 * defines these, where a *segment* is 16 bytes of a vector:
 *
 *   take, put                a load or a store that then moves its pointer on
 *   load_segments            a vector from segments at equal distances, and store_segments back
 *   transpose_words          eight vectors, as an 8x8 matrix in each segment
 *   even_bytes               of two vectors
 *   greater_sums             the maximum in each lane
 *   narrowing_lanes, lanes_for, narrow_two_pixels
 *                            four vectors of accumulators, to words with a byte of each pixel
 */
#pragma once

#include <string.h>

#include "engine/kernels/winograd/vectors.h"

enum { SEGMENT_WORDS = 8 };

/* Bytes outside the tensor are masked off afterwards, but may not be read. */
static __attribute__((noinline)) bytes load_at_edge(const struct padding *padding, ptrdiff_t at)
{
    bytes loaded = {0};
    ptrdiff_t first = MAX(at, 0), end = MIN(at + VECTOR_BYTES, padding->tensor_bytes);
    if (first < end)
        memcpy((uint8_t *)&loaded + (first - at), padding->tensor + first, (size_t)(end - first));
    return loaded;
}

static bytes lanes_inside(int32_t first, int32_t end)
{
    bytes index;
    _Pragma("GCC unroll 64") for (int i = 0; i < VECTOR_BYTES; i++) index[i] = (uint8_t)i;
    return (bytes)(index >= (uint8_t)CLAMP(first, 0, VECTOR_BYTES)) &
           (bytes)(index < (uint8_t)CLAMP(end, 0, VECTOR_BYTES));
}

/* One vector's width of one plane. */
ALWAYS_INLINE void pad_column(const struct padding *p, const struct padding *given, ptrdiff_t at,
                              bytes inside, uint8_t *to, int stride, bool at_edge)
{
    const bytes flips = (bytes){0} + p->flip;
    for (int32_t y = 0; y < p->first_row; y++, to += p->columns)
        *(unaligned_bytes *)to = flips;
    for (int32_t y = p->first_row; y < p->end_row; y++, to += p->columns, at += p->row_apart) {
        bytes loaded[2];
        UNROLLED for (int i = 0; i < stride; i++)
        {
            ptrdiff_t from = at + i * VECTOR_BYTES;
            loaded[i] = at_edge && (from < 0 || from + VECTOR_BYTES > p->tensor_bytes)
                            ? load_at_edge(given, from)
                            : *(const unaligned_bytes *)(p->tensor + from);
        }
        bytes row = stride == 1 ? loaded[0] : even_bytes(loaded[0], loaded[1]);
        *(unaligned_bytes *)to = (row & inside) ^ flips;
    }
    for (int32_t y = p->end_row; y < p->rows; y++, to += p->columns)
        *(unaligned_bytes *)to = flips;
}

ALWAYS_INLINE void pad_with_stride(const struct padding *given, uint8_t *planes, int stride)
{
    const struct padding p = *given;
    const ptrdiff_t reach = (p.end_row - p.first_row - 1) * p.row_apart + stride * VECTOR_BYTES;
    /* From the right, as the last vector of a row runs over into the next row. */
    for (int32_t x = (p.columns - 1) / VECTOR_BYTES * VECTOR_BYTES; x >= 0; x -= VECTOR_BYTES) {
        const bytes inside = lanes_inside(p.first_column - x, p.end_column - x);
        ptrdiff_t at = p.first + x * stride;
        uint8_t *to = planes + x;
        for (int32_t c = 0; c < p.channels; c++, at += p.channel_apart, to += p.plane_bytes) {
            if (at >= 0 && at + reach <= p.tensor_bytes)
                pad_column(&p, given, at, inside, to, stride, false);
            else
                pad_column(&p, given, at, inside, to, stride, true);
        }
    }
}

static void pad(const struct padding *padding, uint8_t *planes)
{
    if (padding->stride == 1)
        pad_with_stride(padding, planes, 1);
    else
        pad_with_stride(padding, planes, 2);
}

static void interleave(const uint8_t *planes, size_t plane_bytes, size_t pixels, uint8_t *staged)
{
    for (size_t x = 0; x < pixels; x += BLOCK) {
        words pairs[SEGMENT_WORDS];
        const uint8_t *from = planes + x;
        UNROLLED for (int i = 0; i < SEGMENT_WORDS; i++) pairs[i] =
            load_segments(&from, plane_bytes, SEGMENT_WORDS * plane_bytes);
        transpose_words(pairs);
        UNROLLED for (int i = 0; i < SEGMENT_WORDS; i++)
        {
            put(&staged, (bytes)((signed_words)(pairs[i] << 8) >> 8), VECTOR_BYTES);
            put(&staged, (bytes)((signed_words)pairs[i] >> 8), VECTOR_BYTES);
        }
    }
}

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
        EACH_LINE for (size_t x = 0; x < POINTS; x++)
            input_points(from + x * across, down, (uint8_t *)&half[0][x], sizeof half[0]);
        EACH_LINE for (size_t y = 0; y < POINTS; y++) input_points(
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
        EACH_LINE for (size_t x = 0; x < TAPS; x++) weight_points(
            taps + x * VECTOR_BYTES, TAPS * VECTOR_BYTES, (uint8_t *)&half[0][x], sizeof half[0]);
        EACH_LINE for (size_t y = 0; y < POINTS; y++)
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
    EACH_LINE for (size_t x = 0; x < POINTS; x++)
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

static void pool(const int32_t *accumulators, struct shape in, struct shape out, int32_t *pooled)
{
    uint8_t *to = (uint8_t *)pooled;
    for (int32_t y = 0; y < out.h; y++) {
        const uint8_t *upper = (const uint8_t *)(accumulators + 2 * y * in.w * LANES);
        const uint8_t *lower = upper + (2 * y + 1 < in.h ? 2 * in.w * VECTOR_BYTES : 0);
        for (int32_t x = 0; x < 2 * out.w; x += 2) {
            sums greatest[2];
            UNROLLED for (int i = 0; i < 4; i++)
            {
                if (i == 2 && x + 1 == in.w)
                    break;
                sums column = greater_sums((sums)take(&upper, VECTOR_BYTES),
                                           (sums)take(&lower, VECTOR_BYTES));
                greatest[i % 2] = i < 2 ? column : greater_sums(greatest[i % 2], column);
            }
            UNROLLED for (int i = 0; i < 2; i++) put(&to, (bytes)greatest[i], VECTOR_BYTES);
        }
    }
}

static void narrow(const int32_t *accumulators, size_t pixels, const struct narrowing *narrowing,
                   uint8_t *planes, size_t plane_bytes)
{
    const struct narrowing_lanes with = lanes_for(narrowing);
    const uint8_t *from = (const uint8_t *)accumulators;
    for (size_t x = 0; x < pixels; x += BLOCK) {
        words pairs[SEGMENT_WORDS];
        UNROLLED for (int i = 0; i < SEGMENT_WORDS; i++) pairs[i] = narrow_two_pixels(&from, &with);
        transpose_words(pairs);
        /* A segment had four channels from each half of the block. */
        UNROLLED for (size_t half = 0; half < 2; half++)
        {
            uint8_t *to = planes + half * HALF * plane_bytes + x;
            UNROLLED for (size_t i = 0; i < 4; i++)
                store_segments(&to, pairs[4 * half + i], plane_bytes, 4 * plane_bytes);
        }
    }
}

ALWAYS_INLINE void copy_piece(const uint8_t *from, uint8_t *to, size_t piece)
{
    if (piece == VECTOR_BYTES)
        *(unaligned_bytes *)to = *(const unaligned_bytes *)from;
    else
        memcpy(to, from, piece);
    __asm__(""); /* or else a loop of these becomes a call */
}

/* A last piece that would run over is moved back. */
ALWAYS_INLINE void copy_pieces(const uint8_t *from, uint8_t *to, size_t length, size_t piece)
{
    for (size_t at = 0; at < length - piece; at += piece)
        copy_piece(from + at, to + at, piece);
    copy_piece(from + length - piece, to + length - piece, piece);
}

static void copy(const uint8_t *from, size_t from_apart, uint8_t *to, size_t to_apart,
                 int32_t count, size_t length)
{
    for (; count > 0; count--, from += from_apart, to += to_apart) {
        if (length >= VECTOR_BYTES)
            copy_pieces(from, to, length, VECTOR_BYTES);
        else if (length >= BLOCK)
            copy_pieces(from, to, length, BLOCK);
        else
            memcpy(to, from, length);
    }
}

#define SHARED_LOOPS                                                                              \
    .lanes = LANES, .pad = pad, .interleave = interleave, .transform_inputs = transform_inputs,   \
    .transform_weights = transform_weights, .transform_outputs = transform_outputs, .pool = pool, \
    .narrow = narrow, .copy = copy
