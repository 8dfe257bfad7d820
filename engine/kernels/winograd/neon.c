/* Winograd's loops for the Cortex-A15, where vmlal.s16 makes four products. */
#include <arm_neon.h>

#define VECTOR_BYTES 16
#include "engine/kernels/winograd/vectors.h"

#define EACH_LINE UNROLLED

enum { CHUNK_TILES = 4 }; /* only the first four registers can give a scalar */

/* GCC would spend an instruction on most addresses, and never promises their alignment. */
ALWAYS_INLINE bytes take(const uint8_t **at, size_t step)
{
    bytes value;
    if (__builtin_constant_p(step) && step == VECTOR_BYTES)
        __asm__ volatile("vld1.8 {%q0}, [%1:128]!" : "=w"(value), "+r"(*at) : : "memory");
    else
        __asm__ volatile("vld1.8 {%q0}, [%1:128], %2"
                         : "=w"(value), "+r"(*at)
                         : "r"(step)
                         : "memory");
    return value;
}

ALWAYS_INLINE void put(uint8_t **at, bytes value, size_t step)
{
    if (__builtin_constant_p(step) && step == VECTOR_BYTES)
        __asm__ volatile("vst1.8 {%q1}, [%0:128]!" : "+r"(*at) : "w"(value) : "memory");
    else
        __asm__ volatile("vst1.8 {%q1}, [%0:128], %2"
                         : "+r"(*at)
                         : "w"(value), "r"(step)
                         : "memory");
}

/* A vector is one segment. */
#define load_segments(at, step, apart) ((words)take(at, step))
#define store_segments(at, value, step, apart) put(at, (bytes)(value), step)

ALWAYS_INLINE words times_six(words value)
{
    return (words)vmulq_n_u16((uint16x8_t)value, 6);
}

ALWAYS_INLINE sums times(sums value, uint32_t factor)
{
    return (sums)vmulq_n_u32((uint32x4_t)value, factor);
}

ALWAYS_INLINE sums greater_sums(sums a, sums b)
{
    return (sums)vmaxq_s32((int32x4_t)a, (int32x4_t)b);
}

ALWAYS_INLINE bytes even_bytes(bytes a, bytes b)
{
    return (bytes)vuzpq_u8((uint8x16_t)a, (uint8x16_t)b).val[0];
}

/* The intrinsics return pairs of registers, which GCC spends moves on. */
ALWAYS_INLINE void transpose_words(words v[8])
{
    UNROLLED for (int i = 0; i < 4;
                  i++) __asm__("vtrn.16 %q0, %q1" : "+w"(v[2 * i]), "+w"(v[2 * i + 1]));
    UNROLLED for (int i = 0; i < 4; i++) __asm__("vtrn.32 %q0, %q1" : "+w"(v[i + i / 2 * 2]),
                                                 "+w"(v[i + i / 2 * 2 + 2]));
    UNROLLED for (int i = 0; i < 4; i++) __asm__("vswp %f0, %e1" : "+w"(v[i]), "+w"(v[i + 4]));
}

/* vqrdmulh is the product and the rounding in one, so clamping can wait for 16 bits. */
struct narrowing_lanes {
    int32x4_t factor;
    int16x8_t low, high;
};

static int16x8_t narrowed(const struct narrowing *narrowing, int64_t accumulator)
{
    return vdupq_n_s16((int16_t)((accumulator * narrowing->factor + narrowing->rounding) >> 24));
}

static struct narrowing_lanes lanes_for(const struct narrowing *narrowing)
{
    return (struct narrowing_lanes){vdupq_n_s32((int32_t)(narrowing->factor << 7)),
                                    narrowed(narrowing, narrowing->low),
                                    narrowed(narrowing, narrowing->high)};
}

ALWAYS_INLINE words narrow_two_pixels(const uint8_t **from, const struct narrowing_lanes *with)
{
    int16x8_t pixels[2];
    UNROLLED for (int i = 0; i < 2; i++)
    {
        int32x4_t first = vqrdmulhq_s32((int32x4_t)take(from, VECTOR_BYTES), with->factor);
        int32x4_t second = vqrdmulhq_s32((int32x4_t)take(from, VECTOR_BYTES), with->factor);
        __asm__("vqmovn.s32 %e0, %q0\n vqmovn.s32 %f0, %q1" : "+&w"(first) : "w"(second));
        pixels[i] = vminq_s16(vmaxq_s16((int16x8_t)first, with->low), with->high);
    }
    return (words)vsliq_n_s16(pixels[0], pixels[1], 8);
}

/* It needs all of the above. */
#include "engine/kernels/winograd/transforms.h"

/* A tile's inputs are in q0 to q3, and its sums in two of q8 to q15. */
/* clang-format off */
#define IF_TILE(tile, code) ".if %c[tiles] > " #tile "\n" code ".endif\n"
#define ADD_TILE(tile, low, high, scalar, first, second)                  \
    IF_TILE(tile, "vmlal.s16 " #low ", " #first ", " scalar "\n"          \
                  "vmlal.s16 " #high ", " #second ", " scalar "\n")
#define ADD_PLANE(a, b, c, d, lane, first, second)                        \
    ADD_TILE(0, q8, q9, #a "[" #lane "]", first, second)                  \
    ADD_TILE(1, q10, q11, #b "[" #lane "]", first, second)                \
    ADD_TILE(2, q12, q13, #c "[" #lane "]", first, second)                \
    ADD_TILE(3, q14, q15, #d "[" #lane "]", first, second)
#define ADD_FOUR_PLANES(a, b, c, d)                                       \
    "vld1.16 {d8-d11}, [%[weights]:256]!\n"                               \
    "vld1.16 {d12-d15}, [%[weights]:256]!\n"                              \
    "pld [%[weights], #256]\n"                                            \
    ADD_PLANE(a, b, c, d, 0, d8, d9) ADD_PLANE(a, b, c, d, 1, d10, d11)   \
    ADD_PLANE(a, b, c, d, 2, d12, d13) ADD_PLANE(a, b, c, d, 3, d14, d15)
#define LOAD_INPUTS                                                       \
    "vldm %[inputs], {d0-d7}\n"                                           \
    "pld [%[inputs], %[point_apart]]\n"
#define EACH_TILE(instruction)                                            \
    "mov r12, %[sums]\n"                                                  \
    IF_TILE(0, instruction " {d16-d19}, [r12:256], %[tile_apart]\n")      \
    IF_TILE(1, instruction " {d20-d23}, [r12:256], %[tile_apart]\n")      \
    IF_TILE(2, instruction " {d24-d27}, [r12:256], %[tile_apart]\n")      \
    IF_TILE(3, instruction " {d28-d31}, [r12:256], %[tile_apart]\n")
#define ZEROS                                                             \
    IF_TILE(0, "vmov.i32 q8, #0\n vmov.i32 q9, #0\n")                     \
    IF_TILE(1, "vmov.i32 q10, #0\n vmov.i32 q11, #0\n")                   \
    IF_TILE(2, "vmov.i32 q12, #0\n vmov.i32 q13, #0\n")                   \
    IF_TILE(3, "vmov.i32 q14, #0\n vmov.i32 q15, #0\n")

/* With intrinsics, GCC would load each scalar into a register of its own. */
#define MULTIPLY_POINT(count, start)                                                             \
    __asm__ volatile(                                                                            \
        start                                                                                    \
        "subs %[planes], #8\n"                                                                   \
        "blt 2f\n"                                                                               \
        "1:\n"                                                                                   \
        LOAD_INPUTS                                                                              \
        "add %[inputs], %[vector_apart]\n"                                                       \
        "subs %[planes], #8\n"                                                                   \
        ADD_FOUR_PLANES(d0, d2, d4, d6)                                                          \
        ADD_FOUR_PLANES(d1, d3, d5, d7)                                                          \
        "bge 1b\n"                                                                               \
        "2:\n"                                                                                   \
        "cmn %[planes], #8\n"                                                                    \
        "beq 3f\n"                                                                               \
        LOAD_INPUTS                                                                              \
        ADD_FOUR_PLANES(d0, d2, d4, d6)                                                          \
        "3:\n"                                                                                   \
        EACH_TILE("vst1.32")                                                                     \
        : [inputs] "+&r"(inputs), [weights] "+&r"(weights), [planes] "+&r"(planes)               \
        : [tiles] "i"(count), [sums] "r"(to), [point_apart] "r"(p.point_apart),                  \
          [vector_apart] "r"(p.vector_apart), [tile_apart] "r"(PRODUCTS * 2 * VECTOR_BYTES)      \
        : "r12", "cc", "memory", "q0", "q1", "q2", "q3", "q4", "q5", "q6", "q7", "q8", "q9",     \
          "q10", "q11", "q12", "q13", "q14", "q15")

#define MULTIPLY_TILES(count, start)                                                   \
    for (int32_t *to = p.sums; to < p.sums + PRODUCTS * LANES;                         \
         to += LANES, p.inputs += p.point_apart, weights += WEIGHT_POINT_GAP) {        \
        const uint8_t *inputs = p.inputs;                                              \
        int32_t planes = p.planes;                                                     \
        fetch_ahead(&p);                                                               \
        MULTIPLY_POINT(count, start);                                                  \
    }
#define MULTIPLY_CASE(count)                            \
    case count:                                         \
        if (p.adds)                                     \
            MULTIPLY_TILES(count, EACH_TILE("vld1.32")) \
        else                                            \
            MULTIPLY_TILES(count, ZEROS)                \
        break;
/* clang-format on */

static void multiply(const struct product *product)
{
    struct product p = *product;
    const uint8_t *weights = p.weights;
    switch (p.tiles) {
        MULTIPLY_CASE(1)
        MULTIPLY_CASE(2)
        MULTIPLY_CASE(3)
        MULTIPLY_CASE(4)
    default:
        __builtin_unreachable();
    }
}

const struct winograd_loops winograd_neon = {
    SHARED_LOOPS,
    .multiply = multiply,
    .pairing = 1,
    .plane_unit = 4,
    .chunk_tiles = CHUNK_TILES,
    .slab_planes = 32,
    /*
     * Counts of instructions, and a third more. Nearly all of these need the NEON unit for a cycle,
     * while the other kernels' loads and widening sums issue beside their products.
     */
    .costs = {11, 560, 112, 435, 1220, 260},
};
