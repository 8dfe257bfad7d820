/* ONNX operators that are layers of a network. */
#include "client/import/onnx/onnx.h"

#include <string.h>

enum auto_pad { PAD_AS_GIVEN, PAD_NONE, PAD_SAME_UPPER, PAD_SAME_LOWER };

static const struct value *refuse_axes(struct onnx_node *node)
{
    return emit_unsupported(node->b, node->inputs, UNKNOWN_DIMS,
                            "an 8-bit layer takes computed planes of 1xCxHxW, not %s",
                            dims_text(node->x->dims).text);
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

/* -1 on failure. */
static int auto_pad(struct onnx_node *node)
{
    static const char *const ways[] = {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER", NULL};
    return onnx_choice(node, "auto_pad", ways);
}

static bool read_window(struct onnx_node *node, int64_t rows, int64_t columns,
                        struct node_window *w)
{
    *w = (struct node_window){(int32_t)rows, (int32_t)columns, 1, 1, 1, 1};
    return get_spatial(node, "kernel_shape", 1, (int32_t *[]){&w->kh, &w->kw}) &&
           get_spatial(node, "strides", 1, (int32_t *[]){&w->sh, &w->sw}) &&
           get_spatial(node, "dilations", 1, (int32_t *[]){&w->dh, &w->dw}) &&
           get_spatial(node, "pads", 2, (int32_t *[]){&w->top, &w->left, &w->bottom, &w->right}) &&
           window_check(node->b, node->x, w) && auto_pad(node) >= 0;
}

static bool pads_same(struct onnx_node *node)
{
    return auto_pad(node) >= PAD_SAME_UPPER;
}

/* The odd one goes to the end with SAME_UPPER. */
static void share_padding(struct onnx_node *node, int64_t total, int32_t *before, int32_t *after)
{
    total = CLAMP(total, -WINDOW_MAX, 4 * WINDOW_MAX);
    int64_t half = MAX(total, 0) / 2;
    *before = (int32_t)(total < 0 || auto_pad(node) == PAD_SAME_UPPER ? half : total - half);
    *after = (int32_t)(total - *before);
}

static void apply_auto_pad(struct onnx_node *node, struct node_window *w)
{
    struct shape in = dims_shape(node->x->dims);
    if (auto_pad(node) == PAD_NONE)
        w->top = w->left = w->bottom = w->right = 0;
    if (!pads_same(node))
        return;
    share_padding(node, window_same_padding(in.h, w->kh, w->sh, w->dh), &w->top, &w->bottom);
    share_padding(node, window_same_padding(in.w, w->kw, w->sw, w->dw), &w->left, &w->right);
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
    struct convolution conv = {node->op->nominal == NODE_DECONVOLUTION,
                               .groups = (int32_t)onnx_int(node, "group", 1),
                               .weights = onnx_input(node, 1)->numbers,
                               .biases = biases ? biases->numbers : NULL, .learned = true};
    conv.channels =
        (int32_t)CLAMP(conv.transposed ? given.at[1] * conv.groups : given.at[0], 0, INT32_MAX);
    struct dims needed;
    if (!read_window(node, given.at[2], given.at[3], &conv.window) ||
        !convolution_weight_dims(b, node->x, &conv, &needed))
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

/* Gemm, and MatMul, which is Gemm with no attributes. */
static const struct value *matrix_product(struct onnx_node *node)
{
    struct builder *b = node->b;
    const struct dims swapped = {2, {1, 0}};
    const struct value *x = node->x, *weights = onnx_input(node, 1), *offset = onnx_input(node, 2);
    bool rows_are_outputs = onnx_int(node, "transB", 0);
    float alpha = onnx_real(node, "alpha", 1), beta = onnx_real(node, "beta", 1);
    if (onnx_int(node, "transA", 0) && !(x = emit_transpose(b, x, swapped)))
        return NULL;
    if (offset && !(offset = emit_scaled(b, offset, beta, 0, "beta")))
        return NULL;
    if (x->numbers || x->dims.rank < 1 || !weights->numbers || weights->dims.rank != 2) {
        x = emit_matmul(b, x, rows_are_outputs ? emit_transpose(b, weights, swapped) : weights);
        x = emit_scaled(b, x, alpha, 0, NULL);
        return offset ? emit_binary(b, TAIL_ADD, x, offset) : x;
    }
    struct inner_product product = {x->dims, weights->numbers, .transposed = !rows_are_outputs,
                                    .gain = alpha};
    int64_t outputs = product.dims.at[x->dims.rank - 1] = weights->dims.at[product.transposed];
    if (weights->dims.at[!product.transposed] != x->dims.at[x->dims.rank - 1])
        return invalid(b, "its input of %s does not fit its weights of %s", dims_text(x->dims).text,
                       dims_text(weights->dims).text);
    if (offset && offset->numbers && offset->dims.rank > 0 && dims_count(offset->dims) == outputs &&
        offset->dims.at[offset->dims.rank - 1] == outputs)
        product.biases = offset->numbers;
    x = emit_dense(b, x, &product);
    return offset && !product.biases ? emit_binary(b, TAIL_ADD, x, offset) : x;
}

static const struct value *batch_norm(struct onnx_node *node)
{
    const struct value *const *in = node->inputs.items;
    if (onnx_int(node, "training_mode", 0) || (node->opset < 14 && node->proto->n_output > 1))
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

/* A scale or a bias for each channel, shaped to broadcast. Opset 18 has one for each group. */
static const struct value *per_channel(struct onnx_node *node, int index)
{
    const struct value *given = onnx_input(node, index);
    int64_t channels = node->x->dims.at[1], count = dims_count(given->dims);
    if (count == 0 || channels % count)
        return invalid(node->b, "'%s' is %s, which does not suit %s", node->proto->input[index],
                       dims_text(given->dims).text, dims_text(node->x->dims).text);
    return emit_walk_as(node->b, given, &(struct walk){{2, {count, channels / count}}, 0, {1, 0}},
                        (struct dims){node->x->dims.rank - 1, {channels, 1, 1, 1, 1, 1, 1}});
}

/* GroupNormalization, and InstanceNormalization, which has a group for each channel. */
static const struct value *group_norm(struct onnx_node *node)
{
    struct dims dims = node->x->dims;
    int64_t groups = dims.rank < 2 ? 0 : onnx_int(node, "num_groups", dims.at[1]);
    if (groups < 1 || dims.at[1] % groups)
        return invalid(node->b, "%s does not divide into its groups", dims_text(dims).text);
    const struct value *scale = per_channel(node, 1), *bias = scale ? per_channel(node, 2) : NULL;
    if (!bias)
        return NULL;
    const struct value *x =
        emit_standardised(node->b, node->x, dims_span(dims, 1, dims.rank) / groups,
                          onnx_real(node, "epsilon", 1e-5F));
    return emit_affine(node->b, x, scale, bias, true);
}

static const struct value *layer_norm(struct onnx_node *node)
{
    struct dims dims = node->x->dims;
    int axis;
    if (!dims_axis(dims.rank, onnx_int(node, "axis", -1), &axis, node->b->err))
        return NULL;
    const struct value *x = emit_standardised(node->b, node->x, dims_span(dims, axis, dims.rank),
                                              onnx_real(node, "epsilon", 1e-5F));
    return emit_affine(node->b, x, onnx_input(node, 1), onnx_input(node, 2), true);
}

static const struct value *local_response(struct onnx_node *node)
{
    struct local_response norm = {(int32_t)onnx_int(node, "size", 0),
                                  onnx_real(node, "alpha", 1e-4F), onnx_real(node, "beta", 0.75F),
                                  onnx_real(node, "bias", 1)};
    return emit_local_response(node->b, node->x, &norm);
}

#define RESIZE_UNUSED "cubic_coeff_a exclude_outside extrapolation_value"

const struct onnx_operator onnx_layers[] = {
    {"AveragePool", pooling, NODE_POOLING, 1, 1},
    {"BatchNormalization", batch_norm, NODE_AFFINE, 5, 1, "momentum spatial"},
    {"Conv", convolution, NODE_CONVOLUTION, 2, 1},
    {"ConvTranspose", convolution, NODE_DECONVOLUTION, 2, 1},
    {"Gemm", matrix_product, NODE_INNER_PRODUCT, 2, 3},
    {"GlobalAveragePool", pooling, NODE_POOLING, 1, 1},
    {"GlobalMaxPool", pooling, NODE_POOLING, 1, 1},
    {"GroupNormalization", group_norm, NODE_AFFINE, 3, 1, "stash_type"},
    {"InstanceNormalization", group_norm, NODE_AFFINE, 3, 1},
    {"LayerNormalization", layer_norm, NODE_AFFINE, 2, 1, "stash_type"},
    {"LRN", local_response, NODE_ELTWISE, 1, 1},
    {"MatMul", matrix_product, NODE_INNER_PRODUCT, 2, 2},
    {"MaxPool", pooling, NODE_POOLING, 1, 1, "storage_order"},
    {"Resize", onnx_resize, NODE_RESIZE, 1, 1, RESIZE_UNUSED},
    {"Upsample", onnx_resize, NODE_RESIZE, 1, 1},
    {0},
};
