/* The loops for AVX2. */
#include <immintrin.h>

#define VECTOR_BYTES 32
#include "engine/kernels/channelwise/vectors.h"

#define X86(name) _mm256_##name
typedef __m256i native;
enum { CHUNK_TILES = 6 };

/* The sums leave one register for products. With intrinsics, GCC would spill some to get more. */
ALWAYS_INLINE sums add_dots(sums total, native a, native b)
{
    native dots;
    __asm__("vpmaddwd %3, %2, %1\n vpaddd %1, %0, %0" : "+x"(total), "=&x"(dots) : "x"(a), "xm"(b));
    return total;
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

#include "engine/kernels/channelwise/x86.h"

/* The weights of two taps side by side, for each half of the block. A last one is the second. */
struct tap_pair {
    const native *halves;
};

ALWAYS_INLINE struct tap_pair take_taps(const uint8_t **weights, bool both)
{
    (void)both;
    *weights += 2 * VECTOR_BYTES;
    return (struct tap_pair){(const native *)*weights - 2};
}

ALWAYS_INLINE void add_two_taps(sums totals[2], words first, words second,
                                const struct tap_pair *taps)
{
    totals[0] =
        add_dots(totals[0], _mm256_unpacklo_epi16((native)first, (native)second), taps->halves[0]);
    totals[1] =
        add_dots(totals[1], _mm256_unpackhi_epi16((native)first, (native)second), taps->halves[1]);
}

#define add_last_tap add_two_taps

#include "engine/kernels/channelwise/depthwise_loops.h"

const struct channelwise_loops channelwise_avx2 = {
    SHARED_LOOPS,
    DEPTHWISE_LOOPS,
    .multiply = multiply,
    .plane_unit = 2,
    .chunk_tiles = CHUNK_TILES,
    .slab_planes = 64,
    /* Cycles, fitted to layer times on Zen 5. */
    .costs = {3.3F, 91, 20, 45, 185, 48},
};
