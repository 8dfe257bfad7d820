/* Caffe's layer types, and the meaning of those that move or combine elements. */
#include "client/import/caffe/caffe.h"

#include <math.h>
#include <string.h>

const struct value caffe_tops_bound;

/* Also checks every setting that was read before. */
static bool get_axis(struct caffe_layer *layer, const char *name, int32_t otherwise, int *axis)
{
    int32_t given = settings_int(&layer->s, layer->param, name, otherwise);
    return !layer->s.failed && dims_axis(layer->x->dims.rank, given, axis, layer->b->err);
}

static const struct value *pooling(struct caffe_layer *layer)
{
    enum { MAXIMUM, AVERAGE, STOCHASTIC };
    static const char *const methods[] = {"MAX", "AVE", "STOCHASTIC", NULL};
    static const char *const round_modes[] = {"CEIL", "FLOOR", NULL};
    struct caffe_settings *s = &layer->s;
    int method = settings_choice(s, layer->param, "pool", methods, MAXIMUM);
    struct pooling_spec spec = {method == AVERAGE ? POOLING_AVERAGE : POOLING_MAX,
                                caffe_window(layer), .counts_padding = true};
    bool global = settings_bool(s, layer->param, "global_pooling", false);
    bool down = settings_choice(s, layer->param, "round_mode", round_modes, 0) == 1;
    down |= !settings_bool(s, layer->param, "ceil_mode", true);
    down |= settings_bool(s, layer->param, "torch_pooling", false);
    if (s->failed)
        return NULL;
    if (global)
        spec.window.kh = spec.window.kw = 0;
    else if (!window_check(layer->b, layer->x, &spec.window))
        return NULL;
    if (method == STOCHASTIC || (!global && layer->x->dims.rank != 4))
        return emit_unsupported(layer->b, layer->bottoms, UNKNOWN_DIMS,
                                "TIDL pools planes, by maximum or average");
    bool padded = spec.window.top || spec.window.left;
    spec.rounding = down ? ROUND_DOWN : padded ? ROUND_UP_INSIDE : ROUND_UP_ALWAYS;
    return emit_pooling(layer->b, layer->x, &spec);
}

static const struct value *eltwise(struct caffe_layer *layer)
{
    static const char *const operations[] = {"PROD", "SUM", "MAX", NULL};
    struct value_list bottoms = layer->bottoms;
    float coefficients[CAFFE_MAX_BLOBS];
    int op = settings_choice(&layer->s, layer->param, "operation", operations, ELTWISE_SUM);
    int count = settings_reals(&layer->s, layer->param, "coeff", coefficients, CAFFE_MAX_BLOBS);
    if (layer->s.failed)
        return NULL;
    if (count && (count != bottoms.count || op != ELTWISE_SUM))
        return invalid(layer->b,
                       "it has %d coeff for %d bottoms; a SUM takes one for each, or none", count,
                       bottoms.count);
    for (int i = 0; i < count; i++)
        if (!(bottoms.items[i] =
                  emit_scaled(layer->b, bottoms.items[i], coefficients[i], 0, "coeff")))
            return NULL;
    return emit_eltwise(layer->b, (enum eltwise_op)op, bottoms);
}

static const struct value *concat(struct caffe_layer *layer)
{
    int axis;
    if (!get_axis(layer, "axis", settings_int(&layer->s, layer->param, "concat_dim", 1), &axis))
        return NULL;
    return emit_concat(layer->b, layer->bottoms, axis);
}

static const struct value *slice(struct caffe_layer *layer)
{
    int64_t sizes[CAFFE_MAX_BLOBS + 1];
    int points = settings_ints(&layer->s, layer->param, "slice_point", sizes, CAFFE_MAX_BLOBS);
    int axis;
    if (!get_axis(layer, "axis", settings_int(&layer->s, layer->param, "slice_dim", 1), &axis))
        return NULL;
    if (points && points != layer->top_count - 1)
        return invalid(layer->b, "it has %d slice_point for %d tops; give one fewer than tops",
                       points, layer->top_count);
    int64_t length = layer->x->dims.at[axis];
    sizes[points] = length;
    for (int i = layer->top_count - 1; i >= 0; i--)
        sizes[i] = points ? sizes[i] - (i ? sizes[i - 1] : 0) : length / layer->top_count;
    return emit_split(layer->b, layer->x, axis, sizes, layer->tops, layer->top_count)
               ? &caffe_tops_bound
               : NULL;
}

static const struct value *copy(struct caffe_layer *layer)
{
    for (int i = 0; i < layer->top_count; i++) {
        layer->b->output = layer->tops[i];
        if (!builder_bind(layer->b, layer->tops[i], emit_identity(layer->b, layer->x)))
            return NULL;
    }
    return &caffe_tops_bound;
}

static const struct value *dropout(struct caffe_layer *layer)
{
    /* Faster R-CNN's fork can leave the scaling to inference. */
    float ratio = settings_real(&layer->s, layer->param, "dropout_ratio", 0.5F);
    if (settings_bool(&layer->s, layer->param, "scale_train", true))
        return copy(layer);
    return emit_identity(layer->b, emit_scaled(layer->b, layer->x, 1 - ratio, 0, "scaled"));
}

static const struct value *crop(struct caffe_layer *layer)
{
    struct dims in = layer->x->dims;
    struct dims like = layer->bottoms.items[1]->dims;
    int64_t offsets[DIMS_MAX_RANK] = {0};
    int count = settings_ints(&layer->s, layer->param, "offset", offsets, DIMS_MAX_RANK);
    int axis;
    if (!get_axis(layer, "axis", 2, &axis))
        return NULL;
    if (like.rank != in.rank || (count > 1 && count != in.rank - axis))
        return invalid(layer->b, "%d offsets from axis %d do not suit %s and %s", count, axis,
                       dims_text(in).text, dims_text(like).text);
    struct walk walk = walk_broadcast(in, in);
    for (int i = axis; i < in.rank; i++) {
        int64_t offset = offsets[count > 1 ? i - axis : 0];
        if (offset < 0 || offset + like.at[i] > in.at[i])
            return invalid(layer->b, "%s at offset %d does not lie within %s", dims_text(like).text,
                           (int)offset, dims_text(in).text);
        walk.dims.at[i] = like.at[i];
        walk.start += offset * walk.strides[i];
    }
    return emit_walk(layer->b, layer->x, &walk);
}

/* Reshapes axes `first` up to but not including `end` into `middle`. */
static const struct value *replace_axes(struct caffe_layer *layer, int64_t first, int64_t end,
                                        struct dims middle)
{
    struct dims in = layer->x->dims;
    if (first < 0 || end < first || end > in.rank ||
        in.rank - (end - first) + middle.rank > DIMS_MAX_RANK)
        return invalid(layer->b, "its axes do not suit its input of %s", dims_text(in).text);
    struct dims dims = in;
    dims.rank = (int)first;
    for (int i = 0; i < middle.rank; i++, dims.rank++)
        dims.at[dims.rank] =
            middle.at[i] == 0 && dims.rank < in.rank ? in.at[dims.rank] : middle.at[i];
    for (int64_t i = end; i < in.rank; i++)
        dims.at[dims.rank++] = in.at[i];
    return emit_reshape(layer->b, layer->x, dims);
}

static const struct value *flatten(struct caffe_layer *layer)
{
    int first;
    int last;
    if (!get_axis(layer, "axis", 1, &first) || !get_axis(layer, "end_axis", -1, &last))
        return NULL;
    return replace_axes(layer, first, last + 1, (struct dims){1, {-1}});
}

static const struct value *reshape(struct caffe_layer *layer)
{
    struct caffe_settings *s = &layer->s;
    struct dims middle;
    middle.rank =
        settings_ints(s, settings_block(s, layer->param, "shape"), "dim", middle.at, DIMS_MAX_RANK);
    int64_t first = settings_int(s, layer->param, "axis", 0);
    int64_t axes = settings_int(s, layer->param, "num_axes", -1);
    int rank = layer->x->dims.rank;
    first += first < 0 ? rank + 1 : 0;
    return s->failed ? NULL : replace_axes(layer, first, axes == -1 ? rank : first + axes, middle);
}

static const struct value *permute(struct caffe_layer *layer)
{
    struct dims order;
    order.rank = settings_ints(&layer->s, layer->param, "order", order.at, DIMS_MAX_RANK);
    for (int axis = 0; axis < layer->x->dims.rank && order.rank < DIMS_MAX_RANK; axis++) {
        bool listed = false;
        for (int i = 0; i < order.rank; i++)
            listed |= order.at[i] == axis;
        if (!listed)
            order.at[order.rank++] = axis;
    }
    return layer->s.failed ? NULL : emit_transpose(layer->b, layer->x, order);
}

static const struct value *shuffle_channel(struct caffe_layer *layer)
{
    struct builder *b = layer->b;
    struct dims in = layer->x->dims;
    int64_t groups = settings_int(&layer->s, layer->param, "group", 1);
    if (in.rank < 2 || groups < 1 || in.at[1] % groups)
        return invalid(b, "%s does not divide into %d groups", dims_text(in).text, (int)groups);
    int64_t area = dims_span(in, 2, in.rank);
    int64_t each = in.at[1] / groups;
    struct walk walk = {
        {4, {in.at[0], each, groups, area}}, 0, {in.at[1] * area, area, each * area, 1}};
    return emit_walk_as(b, layer->x, &walk, in);
}

static const struct value *upsample(struct caffe_layer *layer)
{
    float scale = settings_real(&layer->s, layer->param, "scale", 2);
    const char *mode = settings_text(&layer->s, layer->param, "mode");
    if (layer->bottoms.count > 1 || layer->x->dims.rank != 4 || scale != floorf(scale) ||
        scale < 1 || scale > WINDOW_MAX || (mode && !caffe_same_type(mode, "nearest")))
        return emit_unsupported(layer->b, layer->bottoms, UNKNOWN_DIMS,
                                "only repeating each pixel is read; forks differ on the rest");
    return emit_resize_to(layer->b, layer->x, layer->x->dims.at[2] * (int64_t)scale,
                          layer->x->dims.at[3] * (int64_t)scale, RESIZE_ASYMMETRIC, RESIZE_FLOOR,
                          false);
}

/* DeepLab's and PSPNet's bilinear resizing, which aligns the corners. */
static const struct value *interpolate(struct caffe_layer *layer)
{
    struct caffe_settings *s = &layer->s;
    struct dims in = layer->x->dims, like = layer->bottoms.items[layer->bottoms.count - 1]->dims;
    int64_t shrink = settings_int(s, layer->param, "shrink_factor", 1);
    int64_t zoom = settings_int(s, layer->param, "zoom_factor", 1);
    int64_t size[] = {settings_int(s, layer->param, "height", 0),
                      settings_int(s, layer->param, "width", 0)};
    if (settings_int(s, layer->param, "pad_beg", 0) ||
        settings_int(s, layer->param, "pad_end", 0) || in.rank != 4 || like.rank != 4 || shrink < 1)
        return emit_unsupported(layer->b, layer->bottoms, UNKNOWN_DIMS,
                                "only whole planes can be resized");
    for (int i = 0; i < 2; i++)
        if (size[i] == 0)
            size[i] = (like.at[2 + i] - 1) / shrink * zoom + 1;
    return emit_resize_to(layer->b, layer->x, size[0], size[1], RESIZE_ALIGN_CORNERS, RESIZE_FLOOR,
                          true);
}

static const struct value *softmax(struct caffe_layer *layer)
{
    int axis;
    return get_axis(layer, "axis", 1, &axis) ? emit_softmax(layer->b, layer->x, axis, axis + 1)
                                             : NULL;
}

static const struct value *argmax(struct caffe_layer *layer)
{
    struct builder *b = layer->b;
    bool values = settings_bool(&layer->s, layer->param, "out_max_val", false);
    int32_t best = settings_int(&layer->s, layer->param, "top_k", 1);
    int axis;
    if (!get_axis(layer, "axis", 1, &axis))
        return NULL;
    if (values || best != 1)
        return emit_unsupported(b, layer->bottoms, UNKNOWN_DIMS,
                                "only the one best index is computed, and no value");
    const struct value *x = layer->x;
    if (!field_count(layer->param, "axis") && x->dims.at[1] != dims_count(x->dims)) {
        struct source_step step;
        if (!step_begin(b, "flat", &step))
            return NULL;
        x = emit_reshape(b, x, (struct dims){2, {x->dims.at[0], -1}});
        step_end(b, &step);
    }
    return emit_argmax(b, x, axis, true, true);
}

static const struct value *local_response(struct caffe_layer *layer)
{
    static const char *const regions[] = {"ACROSS_CHANNELS", "WITHIN_CHANNEL", NULL};
    struct caffe_settings *s = &layer->s;
    struct local_response norm = {
        settings_int(s, layer->param, "local_size", 5), settings_real(s, layer->param, "alpha", 1),
        settings_real(s, layer->param, "beta", 0.75F), settings_real(s, layer->param, "k", 1),
        settings_choice(s, layer->param, "norm_region", regions, 0)};
    if (s->failed)
        return NULL;
    if (norm.size % 2 == 0)
        return invalid(layer->b, "its local_size is %d, and Caffe needs an odd one",
                       (int)norm.size);
    if (norm.within_channel) /* Caffe ignores k there */
        norm.bias = 1;
    return emit_local_response(layer->b, layer->x, &norm);
}

static const struct value *lacking(struct caffe_layer *layer)
{
    bool keeps_shape = layer->x && caffe_same_type(layer->b->type, "MVN");
    return emit_unsupported(layer->b, layer->bottoms, keeps_shape ? layer->x->dims : UNKNOWN_DIMS,
                            "there is no such layer");
}

enum { MANY = CAFFE_MAX_BLOBS };

static const struct caffe_type types[] = {
    {"AbsVal", NULL, NODE_ACTIVATION, 1, 1, caffe_absolute},
    {"ArgMax", "argmax_param", NODE_ARGMAX, 1, 1, argmax},
    {"BatchNorm", "batch_norm_param", NODE_AFFINE, 1, 1, caffe_batch_norm},
    {"Bias", "bias_param", NODE_AFFINE, 1, 2, caffe_bias},
    {"BNLL", NULL, NODE_TABLE, 1, 1, caffe_function},
    {"Clip", "clip_param", NODE_ACTIVATION, 1, 1, caffe_clip},
    {"Concat", "concat_param", NODE_CONCAT, 1, MANY, concat},
    {"Convolution", "convolution_param", NODE_CONVOLUTION, 1, 1, caffe_convolution},
    {"ConvolutionDepthwise", "convolution_param", NODE_CONVOLUTION, 1, 1, caffe_depthwise},
    {"Crop", "crop_param", NODE_CROP, 2, 2, crop},
    {"Deconvolution", "convolution_param", NODE_DECONVOLUTION, 1, 1, caffe_deconvolution},
    {"DepthwiseConvolution", "convolution_param", NODE_CONVOLUTION, 1, 1, caffe_depthwise},
    {"DetectionOutput", "detection_output_param", NODE_DETECTION, 3, MANY, caffe_detection_output},
    {"Dropout", "dropout_param", NODE_IDENTITY, 1, 1, dropout},
    {"Eltwise", "eltwise_param", NODE_ELTWISE, 2, MANY, eltwise},
    {"ELU", "elu_param", NODE_TABLE, 1, 1, caffe_function},
    {"Exp", "exp_param", NODE_TABLE, 1, 1, caffe_exponential},
    {"Flatten", "flatten_param", NODE_FLATTEN, 1, 1, flatten},
    {"InnerProduct", "inner_product_param", NODE_INNER_PRODUCT, 1, 1, caffe_inner_product},
    {"Interp", "interp_param", NODE_RESIZE, 1, 2, interpolate},
    {"Log", "log_param", NODE_TABLE, 1, 1, caffe_exponential},
    {"LRN", "lrn_param", NODE_ELTWISE, 1, 1, local_response},
    {"Mish", NULL, NODE_TABLE, 1, 1, caffe_function},
    {"Normalize", "norm_param", NODE_NORMALIZE, 1, 1, caffe_normalize},
    {"Permute", "permute_param", NODE_IDENTITY, 1, 1, permute},
    {"Pooling", "pooling_param", NODE_POOLING, 1, 1, pooling},
    {"Power", "power_param", NODE_AFFINE, 1, 1, caffe_power},
    {"PReLU", "prelu_param", NODE_ACTIVATION, 1, 1, caffe_prelu},
    {"PriorBox", "prior_box_param", NODE_IDENTITY, 1, 2, caffe_prior_box},
    {"ReLU", "relu_param", NODE_ACTIVATION, 1, 1, caffe_relu},
    {"ReLU6", "relu6_param", NODE_ACTIVATION, 1, 1, caffe_relu6},
    {"Reshape", "reshape_param", NODE_IDENTITY, 1, 1, reshape},
    {"Scale", "scale_param", NODE_AFFINE, 1, 2, caffe_scale},
    {"ShuffleChannel", "shuffle_channel_param", NODE_CONVOLUTION, 1, 1, shuffle_channel},
    {"Sigmoid", "sigmoid_param", NODE_TABLE, 1, 1, caffe_function},
    {"Slice", "slice_param", NODE_SLICE, 1, 1, slice},
    {"Softmax", "softmax_param", NODE_SOFTMAX, 1, 1, softmax},
    {"Split", NULL, NODE_IDENTITY, 1, 1, copy},
    {"Swish", "swish_param", NODE_TABLE, 1, 1, caffe_function},
    {"TanH", "tanh_param", NODE_TABLE, 1, 1, caffe_function},
    {"Threshold", "threshold_param", NODE_TABLE, 1, 1, caffe_function},
    {"Upsample", "upsample_param", NODE_DECONVOLUTION, 1, 2, upsample},
};

bool caffe_is_param_of_a_type(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (types[i].param && strcmp(name, types[i].param) == 0)
            return true;
    return false;
}

const struct caffe_type *caffe_find_type(const char *name)
{
    static const struct caffe_type other = {"", NULL, NODE_UNSUPPORTED, 0, MANY, lacking};
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (caffe_same_type(name, types[i].name))
            return &types[i];
    return &other;
}
