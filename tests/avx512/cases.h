/*
 * The file that write-cases makes and check-cases reads. It is a row of fields, each a uint64_t
 * size and as many bytes. A case has these, and an empty name ends the file:
 *
 *   its name, net.bin, param.bin, a frame
 *   for each range mode, for each tensor: its struct scaling, its elements
 */
#pragma once

#include "engine/run/runner.h"

struct scaling {
    int32_t q, low, high;
};

static inline struct scaling scaling_of(const struct runner *runner, int tensor)
{
    struct layer_sample sample = runner->run.samples[runner->net->tensors[tensor].producer];
    return (struct scaling){runner->run.tensors[tensor].q, sample.low, sample.high};
}
