/*
 * AVX-512 with VNNI. vpdpbusd makes 64 products and sums them in 32 bits. Most pixel loads straddle
 * two cache lines and take as long as two of those, so an entry uses each load for two channels.
 */
#include <immintrin.h>

#include "engine/kernels/micro/micro.h"

enum { LANES = 4, ROWS = 2 };

/* Held as __m512i, which has 64-bit lanes, each sum would cost GCC a register move per entry. */
typedef int32_t sums32 __attribute__((vector_size(64)));

ALWAYS_INLINE sums32 begin(const int32_t *at, const int32_t *start, int row)
{
    return (sums32)(start ? _mm512_set1_epi32(start[row]) : _mm512_loadu_si512(at));
}

ALWAYS_INLINE const uint32_t *accumulate(const uint32_t *stream, const uint8_t *staged,
                                         int32_t *tile, const int32_t *start, int blocks)
{
    int32_t *second_row = tile + BLOCK * blocks;
    sums32 first[MAX_TILE_BLOCKS], second[MAX_TILE_BLOCKS];
    UNROLLED for (int i = 0; i < blocks; i++)
    {
        first[i] = begin(tile + BLOCK * i, start, 0);
        second[i] = begin(second_row + BLOCK * i, start, 1);
    }
    for (uint32_t count; (count = *stream++);) {
        do {
            __m512i first_weights = _mm512_set1_epi32((int32_t)stream[0]);
            __m512i second_weights = _mm512_set1_epi32((int32_t)stream[1]);
            const uint8_t *at = staged + LANES * (size_t)upper_half(stream + 2);
            UNROLLED for (int i = 0; i < blocks; i++)
            {
                __m512i pixels = _mm512_loadu_si512(at + LANES * BLOCK * i);
                first[i] = (sums32)_mm512_dpbusd_epi32((__m512i)first[i], pixels, first_weights);
                second[i] = (sums32)_mm512_dpbusd_epi32((__m512i)second[i], pixels, second_weights);
            }
            stream += ENTRY_WORDS(ROWS, LANES);
        } while (--count);
    }
    UNROLLED for (int i = 0; i < blocks; i++)
    {
        _mm512_storeu_si512(tile + BLOCK * i, (__m512i)first[i]);
        _mm512_storeu_si512(second_row + BLOCK * i, (__m512i)second[i]);
    }
    return stream;
}

TILES_TO_12(DEFINE_ACCUMULATE)

static void scale(const uint8_t *bytes, uint8_t flip, int32_t factor, const int32_t *start,
                  size_t blocks, int32_t *accumulators)
{
    __m512i times = _mm512_set1_epi32(factor), first = _mm512_set1_epi32(start ? *start : 0);
    for (int32_t *at = accumulators; blocks--; at += BLOCK, bytes += BLOCK) {
        __m128i flipped =
            _mm_xor_si128(_mm_loadu_si128((const void *)bytes), _mm_set1_epi8((char)flip));
        __m512i products = _mm512_mullo_epi32(_mm512_cvtepu8_epi32(flipped), times);
        _mm512_storeu_si512(at, _mm512_add_epi32(products, start ? first : _mm512_loadu_si512(at)));
    }
}

static void measure(const int32_t *accumulators, const int32_t *valid, size_t blocks,
                    struct range *range)
{
    __m512i low = _mm512_set1_epi32(range->low), high = _mm512_set1_epi32(range->high);
    for (size_t i = 0; i < blocks * BLOCK; i += BLOCK) {
        __m512i values = _mm512_loadu_si512(accumulators + i);
        __m512i counted = valid ? _mm512_loadu_si512(valid + i) : _mm512_set1_epi32(-1);
        __mmask16 mask = _mm512_test_epi32_mask(counted, counted);
        low = _mm512_mask_min_epi32(low, mask, low, values);
        high = _mm512_mask_max_epi32(high, mask, high, values);
    }
    *range = (struct range){_mm512_reduce_min_epi32(low), _mm512_reduce_max_epi32(high)};
}

static void narrow(const int32_t *accumulators, const struct narrowing *narrowing, size_t blocks,
                   uint8_t *bytes)
{
    __m512i low = _mm512_set1_epi32(narrowing->low), high = _mm512_set1_epi32(narrowing->high);
    __m512i factor = _mm512_set1_epi32((int32_t)narrowing->factor);
    __m512i rounding = _mm512_set1_epi32((int32_t)narrowing->rounding);
    for (size_t i = 0; i < blocks * BLOCK; i += BLOCK) {
        __m512i values = _mm512_loadu_si512(accumulators + i);
        values = _mm512_min_epi32(_mm512_max_epi32(values, low), high);
        values = _mm512_add_epi32(_mm512_mullo_epi32(values, factor), rounding);
        _mm_storeu_si128((void *)(bytes + i), _mm512_cvtepi32_epi8(_mm512_srli_epi32(values, 24)));
    }
}

static uint32_t dot(const uint8_t *bytes, const int16_t *values, size_t blocks)
{
    /* A block fills only 256 bits here, which the AVX2 version already uses. */
    return micro_avx2.dot(bytes, values, blocks);
}

const struct microkernels micro_avx512 = {
    .lanes = LANES,
    .rows = ROWS,
    .entry_limit = LANES * INT8_MAX,
    .order = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15},
    .tile_blocks = 12,
    .accumulate = {TILES_TO_12(NAME_ACCUMULATE)},
    .scale = scale,
    .measure = measure,
    .narrow = narrow,
    .dot = dot,
};
