/* The vectors of one instruction set, whose file defines VECTOR_BYTES first. */
#pragma once

#include "engine/kernels/channelwise/loops.h"

enum { LANES = VECTOR_BYTES / 2, HALF = LANES / 2 };

/* Arithmetic is unsigned, since it is meant to wrap. */
#define VECTOR_OF(type) \
    type __attribute__((vector_size(VECTOR_BYTES), aligned(VECTOR_BYTES), may_alias))
typedef VECTOR_OF(uint8_t) bytes;
typedef VECTOR_OF(uint16_t) words;
typedef VECTOR_OF(int16_t) signed_words;
typedef VECTOR_OF(uint32_t) sums;
typedef VECTOR_OF(int32_t) signed_sums;
typedef bytes __attribute__((aligned(1))) unaligned_bytes;

/* Aligned loads and stores that then move their pointer on. neon32.h has its own. */
#ifndef __arm__
ALWAYS_INLINE bytes take(const uint8_t **at, size_t step)
{
    *at += step;
    return *(const bytes *)(*at - step);
}

ALWAYS_INLINE void put(uint8_t **at, bytes value, size_t step)
{
    *(bytes *)*at = value;
    *at += step;
}
#endif
