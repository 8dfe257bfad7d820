/* Inside the float runner. */
#pragma once

#include "client/import/graph/graph.h"

/* One node's work. */
struct float_job {
    const struct graph *graph;
    const struct node *node;
    const float *const *inputs;
    float *const *outputs;
    struct shape in, out; /* of the first of each */
    void *scratch;
};

uint64_t float_convolution_scratch(const struct node *node, struct shape in, struct shape out);
void float_convolution(const struct float_job *job);
void float_deconvolution(const struct float_job *job);
void float_inner_product(const struct float_job *job);

/* What a Normalize multiplies by, for the vector of every `stride`th of `count` values. */
float float_inverse_length(const struct node *node, const float *values, size_t count,
                           size_t stride);

/* Any node, with its activation. */
void float_run_job(const struct float_job *job);
