/*
 * AVX-512 with VNNI. vpdpbusd makes 64 products and sums them in 32 bits. Most pixel loads straddle
 * two cache lines and take as long as two of those, so even the sparse kernel has two rows.
 */
#include <immintrin.h>

#include "engine/kernels/micro/micro.h"

enum { LANES = 4, SPARSE_ROWS = 2, DENSE_ROWS = 8, SUM_REGISTERS = 24 };

/* Held as __m512i, which has 64-bit lanes, each sum would cost GCC a register move per entry. */
typedef int32_t sums32 __attribute__((vector_size(64)));

struct tile_part {
    int32_t *accumulators;
    size_t row_apart;
    int rows, blocks; /* constants, once inlined */
};

ALWAYS_INLINE void add_entry(const uint32_t *entry, const uint8_t *staged, sums32 *sums, int rows,
                             int blocks)
{
    prefetch_stream(entry);
    const uint8_t *at = staged + LANES * (size_t)upper_half(entry + rows);
    UNROLLED for (int i = 0; i < blocks; i++)
    {
        __m512i pixels = _mm512_loadu_si512(at + LANES * BLOCK * i);
        UNROLLED for (int row = 0; row < rows; row++) sums[row * blocks + i] =
            (sums32)_mm512_dpbusd_epi32((__m512i)sums[row * blocks + i], pixels,
                                        _mm512_set1_epi32((int32_t)entry[row]));
    }
}

ALWAYS_INLINE const uint32_t *sum_part(const uint32_t *stream, const uint8_t *staged,
                                       struct tile_part part, const int32_t *start)
{
    sums32 sums[SUM_REGISTERS];
    UNROLLED for (int row = 0; row < part.rows; row++)
    {
        const int32_t *at = part.accumulators + row * part.row_apart;
        UNROLLED for (int i = 0; i < part.blocks; i++) sums[row * part.blocks + i] =
            (sums32)(start ? _mm512_set1_epi32(start[row]) : _mm512_loadu_si512(at + BLOCK * i));
    }
    for (uint32_t count; (count = *stream++);)
        for (; count--; stream += ENTRY_WORDS(part.rows, LANES, 1))
            add_entry(stream, staged, sums, part.rows, part.blocks);
    UNROLLED for (int row = 0; row < part.rows; row++)
    {
        int32_t *at = part.accumulators + row * part.row_apart;
        UNROLLED for (int i = 0; i < part.blocks; i++)
            _mm512_storeu_si512(at + BLOCK * i, (__m512i)sums[row * part.blocks + i]);
    }
    return stream;
}

ALWAYS_INLINE const uint32_t *sum_tile(const uint32_t *stream, const uint8_t *staged, int32_t *tile,
                                       const int32_t *start, int blocks)
{
    return sum_part(stream, staged, (struct tile_part){tile, BLOCK * blocks, SPARSE_ROWS, blocks},
                    start);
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

static const uint32_t *accumulate_dense(const uint32_t *stream, const uint8_t *staged,
                                        int32_t *tile, const int32_t *start, size_t blocks)
{
    const uint32_t *end = stream;
    size_t apart = BLOCK * blocks;
    /* A third block's sums would leave no registers for the weights. */
    for (; blocks >= 2; blocks -= 2, staged += 2 * LANES * BLOCK, tile += 2 * BLOCK)
        end = sum_part(stream, staged, (struct tile_part){tile, apart, DENSE_ROWS, 2}, start);
    if (blocks == 1)
        end = sum_part(stream, staged, (struct tile_part){tile, apart, DENSE_ROWS, 1}, start);
    return end;
}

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
    .lanes = LANES,
    .order = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15},
    /* The cycles are estimates for a core that starts one vpdpbusd in each. */
    .sparse = {.rows = SPARSE_ROWS,
               .width = 1,
               .entry_limit = LANES * INT8_MAX,
               .tile_blocks = 12,
               .entry_cycles = {2, 2.1F},
               .accumulate = accumulate_sparse},
    .dense = {.rows = DENSE_ROWS,
              .width = 1,
              .entry_limit = LANES * INT8_MAX,
              .tile_blocks = 12,
              .entry_cycles = {0, 8},
              .accumulate = accumulate_dense},
    .scale = scale,
    .measure = measure,
    .narrow = narrow,
    .dot = dot,
};
