/*
 * From a trained model to a package. import_lower rewrites the source as TIDL's layers, which is
 * all that `check` needs; import_quantise then calibrates it and makes the files.
 */
#pragma once

#include "client/import/import_input.h"
#include "client/import/input_files.h"
#include "client/import/verdict.h"
#include "engine/meta/meta.h"
#include "engine/model/net_file.h"

/* For the graph, and again for running it. */
enum { IMPORT_MIN_WEIGHT_BITS = 4, IMPORT_MAX_WEIGHT_BITS = 12 };

/* Told of each step of long work. `unit` is what is counted, and changes with the stage. */
struct import_progress {
    void (*report)(void *context, const char *unit, size_t done, size_t total); /* may be NULL */
    void *context;
};

static inline void import_progress_report(struct import_progress progress, const char *unit,
                                          size_t done, size_t total)
{
    if (progress.report)
        progress.report(progress.context, unit, done, total);
}

/* What is left zero is taken from TI's import config, if the source is one, or else chosen. */
struct import_options {
    struct source_options source;

    struct input_flags input;
    bool forced; /* take a normalisation or a stored range that looks like a mistake */

    const char *groups; /* a SPEC, by layer index or name */
    bool as_asked;      /* for `check`: keep a config's kernel types even where they do not work */

    struct import_file_lists pictures;   /* to calibrate on */
    struct import_file_lists validation; /* to judge on; if empty, some of those are held out */
    const char *labels_path;
    struct decode decode; /* DECODE_AUTO to have it recognised */
    bool plain_files;     /* there will be no model.json, and so there can be no tail */
    int weight_bits;
    struct import_progress progress;
};

/* What the pictures were like, and what became of them. */
struct import_pictures {
    size_t calibrated_on, judged_on;
    bool held_out;  /* those judged on were not calibrated on */
    bool synthetic; /* they were noise, as random weights need no pictures */
    bool few, dull, flat, alike;
    bool unusual;   /* a package from them alone goes wrong on synthetic pictures */
    size_t made_up; /* synthetic frames that were calibrated on beside them */
};

/* The word for why the pictures cannot vouch for a package, or NULL. */
static inline const char *import_pictures_shortcoming(const struct import_pictures *pictures)
{
    return pictures->flat    ? "flat"
           : pictures->few   ? "few"
           : pictures->alike ? "much alike"
           : pictures->dull  ? "dull"
                             : NULL;
}

/* A zeroed one is ready. All that it points to lives until import_free. */
struct import {
    struct pool pool;
    struct pool parameters; /* of the last quantising, which may be tried several times */
    struct source source;   /* open even after ERR_UNSUPPORTED, for graph_describe_unsupported */
    struct lowered *lowered;
    struct input_choice *inputs; /* for each of the network's */

    /* After import_lower: valid, with flows and groups, but uncalibrated. It has parameters
     * unless source.placeholder_weights. */
    struct net *net;
    const char *names[NET_MAX_LAYERS];
    struct meta meta;          /* its layers and labels come with import_quantise */
    struct text_list warnings; /* the source's too; not yet made printable */

    /* After import_quantise. */
    struct net_files files;
    int weight_bits;
    struct import_pictures pictures;
    struct verdict verdict;
    struct bytes failed_frames; /* some raw frames on which it failed, end to end */
};

bool import_lower(struct import *import, const struct import_options *options, struct error *err);

/* Follows import_lower, with the same options. It succeeds whatever the verdict is. */
bool import_quantise(struct import *import, const struct import_options *options,
                     struct error *err);

/* Adds a line to import->warnings. */
bool import_warn(struct import *import, struct error *err, const char *format, ...)
    PRINTF_LIKE(3, 4);

void import_free(struct import *import);
