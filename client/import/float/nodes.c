/* The arithmetic of every node but those with matrices of weights. */
#include "client/import/float/kernels.h"

#include <math.h>
#include <string.h>

#include "client/import/float/float_runner.h"
#include "engine/kernels/reference/detection.h"

static void affine(const struct float_job *job)
{
    size_t area = shape_area(job->out);
    for (size_t c = 0; c < (size_t)job->out.c; c++) {
        const float *restrict in = job->inputs[0] + c * area;
        float *restrict out = job->outputs[0] + c * area;
        float weight = job->node->weights.data[c];
        float bias = job->node->biases.data[c];
        for (size_t i = 0; i < area; i++)
            out[i] = weight * in[i] + bias;
    }
}

void float_activate(const struct node *node, struct shape shape, float *values)
{
    size_t area = shape_area(shape);
    float ceiling = node->activation == ACT_RELU6 ? 6 : INFINITY;
    for (size_t c = 0; c < (size_t)shape.c; c++, values += area) {
        float slope = node->activation == ACT_PRELU ? node->slopes.data[c] : 0;
        for (size_t i = 0; i < area; i++) {
            float above = values[i] > 0 ? values[i] : 0;
            float below = values[i] - above;
            values[i] = (above < ceiling ? above : ceiling) + slope * below;
        }
    }
}

/* The part of a window that lies inside the input, along one axis, and what an average counts. */
struct reach {
    int32_t first, end, counted;
};

static struct reach window_reach(int32_t start, int32_t kernel, int32_t size, int32_t after,
                                 bool counts_padding)
{
    struct reach reach = {MAX(start, 0), MIN(start + kernel, size)};
    reach.counted =
        counts_padding ? MIN(start + kernel, size + after) - start : reach.end - reach.first;
    return reach;
}

static float pool_window(enum pooling pooling, const float *plane, size_t pitch, struct reach rows,
                         struct reach columns)
{
    if (rows.first >= rows.end || columns.first >= columns.end)
        return 0;
    float most = -INFINITY;
    double sum = 0;
    for (int32_t y = rows.first; y < rows.end; y++) {
        const float *line = plane + y * pitch;
        if (pooling == POOLING_MAX)
            for (int32_t x = columns.first; x < columns.end; x++)
                most = most > line[x] ? most : line[x];
        else
            for (int32_t x = columns.first; x < columns.end; x++)
                sum += line[x];
    }
    return pooling == POOLING_MAX ? most : (float)(sum / ((double)rows.counted * columns.counted));
}

static void pool(const struct float_job *job)
{
    const struct node *node = job->node;
    struct node_window w =
        node->window.kw ? node->window : (struct node_window){job->in.h, job->in.w};
    float *out = job->outputs[0];
    for (size_t c = 0; c < (size_t)job->out.c; c++) {
        const float *plane = job->inputs[0] + c * shape_area(job->in);
        for (int32_t y = 0; y < job->out.h; y++) {
            struct reach rows =
                window_reach(y * w.sh - w.top, w.kh, job->in.h, w.bottom, node->counts_padding);
            for (int32_t x = 0; x < job->out.w; x++)
                *out++ = pool_window(node->pooling, plane, (size_t)job->in.w, rows,
                                     window_reach(x * w.sw - w.left, w.kw, job->in.w, w.right,
                                                  node->counts_padding));
        }
    }
}

static void copy(const struct float_job *job)
{
    memcpy(job->outputs[0], job->inputs[0], shape_count(job->out) * sizeof(float));
}

static void eltwise(const struct float_job *job)
{
    size_t count = shape_count(job->out);
    enum eltwise_op op = job->node->op;
    copy(job);
    float *restrict out = job->outputs[0];
    for (int which = 1; which < job->node->input_count; which++) {
        const float *restrict in = job->inputs[which];
        for (size_t i = 0; i < count; i++)
            out[i] = op == ELTWISE_SUM   ? out[i] + in[i]
                     : op == ELTWISE_MAX ? MAX(out[i], in[i])
                                         : out[i] * in[i];
    }
}

static void concat(const struct float_job *job)
{
    float *out = job->outputs[0];
    for (int i = 0; i < job->node->input_count; i++) {
        size_t count = shape_count(node_input_shape(job->graph, job->node, i));
        memcpy(out, job->inputs[i], count * sizeof *out);
        out += count;
    }
}

static void slice(const struct float_job *job)
{
    const float *in = job->inputs[0];
    for (int i = 0; i < job->node->output_count; i++) {
        size_t count = shape_count(node_output_shape(job->graph, job->node, i));
        memcpy(job->outputs[i], in, count * sizeof *in);
        in += count;
    }
}

static void crop(const struct float_job *job)
{
    float *out = job->outputs[0];
    for (size_t c = 0; c < (size_t)job->out.c; c++)
        for (size_t y = 0; y < (size_t)job->out.h; y++, out += job->out.w)
            memcpy(out,
                   job->inputs[0] + (c * job->in.h + job->node->crop_y + y) * job->in.w +
                       job->node->crop_x,
                   (size_t)job->out.w * sizeof *out);
}

static void softmax(const struct float_job *job)
{
    size_t count = shape_count(job->out);
    const float *in = job->inputs[0];
    float *out = job->outputs[0];
    float most = -INFINITY;
    for (size_t i = 0; i < count; i++)
        most = MAX(most, in[i]);
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += out[i] = expf(in[i] - most);
    for (size_t i = 0; i < count; i++)
        out[i] = (float)(out[i] / sum);
}

static void argmax(const struct float_job *job)
{
    size_t area = shape_area(job->in);
    for (size_t i = 0; i < area; i++) {
        const float *in = job->inputs[0] + i;
        size_t best = 0;
        for (size_t c = 1; c < (size_t)job->in.c; c++)
            best = in[c * area] > in[best * area] ? c : best;
        job->outputs[0][i] = (float)best;
    }
}

static void detect(const struct float_job *job)
{
    detection_run(&job->node->detection, shape_count(job->in) / 4,
                  (struct detection_input){job->inputs[0], DTYPE_F32},
                  (struct detection_input){job->inputs[1], DTYPE_F32}, job->scratch,
                  (uint8_t *)job->outputs[0]);
}

void float_run_job(const struct float_job *job)
{
    static void (*const kernels[NODE_TYPE_COUNT])(const struct float_job *) = {
        [NODE_CONVOLUTION] = float_convolution,
        [NODE_DECONVOLUTION] = float_deconvolution,
        [NODE_INNER_PRODUCT] = float_inner_product,
        [NODE_AFFINE] = affine,
        [NODE_ACTIVATION] = copy,
        [NODE_POOLING] = pool,
        [NODE_ELTWISE] = eltwise,
        [NODE_CONCAT] = concat,
        [NODE_SLICE] = slice,
        [NODE_CROP] = crop,
        [NODE_FLATTEN] = copy,
        [NODE_SOFTMAX] = softmax,
        [NODE_ARGMAX] = argmax,
        [NODE_DETECTION] = detect,
        [NODE_IDENTITY] = copy,
    };
    if (!kernels[job->node->type])
        return;
    kernels[job->node->type](job);
    if (job->node->activation != ACT_NONE)
        float_activate(job->node, job->out, job->outputs[0]);
}
