/* AVX-512 with VNNI and VBMI2. It has no tile kernels, as its convolutions are in ../avx512. */
#include "engine/kernels/avx512/bytes64.h"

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

/* A block fills only 256 bits here, which the AVX2 version already uses. */
static uint32_t dot(const uint8_t *bytes, const int16_t *values, size_t blocks)
{
    return micro_avx2.dot(bytes, values, blocks);
}

const struct microkernels micro_avx512 = {
    .order = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15},
    .scale = scale,
    .measure = measure,
    .narrow = narrow,
    .dot = dot,
};
