/*
 * Quantises the layers in order. Each is then run on a sample of the frames, so that the next one
 * can make up for the mean error of all before it.
 */
#pragma once

#include "client/import/import.h"
#include "client/import/passes/lower.h"
#include "client/import/quantise/profile.h"

struct sweep_inputs {
    const struct profile *profile; /* equalised */
    struct float_runner *runner;   /* of the lowered graph */
    const uint8_t *frames;         /* the profile's sampled ones, end to end */
    int weight_bits;
    struct import_progress progress;
};

/* Fills in lowered->net. The parameters are kept in `pool`. */
bool sweep_layers(struct pool *pool, struct lowered *lowered, const struct sweep_inputs *inputs,
                  struct error *err);
