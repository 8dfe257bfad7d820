/*
 * Quantises the layers in order. Each is then run on a sample of the frames, so that the next one's
 * weights can be rounded to suit the input that they will really get.
 */
#pragma once

#include "client/import/import.h"
#include "client/import/quantise/frames.h"
#include "client/import/quantise/profile.h"

struct sweep_inputs {
    const struct profile *profile; /* equalised; its gains are updated to what the layers give */
    struct frame_choices frames;   /* the sample */
    int weight_bits;
    struct import_progress progress;
};

/* Fills in lowered->net. The parameters are kept in `pool`. */
bool sweep_layers(struct pool *pool, struct lowered *lowered, const struct sweep_inputs *inputs,
                  struct error *err);
