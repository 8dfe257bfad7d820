/* TFLite's operators that are layers of a network. Their options go by field numbers. */
#include "base/endian.h"
#include "client/import/tflite/tflite.h"

#include <string.h>

enum { OPTION_PADDING, OPTION_STRIDE_W, OPTION_STRIDE_H };
enum { PADDING_SAME, PADDING_VALID };
enum { AVERAGE_POOL_2D = 1, CONV_2D = 3, DEPTHWISE_CONV_2D };

static int32_t option(const struct tflite_reader *r, int field, int32_t otherwise)
{
    return (int32_t)flat_int(r->options, field, 4, otherwise);
}

/* The odd row and column go last. */
static void pad_same(const struct value *x, struct node_window *w)
{
    int32_t rows = (int32_t)window_same_padding(x->dims.at[2], w->kh, w->sh, w->dh);
    int32_t columns = (int32_t)window_same_padding(x->dims.at[3], w->kw, w->sw, w->dw);
    w->bottom = rows - (w->top = rows / 2);
    w->right = columns - (w->left = columns / 2);
}

/* Completes a window that has its kernel and dilation. */
static bool read_window(struct tflite_reader *r, const struct value *x, struct node_window *w)
{
    w->sh = option(r, OPTION_STRIDE_H, 0);
    w->sw = option(r, OPTION_STRIDE_W, 0);
    if (!window_check(r->b, x, w))
        return false;
    if (flat_int(r->options, OPTION_PADDING, 1, PADDING_SAME) == PADDING_VALID)
        return true;
    pad_same(x, w);
    return window_check(r->b, x, w);
}

/* Input 1, with its four axes in this order. */
static const struct value *read_weights(struct tflite_reader *r, struct dims order)
{
    return emit_transpose(r->b, tflite_constant(r, 1), order);
}

static bool read_biases(struct tflite_reader *r, int index, int64_t count, const float **biases)
{
    if (!tflite_has_input(r, index))
        return true;
    const struct value *given = tflite_constant(r, index);
    if (given && dims_count(given->dims) != count)
        return fail(r->b->err, ERR_INVALID_MODEL, "it has %s biases for %lld outputs",
                    dims_text(given->dims).text, (long long)count);
    *biases = given ? given->numbers : NULL;
    return given != NULL;
}

static const struct value *convolve(struct tflite_reader *r, const struct value *x,
                                    const struct value *weights, int bias_index,
                                    struct convolution *conv)
{
    struct dims needed;
    conv->weights = weights->numbers;
    conv->learned = true;
    if (!convolution_weight_dims(r->b, x, conv, &needed) ||
        !read_biases(r, bias_index, conv->channels, &conv->biases))
        return NULL;
    if (!dims_equal(needed, weights->dims))
        return invalid(r->b, "its weights do not fit its input of %d channels", (int)x->dims.at[1]);
    return emit_convolution(r->b, x, conv);
}

static const struct value *convolution(struct tflite_reader *r)
{
    bool depthwise = r->op->code == DEPTHWISE_CONV_2D;
    const struct value *x = tflite_input(r, 0);
    const struct value *weights =
        x ? read_weights(r, depthwise ? (struct dims){4, {3, 0, 1, 2}} : TO_PLANES) : NULL;
    if (!weights)
        return NULL;
    const int64_t *size = weights->dims.at;
    int dilation = r->op->activation_field + 1;
    struct convolution conv = {.channels = (int32_t)size[0],
                               .groups = (int32_t)(x->dims.at[1] / MAX(size[1], 1)),
                               .window = {(int32_t)size[2], (int32_t)size[3],
                                          .dh = option(r, dilation + 1, 1),
                                          .dw = option(r, dilation, 1)}};
    struct node_window *w = &conv.window;
    if (!read_window(r, x, w))
        return NULL;
    if (r->block_rows && (w->sh > 1 || w->sw > 1 || w->bottom || w->right))
        return tflite_refuse(r, "after SPACE_TO_BATCH_ND it must have no stride and no padding");
    w->dh *= MAX(r->block_rows, 1);
    w->dw *= MAX(r->block_columns, 1);
    return window_check(r->b, x, w) ? convolve(r, x, weights, 2, &conv) : NULL;
}

/*
 * Older converters leave a dilated convolution as a plain one between SPACE_TO_BATCH_ND, which also
 * pads, and BATCH_TO_SPACE_ND, which also crops.
 */
static const struct value *batch_of_blocks(struct tflite_reader *r)
{
    bool starts = r->op->name[0] == 'S';
    struct dims block, edges;
    if (!tflite_list(r, 1, &block) || !tflite_list(r, 2, &edges))
        return NULL;
    if (block.rank != 2 || edges.rank != 4 || MIN(block.at[0], block.at[1]) < 1 ||
        MAX(block.at[0], block.at[1]) > WINDOW_MAX ||
        (!starts && (block.at[0] != r->block_rows || block.at[1] != r->block_columns)))
        return tflite_refuse(r, "it is read only around a dilated convolution");
    int64_t sign = starts ? 1 : -1;
    r->block_rows = starts ? (int32_t)block.at[0] : 0;
    r->block_columns = starts ? (int32_t)block.at[1] : 0;
    return emit_pad(r->b, tflite_input(r, 0),
                    (int64_t[]){0, 0, sign * edges.at[0], sign * edges.at[2]},
                    (int64_t[]){0, 0, sign * edges.at[1], sign * edges.at[3]}, 0);
}

/* Cuts the whole result of a deconvolution down to `size`, starting after `before`. */
static int32_t padding_after(int64_t in, int32_t kernel, int32_t stride, int32_t before,
                             int64_t size)
{
    int64_t after = (in - 1) * stride + kernel - before - size;
    return (int32_t)CLAMP(after, -WINDOW_MAX, 4 * WINDOW_MAX);
}

static const struct value *deconvolution(struct tflite_reader *r)
{
    struct dims size;
    const struct value *x = tflite_list(r, 0, &size) ? tflite_input(r, 2) : NULL;
    const struct value *weights = x ? read_weights(r, (struct dims){4, {3, 0, 1, 2}}) : NULL;
    if (!weights)
        return NULL;
    struct convolution conv = {
        true,
        (int32_t)weights->dims.at[1],
        1,
        {(int32_t)weights->dims.at[2], (int32_t)weights->dims.at[3], .dh = 1, .dw = 1}};
    /* Its padding is that of the convolution which would undo it. */
    const struct value *result =
        value_as(r->b, x, (struct dims){4, {1, conv.channels, size.at[1], size.at[2]}});
    struct node_window *w = &conv.window;
    if (!result || !dims_check(result->dims, r->b->err) ||
        !window_check(r->b, x, &(struct node_window){1, 1, 1, 1, 1, 1}) ||
        !read_window(r, result, w))
        return NULL;
    w->bottom = padding_after(x->dims.at[2], w->kh, w->sh, w->top, size.at[1]);
    w->right = padding_after(x->dims.at[3], w->kw, w->sw, w->left, size.at[2]);
    return convolve(r, x, weights, 3, &conv);
}

/* MediaPipe's. Its options are three integers: 1 for SAME, then the strides across and down. */
static const struct value *deconvolution_with_bias(struct tflite_reader *r)
{
    const struct value *x = tflite_input(r, 0);
    const struct value *weights = x ? read_weights(r, (struct dims){4, {3, 0, 1, 2}}) : NULL;
    const uint8_t *options = r->custom_options.data;
    if (!weights)
        return NULL;
    if (r->custom_options.size < 12)
        return invalid(r->b, "its options are missing");
    struct convolution conv = {true,
                               (int32_t)weights->dims.at[1],
                               1,
                               {(int32_t)weights->dims.at[2], (int32_t)weights->dims.at[3],
                                (int32_t)load_le32(options + 8), (int32_t)load_le32(options + 4), 1,
                                1}};
    struct node_window *w = &conv.window;
    if (!window_check(r->b, x, w))
        return NULL;
    if (load_le32(options) == 1)
        pad_same(x, w);
    return convolve(r, x, weights, 2, &conv);
}

static const struct value *pooling(struct tflite_reader *r)
{
    enum { FILTER_W = 3, FILTER_H };
    const struct value *x = tflite_input(r, 0);
    struct pooling_spec spec = {r->op->code == AVERAGE_POOL_2D ? POOLING_AVERAGE : POOLING_MAX,
                                {option(r, FILTER_H, 0), option(r, FILTER_W, 0), .dh = 1, .dw = 1}};
    return x && read_window(r, x, &spec.window) ? emit_pooling(r->b, x, &spec) : NULL;
}

static const struct value *fully_connected(struct tflite_reader *r)
{
    enum { WEIGHTS_FORMAT = 1, KEEP_AXES };
    const struct value *x = tflite_input(r, 0), *weights = x ? tflite_constant(r, 1) : NULL;
    if (!weights)
        return NULL;
    if (weights->dims.rank != 2 || flat_int(r->options, WEIGHTS_FORMAT, 1, 0))
        return tflite_refuse(r, "its weights are not a plain matrix");
    struct dims rows = {2, {-1, weights->dims.at[1]}};
    if (flat_int(r->options, KEEP_AXES, 1, 0) && x->dims.rank > 0) {
        rows = x->dims;
        rows.at[rows.rank - 1] = weights->dims.at[1];
    }
    struct source_step step;
    if (!step_begin(r->b, "rows", &step))
        return NULL;
    x = emit_reshape(r->b, x, rows);
    step_end(r->b, &step);
    if (!x)
        return NULL;
    struct inner_product product = {x->dims, weights->numbers, .gain = 1};
    product.dims.at[x->dims.rank - 1] = weights->dims.at[0];
    return read_biases(r, 2, weights->dims.at[0], &product.biases) ? emit_dense(r->b, x, &product)
                                                                   : NULL;
}

static const struct value *swap_last_axes(struct builder *b, const struct value *x)
{
    struct dims order = {x->dims.rank, {0, 1, 2, 3, 4, 5, 6, 7}};
    if (order.rank < 2)
        return x;
    order.at[order.rank - 2]++;
    order.at[order.rank - 1]--;
    return emit_transpose(b, x, order);
}

static const struct value *batch_matmul(struct tflite_reader *r)
{
    const struct value *operands[2];
    for (int i = 0; i < 2; i++)
        if (!(operands[i] = tflite_input(r, i)) ||
            (flat_int(r->options, i, 1, 0) && !(operands[i] = swap_last_axes(r->b, operands[i]))))
            return NULL;
    return emit_matmul(r->b, operands[0], operands[1]);
}

static const struct value *resize(struct tflite_reader *r)
{
    bool bilinear = strcmp(r->op->name, "RESIZE_BILINEAR") == 0;
    bool corners = flat_int(r->options, bilinear ? 2 : 0, 1, 0),
         centres = flat_int(r->options, bilinear ? 3 : 1, 1, 0);
    struct dims size;
    if (!tflite_list(r, 1, &size))
        return NULL;
    if (corners && centres)
        return tflite_refuse(r, "it has both align_corners and half_pixel_centers");
    enum resize_coordinates coordinates = corners    ? RESIZE_ALIGN_CORNERS
                                          : !centres ? RESIZE_ASYMMETRIC
                                          : bilinear ? RESIZE_HALF_PIXEL
                                                     : RESIZE_TF_HALF_PIXEL;
    return emit_resize_to(r->b, tflite_input(r, 0), size.at[0], size.at[1], coordinates,
                          corners && !bilinear ? RESIZE_ROUND_UP : RESIZE_FLOOR, bilinear);
}

/* SOFTMAX, LOG_SOFTMAX and L2_NORMALIZATION, which go along the last axis. */
static const struct value *along_channels(struct tflite_reader *r)
{
    const struct value *x = tflite_input(r, 0);
    int axis;
    if (!x || !tflite_axis(r, x->dims.rank, -1, &axis))
        return NULL;
    if (strcmp(r->op->name, "L2_NORMALIZATION") == 0)
        return emit_unit_length(r->b, x, axis);
    if (strcmp(r->op->name, "LOG_SOFTMAX") == 0)
        return emit_log_softmax(r->b, x, axis, axis + 1);
    x = emit_scaled(r->b, x, flat_float(r->options, 0, 0), 0, "beta");
    return x ? emit_softmax(r->b, x, axis, axis + 1) : NULL;
}

/* Planes that have lost an axis have the others in the file's order, unless channels are left. */
static const struct value *without_axes(struct tflite_reader *r, const struct value *x,
                                        unsigned axes)
{
    struct dims dims = {0};
    if (!x || !axes)
        return x;
    for (int i = 0; i < x->dims.rank; i++) {
        int axis = r->planes ? (int)TO_CHANNELS_LAST.at[i] : i;
        if (!(axes >> axis & 1))
            dims.at[dims.rank++] = x->dims.at[axis];
    }
    return emit_reshape(r->b, r->planes ? emit_transpose(r->b, x, TO_CHANNELS_LAST) : x, dims);
}

static const struct value *reduce(struct tflite_reader *r)
{
    const struct value *x = tflite_input(r, 0);
    struct dims list;
    if (!x || !tflite_list(r, 1, &list))
        return NULL;
    struct dims dims = x->dims;
    unsigned axes = 0;
    for (int i = 0, axis; i < list.rank; i++) {
        if (!tflite_axis(r, dims.rank, list.at[i], &axis))
            return NULL;
        axes |= 1U << axis;
        dims.at[axis] = 1;
    }
    bool most = r->op->tail_op == TAIL_REDUCE_MAX;
    x = most || strcmp(r->op->name, "MEAN") == 0
            ? emit_pooled(r->b, most ? POOLING_MAX : POOLING_AVERAGE, x, axes, dims)
            : emit_reduction(r->b, r->op->tail_op, x, axes, dims);
    return flat_int(r->options, 0, 1, 0) ? x : without_axes(r, x, axes);
}

static const struct value *argmax(struct tflite_reader *r)
{
    const struct value *x = tflite_input(r, 0);
    struct dims list;
    int axis;
    if (!x || !tflite_list(r, 1, &list) || !tflite_axis(r, x->dims.rank, list.at[0], &axis))
        return NULL;
    if (strcmp(r->op->name, "ARG_MIN") == 0)
        x = emit_scaled(r->b, x, -1, 0, "negated");
    return without_axes(r, emit_argmax(r->b, x, axis, true, false), 1U << axis);
}

const struct tflite_operator tflite_layers[] = {
    {AVERAGE_POOL_2D, "AVERAGE_POOL_2D", pooling, LAYOUT_PLANES, 5},
    {CONV_2D, "CONV_2D", convolution, LAYOUT_PLANES, 3},
    {DEPTHWISE_CONV_2D, "DEPTHWISE_CONV_2D", convolution, LAYOUT_PLANES, 4},
    {9, "FULLY_CONNECTED", fully_connected, LAYOUT_STORED, 0},
    {11, "L2_NORMALIZATION", along_channels, LAYOUT_EITHER, 0},
    {17, "MAX_POOL_2D", pooling, LAYOUT_PLANES, 5},
    {23, "RESIZE_BILINEAR", resize, LAYOUT_PLANES, NO_ACTIVATION},
    {25, "SOFTMAX", along_channels, LAYOUT_EITHER, NO_ACTIVATION},
    {37, "BATCH_TO_SPACE_ND", batch_of_blocks, LAYOUT_PLANES, NO_ACTIVATION},
    {38, "SPACE_TO_BATCH_ND", batch_of_blocks, LAYOUT_PLANES, NO_ACTIVATION},
    {40, "MEAN", reduce, LAYOUT_EITHER, NO_ACTIVATION},
    {50, "LOG_SOFTMAX", along_channels, LAYOUT_EITHER, NO_ACTIVATION},
    {56, "ARG_MAX", argmax, LAYOUT_EITHER, NO_ACTIVATION},
    {67, "TRANSPOSE_CONV", deconvolution, LAYOUT_PLANES, 3},
    {74, "SUM", reduce, LAYOUT_EITHER, NO_ACTIVATION, TAIL_REDUCE_SUM},
    {79, "ARG_MIN", argmax, LAYOUT_EITHER, NO_ACTIVATION},
    {81, "REDUCE_PROD", reduce, LAYOUT_EITHER, NO_ACTIVATION, TAIL_REDUCE_PRODUCT},
    {82, "REDUCE_MAX", reduce, LAYOUT_EITHER, NO_ACTIVATION, TAIL_REDUCE_MAX},
    {89, "REDUCE_MIN", reduce, LAYOUT_EITHER, NO_ACTIVATION, TAIL_REDUCE_MIN},
    {97, "RESIZE_NEAREST_NEIGHBOR", resize, LAYOUT_PLANES, NO_ACTIVATION},
    {126, "BATCH_MATMUL", batch_matmul, LAYOUT_STORED, NO_ACTIVATION},
    {TFLITE_CUSTOM, "Convolution2DTransposeBias", deconvolution_with_bias, LAYOUT_PLANES,
     NO_ACTIVATION},
    {TFLITE_CUSTOM, "TFLite_Detection_PostProcess", tflite_detection, LAYOUT_STORED, NO_ACTIVATION},
    /* Not read, and listed so that a report can name them. */
    {12, "L2_POOL_2D"},
    {13, "LOCAL_RESPONSE_NORMALIZATION"},
    {44, "UNIDIRECTIONAL_SEQUENCE_LSTM"},
    {48, "TOPK_V2"},
    {109, "WHERE"},
    {118, "IF"},
    {119, "WHILE"},
    {120, "NON_MAX_SUPPRESSION_V4"},
    {121, "NON_MAX_SUPPRESSION_V5"},
    {132, "CONV_3D"},
    {0},
};
