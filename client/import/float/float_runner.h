/*
 * Runs a graph in float, as the source's framework would. Weights are read from the graph on every
 * run, so they may change between runs; its nodes and shapes may not. One runner serves one thread,
 * and several runners may share a graph.
 */
#pragma once

#include "client/import/graph/graph.h"

enum float_keep {
    FLOAT_KEEP_OUTPUTS, /* other tensors share memory */
    FLOAT_KEEP_ALL,
};

/* Fails on a graph with unsupported nodes. The graph must outlive the runner. */
struct float_runner *float_runner_create(const struct graph *graph, enum float_keep keep,
                                         struct error *err);

void float_runner_destroy(struct float_runner *runner);

/* The memory that it holds. */
size_t float_runner_bytes(const struct float_runner *runner);

/* A tensor's CHW values. Fill those of graph.inputs before a run, which leaves them as they are. */
float *float_runner_tensor(const struct float_runner *runner, int tensor);

void float_runner_run(struct float_runner *runner);

/* Runs one node on the runner's own tensors. A run is a step for each node, in order. */
void float_runner_step(struct float_runner *runner, int index);

/*
 * Runs one node of the runner's graph, or a changed copy of one with the same shapes, on the
 * caller's arrays: one for each of its inputs and outputs, not overlapping.
 */
void float_runner_run_node(struct float_runner *runner, const struct node *node,
                           const float *const *inputs, float *const *outputs);

/* The same without a runner, given float_node_scratch() bytes. */
void float_run_node(const struct graph *graph, const struct node *node, const float *const *inputs,
                    float *const *outputs, void *scratch);
uint64_t float_node_scratch(const struct graph *graph, const struct node *node);

/* Applies a node's `activation`, which is not ACT_NONE, in place. */
void float_activate(const struct node *node, struct shape shape, float *values);
