/* What the two kinds of comparison share. */
#pragma once

#include "client/compare/compare.h"

/* An error below this is never held against an 8-bit run of a float model. */
#define FLOAT_TOLERANCE 0.05

/* A layer's output three ways, all in steps of the tensor under test. */
struct versions {
    const float *reference;
    const float *expected; /* the reference on the tested run's inputs; NULL if unknown */
    const float *tested;
    bool classes; /* the values are ArgMax's, so any difference counts as much as another */
};

/* Gives a layer its `traced`, without the elements, and room for its sums and maps. */
bool measure_start(struct pool *pool, struct compared_layer *layer, const struct traced *traced,
                   struct error *err);

/* Adds a frame to the layer's figures and evidence, and withdraws its verdict. */
void measure_frame(struct compared_layer *layer, struct versions versions);

struct suspects {
    const struct net *net, *other_net; /* either may be NULL */
    bool against_float;
    bool maybe_on_board; /* one of the runs was not computed here */
};

/* Given the faults, settles the other verdicts and tells each fault's cause. */
bool compare_diagnose(struct pool *pool, struct comparison *comparison, struct suspects suspects,
                      struct error *err);
