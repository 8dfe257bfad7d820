/* Each kind of node in the tail's operators. Windows become views, so it needs none of its own. */
#include <float.h>

#include "client/import/graph/fuse.h"
#include "client/import/tail/writer.h"

static struct dims chw(struct shape shape)
{
    return (struct dims){3, {shape.c, shape.h, shape.w}};
}

static struct dims in_dims(const struct tail_writer *w, const struct node *node)
{
    return chw(node_input_shape(w->graph, node, 0));
}

static struct dims out_dims(const struct tail_writer *w, const struct node *node)
{
    return chw(node_output_shape(w->graph, node, 0));
}

static int input_as(struct tail_writer *w, const struct node *node, int i, struct dims dims)
{
    return tail_write_reshape(w, w->steps[node->inputs[i]], dims);
}

static int planes(struct tail_writer *w, const struct node *node)
{
    return input_as(w, node, 0, in_dims(w, node));
}

static int per_channel(struct tail_writer *w, struct floats values)
{
    return tail_write_constant(w, values.data, (struct dims){3, {(int64_t)values.count, 1, 1}});
}

static int write_pointwise(struct tail_writer *w, const struct node *node)
{
    struct term terms[FORMULA_MAX_TERMS];
    struct formula formula = node->formula;
    if (node->type != NODE_TABLE) {
        formula = formula_start(terms);
        node_add_to_formula(node, &(int){0}, &formula);
    }
    struct dims dims = in_dims(w, node);
    int steps[FORMULA_MAX_TERMS] = {planes(w, node)};
    for (int i = 1; i < formula.count; i++) {
        const struct term *term = &formula.terms[i];
        const int operands[] = {steps[term->operands[0]], steps[term->operands[1]],
                                steps[term->operands[2]]};
        steps[i] =
            term->op != TAIL_CONSTANT ? tail_write(w, (struct tail_operation){term->op, dims},
                                                   operands, tail_op_operands(term->op))
            : term->channels
                ? tail_write_constant(w, term->channels, (struct dims){3, {dims.at[0], 1, 1}})
                : tail_write_constant(w, &term->value, (struct dims){0});
    }
    return steps[formula.count - 1];
}

static int write_eltwise(struct tail_writer *w, const struct node *node)
{
    int step = planes(w, node);
    for (int i = 1; i < node->input_count; i++)
        step = tail_write_pair(w, graph_eltwise_operator(node->op), step,
                               input_as(w, node, i, in_dims(w, node)));
    return step;
}

static int write_channel_product(struct tail_writer *w, const struct node *node)
{
    int whole = planes(w, node);
    return tail_write_pair(w, TAIL_MUL, whole,
                           input_as(w, node, 1, (struct dims){3, {in_dims(w, node).at[0], 1, 1}}));
}

static int write_concat(struct tail_writer *w, const struct node *node)
{
    struct dims dims = out_dims(w, node);
    int operands[NODE_MAX_TENSORS];
    for (int i = 0; i < node->input_count; i++)
        operands[i] = input_as(w, node, i, chw(node_input_shape(w->graph, node, i)));
    return tail_write(w, (struct tail_operation){TAIL_CONCAT, dims}, operands, node->input_count);
}

/* Reads the input from positions that may lie outside it, where it holds `border`. */
static int write_padded_view(struct tail_writer *w, const struct node *node, float border,
                             const int64_t least[3], const int64_t most[3], struct walk *walk)
{
    struct tail_operation pad = {TAIL_PAD, in_dims(w, node), {border}};
    for (int i = 0; i < 3; i++) {
        pad.arguments[1 + i] = (double)MAX(-least[i], 0);
        pad.dims.at[i] = MAX(most[i] + 1, pad.dims.at[i]) + MAX(-least[i], 0);
    }
    if (!dims_check(pad.dims, w->err))
        return -1;
    *walk = (struct walk){pad.dims, 0, {pad.dims.at[1] * pad.dims.at[2], pad.dims.at[2], 1}};
    for (int i = 0; i < 3; i++)
        walk->start += MAX(-least[i], 0) * walk->strides[i];
    int step = planes(w, node);
    return dims_equal(pad.dims, in_dims(w, node)) ? step : tail_write(w, pad, &step, 1);
}

static int write_strided(struct tail_writer *w, const struct node *node, int output,
                         const struct axis_map axes[AXIS_COUNT])
{
    struct dims dims = chw(node_output_shape(w->graph, node, output));
    int64_t least[3], most[3];
    for (int i = 0; i < 3; i++) {
        int64_t last = axes[i].start + (dims.at[i] - 1) * axes[i].step;
        least[i] = MIN(axes[i].start, last);
        most[i] = MAX(axes[i].start, last);
    }
    struct walk walk = {0};
    int step = write_padded_view(w, node, 0, least, most, &walk);
    walk.dims = dims;
    for (int i = 0; i < 3; i++) {
        walk.start += axes[i].start * walk.strides[i];
        walk.strides[i] *= axes[i].step;
    }
    return tail_write_view(w, step, walk);
}

/* The input under every window, as channels x taps down x taps across x rows x columns. */
static int write_windows(struct tail_writer *w, const struct node *node, float border)
{
    struct dims in = in_dims(w, node), out = out_dims(w, node);
    struct node_window n = node->window;
    if (n.kw == 0)
        return planes(w, node);
    const int64_t least[] = {0, -n.top, -n.left};
    const int64_t most[] = {0, (out.at[1] - 1) * n.sh + (int64_t)(n.kh - 1) * n.dh - n.top,
                            (out.at[2] - 1) * n.sw + (int64_t)(n.kw - 1) * n.dw - n.left};
    struct walk walk = {0};
    int step = write_padded_view(w, node, border, least, most, &walk);
    if (n.kh == 1 && n.kw == 1 &&
        dims_equal(walk.dims, (struct dims){3, {in.at[0], out.at[1], out.at[2]}}) && n.sh == 1 &&
        n.sw == 1)
        return step;
    int64_t row = walk.strides[1];
    struct walk windows = {{5, {in.at[0], n.kh, n.kw, out.at[1], out.at[2]}},
                           walk.start - n.top * row - n.left,
                           {walk.strides[0], n.dh * row, n.dw, n.sh * row, n.sw}};
    return dims_check(windows.dims, w->err) ? tail_write_view(w, step, windows) : -1;
}

/* Divides sums by how many rows, or how many columns, each of their windows counts. */
static int divide_by_counts(struct tail_writer *w, const struct node *node, int step, int axis)
{
    const struct node_window *n = &node->window;
    struct dims dims = {3, {1, 1, 1}};
    int64_t size = in_dims(w, node).at[axis], count = dims.at[axis] = out_dims(w, node).at[axis];
    int64_t kernel = n->kw == 0 ? size : axis == 1 ? n->kh : n->kw;
    int64_t before = axis == 1 ? n->top : n->left, after = axis == 1 ? n->bottom : n->right;
    float *counts = POOL_NEW(&w->graph->pool, float, (uint64_t)count, w->err);
    if (!counts)
        return -1;
    for (int64_t i = 0; i < count; i++) {
        int64_t start = i * (axis == 1 ? n->sh : n->sw) - before;
        int64_t counted = node->counts_padding ? MIN(start + kernel, size + after) - start
                                               : MIN(start + kernel, size) - MAX(start, 0);
        counts[i] = (float)MAX(counted, 1);
    }
    return tail_write_pair(w, TAIL_DIV, step, tail_write_constant(w, counts, dims));
}

static int write_pooling(struct tail_writer *w, const struct node *node)
{
    struct dims in = in_dims(w, node), out = out_dims(w, node);
    bool most = node->pooling == POOLING_MAX;
    int64_t taps = node->window.kw ? node->window.kh * node->window.kw : in.at[1] * in.at[2];
    int step = tail_write_reshape(w, write_windows(w, node, most ? -FLT_MAX : 0),
                                  (struct dims){3, {in.at[0], taps, out.at[1] * out.at[2]}});
    step = tail_write_reduction(w, most ? TAIL_REDUCE_MAX : TAIL_REDUCE_SUM, step, 1);
    step = tail_write_reshape(w, step, out);
    return most ? step : divide_by_counts(w, node, divide_by_counts(w, node, step, 1), 2);
}

/* A convolution or an inner product. */
static int write_matrix_product(struct tail_writer *w, const struct node *node)
{
    struct dims out = out_dims(w, node);
    int64_t groups = MAX(node->groups, 1), area = out.at[1] * out.at[2];
    int64_t rows = out.at[0] / groups, depth = (int64_t)node->weights.count / out.at[0];
    int operands[2];
    operands[0] =
        tail_write_constant(w, node->weights.data, (struct dims){3, {groups, rows, depth}});
    operands[1] =
        tail_write_reshape(w, write_windows(w, node, 0), (struct dims){3, {groups, depth, area}});
    int step =
        tail_write(w, (struct tail_operation){TAIL_MATMUL, {3, {groups, rows, area}}}, operands, 2);
    step = tail_write_reshape(w, step, out);
    for (size_t c = 0; c < node->biases.count; c++)
        if (node->biases.data[c] != 0)
            return tail_write_pair(w, TAIL_ADD, step, per_channel(w, node->biases));
    return step;
}

static int write_nearest(struct tail_writer *w, const struct node *node, int step, int axis,
                         struct dims *dims)
{
    int64_t size = dims->at[axis], count = dims->at[axis] = out_dims(w, node).at[axis];
    float *indexes = POOL_NEW(&w->graph->pool, float, (uint64_t)count, w->err);
    if (!indexes)
        return -1;
    for (int64_t i = 0; i < count; i++)
        indexes[i] = (float)graph_nearest_position(node->axes[axis], i, size);
    const int operands[] = {step, tail_write_constant(w, indexes, (struct dims){1, {count}})};
    return tail_write(w, (struct tail_operation){TAIL_GATHER, *dims, {axis}}, operands, 2);
}

static int write_resize(struct tail_writer *w, const struct node *node)
{
    struct dims dims = in_dims(w, node);
    int step = planes(w, node);
    if (node->bilinear)
        return tail_write(w, node_bilinear_operation(node, out_dims(w, node)), &step, 1);
    step = write_nearest(w, node, step, AXIS_X, &dims);
    return write_nearest(w, node, step, AXIS_Y, &dims);
}

static int write_normalize(struct tail_writer *w, const struct node *node)
{
    struct dims dims = in_dims(w, node);
    int step = planes(w, node), squares = tail_write_pair(w, TAIL_MUL, step, step);
    if (node->across_pixels)
        squares = tail_write_reshape(w, squares, (struct dims){1, {dims_count(dims)}});
    int length = tail_write_reduction(w, TAIL_REDUCE_SUM, squares, 0);
    length = tail_write_pair(w, TAIL_ADD, length,
                             tail_write_constant(w, &node->epsilon, (struct dims){0}));
    length = tail_write_pair(w, TAIL_POW, length,
                             tail_write_constant(w, &(float){-0.5F}, (struct dims){0}));
    step = tail_write_pair(w, TAIL_MUL, step, length);
    return tail_write_pair(w, TAIL_MUL, step, per_channel(w, node->scales));
}

static int write_operation(struct tail_writer *w, const struct node *node,
                           const struct host_operation *host)
{
    int operands[TAIL_MAX_OPERANDS];
    for (int i = 0, input = 0; i < host->count; i++) {
        const struct tail_operand *operand = &host->operands[i];
        operands[i] = operand->values ? tail_write_constant(w, operand->values, operand->dims)
                      : host->operation.op == TAIL_VIEW ? w->steps[node->inputs[input++]]
                                                        : input_as(w, node, input++, operand->dims);
    }
    return tail_write(w, host->operation, operands, host->count);
}

static int write_output(struct tail_writer *w, const struct node *node, int output)
{
    struct axis_map box[] = {{0, 1}, {node->crop_y, 1}, {node->crop_x, 1}};
    struct host_operation host;
    switch (node->type) {
    case NODE_CONVOLUTION:
    case NODE_INNER_PRODUCT:
        return write_matrix_product(w, node);
    case NODE_AFFINE:
    case NODE_ACTIVATION:
    case NODE_TABLE:
        return write_pointwise(w, node);
    case NODE_POOLING:
        return write_pooling(w, node);
    case NODE_ELTWISE:
        return write_eltwise(w, node);
    case NODE_CHANNEL_PRODUCT:
        return write_channel_product(w, node);
    case NODE_CONCAT:
        return write_concat(w, node);
    case NODE_SLICE:
    case NODE_CROP:
        for (int i = 0; i < output; i++)
            box[AXIS_C].start += node_output_shape(w->graph, node, i).c;
        return write_strided(w, node, output, box);
    case NODE_STRIDED_SLICE:
        return write_strided(w, node, output, node->axes);
    case NODE_DECONVOLUTION:
    case NODE_RESIZE:
        return write_resize(w, node);
    case NODE_NORMALIZE:
        return write_normalize(w, node);
    case NODE_FLATTEN:
        return w->steps[node->inputs[0]];
    default:
        node_as_operation(w->graph, node, &host);
        return write_operation(w, node, &host);
    }
}

bool tail_can_write(const struct graph *graph, const struct node *node)
{
    for (int i = 0; i < node->output_count; i++)
        if (shape_count(node_output_shape(graph, node, i)) == 0)
            return false;
    if (node->type == NODE_DECONVOLUTION)
        return node_repeats_pixels(node);
    if (node->type == NODE_UNSUPPORTED)
        return node->host != NULL;
    return node->type != NODE_INPUT && node->type != NODE_DETECTION;
}

bool tail_write_node(struct tail_writer *w, const struct node *node)
{
    for (int i = 0; i < node->output_count; i++) {
        int tensor = node->outputs[i];
        bool wanted =
            graph_is_output(w->graph, tensor) || graph_next_reader(w->graph, tensor, -1) >= 0;
        if (wanted && (w->steps[tensor] = write_output(w, node, i)) < 0)
            return false;
    }
    return true;
}
