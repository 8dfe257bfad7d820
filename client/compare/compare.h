/*
 * Comparing two runs of a network layer by layer. A layer's error is split by running the reference
 * again on the inputs that the other run gave that layer: how far that moves the reference is
 * inherited, and what is left is added by the layer itself.
 */
#pragma once

#include "client/compare/trace.h"
#include "client/import/float/float_runner.h"

enum layer_verdict {
    VERDICT_SAME,
    VERDICT_CLOSE,    /* it differs by what 8 bits cost */
    VERDICT_INHERITS, /* it differs because an earlier layer is at fault */
    VERDICT_FAULT,
};

const char *compared_verdict_name(enum layer_verdict verdict);

/* Of the squared error that a layer adds, the share that each explanation accounts for. */
struct evidence {
    double clipping, rounding, offsets, gain, border, one_channel;
    double gain_factor;
    int channel;    /* where most of it lies */
    bool constant;  /* the output has one value throughout */
    bool reversed;  /* the first three planes match in the opposite order */
    double clipped; /* the share of elements that are cut off */
    /* In steps: the largest and the typical error, and the largest value expected. */
    double farthest, steps, largest;
    double scatter; /* the typical error that is left without each channel's offset */
    double samples; /* elements measured, over all frames */
    /* In steps, the typical error on inputs of zeros, where only biases count. NAN until known. */
    double on_zeros;
    int32_t other_q; /* an 8-bit reference's, if it differs; else 0 */
};

struct compared_layer {
    const struct traced *traced; /* in the run under test */
    const char *name;            /* NULL if nothing names it */
    bool is_input;
    bool is_softmax, is_table;
    bool is_result;   /* the float model's answer is read from it */
    int item, source; /* its index in the trace, and in the float graph's tensors */
    struct layer_sums *sums;

    /* Root mean squares, as shares of the reference's. NAN where they cannot be known. */
    double error, inherited, added;
    double centred_error; /* as a share of how much the reference varies */
    double cosine;
    double saturated; /* the share of outputs at an end where values clip */
    struct evidence evidence;
    /* Of the worst frame: evidence.channel in the reference and under test; a vector whole. */
    float *maps[2];
    int map_width, map_height;

    enum layer_verdict verdict;
    const char *cause, *reason, *remedy; /* of a fault; `cause` is a stable name */
};

/* It starts zeroed. Each call below adds a frame to it, and judges all frames so far anew. */
struct comparison {
    size_t frames;
    struct compared_layer *layers;
    int count;
    int first_fault; /* an index into `layers`, or -1 */
    int unmatched;   /* tensors under test with no counterpart */
    bool wired;      /* errors could be split */
};

/*
 * Two 8-bit runs, which should be equal. `model` is a run of a network that either might be, for
 * its weights and wiring, or NULL. Untyped dumps get their types on the way.
 */
bool compare_runs(struct pool *pool, struct trace *reference, struct trace *tested,
                  const struct trace *model, enum range_mode range, struct comparison *comparison,
                  struct error *err);

/*
 * A run against the float model on `input`, which holds the graph's inputs end to end. Tensors are
 * paired by their meta, or without one by their values. `net` helps to tell causes and may be NULL.
 * Without `input`, the float model gets what the run's own inputs stand for.
 */
bool compare_with_float(struct pool *pool, const struct graph *graph, const float *input,
                        struct trace *tested, const struct net *net, struct comparison *comparison,
                        struct error *err);

/* Fills a runner's inputs from `input`, which holds them end to end. */
void compare_feed_float(struct float_runner *runner, const struct graph *graph, const float *input);

/* A float model's own run, to compare with another's. */
bool compare_trace_float(struct pool *pool, const struct graph *graph, const float *input,
                         struct trace *trace, struct error *err);
