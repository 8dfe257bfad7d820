/* Writes nodes of the graph as steps of the float tail. */
#pragma once

#include "client/import/graph/graph.h"
#include "engine/tail/tail.h"

struct tail_writer {
    struct graph *graph; /* whose pool holds the tail */
    struct tail *tail;
    int *steps; /* that holds each tensor of the graph, in whatever shape */
    struct error *err;
};

/* These return the step, or -1 with the error set. They pass on an operand of -1. */
int tail_write(struct tail_writer *w, struct tail_operation operation, const int *operands,
               int count);
int tail_write_reshape(struct tail_writer *w, int step, struct dims dims);
int tail_write_constant(struct tail_writer *w, const float *values, struct dims dims);
int tail_write_view(struct tail_writer *w, int step, struct walk walk);
int tail_write_pair(struct tail_writer *w, enum tail_op op, int first, int second);
int tail_write_reduction(struct tail_writer *w, enum tail_op op, int step, int axis);

/* Whether the tail has a way to compute a node. */
bool tail_can_write(const struct graph *graph, const struct node *node);

/* Sets the steps of the node's outputs, given those of its inputs. */
bool tail_write_node(struct tail_writer *w, const struct node *node);
