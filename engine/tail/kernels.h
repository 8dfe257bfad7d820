/* Inside the tail: a function for each kind of operator. */
#pragma once

#include "engine/tail/operators.h"

struct tail_job {
    const struct tail_operation *operation;
    const struct tail_operand *operands;
    int count;
    float *out;
};

/* A tensor as outer x length x inner, around one of its axes. */
struct around_axis {
    size_t outer, length, inner;
};

static inline struct around_axis around_axis(struct dims dims, double argument)
{
    int axis = (int)argument;
    return (struct around_axis){(size_t)dims_span(dims, 0, axis), (size_t)dims.at[axis],
                                (size_t)dims_span(dims, axis + 1, dims.rank)};
}

void tail_elementwise(const struct tail_job *job);
void tail_view(const struct tail_job *job);
void tail_concat(const struct tail_job *job);
void tail_gather(const struct tail_job *job);
void tail_pad(const struct tail_job *job);
void tail_softmax(const struct tail_job *job);
void tail_reduce(const struct tail_job *job);
void tail_argmax(const struct tail_job *job);
void tail_matmul(const struct tail_job *job);
void tail_resize(const struct tail_job *job);
void tail_suppress(const struct tail_job *job);
