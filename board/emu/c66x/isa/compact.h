/*
 * Compact instructions. A fetch packet whose last word is a header may hold two 16-bit instructions
 * in any other word. Each is short for a 32-bit one, with some of its bits in the header.
 */
#pragma once

#include "base/util.h"

enum {
    HEADER_OFFSET = 28,
    HEADER_LAYOUT = 21,         /* from this bit up, one for each word that is split */
    HEADER_PROTECTED = 1 << 20, /* four NOPs follow every load */
};

static inline bool is_header(uint32_t word)
{
    return word >> 28 == 0xe;
}

static inline uint32_t bit_field(uint32_t word, int low, int width)
{
    return word >> low & ((UINT32_C(1) << width) - 1);
}

static inline int32_t sign_extend(uint32_t value, int width)
{
    return (int32_t)(value << (32 - width)) >> (32 - width);
}

/* The 32-bit instruction that `half` stands for, or an invalid one. */
uint32_t c66x_expand(uint32_t half, uint32_t header);
