#include "engine/sample/builder.h"

#include "base/endian.h"
#include "engine/model/priors.h"
#include "engine/model/table.h"
#include "engine/run/ranges.h"

enum { CALIBRATION_FRAMES = 2, INPUT_Q = 255 * 32, BIAS_Q = 1 << 18 };

void builder_start(struct net_builder *builder, struct pool *pool, uint64_t seed, struct error *err)
{
    struct net *net = POOL_NEW(pool, struct net, 1, err);
    *builder = (struct net_builder){
        pool, net, {seed}, err, !net, .group = 1, .style = {1, 48, 128, .zero_percent = 30}};
    if (net)
        net->has_params = true;
}

static struct tensor tensor_at(const struct net_builder *builder, int tensor)
{
    return builder->failed ? (struct tensor){.shape = {1, 1, 1}} : builder->net->tensors[tensor];
}

struct shape builder_shape(const struct net_builder *builder, int tensor)
{
    return tensor_at(builder, tensor).shape;
}

static void *allocate(struct net_builder *builder, size_t count, size_t size)
{
    void *memory = builder->failed ? NULL : pool_alloc(builder->pool, count, size, builder->err);
    builder->failed |= !memory;
    return memory;
}

static int add_with(struct net_builder *builder, struct layer layer, const struct tensor *outputs)
{
    layer.group = layer.type == LAYER_DATA ? 0 : builder->group;
    const struct layer *added =
        builder->failed ? NULL : net_add_layer(builder->net, &layer, outputs, builder->err);
    builder->failed |= !added;
    return added ? added->outputs[0] : 0;
}

/* A layer with one input and one output. */
static int add(struct net_builder *builder, struct layer layer, int input, struct shape shape,
               enum dtype dtype)
{
    layer.input_count = layer.output_count = 1;
    layer.inputs[0] = input;
    return add_with(builder, layer, &(struct tensor){.dtype = dtype, .shape = shape});
}

static int32_t random_weight(struct net_builder *builder)
{
    const struct weight_style *style = &builder->style;
    int32_t top = style->width == 1 ? UINT8_MAX : UINT16_MAX, stored = style->zero;
    if (rng_chance(&builder->rng, style->wild_percent))
        return rng_between(&builder->rng, 0, top);
    if (!rng_chance(&builder->rng, style->zero_percent)) {
        stored += rng_between(&builder->rng, 0, style->spread);
        stored -= rng_between(&builder->rng, 0, style->spread);
    }
    return CLAMP(stored, 0, top);
}

/* Their Q keeps the outputs' real values about as large as the inputs'. */
static struct params random_weights(struct net_builder *builder, size_t outputs, size_t each)
{
    int width = builder->style.width;
    uint8_t *data = allocate(builder, outputs * each, (size_t)width);
    for (size_t i = 0; data && i < outputs * each; i++) {
        if (width == 1)
            data[i] = (uint8_t)random_weight(builder);
        else
            store_le16(data + 2 * i, (uint16_t)random_weight(builder));
    }
    int32_t root = 1;
    while ((size_t)root * (size_t)root < each)
        root++;
    return (struct params){data, outputs * each, width, 64 * builder->style.spread * root,
                           builder->style.zero};
}

static struct params random_biases(struct net_builder *builder, size_t count)
{
    uint8_t *data = allocate(builder, count, 2);
    for (size_t i = 0; data && i < count; i++)
        store_le16(data + 2 * i, (uint16_t)rng_between(&builder->rng, -200, 300));
    return (struct params){data, count, 2, BIAS_Q};
}

static enum dtype type_after(enum activation activation)
{
    return activation == ACT_RELU || activation == ACT_RELU6 ? DTYPE_U8 : DTYPE_S8;
}

struct window builder_window(int32_t kernel, int32_t stride, int32_t dilation)
{
    int32_t pad = (kernel - 1) * dilation / 2;
    return (struct window){kernel, kernel, stride, stride, dilation, dilation, pad, pad};
}

int build_input(struct net_builder *builder, struct shape shape, enum dtype dtype)
{
    return add_with(builder, (struct layer){LAYER_DATA, .output_count = 1},
                    &(struct tensor){.dtype = dtype, .shape = shape, .q = INPUT_Q});
}

int build_convolution(struct net_builder *builder, int input, struct conv_spec spec)
{
    const struct window *w = &spec.window;
    struct shape in = builder_shape(builder, input),
                 out = window_output_shape(w, in, spec.channels);
    if (spec.transposed) {
        out.h = (in.h - 1) * w->sh + w->kh - 2 * w->ph;
        out.w = (in.w - 1) * w->sw + w->kw - 2 * w->pw;
    } else if (spec.pooling != POOLING_NONE) {
        out.h = DIVIDE_UP(out.h, 2);
        out.w = DIVIDE_UP(out.w, 2);
    }
    int32_t groups = MAX(spec.groups, 1);
    bool depthwise = groups > 1 && groups == spec.channels && !spec.transposed;
    struct layer layer = {
        spec.transposed ? LAYER_DECONVOLUTION : LAYER_CONVOLUTION,
        .activation = spec.activation,
        .window = spec.window,
        .channel_groups = groups,
        .flow = depthwise && w->sw == 1 ? FLOW_DENSE : FLOW_SPARSE,
        .pooling = spec.pooling,
    };
    layer.weights = random_weights(builder, (size_t)out.c, (size_t)(in.c / groups) * w->kh * w->kw);
    if (!spec.without_bias)
        layer.biases = random_biases(builder, (size_t)out.c);
    return add(builder, layer, input, out, type_after(spec.activation));
}

int build_inner_product(struct net_builder *builder, int input, int32_t outputs,
                        enum activation activation)
{
    struct layer layer = {LAYER_INNER_PRODUCT, .activation = activation};
    layer.weights =
        random_weights(builder, (size_t)outputs, shape_count(builder_shape(builder, input)));
    layer.biases = random_biases(builder, (size_t)outputs);
    return add(builder, layer, input, (struct shape){1, 1, outputs}, type_after(activation));
}

static size_t channels_of(struct shape shape)
{
    return shape.c == 1 && shape.h == 1 ? (size_t)shape.w : (size_t)shape.c;
}

int build_batch_norm(struct net_builder *builder, int input, enum activation activation)
{
    struct shape shape = builder_shape(builder, input);
    struct layer layer = {LAYER_BATCH_NORM, .activation = activation};
    layer.weights = random_weights(builder, channels_of(shape), 1);
    layer.biases = random_biases(builder, channels_of(shape));
    if (activation == ACT_PRELU) {
        layer.slopes = random_weights(builder, channels_of(shape), 1);
        layer.slopes.q = 2 * builder->style.spread;
    }
    return add(builder, layer, input, shape, type_after(activation));
}

int build_bias(struct net_builder *builder, int input)
{
    struct shape shape = builder_shape(builder, input);
    struct layer layer = {LAYER_BIAS, .biases = random_biases(builder, channels_of(shape))};
    return add(builder, layer, input, shape, DTYPE_S8);
}

int build_pooling(struct net_builder *builder, int input, enum pooling kind, struct window window)
{
    struct tensor in = tensor_at(builder, input);
    struct shape out = {1, 1, in.shape.c};
    window.dw = window.dh = 1;
    if (window.kw) {
        /* Rounded up, as Caffe does. */
        struct shape grown = {1, in.shape.h + window.sh - 1, in.shape.w + window.sw - 1};
        out = window_output_shape(&window, grown, in.shape.c);
    }
    return add(builder, (struct layer){LAYER_POOLING, .pooling = kind, .window = window}, input,
               out, in.dtype);
}

int build_relu(struct net_builder *builder, int input, enum activation activation)
{
    return add(builder, (struct layer){LAYER_RELU, .activation = activation}, input,
               builder_shape(builder, input), DTYPE_U8);
}

static int add_join(struct net_builder *builder, struct layer layer, const int *inputs, int count,
                    struct shape shape)
{
    struct tensor output = {.dtype = DTYPE_U8, .shape = shape};
    for (int i = 0; i < count; i++) {
        layer.inputs[layer.input_count++] = inputs[i];
        if (tensor_at(builder, inputs[i]).dtype == DTYPE_S8)
            output.dtype = type_after(layer.activation);
    }
    layer.output_count = 1;
    return add_with(builder, layer, &output);
}

int build_eltwise(struct net_builder *builder, const int *inputs, int count, enum eltwise_op op,
                  enum activation activation)
{
    return add_join(builder, (struct layer){LAYER_ELTWISE, .activation = activation, .op = op},
                    inputs, count, builder_shape(builder, inputs[0]));
}

int build_concat(struct net_builder *builder, const int *inputs, int count, bool flat)
{
    struct shape first = builder_shape(builder, inputs[0]);
    struct shape shape = flat ? (struct shape){1, 1, 0} : (struct shape){0, first.h, first.w};
    for (int i = 0; i < count; i++) {
        struct shape part = builder_shape(builder, inputs[i]);
        if (flat)
            shape.w += (int32_t)shape_count(part);
        else
            shape.c += part.c;
    }
    return add_join(builder, (struct layer){LAYER_CONCAT, .flat_concat = flat}, inputs, count,
                    shape);
}

int build_crop(struct net_builder *builder, int input, struct shape shape, int32_t y, int32_t x)
{
    return add(builder, (struct layer){LAYER_CROP, .crop_x = x, .crop_y = y}, input, shape,
               tensor_at(builder, input).dtype);
}

static float random_near(struct net_builder *builder, double centre, double spread)
{
    return (float)(centre + spread * (2 * rng_unit(&builder->rng) - 1));
}

int build_table(struct net_builder *builder, int input, bool mapping_each, bool function_each,
                enum dtype dtype)
{
    enum { KNOTS = 129, EDGE = 16 };
    struct shape shape = builder_shape(builder, input);
    size_t functions = function_each ? channels_of(shape) : 1;
    size_t count = mapping_each ? channels_of(shape) : 1;
    float *knots = allocate(builder, functions * KNOTS, sizeof *knots);
    struct table_mapping *mappings = allocate(builder, count, sizeof *mappings);
    if (!knots || !mappings)
        return 0;
    for (size_t i = 0; i < functions * KNOTS; i++) {
        size_t function = i / KNOTS;
        double x = (double)(i % KNOTS) * 2 * EDGE / (KNOTS - 1) - EDGE;
        knots[i] = (float)(x * CLAMP(x * (double)(1 + function % 3) + 3, 0, 6) / 6);
    }
    for (size_t c = 0; c < count; c++) {
        mappings[c].in_scale = random_near(builder, 1, 0.5);
        mappings[c].in_offset = random_near(builder, 0, 1);
        mappings[c].out_scale = random_near(builder, 1, 0.5);
        mappings[c].out_offset = dtype == DTYPE_U8 ? 0.375F * mappings[c].out_scale : 0;
    }
    struct layer layer = {LAYER_TABLE};
    struct table_spec spec = {-EDGE, EDGE, KNOTS, functions, knots, count, mappings, .reach = 8};
    builder->failed |= !table_encode(builder->pool, &layer, &spec, builder->err);
    return add(builder, layer, input, shape, dtype);
}

int build_channel_product(struct net_builder *builder, int input, int factors)
{
    return add_join(builder, (struct layer){LAYER_CHANNEL_PRODUCT}, (int[]){input, factors}, 2,
                    builder_shape(builder, input));
}

int build_resize(struct net_builder *builder, int input, int32_t h, int32_t w, bool bilinear,
                 enum resize_coordinates coordinates)
{
    struct tensor in = tensor_at(builder, input);
    struct layer layer = {LAYER_RESIZE, .bilinear = bilinear};
    layer.axes[AXIS_Y] = resize_axis(coordinates, RESIZE_FLOOR, in.shape.h, h);
    layer.axes[AXIS_X] = resize_axis(coordinates, RESIZE_FLOOR, in.shape.w, w);
    return add(builder, layer, input, (struct shape){in.shape.c, h, w}, in.dtype);
}

int build_strided_slice(struct net_builder *builder, int input, struct shape shape,
                        const struct axis_map axes[AXIS_COUNT])
{
    struct layer layer = {LAYER_STRIDED_SLICE, .axes = {axes[AXIS_C], axes[AXIS_Y], axes[AXIS_X]}};
    return add(builder, layer, input, shape, tensor_at(builder, input).dtype);
}

int build_offsets(struct net_builder *builder, int tensor)
{
    if (builder->failed)
        return tensor;
    struct layer *layer = &builder->net->layers[tensor_at(builder, tensor).producer];
    size_t count = offsets_count(layer, builder_shape(builder, tensor));
    float *offsets = allocate(builder, count, sizeof *offsets);
    for (size_t i = 0; offsets && i < count; i++)
        offsets[i] = random_near(builder, 0.5, 2);
    builder->failed |= !offsets_encode(builder->pool, layer, offsets, count, builder->err);
    return tensor;
}

int build_normalize(struct net_builder *builder, int input, bool scale_each, bool across_pixels)
{
    struct tensor in = tensor_at(builder, input);
    size_t count = scale_each ? (size_t)in.shape.c : 1;
    float *scales = allocate(builder, count, sizeof *scales);
    for (size_t c = 0; scales && c < count; c++)
        scales[c] = random_near(builder, 10, 5);
    struct layer layer = {LAYER_NORMALIZE, .across_pixels = across_pixels};
    builder->failed |= !normalize_encode(builder->pool, &layer, scales, count, builder->err);
    return add(builder, layer, input, in.shape, in.dtype);
}

static int add_fork(struct net_builder *builder, enum layer_type type, int input,
                    int32_t first_channels, int32_t second_channels)
{
    struct tensor outputs[] = {tensor_at(builder, input), tensor_at(builder, input)};
    outputs[0].shape.c = first_channels;
    outputs[1].shape.c = second_channels;
    struct layer layer = {type, .input_count = 1, .output_count = 2, .inputs = {input}};
    return add_with(builder, layer, outputs);
}

int build_slice(struct net_builder *builder, int input, int32_t first_channels)
{
    return add_fork(builder, LAYER_SLICE, input, first_channels,
                    builder_shape(builder, input).c - first_channels);
}

int build_split(struct net_builder *builder, int input)
{
    int32_t channels = builder_shape(builder, input).c;
    return add_fork(builder, LAYER_SPLIT, input, channels, channels);
}

int build_plain(struct net_builder *builder, int input, enum layer_type type)
{
    struct tensor out = tensor_at(builder, input);
    if (type == LAYER_FLATTEN)
        out.shape = (struct shape){1, 1, (int32_t)shape_count(out.shape)};
    if (type == LAYER_ARGMAX)
        out.shape.c = 1;
    if (type == LAYER_ARGMAX || type == LAYER_SOFTMAX)
        out.dtype = DTYPE_U8;
    return add(builder, (struct layer){type}, input, out.shape, out.dtype);
}

enum { PRIORS_PER_CELL = 2, HEAD_VALUES = PRIOR_HEAD_FIELDS + 2 * PRIORS_PER_CELL };

static struct params priors_for(struct net_builder *builder, const int *maps, int count)
{
    size_t total = 1 + (size_t)count * HEAD_VALUES;
    uint8_t *data = allocate(builder, total, sizeof(float));
    for (int i = 0; data && i < count; i++) {
        float w = (float)builder_shape(builder, maps[i]).w, step_w = 256 / w;
        float h = (float)builder_shape(builder, maps[i]).h, step_h = 256 / h;
        const float head[HEAD_VALUES] = {PRIORS_PER_CELL, w,      h,      256,       256,  step_w,
                                         step_h,          0.5F,   0.1F,   0.1F,      0.2F, 0.2F,
                                         2 * step_w,      step_h, step_w, 2 * step_h};
        store_le_float(data, (float)count);
        for (size_t j = 0; j < HEAD_VALUES; j++)
            store_le_float(data + sizeof(float) * (1 + (size_t)i * HEAD_VALUES + j), head[j]);
    }
    return (struct params){data, total, sizeof(float)};
}

static int build_head(struct net_builder *builder, int map, int32_t values, int32_t group)
{
    builder->group = group;
    struct conv_spec spec = {PRIORS_PER_CELL * values, .window = builder_window(3, 1, 1)};
    int head = build_convolution(builder, map, spec);
    builder->group = 2;
    return build_plain(builder, head, LAYER_FLATTEN);
}

int build_detector(struct net_builder *builder, const int *maps, int count, int32_t classes)
{
    enum { KEPT = 20 };
    int offsets[LAYER_MAX_TENSORS] = {0}, scores[LAYER_MAX_TENSORS] = {0};
    int32_t group = builder->group;
    for (int i = 0; i < count; i++) {
        offsets[i] = build_head(builder, maps[i], 4, group);
        scores[i] = build_head(builder, maps[i], classes, group);
    }
    struct layer layer = {LAYER_DETECTION_OUTPUT, .input_count = 2, .output_count = 1};
    layer.inputs[0] = build_concat(builder, offsets, count, true);
    layer.inputs[1] = build_concat(builder, scores, count, true);
    layer.detection = (struct detection){
        .classes = classes,
        .top_k = 100,
        .keep_top_k = KEPT,
        .confidence_threshold = 0.3F,
        .nms_threshold = 0.45F,
        .eta = 1,
        .priors = priors_for(builder, maps, count),
    };
    return add_with(builder, layer,
                    &(struct tensor){.dtype = DTYPE_F32, .shape = {1, KEPT, DETECTION_ROW}});
}

struct net *builder_finish(struct net_builder *builder)
{
    if (builder->failed)
        return NULL;
    struct net *net = builder->net;
    bool read[NET_MAX_TENSORS] = {0};
    for (int i = 0; i < net->layer_count; i++)
        for (int k = 0; k < net->layers[i].input_count; k++)
            read[net->layers[i].inputs[k]] = true;
    for (int i = 0; i < net->tensor_count; i++)
        if (!read[i] && net->layers[net->tensors[i].producer].type != LAYER_DATA)
            add_with(builder, (struct layer){LAYER_DATA, .input_count = 1, .inputs = {i}}, NULL);
    if (builder->failed || !net_validate(net, builder->err))
        return NULL;

    uint8_t *frames = allocate(builder, CALIBRATION_FRAMES, net_frame_bytes(net));
    if (!frames)
        return NULL;
    rng_fill(&builder->rng, frames, CALIBRATION_FRAMES * net_frame_bytes(net));
    return net_calibrate(net, frames, CALIBRATION_FRAMES, builder->err) ? net : NULL;
}
