#include "client/import/float/gradient.h"

#include <math.h>

#include "client/import/float/kernels.h"

struct step {
    const struct graph *graph;
    const struct node *node, *transposed;
    struct shape in, out;              /* of the first of each */
    const float *x[NODE_MAX_TENSORS];  /* the inputs' values... */
    float *dx[NODE_MAX_TENSORS];       /* ...and gradients */
    const float *y;                    /* the first output's values */
    const float *dy[NODE_MAX_TENSORS]; /* the outputs' gradients */
    void *scratch;
};

static void add(float *restrict to, const float *restrict from, float factor, size_t count)
{
    for (size_t i = 0; i < count; i++)
        to[i] += from[i] * factor;
}

/* The scratch holds a result of the input's size, and after it what the kernel needs. */
static uint64_t result_bytes(struct shape in)
{
    return ROUND_UP((uint64_t)shape_count(in) * sizeof(float), POOL_ALIGNMENT);
}

static void convolution(const struct step *s)
{
    float *result = s->scratch;
    float_run_job(&(struct float_job){s->graph, s->transposed, s->dy, &result, s->out, s->in,
                                      (char *)s->scratch + result_bytes(s->in)});
    add(s->dx[0], result, 1, shape_count(s->in));
}

static void inner_product(const struct step *s)
{
    size_t count = shape_count(s->in);
    for (size_t o = 0; o < s->node->biases.count; o++)
        add(s->dx[0], s->node->weights.data + o * count, s->dy[0][o], count);
}

static void affine(const struct step *s)
{
    size_t area = shape_area(s->in);
    for (size_t c = 0; c < (size_t)s->in.c; c++)
        add(s->dx[0] + c * area, s->dy[0] + c * area, s->node->weights.data[c], area);
}

/* Of equal maxima, the first takes the gradient. */
static void pool_window(const struct step *s, const struct node_window *w, size_t plane,
                        int32_t top, int32_t left, size_t output)
{
    for (int32_t y = MAX(top, 0); y < MIN(top + w->kh, s->in.h); y++)
        for (int32_t x = MAX(left, 0); x < MIN(left + w->kw, s->in.w); x++) {
            size_t at = plane + (size_t)y * (size_t)s->in.w + (size_t)x;
            if (s->node->pooling == POOLING_AVERAGE) {
                s->dx[0][at] += s->dy[0][output] / (float)(w->kh * w->kw);
            } else if (s->x[0][at] == s->y[output]) {
                s->dx[0][at] += s->dy[0][output];
                return;
            }
        }
}

static void pool(const struct step *s)
{
    struct node_window w =
        s->node->window.kw ? s->node->window : (struct node_window){s->in.h, s->in.w};
    for (size_t c = 0, output = 0; c < (size_t)s->out.c; c++)
        for (int32_t y = 0; y < s->out.h; y++)
            for (int32_t x = 0; x < s->out.w; x++)
                pool_window(s, &w, c * shape_area(s->in), y * w.sh - w.top, x * w.sw - w.left,
                            output++);
}

static void eltwise(const struct step *s)
{
    size_t count = shape_count(s->out);
    for (int j = 0; j < s->node->input_count; j++) {
        if (s->node->op == ELTWISE_SUM)
            add(s->dx[j], s->dy[0], 1, count);
        for (size_t i = 0; s->node->op != ELTWISE_SUM && i < count; i++)
            s->dx[j][i] +=
                s->dy[0][i] *
                (s->node->op == ELTWISE_PRODUCT ? s->x[1 - j][i] : (float)(s->x[j][i] == s->y[i]));
    }
}

static void concat(const struct step *s)
{
    const float *dy = s->dy[0];
    for (int i = 0; i < s->node->input_count; i++) {
        size_t count = shape_count(node_input_shape(s->graph, s->node, i));
        add(s->dx[i], dy, 1, count);
        dy += count;
    }
}

static void slice(const struct step *s)
{
    float *dx = s->dx[0];
    for (int i = 0; i < s->node->output_count; i++) {
        size_t count = shape_count(node_output_shape(s->graph, s->node, i));
        add(dx, s->dy[i], 1, count);
        dx += count;
    }
}

static void add_at(const struct step *s, int64_t c, int64_t y, int64_t x, float value)
{
    if (c >= 0 && c < s->in.c && y >= 0 && y < s->in.h && x >= 0 && x < s->in.w)
        s->dx[0][(c * s->in.h + y) * s->in.w + x] += value;
}

/* A Crop or a strided slice. */
static void pick(const struct step *s)
{
    const struct axis_map crop[] = {{0, 1}, {s->node->crop_y, 1}, {s->node->crop_x, 1}};
    const struct axis_map *axes = s->node->type == NODE_CROP ? crop : s->node->axes;
    const float *dy = s->dy[0];
    for (int64_t c = 0; c < s->out.c; c++)
        for (int64_t y = 0; y < s->out.h; y++)
            for (int64_t x = 0; x < s->out.w; x++)
                add_at(s, axes[AXIS_C].start + c * axes[AXIS_C].step,
                       axes[AXIS_Y].start + y * axes[AXIS_Y].step,
                       axes[AXIS_X].start + x * axes[AXIS_X].step, *dy++);
}

/* The input at or before an output of a resize, and the share of the next one. */
static int64_t resize_source(const struct step *s, int axis, int64_t output, float *share)
{
    struct axis_map map = s->node->axes[axis];
    int64_t size = axis == AXIS_Y ? s->in.h : s->in.w,
            first = graph_nearest_position(map, output, size);
    double position = (double)(map.start + output * map.step) / map.divisor;
    *share = s->node->bilinear && first + 1 < size ? (float)MAX(position - (double)first, 0) : 0;
    return first;
}

static void resize(const struct step *s)
{
    for (int64_t y = 0; y < s->out.h; y++)
        for (int64_t x = 0; x < s->out.w; x++) {
            float down, across;
            int64_t top = resize_source(s, AXIS_Y, y, &down);
            int64_t left = resize_source(s, AXIS_X, x, &across);
            for (int64_t c = 0; c < s->out.c; c++) {
                float dy = s->dy[0][(c * s->out.h + y) * s->out.w + x];
                for (int i = 0; i <= (down > 0); i++)
                    for (int j = 0; j <= (across > 0); j++)
                        add_at(s, c, top + i, left + j,
                               dy * (i ? down : 1 - down) * (j ? across : 1 - across));
            }
        }
}

/* By a difference over about a step of 8 bits. */
static void table(const struct step *s)
{
    enum { RUN = 1024 };
    size_t area = shape_area(s->in);
    for (size_t c = 0; c < (size_t)s->in.c; c++)
        for (size_t at = c * area; at < (c + 1) * area; at += RUN) {
            size_t count = MIN(RUN, (c + 1) * area - at);
            const float *x = s->x[0] + at;
            float moved[RUN], values[RUN], size = 0;
            for (size_t i = 0; i < count; i++)
                size += fabsf(x[i]);
            float distance = size / (float)count / 128 + 1e-30f;
            for (size_t i = 0; i < count; i++)
                moved[i] = x[i] + distance;
            formula_run(s->node->formula, c, moved, values, count);
            for (size_t i = 0; i < count; i++) {
                float slope = (values[i] - s->y[at + i]) / distance;
                s->dx[0][at + i] += isfinite(slope) ? s->dy[0][at + i] * slope : 0;
            }
        }
}

static void channel_product(const struct step *s)
{
    size_t area = shape_area(s->in);
    for (size_t c = 0; c < (size_t)s->in.c; c++) {
        add(s->dx[0] + c * area, s->dy[0] + c * area, s->x[1][c], area);
        for (size_t i = c * area; i < (c + 1) * area; i++)
            s->dx[1][c] += s->dy[0][i] * s->x[0][i];
    }
}

/* The length is taken as fixed, which is wrong in only one direction of many. */
static void normalize(const struct step *s)
{
    size_t count = shape_count(s->in), area = shape_area(s->in);
    size_t vectors = s->node->across_pixels ? 1 : area;
    for (size_t first = 0; first < vectors; first++) {
        float factor = float_inverse_length(s->node, s->x[0] + first, count - first, vectors);
        for (size_t i = first; i < count; i += vectors)
            s->dx[0][i] += s->dy[0][i] * factor * s->node->scales.data[i / area];
    }
}

void gradient_through_activation(const struct graph *graph, const struct node *node,
                                 const struct float_runner *values, float *restrict gradient)
{
    struct shape shape = node_output_shape(graph, node, 0);
    size_t area = shape_area(shape);
    if (node->activation == ACT_PRELU) { /* only of an affine node, and it may change the sign */
        const float *x = float_runner_tensor(values, node->inputs[0]);
        for (size_t c = 0; c < (size_t)shape.c; c++) {
            float weight = node->weights.data[c], bias = node->biases.data[c];
            float slope = node->slopes.data[c];
            for (size_t i = c * area; i < (c + 1) * area; i++)
                gradient[i] *= weight * x[i] + bias > 0 ? 1 : slope;
        }
    } else if (node->activation != ACT_NONE) {
        const float *y = float_runner_tensor(values, node->outputs[0]);
        float ceiling = node->activation == ACT_RELU6 ? 6 : INFINITY;
        for (size_t i = 0, count = shape_count(shape); i < count; i++)
            gradient[i] = ((y[i] > 0) & (y[i] < ceiling)) ? gradient[i] : 0;
    }
}

void gradient_through_node(const struct gradient_plan *plan, int index,
                           const struct float_runner *values, const struct float_runner *gradients,
                           void *scratch)
{
    static void (*const kernels[NODE_TYPE_COUNT])(const struct step *) = {
        [NODE_CONVOLUTION] = convolution,
        [NODE_DECONVOLUTION] = convolution,
        [NODE_INNER_PRODUCT] = inner_product,
        [NODE_AFFINE] = affine,
        [NODE_POOLING] = pool,
        [NODE_ELTWISE] = eltwise,
        [NODE_CONCAT] = concat,
        [NODE_SLICE] = slice,
        [NODE_CROP] = pick,
        [NODE_FLATTEN] = concat,
        [NODE_TABLE] = table,
        [NODE_CHANNEL_PRODUCT] = channel_product,
        [NODE_RESIZE] = resize,
        [NODE_STRIDED_SLICE] = pick,
        [NODE_NORMALIZE] = normalize,
    };
    const struct node *node = &plan->graph->nodes[index];
    if (!kernels[node->type])
        return;
    struct step step = {plan->graph,
                        node,
                        &plan->transposed[index],
                        node_input_shape(plan->graph, node, 0),
                        node_output_shape(plan->graph, node, 0),
                        .y = float_runner_tensor(values, node->outputs[0]),
                        .scratch = scratch};
    for (int i = 0; i < node->input_count; i++) {
        step.x[i] = float_runner_tensor(values, node->inputs[i]);
        step.dx[i] = float_runner_tensor(gradients, node->inputs[i]);
    }
    for (int i = 0; i < node->output_count; i++)
        step.dy[i] = float_runner_tensor(gradients, node->outputs[i]);
    kernels[node->type](&step);
}

/* At stride 1, a convolution with mirrored kernels is a faster deconvolution. */
static bool transpose(struct pool *pool, const struct node *node, struct shape in, struct shape out,
                      struct node *to, struct error *err)
{
    struct node_window w = node->window;
    w.dh = MAX(w.dh, 1);
    w.dw = MAX(w.dw, 1);
    bool mirrors = node->type == NODE_CONVOLUTION && w.sh == 1 && w.sw == 1;
    if (mirrors) {
        w.top = (w.kh - 1) * w.dh - w.top;
        w.left = (w.kw - 1) * w.dw - w.left;
    }
    *to = (struct node){
        mirrors || node->type == NODE_DECONVOLUTION ? NODE_CONVOLUTION : NODE_DECONVOLUTION,
        .weights = {POOL_NEW(pool, float, node->weights.count, err), node->weights.count},
        .biases = {POOL_NEW(pool, float, (uint64_t)in.c, err), (size_t)in.c},
        .window = w,
        .groups = node->groups,
    };
    if (!to->weights.data || !to->biases.data)
        return false;
    size_t inputs = (size_t)(in.c / node->groups), outputs = (size_t)(out.c / node->groups);
    size_t taps = (size_t)w.kh * (size_t)w.kw;
    const float *weight = node->weights.data;
    for (size_t o = 0; o < (size_t)out.c; o++)
        for (size_t i = o / outputs * inputs; i < (o / outputs + 1) * inputs; i++)
            for (size_t tap = 0; tap < taps; tap++)
                to->weights
                    .data[(i * outputs + o % outputs) * taps + (mirrors ? taps - 1 - tap : tap)] =
                    *weight++;
    return true;
}

bool gradient_plan_make(struct pool *pool, const struct graph *graph, struct gradient_plan *plan,
                        struct error *err)
{
    *plan = (struct gradient_plan){graph,
                                   POOL_NEW(pool, struct node, (uint64_t)graph->node_count, err)};
    for (int i = 0; plan->transposed && i < graph->node_count; i++) {
        const struct node *node = &graph->nodes[i];
        if (node->type != NODE_CONVOLUTION && node->type != NODE_DECONVOLUTION)
            continue;
        struct shape in = node_input_shape(graph, node, 0), out = node_output_shape(graph, node, 0);
        if (!transpose(pool, node, in, out, &plan->transposed[i], err))
            return false;
        uint64_t bytes =
            result_bytes(in) + float_convolution_scratch(&plan->transposed[i], out, in);
        plan->scratch_bytes = MAX(plan->scratch_bytes, bytes);
    }
    return plan->transposed;
}
