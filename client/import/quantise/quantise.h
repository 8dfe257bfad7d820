/* Calibration from end to end: profile the float graph, equalise, quantise, and measure. */
#pragma once

#include "client/import/import.h"
#include "client/import/quantise/frames.h"
#include "client/import/quantise/outputs.h"

struct quantise_options {
    struct frames calibration; /* counted */
    struct frames validation;  /* counted, or zeroed to hold some of the others out */
    int weight_bits;           /* 0 to have them chosen */
    bool forced;               /* as in import_options */
    bool may_ask_for_tail;
    bool may_add_layers; /* to import->lowered, where that lowers the error */
    struct import_progress progress;
};

/*
 * Gives import->net its parameters and ranges, describes its layers, and reaches the verdict. It
 * may instead set `*need` and do none of that.
 */
bool quantise(struct import *import, const struct quantise_options *options, enum output_need *need,
              struct error *err);
