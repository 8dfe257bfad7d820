/*
 * TIDL divides an average by the whole window. Caffe leaves out what overhangs, and ONNX the
 * padding too, so their edges are larger by a factor that depends on the position alone.
 */
#include <math.h>

#include "client/import/passes/passes.h"

/* The factor for each row, or each column, of the output. */
struct factors {
    float *values;
    int count;
    int least_at;
    bool uniform;
};

struct averaged_axis {
    int32_t in, out, kernel, stride, before, after;
};

static bool edge_factors(struct graph *graph, struct averaged_axis axis, bool counts_padding,
                         struct factors *factors, struct error *err)
{
    *factors = (struct factors){POOL_NEW(&graph->pool, float, (uint64_t)axis.out, err), axis.out,
                                .uniform = true};
    if (!factors->values)
        return false;
    int32_t low = counts_padding ? -axis.before : 0;
    int32_t high = counts_padding ? axis.in + axis.after : axis.in;
    for (int i = 0; i < axis.out; i++) {
        int32_t start = i * axis.stride - axis.before;
        int32_t counted = MIN(start + axis.kernel, high) - MAX(start, low);
        factors->values[i] = counted > 0 ? (float)axis.kernel / (float)counted : 1;
        factors->uniform &= factors->values[i] == factors->values[0];
        if (factors->values[i] < factors->values[factors->least_at])
            factors->least_at = i;
    }
    return true;
}

/*
 * A padded convolution over ones gives the factors, as each step towards an edge takes one more tap
 * off the input. This is the tap at `offset` from the centre, which is not 0.
 */
static float outer_tap(const struct factors *factors, int offset)
{
    int inner = offset < 0 ? -offset : factors->count - 1 - offset;
    if (offset < 0 ? inner > factors->least_at : inner < factors->least_at)
        return 0;
    return factors->values[inner] - factors->values[offset < 0 ? inner - 1 : inner + 1];
}

static int kernel_radius(const struct factors *factors)
{
    int radius = factors->count - 1;
    while (radius > 0 && outer_tap(factors, radius) == 0 && outer_tap(factors, -radius) == 0)
        radius--;
    return radius;
}

static float tap(const struct factors *factors, int offset)
{
    if (offset != 0)
        return outer_tap(factors, offset);
    return factors->values[0] + factors->values[factors->count - 1] -
           factors->values[factors->least_at];
}

static bool factor_convolution(struct graph *graph, int channels, const struct factors *rows,
                               const struct factors *columns, struct node *node, struct error *err)
{
    int down = kernel_radius(rows), across = kernel_radius(columns);
    if (down <= 1 && across <= 1) /* the size that TI's depthwise code is made for */
        down = across = 1;
    *node = (struct node){
        .type = NODE_CONVOLUTION,
        .source_type = "Convolution",
        .groups = channels,
        .activation = ACT_RELU,
        .window = {2 * down + 1, 2 * across + 1, 1, 1, 1, 1, down, across, down, across},
    };
    uint64_t taps = (uint64_t)node->window.kh * (uint64_t)node->window.kw;
    if (!graph_new_floats(graph, (uint64_t)channels * taps, 0, &node->weights, err) ||
        !graph_new_floats(graph, (uint64_t)channels, 0, &node->biases, err))
        return false;
    float *weight = node->weights.data;
    for (int c = 0; c < channels; c++)
        for (int i = -down; i <= down; i++)
            for (int j = -across; j <= across; j++)
                *weight++ = tap(rows, i) * tap(columns, j);
    return true;
}

/* After the pooling: a plane of ones, the factors made from that, and their product with it. */
static bool multiply_by_factors(struct graph *graph, int at, const struct factors *rows,
                                const struct factors *columns, struct error *err)
{
    struct shape shape = node_output_shape(graph, &graph->nodes[at], 0);
    struct node product = {.type = NODE_ELTWISE, .source_type = "Eltwise", .op = ELTWISE_PRODUCT};
    struct node factors,
        ones = {.type = NODE_AFFINE, .source_type = "Scale", .activation = ACT_RELU};
    if (!factor_convolution(graph, shape.c, rows, columns, &factors, err) ||
        !graph_new_floats(graph, (uint64_t)shape.c, 0, &ones.weights, err) ||
        !graph_new_floats(graph, (uint64_t)shape.c, 1, &ones.biases, err) ||
        !pass_add_follower(graph, at, shape, product, "edges", err) ||
        !pass_add_follower(graph, at, shape, factors, "factors", err) ||
        !pass_add_follower(graph, at, shape, ones, "ones", err))
        return false;
    struct node *last = &graph->nodes[at + 3];
    last->input_count = 2;
    last->inputs[1] = last->inputs[0];
    last->inputs[0] = graph->nodes[at].outputs[0];
    return true;
}

static bool scale_inner_product(struct graph *graph, struct node *pooling, struct node *reader,
                                const struct factors *rows, const struct factors *columns,
                                struct error *err)
{
    int whole =
        pass_add_tensor(graph, pooling->name, "whole", node_output_shape(graph, pooling, 0), err);
    if (whole < 0)
        return false;
    int flatten = graph_sole_reader(graph, pooling->outputs[0]);
    pooling->outputs[0] = graph->nodes[flatten].inputs[0] = reader->inputs[0] = whole;
    for (size_t i = 0; i < reader->weights.count; i++)
        reader->weights.data[i] *= columns->values[i % (size_t)columns->count] *
                                   rows->values[i / (size_t)columns->count % (size_t)rows->count];
    return true;
}

static bool scale_uniformly(struct graph *graph, int at, float factor, struct error *err)
{
    struct shape shape = node_output_shape(graph, &graph->nodes[at], 0);
    struct node affine;
    if (!pass_identity_affine(graph, shape.c, &affine, err))
        return false;
    for (int c = 0; c < shape.c; c++)
        affine.weights.data[c] = factor;
    return pass_add_follower(graph, at, shape, affine, "edges", err);
}

static bool make_whole(struct graph *graph, int at, struct text_list *notes, struct error *err)
{
    struct node *node = &graph->nodes[at];
    struct node_window *w = &node->window;
    struct shape in = node_input_shape(graph, node, 0), out = node_output_shape(graph, node, 0);
    struct averaged_axis y = {in.h, out.h, w->kh, w->sh, w->top, w->bottom};
    struct averaged_axis x = {in.w, out.w, w->kw, w->sw, w->left, w->right};
    struct factors rows, columns;
    if (!edge_factors(graph, y, node->counts_padding, &rows, err) ||
        !edge_factors(graph, x, node->counts_padding, &columns, err))
        return false;
    node->counts_padding = true;
    w->bottom = MAX(w->bottom, (out.h - 1) * w->sh + w->kh - w->top - in.h);
    w->right = MAX(w->right, (out.w - 1) * w->sw + w->kw - w->left - in.w);

    float corner = rows.values[0] * columns.values[0];
    if (rows.uniform && columns.uniform)
        return corner == 1 || scale_uniformly(graph, at, corner, err);
    struct node *reader = pass_sole_inner_product(graph, node->outputs[0]);
    if (reader)
        return scale_inner_product(graph, node, reader, &rows, &columns, err);
    const char *note =
        pool_printf(&graph->pool, err,
                    "%s averages fewer elements at its edges, which takes three more "
                    "layers in TIDL; to save them, train with windows that fit",
                    node->name);
    return note && text_list_add(&graph->pool, notes, note, err) &&
           multiply_by_factors(graph, at, &rows, &columns, err);
}

/*
 * How TI's cores round an average over a window is not documented, and their convolutions are. The
 * depthwise one is known to work only as 3x3 at stride 1, so other windows take channels in groups.
 */
static bool average_by_convolution(struct graph *graph, struct node *pooling, struct error *err)
{
    enum { LARGEST_KERNEL = 7, LARGEST_STRIDE = 2, LARGEST_GROUP = 7 };
    const struct node_window *w = &pooling->window;
    int32_t channels = node_input_shape(graph, pooling, 0).c;
    int32_t each = channels == 1 || (w->kh == 3 && w->sh == 1) ? 1 : 2;
    while (each <= LARGEST_GROUP && channels % each)
        each++;
    struct node node = {NODE_CONVOLUTION,
                        pooling->name,
                        pooling->source_type,
                        .input_count = 1,
                        .output_count = 1,
                        .inputs = {pooling->inputs[0]},
                        .outputs = {pooling->outputs[0]},
                        .window = *w,
                        .groups = channels / each};
    struct window window;
    if (w->kh != w->kw || w->kh < 2 || w->kh > LARGEST_KERNEL || w->sh != w->sw ||
        w->sh > LARGEST_STRIDE || each > LARGEST_GROUP ||
        !pass_layer_window(graph, &node, &window) || window.centred)
        return true;
    size_t taps = (size_t)w->kh * (size_t)w->kw;
    if (!graph_new_floats(graph, (uint64_t)channels * (uint64_t)each * taps, 0, &node.weights,
                          err) ||
        !graph_new_floats(graph, (uint64_t)channels, 0, &node.biases, err))
        return false;
    for (size_t c = 0; c < (size_t)channels; c++)
        for (size_t i = 0; i < taps; i++)
            node.weights.data[(c * (size_t)each + c % (size_t)each) * taps + i] = 1 / (float)taps;
    *pooling = node;
    return true;
}

static bool covers_its_input(const struct graph *graph, const struct node *node)
{
    const struct node_window *w = &node->window;
    struct shape in = node_input_shape(graph, node, 0);
    return shape_area(node_output_shape(graph, node, 0)) == 1 && w->top == 0 && w->left == 0 &&
           w->kh == in.h && w->kw == in.w;
}

bool pass_whole_averages(struct graph *graph, struct text_list *notes, struct error *err)
{
    for (int i = 0; i < graph->node_count; i++) {
        struct node *node = &graph->nodes[i];
        if (node->type != NODE_POOLING || node_is_global_pooling(node))
            continue;
        /* A global average keeps more bits, and has no limit on its size or stride. */
        if (covers_its_input(graph, node) &&
            (node->pooling == POOLING_AVERAGE || node->window.kw > 3))
            node->window = (struct node_window){.sh = 1, .sw = 1, .dh = 1, .dw = 1};
        else if (node->pooling == POOLING_AVERAGE &&
                 !(make_whole(graph, i, notes, err) &&
                   average_by_convolution(graph, &graph->nodes[i], err)))
            return false;
    }
    return graph_tidy(graph, err);
}
