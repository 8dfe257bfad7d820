/*
 * From a trained model to a package. import_lower rewrites the source as TIDL's layers, which is
 * all that `check` needs; import_quantise then calibrates it and makes the files.
 */
#pragma once

#include "client/import/source.h"
#include "engine/meta/meta.h"
#include "engine/model/net_file.h"

/* With weight_bits 0, weights are widened if an output's cosine with float stays below this. */
#define IMPORT_TARGET_COSINE 0.99

enum { IMPORT_MIN_WEIGHT_BITS = 4, IMPORT_MAX_WEIGHT_BITS = 12 };

/* Told of each step of long work. `unit` is what is counted, and changes with the stage. */
struct import_progress {
    void (*report)(void *context, const char *unit, size_t done, size_t total); /* may be NULL */
    void *context;
};

/* What is left zero is taken from TI's import config, if the source is one, or else chosen. */
struct import_options {
    struct source_options source;

    /* The float model sees (pixel - mean) * scale, with its planes in this order. */
    bool has_order, has_mean, has_scale;
    enum channel_order order;
    struct normalisation normalisation;
    enum picture_fit fit; /* FIT_STRETCH, FIT_COVER or FIT_LETTERBOX */

    const char *groups; /* a SPEC, by layer index or name */
    bool as_asked;      /* for `check`: keep a config's kernel types even where they do not work */

    struct text_list pictures;   /* files to calibrate on: pictures, or .y files of raw frames */
    struct text_list validation; /* to measure on; if empty, some of the above are held out */
    const char *labels_path;
    int weight_bits;
    struct import_progress progress;
};

/* One output in 8 bits against the float model. */
struct closeness {
    int tensor;                  /* index into net.tensors */
    double cosine, worst_cosine; /* mean and least over the pictures; of a detector, its heads' */
    /* Of the float model's `answers`, how many the package gives too. */
    const char *answer_kind; /* "top-1", "pixels" or "objects"; NULL for other outputs */
    uint64_t answers, same_answers;
};

/* A zeroed one is ready. All that it points to lives until import_free. */
struct import {
    struct pool pool;
    struct source source; /* open even after ERR_UNSUPPORTED, for graph_describe_unsupported */
    struct lowered *lowered;

    /* After import_lower: valid, with flows and groups, but uncalibrated. It has parameters
     * unless source.placeholder_weights. */
    struct net *net;
    const char *names[NET_MAX_LAYERS];
    struct meta meta;          /* its layers and labels come with import_quantise */
    struct text_list warnings; /* the source's too; not yet made printable */

    /* After import_quantise. */
    struct net_files files;
    int weight_bits;
    size_t calibrated_on, measured_on; /* frames */
    bool held_out;                     /* those measured on were not calibrated on */
    bool synthetic;                    /* they were noise, as random weights need no pictures */
    struct closeness closeness[NET_MAX_PORTS]; /* for each of net.outputs */
};

bool import_lower(struct import *import, const struct import_options *options, struct error *err);

/* Follows import_lower, with the same options. */
bool import_quantise(struct import *import, const struct import_options *options,
                     struct error *err);

/* Adds a line to import->warnings. */
bool import_warn(struct import *import, struct error *err, const char *format, ...)
    PRINTF_LIKE(3, 4);

void import_free(struct import *import);
