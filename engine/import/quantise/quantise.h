/* Calibration from end to end: profile the float graph, equalise, quantise, and measure. */
#pragma once

#include "engine/import/import.h"
#include "engine/import/quantise/frames.h"

/*
 * Gives import->net its parameters and ranges, and fills in how close it came. `gains` gets, for
 * each tensor of the network, its channels' gains in import->pool, or NULL where all are 1.
 * With `weight_bits` 0, the bits are chosen.
 */
bool quantise(struct import *import, struct frames *frames, int weight_bits,
              struct import_progress progress, struct floats *gains, struct error *err);
