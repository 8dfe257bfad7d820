/* Seeded random numbers (SplitMix64), the same on every machine. Not for secrets. */
#pragma once

#include "base/util.h"

struct rng {
    uint64_t state; /* the seed */
};

static inline uint64_t rng_next(struct rng *rng)
{
    uint64_t bits = rng->state += UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}

/* From `low` to `high`, both included. */
static inline int32_t rng_between(struct rng *rng, int32_t low, int32_t high)
{
    uint64_t span = (uint64_t)((int64_t)high - low) + 1;
    return (int32_t)(low + (int64_t)((rng_next(rng) >> 32) * span >> 32));
}

static inline bool rng_chance(struct rng *rng, int percent)
{
    return rng_between(rng, 0, 99) < percent;
}

/* From 0 up to but not including 1. */
static inline double rng_unit(struct rng *rng)
{
    return (double)(rng_next(rng) >> 11) * 0x1p-53;
}

static inline void rng_fill(struct rng *rng, uint8_t *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        bytes[i] = (uint8_t)rng_next(rng);
}
