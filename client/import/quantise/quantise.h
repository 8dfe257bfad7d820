/* Calibration from end to end: profile the float graph, equalise, quantise, and measure. */
#pragma once

#include "client/import/import.h"
#include "client/import/quantise/frames.h"

struct quantise_options {
    struct frames calibration; /* counted */
    struct frames validation;  /* counted, or zeroed to hold some of the others out */
    int weight_bits;           /* 0 to have them chosen */
    struct import_progress progress;
};

/*
 * Gives import->net its parameters and ranges, and fills in how close it came. `gains` gets, for
 * each tensor of the network, its channels' gains in import->pool, or NULL where all are 1.
 */
bool quantise(struct import *import, struct quantise_options *options, struct floats *gains,
              struct error *err);
