#include "client/import/tail/writer.h"

#include <float.h>

static struct dims dims_of(const struct tail_writer *w, int step)
{
    return w->tail->steps[step].operation.dims;
}

int tail_write(struct tail_writer *w, struct tail_operation operation, const int *operands,
               int count)
{
    struct tail_step step = {operation, count};
    for (int i = 0; i < count; i++)
        if ((step.operands[i] = operands[i]) < 0)
            return -1;
    if (w->tail->step_count == TAIL_MAX_STEPS) {
        error_set(w->err, ERR_TOO_LARGE, "it has more than %d steps", TAIL_MAX_STEPS);
        return -1;
    }
    w->tail->steps[w->tail->step_count] = step;
    return w->tail->step_count++;
}

int tail_write_reshape(struct tail_writer *w, int step, struct dims dims)
{
    if (step < 0 || dims_equal(dims_of(w, step), dims))
        return step;
    return tail_write(w, (struct tail_operation){TAIL_RESHAPE, dims}, &step, 1);
}

int tail_write_constant(struct tail_writer *w, const float *values, struct dims dims)
{
    size_t count = (size_t)dims_count(dims);
    float *copy = POOL_NEW(&w->graph->pool, float, count, w->err);
    int step = copy ? tail_write(w, (struct tail_operation){TAIL_CONSTANT, dims}, NULL, 0) : -1;
    if (step < 0)
        return -1;
    for (size_t i = 0; i < count; i++) /* JSON has no infinity */
        copy[i] = CLAMP(values[i], -FLT_MAX, FLT_MAX);
    w->tail->steps[step].values = copy;
    return step;
}

int tail_write_view(struct tail_writer *w, int step, struct walk walk)
{
    return tail_write(w, graph_view_operation(&walk), &step, 1);
}

int tail_write_pair(struct tail_writer *w, enum tail_op op, int first, int second)
{
    struct tail_operation operation = {op};
    if (first < 0 || second < 0 ||
        !dims_broadcast(dims_of(w, first), dims_of(w, second), &operation.dims, w->err))
        return -1;
    return tail_write(w, operation, (int[]){first, second}, 2);
}

int tail_write_reduction(struct tail_writer *w, enum tail_op op, int step, int axis)
{
    if (step < 0)
        return -1;
    struct tail_operation operation = {op, dims_of(w, step), {axis}};
    operation.dims.at[axis] = 1;
    return tail_write(w, operation, &step, 1);
}
