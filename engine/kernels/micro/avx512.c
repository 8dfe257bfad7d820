/*
 * AVX-512 with VNNI. vpdpbusd makes 64 products and sums them in 32 bits. Most pixel loads straddle
 * two cache lines and take longer than that, so even the sparse kernel shares them among four rows.
 * It has a loop for each set of the four, and multiplies no row whose weights are zero.
 */
#include <immintrin.h>

#include "engine/kernels/micro/micro.h"

enum { LANES = 4, SPARSE_ROWS = 4, DENSE_ROWS = 8, SUM_REGISTERS = 24 };

/* Held as __m512i, which has 64-bit lanes, each sum would cost GCC a register move per entry. */
typedef int32_t sums32 __attribute__((vector_size(64)));

struct tile_part {
    int32_t *accumulators;
    size_t row_apart;
    int rows, blocks; /* constants, once inlined */
};

/* Returns the next entry. */
ALWAYS_INLINE const uint32_t *add_entry(const uint32_t *entry, const uint8_t *staged, sums32 *sums,
                                        struct tile_part part, unsigned tag)
{
    prefetch_stream(entry);
    const uint32_t *last = entry + __builtin_popcount(tag);
    const uint8_t *at = staged + LANES * (size_t)upper_half(last);
    UNROLLED for (int i = 0; i < part.blocks; i++)
    {
        __m512i pixels = _mm512_loadu_si512(at + LANES * BLOCK * i);
        const uint32_t *weights = entry;
        UNROLLED for (int row = 0; row < part.rows; row++)
        {
            sums32 *sum = &sums[row * part.blocks + i];
            if (tag >> row & 1)
                *sum = (sums32)_mm512_dpbusd_epi32((__m512i)*sum, pixels,
                                                   _mm512_set1_epi32((int32_t)*weights++));
        }
    }
    return last + 1;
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
    const unsigned all_rows = (1U << part.rows) - 1;
    UNROLLED for (unsigned tag = part.rows == SPARSE_ROWS ? 1 : all_rows; tag <= all_rows; tag++)
    {
        while (upper_half(stream) == tag) {
            unsigned count = lower_half(stream++);
            do
                stream = add_entry(stream, staged, sums, part, tag);
            while (--count);
        }
    }
    UNROLLED for (int row = 0; row < part.rows; row++)
    {
        int32_t *at = part.accumulators + row * part.row_apart;
        UNROLLED for (int i = 0; i < part.blocks; i++)
            _mm512_storeu_si512(at + BLOCK * i, (__m512i)sums[row * part.blocks + i]);
    }
    return stream + 1;
}

ALWAYS_INLINE const uint32_t *sum_single(const uint32_t *stream, const uint8_t *staged,
                                         int32_t *tile, const int32_t *start, int blocks)
{
    return sum_part(stream, staged, (struct tile_part){tile, 0, 1, blocks}, start);
}

static const uint32_t *accumulate_single(const uint32_t *stream, const uint8_t *staged,
                                         int32_t *tile, const int32_t *start, size_t blocks)
{
    switch (blocks) {
        TILE_CASES_TO_12(sum_single)
    default:
        __builtin_unreachable();
    }
}

ALWAYS_INLINE const uint32_t *sum_sparse(const uint32_t *stream, const uint8_t *staged,
                                         int32_t *tile, const int32_t *start, int blocks)
{
    return sum_part(stream, staged, (struct tile_part){tile, BLOCK * blocks, SPARSE_ROWS, blocks},
                    start);
}

static const uint32_t *accumulate_sparse(const uint32_t *stream, const uint8_t *staged,
                                         int32_t *tile, const int32_t *start, size_t blocks)
{
    switch (blocks) {
        TILE_CASES_TO_6(sum_sparse)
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
    /* Estimates, for a core that starts one vpdpbusd in each cycle. */
    .tile_kernels = {{.rows = 1,
                      .width = 1,
                      .entry_limit = LANES * INT8_MAX,
                      .tile_blocks = 12,
                      .entry_cycles = {1.5F, 1.75F},
                      .stream_cycles = {20, 3},
                      .accumulate = accumulate_single},
                     {.rows = SPARSE_ROWS,
                      .skips_rows = true,
                      .width = 1,
                      .entry_limit = LANES * INT8_MAX,
                      .tile_blocks = SUM_REGISTERS / SPARSE_ROWS,
                      .entry_cycles = {0, 1.1F},
                      .row_cycles = {0.25F, 0.72F},
                      .stream_cycles = {50, 12},
                      .accumulate = accumulate_sparse},
                     {.rows = DENSE_ROWS,
                      .width = 1,
                      .entry_limit = LANES * INT8_MAX,
                      .tile_blocks = 12,
                      .entry_cycles = {0, 8},
                      .stream_cycles = {20, 24},
                      .accumulate = accumulate_dense}},
    .scale = scale,
    .measure = measure,
    .narrow = narrow,
    .dot = dot,
};
