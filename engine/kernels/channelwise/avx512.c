/* The loops for AVX-512 with VNNI. They need no VBMI. */
#include <immintrin.h>

#define VECTOR_BYTES 64
#include "engine/kernels/channelwise/vectors.h"

#define X86(name) _mm512_##name
typedef __m512i native;
enum { CHUNK_TILES = 14 };

/* With the intrinsic, GCC would copy each sum to another register and back. */
ALWAYS_INLINE sums add_dots(sums total, native a, native b)
{
    __asm__("vpdpwssd %2, %1, %0" : "+v"(total) : "v"(a), "v"(b));
    return total;
}

ALWAYS_INLINE words load_segments(const uint8_t **at, size_t step, size_t apart)
{
    const uint8_t *from = *at;
    *at += step;
    native all = _mm512_castsi128_si512(_mm_loadu_si128((const void *)from));
    all = _mm512_inserti32x4(all, _mm_loadu_si128((const void *)(from + apart)), 1);
    all = _mm512_inserti32x4(all, _mm_loadu_si128((const void *)(from + 2 * apart)), 2);
    return (words)_mm512_inserti32x4(all, _mm_loadu_si128((const void *)(from + 3 * apart)), 3);
}

ALWAYS_INLINE void store_segments(uint8_t **at, words value, size_t step, size_t apart)
{
    uint8_t *to = *at;
    *at += step;
    _mm_storeu_si128((void *)to, _mm512_castsi512_si128((native)value));
    _mm_storeu_si128((void *)(to + apart), _mm512_extracti32x4_epi32((native)value, 1));
    _mm_storeu_si128((void *)(to + 2 * apart), _mm512_extracti32x4_epi32((native)value, 2));
    _mm_storeu_si128((void *)(to + 3 * apart), _mm512_extracti32x4_epi32((native)value, 3));
}

ALWAYS_INLINE bytes even_bytes(bytes a, bytes b)
{
    native packed = _mm512_packus_epi16((native)((words)a & 0xff), (native)((words)b & 0xff));
    return (bytes)_mm512_permutexvar_epi64(_mm512_setr_epi64(0, 2, 4, 6, 1, 3, 5, 7), packed);
}

#include "engine/kernels/channelwise/x86.h"

const struct channelwise_loops channelwise_avx512 = {
    SHARED_LOOPS,
    .multiply = multiply,
    .plane_unit = 2,
    .chunk_tiles = CHUNK_TILES,
    .slab_planes = 64,
    /* Cycles, fitted to layer times on Zen 5. */
    .costs = {5.5F, 116, 18.5F, 30, 270, 100},
};
