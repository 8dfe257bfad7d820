/* The parts of neon.c that need assembly on 32-bit ARM. */
#pragma once

#include <arm_neon.h>

#include "engine/kernels/channelwise/vectors.h"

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

/* The intrinsics return pairs of registers, which GCC spends moves on. */
ALWAYS_INLINE void transpose_words(words v[8])
{
    UNROLLED for (int i = 0; i < 4;
                  i++) __asm__("vtrn.16 %q0, %q1" : "+w"(v[2 * i]), "+w"(v[2 * i + 1]));
    UNROLLED for (int i = 0; i < 4; i++) __asm__("vtrn.32 %q0, %q1" : "+w"(v[i + i / 2 * 2]),
                                                 "+w"(v[i + i / 2 * 2 + 2]));
    UNROLLED for (int i = 0; i < 4; i++) __asm__("vswp %f0, %e1" : "+w"(v[i]), "+w"(v[i + 4]));
}

ALWAYS_INLINE int16x8_t join_narrowed(int32x4_t first, int32x4_t second)
{
    __asm__("vqmovn.s32 %e0, %q0\n vqmovn.s32 %f0, %q1" : "+&w"(first) : "w"(second));
    return (int16x8_t)first;
}

ALWAYS_INLINE void add_tap(sums totals[2], words pixel, int16x8_t weights)
{
    __asm__("vmlal.s16 %q0, %e2, %e3\n vmlal.s16 %q1, %f2, %f3"
            : "+&w"(totals[0]), "+w"(totals[1])
            : "w"(pixel), "w"(weights));
}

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
