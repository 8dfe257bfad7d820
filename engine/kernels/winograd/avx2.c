/* Winograd's loops for AVX2. */
#include <immintrin.h>

#define VECTOR_BYTES 32
#include "engine/kernels/winograd/vectors.h"

#define X86(name) _mm256_##name
typedef __m256i native;
enum { CHUNK_TILES = 6 };

/* The sums leave one register for products. With intrinsics, GCC would spill some to get more. */
ALWAYS_INLINE void add_products(sums totals[2], native inputs, native first, native second)
{
    native products;
    __asm__("vpmaddwd %4, %3, %2\n"
            "vpaddd %2, %0, %0\n"
            "vpmaddwd %5, %3, %2\n"
            "vpaddd %2, %1, %1"
            : "+&x"(totals[0]), "+x"(totals[1]), "=&x"(products)
            : "x"(inputs), "x"(first), "x"(second));
}

ALWAYS_INLINE words load_segments(const uint8_t **at, size_t step, size_t apart)
{
    const uint8_t *from = *at;
    *at += step;
    return (words)_mm256_loadu2_m128i((const void *)(from + apart), (const void *)from);
}

ALWAYS_INLINE void store_segments(uint8_t **at, words value, size_t step, size_t apart)
{
    _mm256_storeu2_m128i((void *)(*at + apart), (void *)*at, (native)value);
    *at += step;
}

ALWAYS_INLINE bytes even_bytes(bytes a, bytes b)
{
    native packed = _mm256_packus_epi16((native)((words)a & 0xff), (native)((words)b & 0xff));
    return (bytes)_mm256_permute4x64_epi64(packed, 0xd8);
}

#include "engine/kernels/winograd/x86.h"

const struct winograd_loops winograd_avx2 = {
    SHARED_LOOPS,
    .multiply = multiply,
    .pairing = 2,
    .plane_unit = 2,
    .chunk_tiles = CHUNK_TILES,
    .slab_planes = 64,
    /* Cycles of Zen 5. */
    .costs = {3.3F, 91, 20, 45, 185, 48},
};
