/*
 * Made-up pictures that ask of a network what photographs do. Overlapping shapes, ever smaller,
 * have a photograph's edges and spectrum. Their textures, and light and colour that differ from one
 * picture to the next, wake the channels that plain shapes would leave quiet.
 */
#pragma once

#include <math.h>

#include "base/rng.h"
#include "engine/model/net.h"

static inline uint8_t element_near(enum dtype dtype, double value)
{
    return (uint8_t)lround(CLAMP(value, dtype_lowest(dtype), dtype_highest(dtype)));
}

void synthetic_draw(const struct tensor *input, struct rng *rng, uint8_t *elements);
