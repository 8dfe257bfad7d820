/* Caffe's layers that have weights. */
#include "client/import/caffe/caffe.h"

#include <math.h>
#include <string.h>

/* A setting written as `both` once or twice, or as `rows` and `columns`. */
static void get_pair(struct caffe_layer *layer, const char *both, const char *rows,
                     const char *columns, int32_t otherwise, int32_t *h, int32_t *w)
{
    int64_t values[2] = {otherwise};
    int count = settings_ints(&layer->s, layer->param, both, values, 2);
    *h = settings_int(&layer->s, layer->param, rows, (int32_t)values[0]);
    *w = settings_int(&layer->s, layer->param, columns, (int32_t)values[count == 2]);
}

struct node_window caffe_window(struct caffe_layer *layer)
{
    struct node_window w;
    get_pair(layer, "kernel_size", "kernel_h", "kernel_w", 0, &w.kh, &w.kw);
    get_pair(layer, "stride", "stride_h", "stride_w", 1, &w.sh, &w.sw);
    get_pair(layer, "dilation", "dilation_h", "dilation_w", 1, &w.dh, &w.dw);
    get_pair(layer, "pad", "pad_h", "pad_w", 0, &w.top, &w.left);
    w.bottom = w.top;
    w.right = w.left;
    return w;
}

/*
 * The filler of a layer that has no stored weights and is not meant to learn any, or NULL. Caffe
 * would use it, and TI's networks rely on that for their mean and their upsampling.
 */
static struct prototxt_field *fixed_filler(struct caffe_layer *layer, const char *name,
                                           const char *type)
{
    struct prototxt_field *filler = settings_block(&layer->s, layer->param, name);
    const char *given = settings_text(&layer->s, filler, "type");
    bool fixed = filler && strcmp(given ? given : "constant", type) == 0;
    return fixed && caffe_blob_count(layer->weights, layer->b->layer) == 0 ? filler : NULL;
}

static bool warn_of_filler(struct caffe_layer *layer)
{
    return !layer->weights ||
           builder_warn(layer->b, "layer '%s' has no weights in %s, so its filler is used",
                        layer->b->layer, layer->input->weights_path);
}

static double bilinear_tap(int64_t i, int64_t size)
{
    double factor = ceil((double)size / 2);
    return 1 - fabs((double)i - (double)(size - 1) / 2) / factor;
}

static const struct value *bilinear_weights(struct builder *b, struct dims dims)
{
    float *numbers;
    const struct value *weights = emit_constant(b, dims, &numbers);
    int64_t rows = dims.at[2];
    int64_t columns = dims.at[3];
    for (int64_t i = 0; weights && i < dims_count(dims); i++)
        numbers[i] =
            (float)(bilinear_tap(i / columns % rows, rows) * bilinear_tap(i % columns, columns));
    return weights;
}

/* Those of a layer without stored weights. */
static const struct value *filled_biases(struct caffe_layer *layer, struct dims dims)
{
    float value =
        settings_real(&layer->s, fixed_filler(layer, "bias_filler", "constant"), "value", 0);
    float *numbers;
    const struct value *biases = emit_constant(layer->b, dims, &numbers);
    for (int64_t i = 0; biases && i < dims_count(dims); i++)
        numbers[i] = value;
    return biases;
}

static const struct value *convolve(struct caffe_layer *layer, bool transposed, bool depthwise)
{
    struct builder *b = layer->b;
    struct convolution conv = {transposed, settings_int(&layer->s, layer->param, "num_output", 0),
                               .window = caffe_window(layer)};
    conv.groups = settings_int(&layer->s, layer->param, "group",
                               depthwise ? dims_shape(layer->x->dims).c : 1);
    conv.learned = !transposed || !fixed_filler(layer, "weight_filler", "bilinear");
    bool has_bias = settings_bool(&layer->s, layer->param, "bias_term", true);
    int32_t axis = settings_int(&layer->s, layer->param, "axis", 1);
    struct dims dims;
    if (layer->s.failed || !window_check(b, layer->x, &conv.window) ||
        !convolution_weight_dims(b, layer->x, &conv, &dims))
        return NULL;
    if (layer->x->dims.rank != 4 || (axis != 1 && axis != -3))
        return emit_unsupported(b, layer->bottoms, UNKNOWN_DIMS, "TIDL convolves over two axes");
    if (!(conv.learned ? caffe_expect_blobs(layer, 1 + has_bias) : warn_of_filler(layer)))
        return NULL;
    const struct value *weights =
        conv.learned ? caffe_blob(layer, 0, dims) : bilinear_weights(b, dims);
    if (!weights)
        return NULL;
    conv.weights = weights->numbers;
    if (has_bias) {
        dims = (struct dims){1, {conv.channels}};
        const struct value *biases =
            conv.learned ? caffe_blob(layer, 1, dims) : filled_biases(layer, dims);
        if (!biases)
            return NULL;
        conv.biases = biases->numbers;
    }
    return emit_convolution(b, layer->x, &conv);
}

const struct value *caffe_convolution(struct caffe_layer *layer)
{
    return convolve(layer, false, false);
}

const struct value *caffe_depthwise(struct caffe_layer *layer)
{
    return convolve(layer, false, true);
}

const struct value *caffe_deconvolution(struct caffe_layer *layer)
{
    return convolve(layer, true, false);
}

const struct value *caffe_inner_product(struct caffe_layer *layer)
{
    struct builder *b = layer->b;
    struct dims in = layer->x->dims;
    int32_t outputs = settings_int(&layer->s, layer->param, "num_output", 0);
    bool has_bias = settings_bool(&layer->s, layer->param, "bias_term", true);
    struct inner_product product = {
        in, .transposed = settings_bool(&layer->s, layer->param, "transpose", false), .gain = 1};
    int32_t given_axis = settings_int(&layer->s, layer->param, "axis", 1);
    int axis;
    if (layer->s.failed || !dims_axis(in.rank, given_axis, &axis, b->err))
        return NULL;
    if (outputs < 1)
        return invalid(b, "its num_output is %d; give a positive one", (int)outputs);
    product.dims.rank = axis + 1;
    product.dims.at[axis] = outputs;
    struct dims dims = {2};
    dims.at[product.transposed] = outputs;
    dims.at[!product.transposed] = dims_span(in, axis, in.rank);
    const struct value *weights =
        caffe_expect_blobs(layer, 1 + has_bias) ? caffe_blob(layer, 0, dims) : NULL;
    const struct value *biases =
        weights && has_bias ? caffe_blob(layer, 1, (struct dims){1, {outputs}}) : NULL;
    if (!weights || (has_bias && !biases))
        return NULL;
    product.weights = weights->numbers;
    product.biases = biases ? biases->numbers : NULL;
    if (dims_span(in, 0, axis) == 1)
        return emit_inner_product(b, layer->x, &product);
    in = product.dims;
    in.at[axis] = dims.at[!product.transposed];
    const struct value *rows = emit_reshape(b, layer->x, in);
    return rows ? emit_dense(b, rows, &product) : NULL;
}

/* Which blob is which, in the layouts that Caffe's forks write. -1 for none. */
struct norm_layout {
    int count, mean, variance, gamma, beta, factor;
    bool is_nvcaffe; /* of its later releases */
};

enum { PLAIN_BLOBS = 3, BLOBS_WITH_SCALE = 5 };

static struct norm_layout find_norm_layout(struct caffe_layer *layer, int64_t channels)
{
    static const struct norm_layout plain = {PLAIN_BLOBS, 0, 1, -1, -1, 2};
    static const struct norm_layout nvcaffe = {BLOBS_WITH_SCALE, 0, 1, 3, 4, -1, true};
    static const struct norm_layout old_nvcaffe = {BLOBS_WITH_SCALE, 2, 3, 0, 1, -1};
    bool has_new_setting = field_count(layer->param, "scale_bias") > 0;
    if (caffe_blob_count(layer->weights, layer->b->layer) != BLOBS_WITH_SCALE)
        return plain;
    if (channels == 1) /* the sizes of the blobs do not tell */
        return has_new_setting || !field_count(layer->param, "scale_filler") ? nvcaffe
                                                                             : old_nvcaffe;
    struct dims third = caffe_blob_dims(layer->weights, layer->b->layer, 2);
    for (int i = 0; i < third.rank; i++)
        if (third.at[i] != 1)
            return old_nvcaffe;
    return nvcaffe;
}

static bool get_numbers(struct caffe_layer *layer, int index, int64_t count, const float **numbers)
{
    const struct value *blob =
        index < 0 ? NULL : caffe_blob(layer, index, (struct dims){1, {count}});
    *numbers = blob ? blob->numbers : NULL;
    return blob || index < 0;
}

static bool has_fillers(const struct caffe_layer *layer)
{
    return field_count(layer->param, "scale_filler") || field_count(layer->param, "bias_filler");
}

/* In NVCaffe's dialect the prototxt says whether the layer has its own scale and bias. */
static bool check_scale_bias(struct caffe_layer *layer)
{
    int found = caffe_blob_count(layer->weights, layer->b->layer);
    bool wanted = settings_bool(&layer->s, layer->param, "scale_bias", found == BLOBS_WITH_SCALE) ||
                  has_fillers(layer);
    if (found != (wanted ? PLAIN_BLOBS : BLOBS_WITH_SCALE))
        return !layer->s.failed;
    return fail(layer->b->err, ERR_INVALID_MODEL,
                "it is set %s a scale and bias of its own, and %s has %s; %s",
                wanted ? "to have" : "not to have", layer->input->weights_path,
                wanted ? "none for it" : "them",
                wanted ? "give the prototxt that the weights were trained with, which has a Scale "
                         "layer after it"
                       : "set scale_bias: true");
}

const struct value *caffe_batch_norm(struct caffe_layer *layer)
{
    struct builder *b = layer->b;
    struct batch_norm norm = {.epsilon = settings_real(&layer->s, layer->param, "eps", 1e-5F)};
    bool global = settings_bool(&layer->s, layer->param, "use_global_stats", true);
    if (layer->s.failed)
        return NULL;
    if (layer->x->dims.rank < 2)
        return invalid(b, "its input has no axis of channels");
    int64_t channels = layer->x->dims.at[1];
    struct norm_layout layout = find_norm_layout(layer, channels);
    const float *factor;
    if (!check_scale_bias(layer) || !caffe_expect_blobs(layer, layout.count) ||
        !get_numbers(layer, layout.mean, channels, &norm.mean) ||
        !get_numbers(layer, layout.variance, channels, &norm.variance) ||
        !get_numbers(layer, layout.gamma, channels, &norm.gamma) ||
        !get_numbers(layer, layout.beta, channels, &norm.beta) ||
        !get_numbers(layer, layout.factor, 1, &factor))
        return NULL;
    /* caffe-jacinto 0.16 stores final statistics and leaves the factor at 0. */
    norm.divisor = factor && *factor != 0 ? *factor : 1;
    if (layout.is_nvcaffe || field_count(layer->param, "scale_bias") ||
        caffe_blobs_are_raw(layer->weights, b->layer)) {
        /* NVCaffe has this floor for cuDNN, and ignores use_global_stats outside training. */
        norm.epsilon = MAX(norm.epsilon, 1e-5F);
    } else if (!global && layer->weights) {
        return invalid(b, "with use_global_stats: false, Caffe normalises by each batch's own mean "
                          "and variance, which is not computed here; to use the stored ones, as "
                          "deployment usually does, set it to true");
    }
    return emit_batch_norm(b, layer->x, &norm);
}

/* The shape of a Scale's or Bias's blob, with ones after it so that it broadcasts. */
static bool operand_dims(struct caffe_layer *layer, struct dims *dims)
{
    struct dims in = layer->x->dims;
    int32_t given_axis = settings_int(&layer->s, layer->param, "axis", 1);
    int32_t axes = settings_int(&layer->s, layer->param, "num_axes", 1);
    int axis;
    if (layer->s.failed || !dims_axis(in.rank, given_axis, &axis, layer->b->err))
        return false;
    if (layer->bottoms.count == 2)
        axes = layer->bottoms.items[1]->dims.rank;
    *dims = (struct dims){in.rank - axis};
    for (int i = 0; i < dims->rank; i++)
        dims->at[i] = axes < 0 || i < axes ? in.at[axis + i] : 1;
    return true;
}

/* Scale and Bias with a second bottom in place of their first blob. */
static const struct value *combine_bottoms(struct caffe_layer *layer, enum eltwise_op op,
                                           struct dims dims)
{
    const struct value *both[] = {layer->x, emit_reshape(layer->b, layer->bottoms.items[1], dims)};
    return emit_eltwise(layer->b, op, (struct value_list){both, 2});
}

const struct value *caffe_scale(struct caffe_layer *layer)
{
    bool has_bias = settings_bool(&layer->s, layer->param, "bias_term", false);
    bool has_factor = layer->bottoms.count == 1;
    struct dims dims;
    if (!operand_dims(layer, &dims))
        return NULL;
    const struct value *x = has_factor ? layer->x : combine_bottoms(layer, ELTWISE_PRODUCT, dims);
    if (!x || (!has_factor && !has_bias))
        return x;
    const struct value *factor = NULL;
    const struct value *offset = NULL;
    if (!caffe_expect_blobs(layer, has_factor + has_bias) ||
        (has_factor && !(factor = caffe_blob(layer, 0, dims))) ||
        (has_bias && !(offset = caffe_blob(layer, has_factor, dims))))
        return NULL;
    return emit_affine(layer->b, x, factor, offset, true);
}

const struct value *caffe_bias(struct caffe_layer *layer)
{
    struct prototxt_field *filler = fixed_filler(layer, "filler", "constant");
    float value = settings_real(&layer->s, filler, "value", 0);
    struct dims dims;
    if (!operand_dims(layer, &dims))
        return NULL;
    if (layer->bottoms.count == 2)
        return combine_bottoms(layer, ELTWISE_SUM, dims);
    if (!(filler ? warn_of_filler(layer) : caffe_expect_blobs(layer, 1)))
        return NULL;
    const struct value *offset = filler ? emit_scalar(layer->b, value) : caffe_blob(layer, 0, dims);
    return offset ? emit_affine(layer->b, layer->x, NULL, offset, !filler) : NULL;
}

const struct value *caffe_prelu(struct caffe_layer *layer)
{
    struct dims in = layer->x->dims;
    bool shared = settings_bool(&layer->s, layer->param, "channel_shared", false) || in.rank < 2;
    struct dims dims = {in.rank, {1, shared ? 1 : in.at[1], 1, 1, 1, 1, 1, 1}};
    if (layer->s.failed || !caffe_expect_blobs(layer, 1))
        return NULL;
    return emit_prelu(layer->b, layer->x, caffe_blob(layer, 0, dims), true);
}

const struct value *caffe_normalize(struct caffe_layer *layer)
{
    struct dims in = layer->x->dims;
    bool across_pixels = settings_bool(&layer->s, layer->param, "across_spatial", true);
    bool shared = settings_bool(&layer->s, layer->param, "channel_shared", true);
    float epsilon = settings_real(&layer->s, layer->param, "eps", 1e-10F);
    if (in.rank < 2 || in.rank > 4 || in.at[0] != 1)
        return invalid(layer->b, "its input of %s has no axis of channels", dims_text(in).text);
    if (layer->s.failed || !caffe_expect_blobs(layer, 1))
        return NULL;
    const struct value *scales = caffe_blob(layer, 0, (struct dims){1, {shared ? 1 : in.at[1]}});
    return scales ? emit_normalize(layer->b, layer->x, scales, epsilon, across_pixels) : NULL;
}
