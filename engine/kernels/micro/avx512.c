/* AVX-512 with VNNI. It has no tile kernels, as its convolutions are in ../avx512. */
#include "engine/kernels/avx512/bytes64.h"

enum { AHEAD = 2048 }; /* the processor's own prefetching stops at each page */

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
    const struct narrowing64 with = narrowing64_for(narrowing, ORDER_PLAIN);
    sums32 sums[QUARTERS];
    for (; blocks >= QUARTERS; blocks -= QUARTERS, accumulators += VECTOR, bytes += VECTOR) {
        load_sums(accumulators, sums, QUARTERS);
        _mm512_storeu_si512(bytes, narrow64(&with, sums));
    }
    if (!blocks)
        return;
    UNROLLED for (size_t i = 0; i < QUARTERS; i++)
        load_sums(accumulators + BLOCK * MIN(i, blocks - 1), sums + i, 1);
    _mm512_mask_storeu_epi8(bytes, first_lanes((int64_t)blocks * BLOCK), narrow64(&with, sums));
}

/* In ORDER_UNPACKED. */
ALWAYS_INLINE void sum_pair(const struct pair_sum *sum, size_t at, uint64_t lanes,
                            sums32 sums[QUARTERS])
{
    prefetch_at(sum->in[0], (int64_t)at + AHEAD);
    prefetch_at(sum->in[1], (int64_t)at + AHEAD);
    __m512i a = load_lanes(lanes, sum->in[0], (int64_t)at) ^ _mm512_set1_epi8((char)sum->flips[0]);
    __m512i b = load_lanes(lanes, sum->in[1], (int64_t)at) ^ _mm512_set1_epi8((char)sum->flips[1]);
    __m512i factors = _mm512_set1_epi32(
        (int32_t)((uint16_t)sum->factors[0] | (uint32_t)(uint16_t)sum->factors[1] << 16));
    __m512i pairs[2] = {_mm512_unpacklo_epi8(a, b), _mm512_unpackhi_epi8(a, b)};
    UNROLLED for (int i = 0; i < QUARTERS; i++)
    {
        __m512i words = i % 2 ? _mm512_unpackhi_epi8(pairs[i / 2], _mm512_setzero_si512())
                              : _mm512_unpacklo_epi8(pairs[i / 2], _mm512_setzero_si512());
        sums[i] = (sums32)_mm512_dpwssd_epi32(_mm512_set1_epi32(sum->bias), words, factors);
    }
}

static void narrow_pair(const struct pair_sum *given, const struct narrowing *narrowing,
                        uint8_t *bytes)
{
    const struct pair_sum sum = *given;
    const struct narrowing64 with = narrowing64_for(narrowing, ORDER_UNPACKED);
    for (size_t at = 0; at < sum.count; at += VECTOR) {
        uint64_t lanes = first_lanes((int64_t)(sum.count - at));
        sums32 sums[QUARTERS];
        sum_pair(&sum, at, lanes, sums);
        prefetch_at(bytes, (int64_t)at + AHEAD);
        _mm512_mask_storeu_epi8(bytes + at, lanes, narrow64(&with, sums));
    }
}

static void measure_pair(const struct pair_sum *given, struct range *range)
{
    const struct pair_sum sum = *given;
    struct range64 seen = range64_of(*range);
    for (size_t at = 0; at < sum.count; at += VECTOR) {
        uint64_t lanes = first_lanes((int64_t)(sum.count - at));
        sums32 sums[QUARTERS];
        sum_pair(&sum, at, lanes, sums);
        measure64(&seen, sums, accumulator_lanes(ORDER_UNPACKED, lanes));
    }
    *range = range64_reduced(seen);
}

static void look_up(const uint8_t table[256], const uint8_t *in, size_t count, uint8_t *out)
{
    __m512i parts[4];
    UNROLLED for (int i = 0; i < 4; i++) parts[i] = _mm512_loadu_si512(table + VECTOR * i);
    for (size_t at = 0; at < count; at += VECTOR) {
        uint64_t lanes = first_lanes((int64_t)(count - at));
        prefetch_at(in, (int64_t)at + AHEAD);
        prefetch_at(out, (int64_t)at + AHEAD);
        __m512i bytes = load_lanes(lanes, in, (int64_t)at);
        __m512i low = pick_bytes(parts[0], bytes, parts[1]);
        __m512i high = pick_bytes(parts[2], bytes, parts[3]);
        _mm512_mask_storeu_epi8(out + at, lanes,
                                _mm512_mask_blend_epi8(_mm512_movepi8_mask(bytes), low, high));
    }
}

static uint32_t dot(const uint8_t *bytes, const int16_t *values, size_t blocks)
{
    sums32 sums[2] = {0};
    size_t at = 0;
    for (; blocks >= QUARTERS; blocks -= QUARTERS) {
        prefetch_at(bytes, (int64_t)at + 2 * AHEAD);
        UNROLLED for (int i = 0; i < 2; i++, at += 2 * BLOCK) sums[i] += (sums32)_mm512_madd_epi16(
            _mm512_cvtepu8_epi16(_mm256_loadu_si256((const void *)(bytes + at))),
            _mm512_loadu_si512(values + at));
    }
    /* By hand, as the intrinsic adds signed numbers, which must not wrap. */
    sums32 total = sums[0] + sums[1];
    total += (sums32)_mm512_shuffle_i32x4((__m512i)total, (__m512i)total, _MM_SHUFFLE(1, 0, 3, 2));
    total += (sums32)_mm512_shuffle_i32x4((__m512i)total, (__m512i)total, _MM_SHUFFLE(2, 3, 0, 1));
    total += (sums32)_mm512_bsrli_epi128((__m512i)total, 8);
    total += (sums32)_mm512_srli_epi64((__m512i)total, 32);
    return total[0] + (blocks ? micro_avx2.dot(bytes + at, values + at, blocks) : 0);
}

const struct microkernels micro_avx512 = {
    .order = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15},
    .scale = scale,
    .measure = measure,
    .narrow = narrow,
    .narrow_pair = narrow_pair,
    .measure_pair = measure_pair,
    .look_up = look_up,
#ifdef __AVX512VBMI__
    .looks_up_fastest = true,
#endif
    .dot = dot,
};
