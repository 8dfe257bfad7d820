/*
 * The loops of a depthwise convolution. Besides what shared_loops.h needs, they take add_two_taps,
 * add_last_tap, take_taps and struct tap_pair from the instruction set's file.
 */
#pragma once

#include "engine/kernels/channelwise/moves.h"

enum { MOST_TAPS = 5 }; /* in a column whose outputs share their loads */

/* Each segment takes four channels from each half of the block, as widening them will part them. */
ALWAYS_INLINE void interleave_elements(const uint8_t *planes, size_t plane_bytes, size_t pixels,
                                       uint8_t *staged, bool is_signed)
{
    for (size_t done = 0; done < pixels; done += BLOCK) {
        const size_t x = MIN(done, last_block(pixels));
        words pairs[SEGMENT_WORDS];
        const uint8_t *from = planes + x;
        UNROLLED for (int i = 0; i < SEGMENT_WORDS; i++) pairs[i] =
            load_segments(&from, (i == 3 ? HALF - 3 : 1) * plane_bytes, 4 * plane_bytes);
        uint8_t *to = staged + x * VECTOR_BYTES;
        widen_pairs(pairs, &to, is_signed);
    }
}

static void interleave_halves(const uint8_t *planes, size_t plane_bytes, size_t pixels,
                              uint8_t *staged, enum dtype dtype)
{
    if (dtype == DTYPE_S8)
        interleave_elements(planes, plane_bytes, pixels, staged, true);
    else
        interleave_elements(planes, plane_bytes, pixels, staged, false);
}

/*
 * Adds so many taps of one column of the kernel. The outputs are `stride` steps apart, and the taps
 * one. Taps go in pairs, as x86 multiplies them.
 */
ALWAYS_INLINE void add_column(sums totals[DEPTHWISE_ROWS][2], const uint8_t *from, size_t step,
                              const uint8_t **weights, int taps, int stride)
{
    struct tap_pair pairs[DIVIDE_UP(MOST_TAPS, 2)];
    UNROLLED for (int i = 0; i < taps; i += 2) pairs[i / 2] = take_taps(weights, i + 1 < taps);
    words above = {0};
    UNROLLED for (int row = 0; row < (DEPTHWISE_ROWS - 1) * stride + taps; row++)
    {
        const words pixel = (words)take(&from, step);
        UNROLLED for (int output = 0; output < DEPTHWISE_ROWS; output++)
        {
            const int tap = row - output * stride;
            if (tap >= 0 && tap < taps && tap % 2 == 1)
                add_two_taps(totals[output], above, pixel, &pairs[tap / 2]);
            else if (tap == taps - 1)
                add_last_tap(totals[output], taps > 1 ? above : pixel, pixel, &pairs[tap / 2]);
        }
        above = pixel;
    }
}

/* Any window, a tap at a time. */
ALWAYS_INLINE void add_any_window(sums totals[DEPTHWISE_ROWS][2], const struct depthwise_rows *r,
                                  size_t column, size_t row_bytes)
{
    const uint8_t *weights = r->weights;
    for (int32_t x = 0; x < r->window.kw; x++, column += (size_t)r->window.dw * VECTOR_BYTES) {
        if (column >= row_bytes) {
            weights += (size_t)r->window.kh * PAIRING * VECTOR_BYTES;
            continue;
        }
        for (int32_t y = 0; y < r->window.kh; y++)
            add_column(totals, r->staged + column + (size_t)(y * r->window.dh) * row_bytes,
                       (size_t)r->window.sh * row_bytes, &weights, 1, 1);
    }
}

ALWAYS_INLINE void add_square(sums totals[DEPTHWISE_ROWS][2], const uint8_t *staged, size_t column,
                              size_t row_bytes, const uint8_t *weights, int taps, int stride)
{
    UNROLLED for (int x = 0; x < taps; x++, column += VECTOR_BYTES)
    {
        if (__builtin_expect(column < row_bytes, true))
            add_column(totals, staged + column, row_bytes, &weights, taps, stride);
        else
            weights += ROUND_UP(taps, PAIRING) * VECTOR_BYTES;
    }
}

/* Columns in the padding are left out, so staged rows need none. A negative one wraps round. */
ALWAYS_INLINE void multiply_rows(const struct depthwise_rows *r, int taps, int stride)
{
    const size_t row_bytes = (size_t)r->in_width * VECTOR_BYTES;
    const size_t down = (size_t)r->out_width * 2 * VECTOR_BYTES;
    const uint8_t *const staged = r->staged, *const weights = r->weights;
    const unaligned_bytes *starts = (const void *)r->starts;
    uint8_t *outputs = (uint8_t *)r->accumulators, *const end = outputs + down;
    for (size_t column = (size_t)r->left * VECTOR_BYTES; outputs < end;
         outputs += 2 * VECTOR_BYTES) {
        sums totals[DEPTHWISE_ROWS][2];
        UNROLLED for (int i = 0; i < 2 * DEPTHWISE_ROWS; i++) totals[i / 2][i % 2] =
            (sums)starts[i % 2];
        if (taps == 1)
            add_any_window(totals, r, column, row_bytes);
        else
            add_square(totals, staged, column, row_bytes, weights, taps, stride);
        uint8_t *to = outputs;
        UNROLLED for (int i = 0; i < 2 * DEPTHWISE_ROWS; i++)
            put(&to, (bytes)totals[i / 2][i % 2], i % 2 ? down - VECTOR_BYTES : VECTOR_BYTES);
        column += (size_t)(taps == 1 ? r->window.sw : stride) * VECTOR_BYTES;
    }
}

static void multiply_depthwise(const struct depthwise_rows *rows)
{
    const int32_t taps = depthwise_column_taps(&rows->window), stride = rows->window.sh;
    if (taps == 1)
        multiply_rows(rows, 1, 1);
    else if (taps == 3 && stride == 1)
        multiply_rows(rows, 3, 1);
    else if (taps == 3)
        multiply_rows(rows, 3, 2);
    else if (stride == 1)
        multiply_rows(rows, 5, 1);
    else
        multiply_rows(rows, 5, 2);
}

#define DEPTHWISE_LOOPS \
    .interleave_halves = interleave_halves, .multiply_depthwise = multiply_depthwise
