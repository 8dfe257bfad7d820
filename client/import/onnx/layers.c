/* ONNX operators that are layers of a network. */
#include "client/import/onnx/onnx.h"

#include <string.h>

enum {
    BATCH_AXIS = 1,
    CHANNEL_AXIS = 2,
    ROW_AXIS = 4,
    COLUMN_AXIS = 8
}; /* as onnx_axes has them */

static const struct value *refuse_axes(struct onnx_node *node)
{
    return emit_unsupported(node->b, node->inputs, UNKNOWN_DIMS,
                            "TIDL takes planes of 1xCxHxW, not %s", dims_text(node->x->dims).text);
}

/* An attribute with `each` numbers for each spatial axis. One axis counts as the columns. */
static bool get_spatial(struct onnx_node *node, const char *name, int each, int32_t *const *fields)
{
    struct ints given;
    int axes = node->x->dims.rank - 2;
    if (!onnx_ints(node, name, NO_INPUT, &given))
        return false;
    if (given.count && given.count != each * axes)
        return fail(node->b->err, ERR_INVALID_MODEL, "its %s has %d numbers, not %d", name,
                    given.count, each * axes);
    for (int i = 0; given.count && i < each; i++) {
        if (axes == 2)
            *fields[2 * i] = (int32_t)given.at[2 * i];
        *fields[2 * i + 1] = (int32_t)given.at[axes == 2 ? 2 * i + 1 : i];
    }
    return true;
}

static bool read_window(struct onnx_node *node, int64_t rows, int64_t columns,
                        struct node_window *w)
{
    *w = (struct node_window){(int32_t)rows, (int32_t)columns, 1, 1, 1, 1};
    return get_spatial(node, "kernel_shape", 1, (int32_t *[]){&w->kh, &w->kw}) &&
           get_spatial(node, "strides", 1, (int32_t *[]){&w->sh, &w->sw}) &&
           get_spatial(node, "dilations", 1, (int32_t *[]){&w->dh, &w->dw}) &&
           get_spatial(node, "pads", 2, (int32_t *[]){&w->top, &w->left, &w->bottom, &w->right}) &&
           window_check(node->b, node->x, w);
}

static bool pads_same(const struct onnx_node *node)
{
    return strncmp(onnx_text(node, "auto_pad", ""), "SAME", 4) == 0;
}

/* The odd one goes to the end with SAME_UPPER. */
static void share_padding(const struct onnx_node *node, int64_t total, int32_t *before,
                          int32_t *after)
{
    total = CLAMP(total, -WINDOW_MAX, 4 * WINDOW_MAX);
    int64_t half = MAX(total, 0) / 2;
    *before =
        (int32_t)(total < 0 || onnx_text_is(node, "auto_pad", "", "SAME_UPPER") ? half
                                                                                : total - half);
    *after = (int32_t)(total - *before);
}

static int64_t same_padding(int64_t size, int64_t kernel, int64_t stride, int64_t dilation)
{
    return MAX((DIVIDE_UP(size, stride) - 1) * stride + (kernel - 1) * dilation + 1 - size, 0);
}

static void apply_auto_pad(const struct onnx_node *node, struct node_window *w)
{
    struct shape in = dims_shape(node->x->dims);
    if (!pads_same(node))
        return;
    share_padding(node, same_padding(in.h, w->kh, w->sh, w->dh), &w->top, &w->bottom);
    share_padding(node, same_padding(in.w, w->kw, w->sw, w->dw), &w->left, &w->right);
}

static bool pad_deconvolution(struct onnx_node *node, struct node_window *w)
{
    struct shape in = dims_shape(node->x->dims);
    int32_t more_rows = 0;
    int32_t more_columns = 0;
    int32_t height = 0;
    int32_t width = 0;
    if (!get_spatial(node, "output_padding", 1, (int32_t *[]){&more_rows, &more_columns}) ||
        !get_spatial(node, "output_shape", 1, (int32_t *[]){&height, &width}))
        return false;
    if (MIN(more_rows, more_columns) < 0 || MAX(more_rows, more_columns) > WINDOW_MAX)
        return fail(node->b->err, ERR_INVALID_MODEL, "its output_padding is outside 0 to %d",
                    WINDOW_MAX);
    if (width || pads_same(node)) {
        int64_t rows = (in.h - INT64_C(1)) * w->sh + more_rows + (w->kh - 1) * w->dh + 1;
        int64_t columns = (in.w - INT64_C(1)) * w->sw + more_columns + (w->kw - 1) * w->dw + 1;
        share_padding(node, rows - (height ? height : (int64_t)in.h * w->sh), &w->top, &w->bottom);
        share_padding(node, columns - (width ? width : (int64_t)in.w * w->sw), &w->left, &w->right);
    }
    w->bottom -= more_rows;
    w->right -= more_columns;
    return true;
}

static const struct value *convolution(struct onnx_node *node)
{
    struct builder *b = node->b;
    struct dims given = onnx_input(node, 1)->dims;
    const struct value *biases = onnx_input(node, 2);
    if (!value_is_planes(node->x) || given.rank != node->x->dims.rank)
        return refuse_axes(node);
    if (given.rank == 3)
        given = (struct dims){4, {given.at[0], given.at[1], 1, given.at[2]}};
    struct convolution conv = {strcmp(b->type, "ConvTranspose") == 0,
                               .groups = (int32_t)onnx_int(node, "group", 1),
                               .weights = onnx_input(node, 1)->numbers,
                               .biases = biases ? biases->numbers : NULL, .learned = true};
    conv.channels =
        (int32_t)CLAMP(conv.transposed ? given.at[1] * conv.groups : given.at[0], 0, INT32_MAX);
    struct dims needed;
    if (!read_window(node, given.at[2], given.at[3], &conv.window) ||
        !convolution_weights(b, node->x, &conv, &needed))
        return NULL;
    if (!dims_equal(given, needed) || (biases && dims_count(biases->dims) != conv.channels))
        return invalid(
            b, "its input of %s needs weights of %s and %d biases, and it has weights of %s",
            dims_text(node->x->dims).text, dims_text(needed).text, (int)conv.channels,
            dims_text(given).text);
    if (!conv.transposed)
        apply_auto_pad(node, &conv.window);
    else if (!pad_deconvolution(node, &conv.window))
        return NULL;
    return emit_convolution(b, node->x, &conv);
}

static const struct value *pooling(struct onnx_node *node)
{
    struct pooling_spec spec = {strstr(node->b->type, "Max") ? POOLING_MAX : POOLING_AVERAGE,
                                .rounding = onnx_int(node, "ceil_mode", 0) && !pads_same(node)
                                                ? ROUND_UP_INSIDE
                                                : ROUND_DOWN,
                                .counts_padding = onnx_int(node, "count_include_pad", 0)};
    if (!value_is_planes(node->x))
        return refuse_axes(node);
    if (!strstr(node->b->type, "Global")) {
        if (!read_window(node, 1, 0, &spec.window))
            return NULL;
        apply_auto_pad(node, &spec.window);
    }
    return emit_pooling(node->b, node->x, &spec);
}

/* Whether `axes` of a rearrangement are its origin's whole planes: NHWC, or 1xCx(HW). */
static bool reduces_origin(const struct builder *b, const struct value *x, unsigned axes)
{
    if (x->numbers || x->dims.at[0] != 1)
        return false;
    int32_t channels = b->graph->tensors[x->origin].shape.c;
    if (x->dims.rank == 3)
        return axes == 1U << 2 && !x->order && x->dims.at[1] == channels;
    return x->stand_in && x->dims.rank == 4 && axes == (1U << 1 | 1U << 2) &&
           x->dims.at[3] == channels && value_is_channels_last(b, x);
}

/* ReduceMean and ReduceMax over rows, columns or both are poolings. */
static const struct value *reduce(struct onnx_node *node)
{
    struct builder *b = node->b;
    const struct value *x = node->x;
    unsigned axes;
    if (!onnx_axes(node, x->dims.rank, &axes))
        return NULL;
    if (!axes && onnx_int(node, "noop_with_empty_axes", 0))
        return emit_identity(b, x);
    axes = axes ? axes : (1U << x->dims.rank) - 1;
    struct dims dims = {0};
    for (int i = 0; i < x->dims.rank; i++)
        if (!(axes >> i & 1) || onnx_int(node, "keepdims", 1))
            dims.at[dims.rank++] = axes >> i & 1 ? 1 : x->dims.at[i];

    struct pooling_spec spec = {strstr(b->type, "Max") ? POOLING_MAX : POOLING_AVERAGE};
    struct shape in = dims_shape(x->dims);
    if (reduces_origin(b, x, axes))
        x = value_origin(b, x);
    else if (!value_is_planes(x) || axes & (BATCH_AXIS | CHANNEL_AXIS))
        return emit_unsupported(b, node->inputs, dims, "TIDL reduces only rows and columns");
    else if (x->dims.rank == 4 && axes != (ROW_AXIS | COLUMN_AXIS))
        spec.window = (struct node_window){
            axes & ROW_AXIS ? in.h : 1, axes & COLUMN_AXIS ? in.w : 1, 1, 1, 1, 1};
    return emit_reshape(b, emit_pooling(b, x, &spec), dims);
}

/* Gemm, and MatMul, which is Gemm with no attributes. */
static const struct value *matrix_product(struct onnx_node *node)
{
    struct builder *b = node->b;
    struct dims in = node->x->dims;
    const struct value *weights = onnx_input(node, 1);
    const struct value *offset = onnx_input(node, 2);
    if (weights->dims.rank != 2 || in.rank < 1)
        return emit_unsupported(b, node->inputs, UNKNOWN_DIMS,
                                "TIDL's InnerProduct takes one matrix");
    if (onnx_int(node, "transA", 0) && in.rank == 2)
        in = (struct dims){2, {in.at[1], in.at[0]}};
    struct inner_product product = {in, weights->numbers,
                                    .transposed = !onnx_int(node, "transB", 0),
                                    .gain = onnx_real(node, "alpha", 1)};
    int64_t outputs = product.dims.at[in.rank - 1] = weights->dims.at[product.transposed];
    if (weights->dims.at[!product.transposed] != in.at[in.rank - 1])
        return invalid(b, "its input of %s does not fit its weights of %s", dims_text(in).text,
                       dims_text(weights->dims).text);
    if (dims_count(in) != in.at[in.rank - 1])
        return emit_unsupported(b, node->inputs, product.dims,
                                "TIDL's InnerProduct takes its whole input, not rows of it");
    if (offset) {
        int64_t count = dims_count(offset->dims);
        if (count != 1 && count != outputs)
            return invalid(b, "it has %lld biases for %lld outputs", (long long)count,
                           (long long)outputs);
        float *biases = SCRATCH(b, float, outputs);
        if (!biases)
            return NULL;
        for (int64_t i = 0; i < outputs; i++)
            biases[i] = onnx_real(node, "beta", 1) * offset->numbers[count == 1 ? 0 : i];
        product.biases = biases;
    }
    return emit_inner_product(b, node->x, &product);
}

static const struct value *batch_norm(struct onnx_node *node)
{
    const struct value *const *in = node->inputs.items;
    if (onnx_int(node, "training_mode", 0))
        return emit_unsupported(node->b, node->inputs, node->x->dims,
                                "it is in training mode; call model.eval() before exporting");
    for (int i = 1; i < 5; i++)
        if (node->x->dims.rank < 2 || dims_count(in[i]->dims) != node->x->dims.at[1])
            return invalid(node->b, "'%s' is %s, not one number for each channel of %s",
                           node->proto->input[i], dims_text(in[i]->dims).text,
                           dims_text(node->x->dims).text);
    struct batch_norm norm = {in[3]->numbers,
                              in[4]->numbers,
                              in[1]->numbers,
                              in[2]->numbers,
                              1,
                              onnx_real(node, "epsilon", 1e-5F)};
    return emit_batch_norm(node->b, node->x, &norm);
}

static const struct value *softmax(struct onnx_node *node)
{
    int rank = node->x->dims.rank;
    int axis;
    if (!dims_axis(rank, onnx_int(node, "axis", node->opset < 13 ? MIN(rank - 1, 1) : -1), &axis,
                   node->b->err))
        return NULL;
    return emit_softmax(node->b, node->x, axis, node->opset < 13 ? rank : axis + 1);
}

static const struct value *argmax(struct onnx_node *node)
{
    int axis;
    if (!dims_axis(node->x->dims.rank, onnx_int(node, "axis", 0), &axis, node->b->err))
        return NULL;
    return emit_argmax(node->b, node->x, axis, onnx_int(node, "keepdims", 1));
}

const struct onnx_operator onnx_layers[] = {
    {"ArgMax", argmax, NODE_ARGMAX, 1, 1},
    {"AveragePool", pooling, NODE_POOLING, 1, 1},
    {"BatchNormalization", batch_norm, NODE_AFFINE, 5, 1},
    {"Conv", convolution, NODE_CONVOLUTION, 2, 1},
    {"ConvTranspose", convolution, NODE_DECONVOLUTION, 2, 1},
    {"Gemm", matrix_product, NODE_INNER_PRODUCT, 2, 1},
    {"GlobalAveragePool", pooling, NODE_POOLING, 1, 1},
    {"GlobalMaxPool", pooling, NODE_POOLING, 1, 1},
    {"MatMul", matrix_product, NODE_INNER_PRODUCT, 2, 1},
    {"MaxPool", pooling, NODE_POOLING, 1, 1},
    {"ReduceMax", reduce, NODE_POOLING, 1, 1},
    {"ReduceMean", reduce, NODE_POOLING, 1, 1},
    {"Resize", onnx_resize, NODE_DECONVOLUTION, 1, 1},
    {"Softmax", softmax, NODE_SOFTMAX, 1, 1},
    {"Upsample", onnx_resize, NODE_DECONVOLUTION, 1, 1},
    {0},
};
