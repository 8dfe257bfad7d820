/* Loads and stores that GCC would spend more instructions on for 32-bit ARM. */
#pragma once

#include <arm_neon.h>

#include "engine/kernels/micro/micro.h"

/* NEON's loads and stores can step their pointer but take no offset. Hiding what the pointer is
 * keeps GCC from spending an instruction on each address. */
#define STEP(pointer, by)            \
    do {                             \
        (pointer) += (by);           \
        __asm__("" : "+r"(pointer)); \
    } while (0)

ALWAYS_INLINE uint8x16_t load_stepping(const uint8_t **at, size_t step)
{
    uint8x16_t bytes = vld1q_u8(*at);
    STEP(*at, step);
    return bytes;
}

ALWAYS_INLINE int32x4x2_t load_two(const int32_t **at)
{
#ifdef __arm__
    int32x4x2_t two;
    __asm__("vld1.32 %h0, [%1]!" : "=w"(two), "+r"(*at) : "m"(*(const int32_t(*)[8]) * at));
    return two;
#else
    *at += 8;
    return vld1q_s32_x2(*at - 8);
#endif
}
