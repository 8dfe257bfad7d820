/* Loops that move pixels between planes and vectors. shared_loops.h says what they need. */
#pragma once

#include <string.h>

#include "engine/kernels/channelwise/vectors.h"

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

/* Writes BLOCK pixels, from a vector of words for each two of them. */
ALWAYS_INLINE void widen_pairs(words pairs[SEGMENT_WORDS], uint8_t **to, bool is_signed)
{
    transpose_words(pairs);
    UNROLLED for (int i = 0; i < SEGMENT_WORDS; i++)
    {
        const words odd = is_signed ? (words)((signed_words)pairs[i] >> 8) : (words)(pairs[i] >> 8);
        const words even =
            is_signed ? (words)((signed_words)(pairs[i] << 8) >> 8) : (words)(pairs[i] & 0xff);
        put(to, (bytes)even, VECTOR_BYTES);
        put(to, (bytes)odd, VECTOR_BYTES);
    }
}

static void interleave(const uint8_t *planes, size_t plane_bytes, size_t pixels, uint8_t *staged)
{
    for (size_t x = 0; x < pixels; x += BLOCK) {
        words pairs[SEGMENT_WORDS];
        const uint8_t *from = planes + x;
        UNROLLED for (int i = 0; i < SEGMENT_WORDS; i++) pairs[i] =
            load_segments(&from, plane_bytes, SEGMENT_WORDS * plane_bytes);
        widen_pairs(pairs, &staged, true);
    }
}

/* The last BLOCK pixels are moved back if they would run over, and some are done again. */
static inline size_t last_block(size_t pixels)
{
    return MAX(pixels, BLOCK) - BLOCK;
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
    for (size_t done = 0; done < pixels; done += BLOCK) {
        const size_t x = MIN(done, last_block(pixels));
        const uint8_t *from = (const uint8_t *)(accumulators + x * LANES);
        words pairs[SEGMENT_WORDS];
        UNROLLED for (int i = 0; i < SEGMENT_WORDS; i++) pairs[i] = narrow_two_pixels(&from, &with);
        transpose_words(pairs);
        /* Each segment has four channels from each half of the block. */
        uint8_t *to = planes + x;
        UNROLLED for (int i = 0; i < SEGMENT_WORDS; i++)
            store_segments(&to, pairs[i], (i == 3 ? HALF - 3 : 1) * plane_bytes, 4 * plane_bytes);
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
