/* A trained model in any format that a front end reads, opened as a float graph. */
#pragma once

#include "base/options.h"
#include "client/import/frontend/description.h"
#include "client/import/graph/graph.h"
#include "client/import/import_config.h"
#include "engine/meta/meta.h"
#include "engine/tail/tail.h"

enum { IMPORT_MEMORY_LIMIT = 1536 << 20 };

enum source_weights {
    WEIGHTS_REQUIRED,
    WEIGHTS_OPTIONAL, /* for looking at shapes: where there are none, placeholders stand in */
    WEIGHTS_RANDOM,   /* seeded, and scaled so that every layer's output keeps a healthy range */
};

struct source_options {
    /* A prototxt, an ONNX or TFLite file, TI's import config, or a caffemodel with its prototxt
     * beside it. */
    const char *path;
    const char *weights_path; /* NULL: NAME.caffemodel beside NAME.prototxt, or the config's */
    enum source_weights weights;
    int32_t width, height;    /* of the input; 0 for the source's own */
    struct text_list outputs; /* tensors or layers to cut at; an item may be a list with commas */
    size_t memory_limit;      /* for the graph, and again for reading it; 0 for 1.5 GB */

    /* Random weights depend on these alone: they suit an input of (pixel - mean) * scale. */
    uint64_t seed;
    float mean, scale; /* those of the first channel will do; a scale of 0 means 1 */
};

struct source {
    struct graph graph; /* tidy, and possibly with unsupported nodes */
    struct tail tail;   /* what follows the graph in float; often none */
    struct source_description description;
    const char *format;                 /* "Caffe", "ONNX" or "TFLite" */
    const char *path;                   /* of the network, which a config only points to */
    const char *weights_path;           /* NULL if there is no such file */
    bool placeholder_weights;           /* WEIGHTS_OPTIONAL found none: sparsity means nothing */
    bool random_weights;                /* asked for by the options, or by the config */
    const struct import_config *config; /* NULL unless opened through one */
    struct text_list warnings;          /* not yet made printable */
};

/* Call source_close whatever the result. All that `source` points to is in its graph's pool. */
bool source_open(struct source *source, const struct source_options *options, struct error *err);

/* The same from memory, reading no file. `options->path` only serves as a name. */
bool source_parse(struct source *source, const struct source_options *options, struct bytes network,
                  struct bytes weights, struct error *err);

/*
 * Gives a source that has no tail one that takes its last softmax or concatenation, or only passes
 * its outputs on. The graph's outputs may change, so lower it afterwards.
 */
bool source_require_tail(struct source *source, struct error *err);

/* Gives it a tail, and there adds the mean of its scores, which then is an output of its own. */
bool source_split_mean_score(struct source *source, struct error *err);

/* Does the same if a package's layers show that its import did. */
bool source_follow_layers(struct source *source, const struct meta *meta, struct error *err);

void source_close(struct source *source);
