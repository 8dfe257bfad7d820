/* What avx2.c and avx2_tiles.c share. */
#pragma once

#include <immintrin.h>

#include "engine/kernels/micro/micro.h"

static inline __m256i load(const void *at)
{
    return _mm256_loadu_si256(at);
}

static inline void store(void *at, __m256i value)
{
    _mm256_storeu_si256(at, value);
}

/* Unpacking works within 128-bit halves, hence the order; packing undoes it. */
static inline __m256i widen_first(__m256i words)
{
    return _mm256_unpacklo_epi16(words, _mm256_setzero_si256());
}

static inline __m256i widen_second(__m256i words)
{
    return _mm256_unpackhi_epi16(words, _mm256_setzero_si256());
}

enum { DENSE_ROWS = 4, QUAD_BLOCKS = 4 }; /* that are summed at once */

accumulate_fn avx2_accumulate_sparse, avx2_accumulate_quads, avx2_accumulate_dense;
void avx2_fill_panel(const uint32_t *stream, const uint8_t *staged, size_t blocks, uint8_t *panel);
