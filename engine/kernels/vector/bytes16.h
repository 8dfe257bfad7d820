/* Sixteen unsigned bytes, in SSE or NEON, for the work that moves, compares and adds. */
#pragma once

#include <string.h>

#include "engine/kernels/micro/micro.h"

#ifdef __SSE2__
#include <tmmintrin.h>
typedef __m128i bytes16;
#define SSE_OR_NEON(sse, neon) (sse)
#else
#include <arm_neon.h>
typedef uint8x16_t bytes16;
#define SSE_OR_NEON(sse, neon) (neon)
#endif

static inline bytes16 bytes_load(const uint8_t *at)
{
    return SSE_OR_NEON(_mm_loadu_si128((const void *)at), vld1q_u8(at));
}

static inline void bytes_store(uint8_t *at, bytes16 bytes)
{
    SSE_OR_NEON(_mm_storeu_si128((void *)at, bytes), vst1q_u8(at, bytes));
}

static inline bytes16 bytes_all(uint8_t value)
{
    return SSE_OR_NEON(_mm_set1_epi8((char)value), vdupq_n_u8(value));
}

static inline bytes16 bytes_min(bytes16 a, bytes16 b)
{
    return SSE_OR_NEON(_mm_min_epu8(a, b), vminq_u8(a, b));
}

static inline bytes16 bytes_max(bytes16 a, bytes16 b)
{
    return SSE_OR_NEON(_mm_max_epu8(a, b), vmaxq_u8(a, b));
}

/* All ones where they are equal. */
static inline bytes16 bytes_equal(bytes16 a, bytes16 b)
{
    return SSE_OR_NEON(_mm_cmpeq_epi8(a, b), vceqq_u8(a, b));
}

/* a0 b0 a1 b1 ... from the first halves, and from the second. */
static inline bytes16 bytes_zip_first(bytes16 a, bytes16 b)
{
    return SSE_OR_NEON(_mm_unpacklo_epi8(a, b), vzipq_u8(a, b).val[0]);
}

static inline bytes16 bytes_zip_second(bytes16 a, bytes16 b)
{
    return SSE_OR_NEON(_mm_unpackhi_epi8(a, b), vzipq_u8(a, b).val[1]);
}

/* a0 a2 ... b0 b2 ..., and a1 a3 ... b1 b3 ... */
static inline bytes16 bytes_even(bytes16 a, bytes16 b)
{
    return SSE_OR_NEON(_mm_packus_epi16(a & _mm_set1_epi16(0xff), b & _mm_set1_epi16(0xff)),
                       vuzpq_u8(a, b).val[0]);
}

static inline bytes16 bytes_odd(bytes16 a, bytes16 b)
{
    return SSE_OR_NEON(_mm_packus_epi16(_mm_srli_epi16(a, 8), _mm_srli_epi16(b, 8)),
                       vuzpq_u8(a, b).val[1]);
}

enum { PICK_ZERO = 0x80 };

/* Each byte of `picks` is an index into `bytes`, or PICK_ZERO. */
static inline bytes16 bytes_pick(bytes16 bytes, bytes16 picks)
{
#ifdef __SSE2__
    return _mm_shuffle_epi8(bytes, picks);
#else
    uint8x8x2_t table = {{vget_low_u8(bytes), vget_high_u8(bytes)}};
    return vcombine_u8(vtbl2_u8(table, vget_low_u8(picks)), vtbl2_u8(table, vget_high_u8(picks)));
#endif
}

/* Eight unsigned 16-bit words. */
typedef uint16_t words8 __attribute__((vector_size(BLOCK)));

static inline words8 words_load(const uint16_t *at)
{
    return (words8)bytes_load((const uint8_t *)at);
}

static inline void words_store(uint16_t *at, words8 words)
{
    bytes_store((uint8_t *)at, (bytes16)words);
}

/* The first or the second eight bytes. */
static inline words8 words_of(bytes16 bytes, bool second)
{
    return (words8)SSE_OR_NEON(second ? bytes_zip_second(bytes, bytes_all(0))
                                      : bytes_zip_first(bytes, bytes_all(0)),
                               vmovl_u8(second ? vget_high_u8(bytes) : vget_low_u8(bytes)));
}

/* Of words below 256. */
static inline bytes16 bytes_of(words8 first, words8 second)
{
    return SSE_OR_NEON(_mm_packus_epi16((bytes16)first, (bytes16)second),
                       bytes_even((bytes16)first, (bytes16)second));
}

/* a0 a2 ... b0 b2 ... */
static inline words8 words_even(words8 a, words8 b)
{
    return __builtin_shufflevector(a, b, 0, 2, 4, 6, 8, 10, 12, 14);
}

/* The upper half of each product. */
static inline words8 words_scaled(words8 words, uint16_t factor)
{
    return (words8)SSE_OR_NEON(
        _mm_mulhi_epu16((bytes16)words, _mm_set1_epi16((int16_t)factor)),
        vcombine_u16(vshrn_n_u32(vmull_n_u16(vget_low_u16((uint16x8_t)words), factor), 16),
                     vshrn_n_u32(vmull_n_u16(vget_high_u16((uint16x8_t)words), factor), 16)));
}

/* Four sums of 32 bits, among which bytes are shared out in any way. */
typedef uint32_t totals4 __attribute__((vector_size(BLOCK)));

static inline totals4 totals_add(totals4 totals, bytes16 bytes)
{
    return SSE_OR_NEON(totals + (totals4)_mm_sad_epu8(bytes, _mm_setzero_si128()),
                       (totals4)vpadalq_u16((uint32x4_t)totals, vpaddlq_u8(bytes)));
}

/* All ones in the first `count` bytes, from 0 to 16. */
static inline bytes16 bytes_first(size_t count)
{
    static const uint64_t ones_then_zeros[4] = {UINT64_MAX, UINT64_MAX};
    return bytes_load((const uint8_t *)ones_then_zeros + BLOCK - count);
}

/* What turns an element into an unsigned byte of the same order, and back. */
static inline uint8_t unsigned_flip(enum dtype dtype)
{
    return dtype == DTYPE_S8 ? 0x80 : 0;
}

/*
 * Tensors have no slack after them, so loads and stores on them name an end. Up to it they may run
 * over into the next row: a load's extra bytes are ignored, a store's are overwritten later.
 */
static inline bytes16 bytes_load_before(const uint8_t *end, const uint8_t *from, size_t offset)
{
    ptrdiff_t left = end - from - (ptrdiff_t)offset;
    if (__builtin_expect(left >= BLOCK, true))
        return bytes_load(from + offset);
    uint8_t tail[BLOCK] = {0};
    for (ptrdiff_t i = 0; i < left; i++)
        tail[i] = from[offset + (size_t)i];
    return bytes_load(tail);
}

static inline void bytes_store_before(const uint8_t *end, uint8_t *to, size_t offset, bytes16 bytes)
{
    ptrdiff_t left = end - to - (ptrdiff_t)offset;
    if (__builtin_expect(left >= BLOCK, true)) {
        bytes_store(to + offset, bytes);
    } else if (left > 0) {
        uint8_t tail[BLOCK];
        bytes_store(tail, bytes);
        memcpy(to + offset, tail, (size_t)left);
    }
}
