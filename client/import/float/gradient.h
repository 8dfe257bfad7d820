/*
 * Backpropagation through a lowered graph, to its tensors only. Values are those of a runner that
 * keeps all. Gradients lie in a second runner, whose tensors may share memory: a gradient is needed
 * over the same nodes as its tensor.
 */
#pragma once

#include "client/import/float/float_runner.h"

/* Any number of threads may share one. */
struct gradient_plan {
    const struct graph *graph;
    struct node *transposed; /* for each convolution and deconvolution */
    uint64_t scratch_bytes;
};

bool gradient_plan_make(struct pool *pool, const struct graph *graph, struct gradient_plan *plan,
                        struct error *err);

/* Turns the gradient of a node's output into that of the values before its activation. */
void gradient_through_activation(const struct graph *graph, const struct node *node,
                                 const struct float_runner *values, float *gradient);

/*
 * Follows that, and adds to the gradients of the node's inputs. Nothing passes back through
 * SoftMax, ArgMax and DetectionOutput.
 */
void gradient_through_node(const struct gradient_plan *plan, int index,
                           const struct float_runner *values, const struct float_runner *gradients,
                           void *scratch);
