/* Vectors of 64 bytes, and the way to them from four vectors of accumulators. */
#pragma once

#include <immintrin.h>
#include <string.h>

#include "engine/kernels/micro/micro.h"

enum { VECTOR = 64, QUARTERS = VECTOR / BLOCK };

#define EVEN_BYTES UINT64_C(0x5555555555555555)

/* All ones in the first `count` bits, for any count. */
static inline uint64_t first_lanes(int64_t count)
{
    return count >= VECTOR ? UINT64_MAX : count <= 0 ? 0 : (UINT64_C(1) << count) - 1;
}

static inline uint64_t lanes_between(int64_t first, int64_t end)
{
    return first_lanes(end) & ~first_lanes(first);
}

/* Lanes that are masked off are not touched, so they may lie outside the tensor. */
static inline __m512i load_lanes(uint64_t lanes, const uint8_t *base, int64_t offset)
{
    return _mm512_maskz_loadu_epi8(lanes, (const void *)((uintptr_t)base + (uintptr_t)offset));
}

static inline void prefetch_at(const uint8_t *base, int64_t offset)
{
    __builtin_prefetch((const void *)((uintptr_t)base + (uintptr_t)offset));
}

/* Two words of 32 bits, in turn. */
static inline __m512i alternating_words(const void *words)
{
    int64_t pair;
    memcpy(&pair, words, sizeof pair);
    return _mm512_set1_epi64(pair);
}

/* Of the 128 bytes of two vectors, the one that the low seven bits of each pick name. */
static inline __m512i pick_bytes(__m512i first, __m512i picks, __m512i second)
{
#ifdef __AVX512VBMI__
    return _mm512_permutex2var_epi8(first, picks, second);
#else
    /* Whole words are picked, and the wanted byte of each is shifted into place. */
    const __m512i eight = _mm512_set1_epi16(8);
    __m512i even = _mm512_permutex2var_epi16(first, _mm512_srli_epi16(picks, 1), second);
    __m512i odd = _mm512_permutex2var_epi16(first, _mm512_srli_epi16(picks, 9), second);
    return _mm512_mask_blend_epi8(~EVEN_BYTES,
                                  _mm512_srlv_epi16(even, _mm512_slli_epi16(picks, 3) & eight),
                                  _mm512_sllv_epi16(odd, ~_mm512_srli_epi16(picks, 5) & eight));
#endif
}

static inline __m512i pick_bytes_of_one(__m512i bytes, __m512i picks)
{
#ifdef __AVX512VBMI__
    return _mm512_permutexvar_epi8(picks, bytes);
#else
    return pick_bytes(bytes, picks, bytes);
#endif
}

/* Stores the bytes in `lanes` with no gaps between them. `stored` has as many lanes, from the
 * first. */
ALWAYS_INLINE void store_together(uint8_t *to, uint64_t lanes, uint64_t stored, __m512i bytes)
{
#ifdef __AVX512VBMI2__
    _mm512_mask_storeu_epi8(to, stored, _mm512_mask_compress_epi8(bytes, lanes, bytes));
#else
    (void)stored;
    for (uint64_t run; lanes; lanes ^= run, to += __builtin_popcountll(run)) {
        run = lanes & ~(lanes + (lanes & -lanes));
        _mm512_mask_storeu_epi8((void *)((uintptr_t)to - (uintptr_t)__builtin_ctzll(run)), run,
                                bytes);
    }
#endif
}

/* The order that each way of multiplying leaves 64 pixels' accumulators in. */
enum sum_order {
    ORDER_PLAIN,
    ORDER_UNPACKED, /* as unpacking bytes twice leaves them, within 128-bit lanes */
    ORDER_STRIDED,  /* every fourth pixel to a vector */
};

static inline int accumulator_of_pixel(enum sum_order order, int pixel)
{
    if (order == ORDER_UNPACKED)
        return pixel / 4 % 4 * BLOCK + pixel / BLOCK * 4 + pixel % 4;
    return order == ORDER_STRIDED ? pixel % 4 * BLOCK + pixel / 4 : pixel;
}

/* A mask of pixels as a mask of their accumulators. */
static inline uint64_t accumulator_lanes(enum sum_order order, uint64_t pixels)
{
    if (order == ORDER_PLAIN || pixels == 0 || pixels == UINT64_MAX)
        return pixels;
    uint64_t lanes = 0;
    UNROLLED for (int i = 0; i < QUARTERS; i++)
    {
        uint64_t quarter = order == ORDER_UNPACKED ? UINT64_C(0x000f000f000f000f) << 4 * i
                                                   : UINT64_C(0x1111111111111111) << i;
        lanes |= _pext_u64(pixels, quarter) << BLOCK * i;
    }
    return lanes;
}

/* With __m512i or the intrinsic, GCC would copy each sum to another register and back. */
typedef uint32_t sums32 __attribute__((vector_size(VECTOR)));

ALWAYS_INLINE void load_sums(const int32_t *from, sums32 *sums, int count)
{
    UNROLLED for (int i = 0; i < count; i++) sums[i] = (sums32)_mm512_loadu_si512(from + BLOCK * i);
}

static inline sums32 add_products(sums32 sums, __m512i unsigned_bytes, __m512i signed_bytes)
{
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(unsigned_bytes), "v"(signed_bytes));
    return sums;
}

/* Four planes' bytes side by side, in ORDER_UNPACKED. */
ALWAYS_INLINE void interleave_planes(const __m512i planes[4], __m512i bundles[QUARTERS])
{
    __m512i first = _mm512_unpacklo_epi8(planes[0], planes[1]);
    __m512i second = _mm512_unpacklo_epi8(planes[2], planes[3]);
    bundles[0] = _mm512_unpacklo_epi16(first, second);
    bundles[1] = _mm512_unpackhi_epi16(first, second);
    first = _mm512_unpackhi_epi8(planes[0], planes[1]);
    second = _mm512_unpackhi_epi8(planes[2], planes[3]);
    bundles[2] = _mm512_unpacklo_epi16(first, second);
    bundles[3] = _mm512_unpackhi_epi16(first, second);
}

struct narrowing64 {
    __m512i low, high, factor, rounding, picks;
#ifdef __AVX512VBMI__
    __mmask64 from_second_half;
#else
    __m512i fours; /* moved before the picks, which stay within 128-bit lanes */
#endif
};

ALWAYS_INLINE struct narrowing64 narrowing64_for(const struct narrowing *narrowing,
                                                 enum sum_order order)
{
#ifdef __AVX512VBMI__
    /* The top byte of each pixel's accumulator, among the 256 bytes of all four vectors. */
    uint8_t places[VECTOR];
    _Pragma("GCC unroll 64") for (int pixel = 0; pixel < VECTOR; pixel++) places[pixel] =
        (uint8_t)(4 * accumulator_of_pixel(order, pixel) + 3);
    __m512i picks = _mm512_loadu_si512(places);
    __mmask64 last = _mm512_movepi8_mask(picks);
#else
    /* Packing four vectors leaves the pixels of ORDER_UNPACKED in their own order. */
    const __m128i same = _mm_setr_epi8(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
    const __m128i transposed = _mm_setr_epi8(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
    __m512i picks = _mm512_broadcast_i32x4(order == ORDER_STRIDED ? transposed : same);
    __m512i last = _mm512_cvtepu8_epi32(order == ORDER_PLAIN ? transposed : same);
#endif
    return (struct narrowing64){_mm512_set1_epi32(narrowing->low),
                                _mm512_set1_epi32(narrowing->high),
                                _mm512_set1_epi32((int32_t)narrowing->factor),
                                _mm512_set1_epi32((int32_t)narrowing->rounding),
                                picks,
                                last};
}

ALWAYS_INLINE __m512i narrow64(const struct narrowing64 *with, const sums32 sums[QUARTERS])
{
    __m512i scaled[QUARTERS];
    UNROLLED for (int i = 0; i < QUARTERS; i++)
    {
        __m512i clamped =
            _mm512_min_epi32(_mm512_max_epi32((__m512i)sums[i], with->low), with->high);
        scaled[i] = _mm512_add_epi32(_mm512_mullo_epi32(clamped, with->factor), with->rounding);
    }
#ifdef __AVX512VBMI__
    return _mm512_mask_blend_epi8(with->from_second_half,
                                  _mm512_permutex2var_epi8(scaled[0], with->picks, scaled[1]),
                                  _mm512_permutex2var_epi8(scaled[2], with->picks, scaled[3]));
#else
    UNROLLED for (int i = 0; i < QUARTERS; i++) scaled[i] = _mm512_srli_epi32(scaled[i], 24);
    __m512i bytes = _mm512_packus_epi16(_mm512_packus_epi32(scaled[0], scaled[1]),
                                        _mm512_packus_epi32(scaled[2], scaled[3]));
    return _mm512_shuffle_epi8(_mm512_permutexvar_epi32(with->fours, bytes), with->picks);
#endif
}

static inline int32_t least_word(__m512i words)
{
    __m256i half =
        _mm256_min_epu16(_mm512_castsi512_si256(words), _mm512_extracti64x4_epi64(words, 1));
    __m128i quarter =
        _mm_min_epu16(_mm256_castsi256_si128(half), _mm256_extracti128_si256(half, 1));
    return _mm_extract_epi16(_mm_minpos_epu16(quarter), 0);
}

struct range64 {
    __m512i low, high;
};

static inline struct range64 range64_of(struct range range)
{
    return (struct range64){_mm512_set1_epi32(range.low), _mm512_set1_epi32(range.high)};
}

static inline struct range range64_reduced(struct range64 range)
{
    return (struct range){_mm512_reduce_min_epi32(range.low), _mm512_reduce_max_epi32(range.high)};
}

ALWAYS_INLINE void measure_lanes(struct range64 *range, const sums32 sums[QUARTERS],
                                 uint64_t counted)
{
    UNROLLED for (int i = 0; i < QUARTERS; i++)
    {
        __mmask16 lanes = (__mmask16)(counted >> BLOCK * i);
        range->low = _mm512_mask_min_epi32(range->low, lanes, range->low, (__m512i)sums[i]);
        range->high = _mm512_mask_max_epi32(range->high, lanes, range->high, (__m512i)sums[i]);
    }
}

/* The pairs keep the chain through `range` short. */
ALWAYS_INLINE void measure64(struct range64 *range, const sums32 sums[QUARTERS], uint64_t counted)
{
    if (counted == UINT64_MAX) {
        UNROLLED for (int i = 0; i < QUARTERS; i += 2)
        {
            range->low = _mm512_min_epi32(range->low,
                                          _mm512_min_epi32((__m512i)sums[i], (__m512i)sums[i + 1]));
            range->high = _mm512_max_epi32(
                range->high, _mm512_max_epi32((__m512i)sums[i], (__m512i)sums[i + 1]));
        }
        return;
    }
    measure_lanes(range, sums, counted);
}
