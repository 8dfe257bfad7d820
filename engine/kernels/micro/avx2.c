/*
 * AVX2. vpmaddubsw makes 32 products at once but sums them in 16 bits and saturates; the limits on
 * entries and chunks keep it exact.
 */
#include <immintrin.h>

#include "engine/kernels/micro/micro.h"

static __m256i load(const void *at)
{
    return _mm256_loadu_si256(at);
}

static void store(void *at, __m256i value)
{
    _mm256_storeu_si256(at, value);
}

/* Unpacking works within 128-bit halves, hence the order; packing undoes it. */
static __m256i widen_first(__m256i words)
{
    return _mm256_unpacklo_epi16(words, _mm256_setzero_si256());
}

static __m256i widen_second(__m256i words)
{
    return _mm256_unpackhi_epi16(words, _mm256_setzero_si256());
}

/* Held as __m256i, which has 64-bit lanes, each sum would cost GCC a register move per entry. */
typedef uint16_t sums16 __attribute__((vector_size(32)));

ALWAYS_INLINE const uint32_t *sum_chunk(const uint32_t *chunk, const uint8_t *staged, sums16 *sums,
                                        int blocks)
{
    const uint32_t *entry = chunk + 1, *end = entry + lower_half(chunk);
    sums16 offset = (sums16)_mm256_set1_epi16((int16_t)upper_half(chunk));
    UNROLLED for (int i = 0; i < blocks; i++) sums[i] = offset;
    do {
        __m256i weights = _mm256_set1_epi16((int16_t)lower_half(entry));
        const uint8_t *pixels = staged + 2 * (size_t)upper_half(entry);
        UNROLLED for (int i = 0; i < blocks; i++) sums[i] +=
            (sums16)_mm256_maddubs_epi16(load(pixels + 32 * i), weights);
    } while (++entry < end);
    return end;
}

ALWAYS_INLINE const uint32_t *sum_tile(const uint32_t *stream, const uint8_t *staged, int32_t *tile,
                                       const int32_t *start, int blocks)
{
    sums16 sums[MAX_TILE_BLOCKS];
    if (start) {
        stream = sum_chunk(stream, staged, sums, blocks);
        __m256i first = _mm256_set1_epi32(*start);
        UNROLLED for (int i = 0; i < blocks; i++)
        {
            store(tile + BLOCK * i, _mm256_add_epi32(widen_first((__m256i)sums[i]), first));
            store(tile + BLOCK * i + 8, _mm256_add_epi32(widen_second((__m256i)sums[i]), first));
        }
    }
    while (*stream) {
        stream = sum_chunk(stream, staged, sums, blocks);
        UNROLLED for (int i = 0; i < blocks; i++)
        {
            int32_t *at = tile + BLOCK * i;
            store(at, _mm256_add_epi32(widen_first((__m256i)sums[i]), load(at)));
            store(at + 8, _mm256_add_epi32(widen_second((__m256i)sums[i]), load(at + 8)));
        }
    }
    return stream + 1;
}

static const uint32_t *accumulate_sparse(const uint32_t *stream, const uint8_t *staged,
                                         int32_t *tile, const int32_t *start, size_t blocks)
{
    switch (blocks) {
        TILE_CASES_TO_12
    default:
        __builtin_unreachable();
    }
}

/* vpmaddwd makes half as many products, but of any weights and with no chunks to end. */
enum { DENSE_ROWS = 4 };
typedef uint32_t sums32 __attribute__((vector_size(32)));

ALWAYS_INLINE const uint32_t *sum_dense_block(const uint32_t *stream, const uint8_t *staged,
                                              int32_t *tile, const int32_t *start, size_t row_apart)
{
    sums32 sums[2 * DENSE_ROWS];
    UNROLLED for (int i = 0; i < 2 * DENSE_ROWS; i++) sums[i] =
        (sums32)(start ? _mm256_set1_epi32(start[i / 2])
                       : load(tile + i / 2 * row_apart + i % 2 * 8));
    for (uint32_t count; (count = *stream++);) {
        for (; count--; stream += ENTRY_WORDS(DENSE_ROWS, 2, 2)) {
            prefetch_stream(stream);
            __m256i pixels = load(staged + 2 * (size_t)upper_half(stream + DENSE_ROWS));
            __m256i first = _mm256_unpacklo_epi8(pixels, _mm256_setzero_si256());
            __m256i second = _mm256_unpackhi_epi8(pixels, _mm256_setzero_si256());
            UNROLLED for (int row = 0; row < DENSE_ROWS; row++)
            {
                __m256i weights = _mm256_set1_epi32((int32_t)stream[row]);
                sums[2 * row] += (sums32)_mm256_madd_epi16(first, weights);
                sums[2 * row + 1] += (sums32)_mm256_madd_epi16(second, weights);
            }
        }
    }
    UNROLLED for (int i = 0; i < 2 * DENSE_ROWS; i++)
        store(tile + i / 2 * row_apart + i % 2 * 8, (__m256i)sums[i]);
    return stream;
}

static const uint32_t *accumulate_dense(const uint32_t *stream, const uint8_t *staged,
                                        int32_t *tile, const int32_t *start, size_t blocks)
{
    const uint32_t *end = stream;
    for (size_t i = 0; i < blocks; i++)
        end = sum_dense_block(stream, staged + 2 * BLOCK * i, tile + BLOCK * i, start,
                              BLOCK * blocks);
    return end;
}

static void scale(const uint8_t *bytes, uint8_t flip, int32_t factor, const int32_t *start,
                  size_t blocks, int32_t *accumulators)
{
    __m256i times = _mm256_set1_epi32(factor), first = _mm256_set1_epi32(start ? *start : 0);
    for (int32_t *at = accumulators; blocks--; at += BLOCK, bytes += BLOCK) {
        __m128i flipped =
            _mm_xor_si128(_mm_loadu_si128((const void *)bytes), _mm_set1_epi8((char)flip));
        __m256i words = _mm256_cvtepu8_epi16(flipped);
        store(at, _mm256_add_epi32(_mm256_mullo_epi32(widen_first(words), times),
                                   start ? first : load(at)));
        store(at + 8, _mm256_add_epi32(_mm256_mullo_epi32(widen_second(words), times),
                                       start ? first : load(at + 8)));
    }
}

static int32_t least_lane(__m256i lanes)
{
    __m128i half = _mm_min_epi32(_mm256_castsi256_si128(lanes), _mm256_extracti128_si256(lanes, 1));
    half = _mm_min_epi32(half, _mm_shuffle_epi32(half, 0x4e));
    return _mm_cvtsi128_si32(_mm_min_epi32(half, _mm_shuffle_epi32(half, 0xb1)));
}

static void measure(const int32_t *accumulators, const int32_t *valid, size_t blocks,
                    struct range *range)
{
    __m256i low = _mm256_set1_epi32(range->low), high = _mm256_set1_epi32(range->high);
    __m256i stand_in = _mm256_set1_epi32(range->low);
    for (size_t i = 0; i < blocks * BLOCK; i += BLOCK) {
        __m256i first = load(accumulators + i), second = load(accumulators + i + 8);
        if (valid) {
            first = _mm256_blendv_epi8(stand_in, first, load(valid + i));
            second = _mm256_blendv_epi8(stand_in, second, load(valid + i + 8));
        }
        low = _mm256_min_epi32(low, _mm256_min_epi32(first, second));
        high = _mm256_max_epi32(high, _mm256_max_epi32(first, second));
    }
    range->low = least_lane(low);
    range->high = ~least_lane(_mm256_xor_si256(high, _mm256_set1_epi32(-1)));
}

struct narrowing_lanes {
    __m256i low, high, factor, rounding;
};

static __m256i narrow_half(const int32_t *at, const struct narrowing_lanes *with)
{
    __m256i values = _mm256_min_epi32(_mm256_max_epi32(load(at), with->low), with->high);
    values = _mm256_add_epi32(_mm256_mullo_epi32(values, with->factor), with->rounding);
    return _mm256_srli_epi32(values, 24);
}

ALWAYS_INLINE __m256i narrow_block(const int32_t *at, const struct narrowing_lanes *with)
{
    return _mm256_packus_epi32(narrow_half(at, with), narrow_half(at + 8, with));
}

static __m256i pack_blocks(__m256i first, __m256i second)
{
    return _mm256_permute4x64_epi64(_mm256_packus_epi16(first, second), 0xd8);
}

static void narrow(const int32_t *accumulators, const struct narrowing *narrowing, size_t blocks,
                   uint8_t *bytes)
{
    const struct narrowing_lanes with = {_mm256_set1_epi32(narrowing->low),
                                         _mm256_set1_epi32(narrowing->high),
                                         _mm256_set1_epi32((int32_t)narrowing->factor),
                                         _mm256_set1_epi32((int32_t)narrowing->rounding)};
    const int32_t *at = accumulators;
    for (; blocks >= 2; blocks -= 2, at += 2 * BLOCK, bytes += 2 * BLOCK)
        store(bytes, pack_blocks(narrow_block(at, &with), narrow_block(at + BLOCK, &with)));
    if (blocks) {
        __m256i last = narrow_block(at, &with);
        _mm_storeu_si128((void *)bytes, _mm256_castsi256_si128(pack_blocks(last, last)));
    }
}

static uint32_t dot(const uint8_t *bytes, const int16_t *values, size_t blocks)
{
    __m256i sums = _mm256_setzero_si256();
    UNROLLED for (size_t i = 0; i < blocks * BLOCK; i += BLOCK)
    {
        __m256i words = _mm256_cvtepu8_epi16(_mm_loadu_si128((const void *)(bytes + i)));
        sums = _mm256_add_epi32(sums, _mm256_madd_epi16(words, load(values + i)));
    }
    __m128i half = _mm_add_epi32(_mm256_castsi256_si128(sums), _mm256_extracti128_si256(sums, 1));
    half = _mm_add_epi32(half, _mm_shuffle_epi32(half, 0x4e));
    return (uint32_t)_mm_cvtsi128_si32(_mm_add_epi32(half, _mm_shuffle_epi32(half, 0xb1)));
}

const struct microkernels micro_avx2 = {
    .lanes = 2,
    .order = {0, 1, 2, 3, 8, 9, 10, 11, 4, 5, 6, 7, 12, 13, 14, 15},
    /* The cycles are fitted to layer times on a Zen 2. */
    .sparse = {.rows = 1,
               .width = 1,
               .entry_limit = INT16_MAX / UINT8_MAX,
               .chunk_limit = UINT16_MAX / UINT8_MAX,
               .tile_blocks = 12,
               .entry_cycles = {1, 1.05F},
               .chunk_cycles = {7, 1.3F},
               .stream_cycles = {30, 7},
               .accumulate = accumulate_sparse},
    .dense = {.rows = DENSE_ROWS,
              .width = 2,
              .entry_limit = 2 * INT16_MAX,
              .tile_blocks = 12,
              .entry_cycles = {0, 8.6F},
              .accumulate = accumulate_dense},
    .scale = scale,
    .measure = measure,
    .narrow = narrow,
    .dot = dot,
};
