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
        if (node->activation != ACT_PRELU) {
            for (size_t i = 0; i < area; i++) {
                float above = MAX(values[i], 0.0f);
                values[i] = MIN(above, ceiling);
            }
            continue;
        }
        float slope = node->slopes.data[c];
        for (size_t i = 0; i < area; i++)
            values[i] *= values[i] > 0 ? 1 : slope;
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

static void operate(const struct float_job *job)
{
    struct host_operation host;
    node_as_operation(job->graph, job->node, &host);
    for (int i = 0, input = 0; i < host.count; i++)
        if (!host.operands[i].values)
            host.operands[i].values = job->inputs[input++];
    tail_operation_run(&host.operation, host.operands, host.count, job->outputs[0]);
}

static void table(const struct float_job *job)
{
    bool differs = formula_differs_by_channel(job->node->formula);
    size_t run = differs ? shape_area(job->out) : shape_count(job->out);
    for (size_t c = 0; c * run < shape_count(job->out); c++)
        formula_run(job->node->formula, c, job->inputs[0] + c * run, job->outputs[0] + c * run,
                    run);
}

static void channel_product(const struct float_job *job)
{
    struct dims dims = {2, {job->out.c, (int64_t)shape_area(job->out)}};
    const struct tail_operand operands[] = {{dims, job->inputs[0]},
                                            {{2, {job->out.c, 1}}, job->inputs[1]}};
    tail_operation_run(&(struct tail_operation){TAIL_MUL, dims}, operands, 2, job->outputs[0]);
}

static void resize(const struct float_job *job)
{
    const struct axis_map *axes = job->node->axes;
    struct shape in = job->in, out = job->out;
    float *to = job->outputs[0];
    if (job->node->bilinear) {
        struct tail_operation operation =
            node_bilinear_operation(job->node, (struct dims){3, {out.c, out.h, out.w}});
        tail_operation_run(&operation,
                           &(struct tail_operand){{3, {in.c, in.h, in.w}}, job->inputs[0]}, 1, to);
        return;
    }
    for (int64_t x = 0; x < out.w; x++) {
        const float *column = job->inputs[0] + graph_nearest_position(axes[AXIS_X], x, in.w);
        for (int64_t y = 0; y < out.h; y++) {
            const float *from = column + graph_nearest_position(axes[AXIS_Y], y, in.h) * in.w;
            for (size_t c = 0; c < (size_t)out.c; c++)
                to[c * shape_area(out) + (size_t)(y * out.w + x)] = from[c * shape_area(in)];
        }
    }
}

/* -1 outside the input. */
static int64_t strided_position(struct axis_map map, int64_t output, int32_t size)
{
    int64_t position = map.start + output * map.step;
    return position >= 0 && position < size ? position : -1;
}

static void strided_slice(const struct float_job *job)
{
    const struct axis_map *axes = job->node->axes;
    float *out = job->outputs[0];
    for (int32_t c = 0; c < job->out.c; c++) {
        int64_t plane = strided_position(axes[AXIS_C], c, job->in.c);
        for (int32_t y = 0; y < job->out.h; y++) {
            int64_t row = strided_position(axes[AXIS_Y], y, job->in.h);
            for (int32_t x = 0; x < job->out.w; x++) {
                int64_t column = strided_position(axes[AXIS_X], x, job->in.w);
                *out++ = plane < 0 || row < 0 || column < 0
                             ? 0
                             : job->inputs[0][(plane * job->in.h + row) * job->in.w + column];
            }
        }
    }
}

float float_inverse_length(const struct node *node, const float *values, size_t count,
                           size_t stride)
{
    double squares = node->epsilon;
    for (size_t i = 0; i < count; i += stride)
        squares += (double)values[i] * values[i];
    return squares > 0 ? (float)(1 / sqrt(squares)) : 0;
}

static void normalize(const struct float_job *job)
{
    const struct node *node = job->node;
    size_t count = shape_count(job->in), area = shape_area(job->in);
    size_t vectors = node->across_pixels ? 1 : area;
    for (size_t first = 0; first < vectors; first++) {
        float factor = float_inverse_length(node, job->inputs[0] + first, count - first, vectors);
        for (size_t i = first; i < count; i += vectors)
            job->outputs[0][i] = job->inputs[0][i] * factor * node->scales.data[i / area];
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
        [NODE_SOFTMAX] = operate,
        [NODE_ARGMAX] = operate,
        [NODE_DETECTION] = detect,
        [NODE_TABLE] = table,
        [NODE_CHANNEL_PRODUCT] = channel_product,
        [NODE_RESIZE] = resize,
        [NODE_STRIDED_SLICE] = strided_slice,
        [NODE_NORMALIZE] = normalize,
        [NODE_HOST] = operate,
        [NODE_IDENTITY] = copy,
    };
    if (!kernels[job->node->type])
        return;
    kernels[job->node->type](job);
    if (job->node->activation != ACT_NONE)
        float_activate(job->node, job->out, job->outputs[0]);
}
