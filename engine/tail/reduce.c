/* Operators that combine the elements along an axis. They go over blocks that stay in the cache. */
#include <string.h>

#include "engine/tail/kernels.h"

enum { BLOCK = 256 };

static void map(enum tail_op op, const float *a, const float *b, float *out, size_t count)
{
    tail_map(op, (const float *[3]){a, b}, out, count);
}

/* Combines `length` runs of `count` elements, which lie `step` apart. */
static void reduce_runs(enum tail_op op, const float *in, size_t length, size_t step, size_t count,
                        float *out)
{
    memcpy(out, in, count * sizeof *out);
    for (size_t i = 1; i < length; i++)
        map(op, out, in + i * step, out, count);
}

/* Halves a contiguous row again and again, which is vector code and keeps a sum precise. */
static float reduce_row(enum tail_op op, const float *in, size_t length)
{
    float partial[BLOCK];
    size_t count = MIN(length, BLOCK), whole = length / count * count;
    reduce_runs(op, in, length / count, count, count, partial);
    map(op, partial, in + whole, partial, length - whole);
    for (; count > 1; count -= count / 2)
        map(op, partial, partial + count - count / 2, partial, count / 2);
    return partial[0];
}

enum tail_op tail_op_reduces_by(enum tail_op op)
{
    return op == TAIL_REDUCE_SUM       ? TAIL_ADD
           : op == TAIL_REDUCE_PRODUCT ? TAIL_MUL
           : op == TAIL_REDUCE_MAX     ? TAIL_MAX
           : op == TAIL_REDUCE_MIN     ? TAIL_MIN
                                       : TAIL_OP_COUNT;
}

void tail_reduce(const struct tail_job *job)
{
    enum tail_op op = tail_op_reduces_by(job->operation->op);
    struct around_axis at = around_axis(job->operands[0].dims, job->operation->arguments[0]);
    for (size_t row = 0; row < at.outer; row++) {
        const float *in = job->operands[0].values + row * at.length * at.inner;
        if (at.inner == 1)
            job->out[row] = reduce_row(op, in, at.length);
        for (size_t x = 0; at.inner > 1 && x < at.inner; x += BLOCK)
            reduce_runs(op, in + x, at.length, at.inner, MIN(at.inner - x, BLOCK),
                        job->out + row * at.inner + x);
    }
}

static void softmax_rows(const float *in, struct around_axis at, float *out)
{
    for (size_t row = 0; row < at.outer; row++) {
        const float *from = in + row * at.length;
        float most = from[0];
        for (size_t i = 1; i < at.length; i++)
            most = MAX(most, from[i]);
        for (size_t i = 0; i < at.length; i++)
            out[row * at.length + i] = from[i] - most;
    }
    map(TAIL_EXP, out, NULL, out, at.outer * at.length);
    for (size_t row = 0; row < at.outer; row++, out += at.length) {
        double sum = 0;
        for (size_t i = 0; i < at.length; i++)
            sum += out[i];
        float share = (float)(1 / sum);
        for (size_t i = 0; i < at.length; i++)
            out[i] *= share;
    }
}

static void softmax_columns(const float *in, struct around_axis at, size_t count, float *out)
{
    float each[BLOCK];
    reduce_runs(TAIL_MAX, in, at.length, at.inner, count, each);
    for (size_t i = 0; i < at.length * at.inner; i += at.inner) {
        map(TAIL_SUB, in + i, each, out + i, count);
        map(TAIL_EXP, out + i, NULL, out + i, count);
    }
    reduce_runs(TAIL_ADD, out, at.length, at.inner, count, each);
    map(TAIL_RECIPROCAL, each, NULL, each, count);
    for (size_t i = 0; i < at.length * at.inner; i += at.inner)
        map(TAIL_MUL, out + i, each, out + i, count);
}

void tail_softmax(const struct tail_job *job)
{
    const float *in = job->operands[0].values;
    struct around_axis at = around_axis(job->operands[0].dims, job->operation->arguments[0]);
    if (at.inner == 1)
        softmax_rows(in, at, job->out);
    for (size_t row = 0; at.inner > 1 && row < at.outer; row++) {
        size_t first = row * at.length * at.inner;
        for (size_t x = 0; x < at.inner; x += BLOCK)
            softmax_columns(in + first + x, at, MIN(at.inner - x, BLOCK), job->out + first + x);
    }
}

static void argmax_columns(const float *in, struct around_axis at, size_t count, bool last,
                           float *restrict out)
{
    float best[BLOCK];
    for (size_t step = 0; step < at.length; step++) {
        size_t i = last ? at.length - 1 - step : step;
        const float *restrict run = in + i * at.inner;
        float index = (float)i;
        for (size_t x = 0; step == 0 && x < count; x++) {
            best[x] = run[x];
            out[x] = index;
        }
        for (size_t x = 0; x < count; x++) {
            float value = run[x], most = best[x], winner = out[x];
            out[x] = value > most ? index : winner;
            best[x] = value > most ? value : most;
        }
    }
}

void tail_argmax(const struct tail_job *job)
{
    struct around_axis at = around_axis(job->operands[0].dims, job->operation->arguments[0]);
    for (size_t row = 0; row < at.outer; row++)
        for (size_t x = 0; x < at.inner; x += BLOCK)
            argmax_columns(job->operands[0].values + row * at.length * at.inner + x, at,
                           MIN(at.inner - x, BLOCK), job->operation->arguments[1] != 0,
                           job->out + row * at.inner + x);
}

static void multiply_row(const float *left, const float *right, size_t depth, size_t pitch,
                         size_t count, float *restrict out)
{
    memset(out, 0, count * sizeof *out);
    for (size_t k = 0; k < depth; k++)
        for (size_t x = 0; x < count; x++)
            out[x] += left[k] * right[k * pitch + x];
}

void tail_matmul(const struct tail_job *job)
{
    const struct tail_operand *a = &job->operands[0], *b = &job->operands[1];
    size_t rows = (size_t)a->dims.at[1], depth = (size_t)a->dims.at[2];
    size_t width = (size_t)b->dims.at[2];
    for (size_t batch = 0; batch < (size_t)job->operation->dims.at[0]; batch++) {
        const float *left = a->values + (a->dims.at[0] > 1 ? batch * rows * depth : 0);
        const float *right = b->values + (b->dims.at[0] > 1 ? batch * depth * width : 0);
        for (size_t x = 0; x < width; x += BLOCK)
            for (size_t row = 0; row < rows; row++)
                multiply_row(left + row * depth, right + x, depth, width, MIN(width - x, BLOCK),
                             job->out + (batch * rows + row) * width + x);
    }
}
