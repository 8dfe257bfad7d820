/* Operators that only move elements. */
#include <string.h>

#include "engine/tail/kernels.h"

enum { ROWS_AT_ONCE = 16 };

/* A transposition reads several rows together, so that it uses each line of the cache whole. */
static void copy_rows(const float *in, ptrdiff_t row_step, ptrdiff_t step, size_t rows,
                      size_t width, float *out)
{
    for (size_t row = 0; step == 1 && row < rows; row++)
        memcpy(out + row * width, in + (ptrdiff_t)row * row_step, width * sizeof *out);
    for (size_t x = 0; step != 1 && x < width; x++)
        for (size_t row = 0; row < rows; row++)
            out[row * width + x] = in[(ptrdiff_t)row * row_step + (ptrdiff_t)x * step];
}

void tail_view(const struct tail_job *job)
{
    struct walk walk = {job->operation->dims, (int64_t)job->operation->arguments[0]};
    for (int i = 0; i < walk.dims.rank; i++)
        walk.strides[i] = (int64_t)job->operation->arguments[1 + i];
    walks_simplify(&walk, 1);
    int last = walk.dims.rank - 1;
    size_t width = (size_t)walk.dims.at[last], height = last ? (size_t)walk.dims.at[last - 1] : 1;
    size_t rows = (size_t)dims_span(walk.dims, 0, last);
    for (size_t row = 0, run; row < rows; row += run) {
        run = MIN(ROWS_AT_ONCE, height - row % height);
        copy_rows(job->operands[0].values + walk_row_start(&walk, (int64_t)row),
                  last ? (ptrdiff_t)walk.strides[last - 1] : 0, (ptrdiff_t)walk.strides[last], run,
                  width, job->out + row * width);
    }
}

void tail_concat(const struct tail_job *job)
{
    struct around_axis whole = around_axis(job->operation->dims, job->operation->arguments[0]);
    float *out = job->out;
    for (int i = 0; i < job->count; i++) {
        size_t run = (size_t)dims_count(job->operands[i].dims) / whole.outer;
        for (size_t row = 0; out != job->operands[i].values && row < whole.outer; row++)
            memcpy(out + row * whole.length * whole.inner, job->operands[i].values + row * run,
                   run * sizeof *out);
        out += run;
    }
}

void tail_gather(const struct tail_job *job)
{
    struct around_axis in = around_axis(job->operands[0].dims, job->operation->arguments[0]);
    size_t count = (size_t)dims_count(job->operands[1].dims);
    float *out = job->out;
    for (size_t row = 0; row < in.outer; row++) {
        for (size_t i = 0; i < count; i++, out += in.inner) {
            double index = job->operands[1].values[i];
            if (index >= 0 && index < (double)in.length)
                memcpy(out, job->operands[0].values + (row * in.length + (size_t)index) * in.inner,
                       in.inner * sizeof *out);
            else
                memset(out, 0, in.inner * sizeof *out);
        }
    }
}

void tail_pad(const struct tail_job *job)
{
    const struct tail_operation *operation = job->operation;
    float value = (float)operation->arguments[0];
    for (size_t i = 0, count = (size_t)dims_count(operation->dims); i < count; i++)
        job->out[i] = value;
    struct walk inside = walk_broadcast(operation->dims, operation->dims);
    inside.dims = job->operands[0].dims;
    for (int i = 0; i < inside.dims.rank; i++)
        inside.start += (int64_t)operation->arguments[1 + i] * inside.strides[i];
    int last = inside.dims.rank - 1;
    size_t width = (size_t)inside.dims.at[last];
    for (int64_t row = 0, rows = dims_span(inside.dims, 0, last); row < rows; row++)
        memcpy(job->out + walk_row_start(&inside, row),
               job->operands[0].values + (size_t)row * width, width * sizeof(float));
}
