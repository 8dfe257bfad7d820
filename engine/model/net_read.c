/* From the two files to a struct net. What can be checked on the struct is left to net_validate. */
#include <string.h>

#include "base/endian.h"
#include "engine/model/record.h"
#include "engine/model/table.h"
#include "engine/model/validate.h"

struct reader {
    struct net *net;
    const uint8_t *file;
    size_t size;
    enum net_layout layout;
    int weight_width, slope_width;
};

static int32_t word_at(const uint8_t *base, size_t offset)
{
    return (int32_t)load_le32(base + offset);
}

/* TIDL 2.x opens its files with a date spelled in hex digits, such as 0x20240401. */
static bool is_tidl2(struct bytes file)
{
    if (file.size < 4)
        return false;
    const uint8_t *date = file.data;
    for (int i = 0; i < 3; i++)
        if ((date[i] & 15) > 9 || date[i] >> 4 > 9)
            return false;
    return date[3] == 0x20 && date[1] >= 1 && date[1] <= 0x12 && date[0] >= 1 && date[0] <= 0x31;
}

static bool recognise(struct net_files files, struct error *err)
{
    if (!net_file_size_is_known(files.net.size) && net_file_size_is_known(files.param.size))
        return fail(
            err, ERR_INVALID_MODEL,
            "net.bin has %zu bytes and param.bin has %zu, the size of a net.bin, so the two "
            "are swapped; give net.bin first",
            files.net.size, files.param.size);
    if (is_tidl2(files.net))
        return fail(err, ERR_INVALID_MODEL,
                    "this is a TIDL 2.x model for TDA4 (format 0x%08x), and TDA2 and AM57x run "
                    "TIDL 1.x; import it again from its source with 'tidlctl import'",
                    (unsigned)load_le32(files.net.data));
    if (!net_file_size_is_known(files.net.size))
        return fail(err, ERR_INVALID_MODEL,
                    "net.bin has %zu bytes, and a TIDL 1.x net.bin has %d (or %d before TIDL API "
                    "1.3); it is truncated or another kind of file, so copy or import it again",
                    files.net.size, NET_FILE_SIZE_NEW, NET_FILE_SIZE_OLD);
    return true;
}

static bool read_header(struct reader *reader, struct error *err)
{
    const uint8_t *header = reader->file;
    int32_t layers = word_at(header, HEADER_LAYERS);
    int32_t weights = word_at(header, HEADER_WEIGHT_WIDTH);
    int32_t slopes = word_at(header, HEADER_SLOPE_WIDTH);
    int records = NET_MAX_TI_LAYERS;
    while (record_offset(reader->layout, records) < reader->size)
        records++;
    if (!check_range("numLayers", layers, records > NET_MAX_TI_LAYERS ? records : 1, records,
                     err) ||
        !check_range("weightsElementSize", weights, 1, 2, err) ||
        !check_range("slopeElementSize", slopes, 1, 2, err) ||
        !check_range("biasElementSize", word_at(header, HEADER_BIAS_WIDTH), 2, 2, err) ||
        !check_range("dataElementSize", word_at(header, HEADER_DATA_WIDTH), 1, 1, err))
        return fail_within(err, "the header of net.bin");
    int32_t style = word_at(header, HEADER_QUANTISATION);
    if (style != QUANTISATION_DYNAMIC)
        return fail(err, ERR_UNSUPPORTED,
                    "quantizationStyle is %d, and only 1 (dynamic) can run; import the model again "
                    "with quantizationStyle = 1",
                    (int)style);
    reader->net->layer_count = layers;
    reader->weight_width = weights;
    reader->slope_width = slopes;
    return true;
}

static int tensor_with_id(const struct net *net, int32_t id)
{
    for (int i = net->tensor_count - 1; i >= 0; i--)
        if (net->tensors[i].id == id)
            return i;
    return -1;
}

static bool read_output(struct net *net, const uint8_t *descriptor, int producer, struct error *err)
{
    int32_t id = word_at(descriptor, DESCRIPTOR_ID), type = word_at(descriptor, DESCRIPTOR_TYPE);
    if (type >= 2 && type <= 5)
        return fail(err, ERR_UNSUPPORTED,
                    "its output has elementType %d, wider than the 8 bits that TIDL 1.x computes "
                    "in; import the model again with 8-bit data",
                    (int)type);
    if (!check_range("elementType", type, DTYPE_U8, DTYPE_S8, err) ||
        !check_range("the batch size", word_at(descriptor, DESCRIPTOR_BATCH), 1, 1, err) ||
        !validate_tensor_room(net, 1, err))
        return false;
    int twin = tensor_with_id(net, id);
    if (twin >= 0)
        return damaged(err, "it writes dataId %d, which layer %d has written", (int)id,
                       net->tensors[twin].producer);
    net->tensors[net->tensor_count++] = (struct tensor){
        .id = id,
        .producer = producer,
        .dtype = (enum dtype)type,
        .shape = {word_at(descriptor, DESCRIPTOR_CHANNELS), word_at(descriptor, DESCRIPTOR_HEIGHT),
                  word_at(descriptor, DESCRIPTOR_WIDTH)},
        .q = net->layers[producer].type == LAYER_DATA ? word_at(descriptor, DESCRIPTOR_Q) : 0,
        .min = word_at(descriptor, DESCRIPTOR_MIN),
        .max = word_at(descriptor, DESCRIPTOR_MAX),
    };
    return validate_shape("its output", net->tensors[net->tensor_count - 1].shape, err);
}

static bool read_edges(struct net *net, int index, const uint8_t *record, struct error *err)
{
    struct layer *layer = &net->layers[index];
    int32_t inputs = word_at(record, RECORD_INPUT_COUNT);
    int32_t outputs = word_at(record, RECORD_OUTPUT_COUNT);
    int32_t least = layer->type == LAYER_DATA ? -1 : 1;
    if (!check_range("numInBufs", inputs, least, LAYER_MAX_TENSORS, err) ||
        !check_range("numOutBufs", outputs, least, LAYER_MAX_TENSORS, err))
        return false;
    layer->input_count = MAX(inputs, 0);
    layer->output_count = MAX(outputs, 0);
    for (int i = 0; i < inputs; i++) {
        int32_t id = word_at(record + RECORD_INPUTS + DESCRIPTOR_SIZE * i, DESCRIPTOR_ID);
        layer->inputs[i] = tensor_with_id(net, id);
        if (layer->inputs[i] < 0)
            return damaged(err, "input %d is dataId %d, which no earlier layer writes", i, (int)id);
    }
    for (int i = 0; i < outputs; i++) {
        layer->outputs[i] = net->tensor_count;
        if (!read_output(net, record + RECORD_OUTPUTS + DESCRIPTOR_SIZE * i, index, err))
            return false;
    }
    return true;
}

static bool read_activation(struct layer *layer, const struct record_fields *fields,
                            struct error *err)
{
    /* A BatchNorm has its slopes whatever enableRelu says. */
    bool on = fields->enable_relu || layer->type == LAYER_RELU ||
              (layer->type == LAYER_BATCH_NORM && fields->relu_type == 1);
    if (on && !check_range("reluType", fields->relu_type, 0, 2, err))
        return false;
    layer->activation = on ? (enum activation)(ACT_RELU + fields->relu_type) : ACT_NONE;
    return true;
}

static bool read_pool_type(struct layer *layer, int32_t type, struct error *err)
{
    layer->pooling = type == 0 ? POOLING_MAX : POOLING_AVERAGE;
    return check_range("poolType", type, 0, 1, err);
}

static bool check_agrees(const char *field, int32_t value, const char *what, size_t actual,
                         struct error *err)
{
    return (value >= 0 && (size_t)value == actual) ||
           damaged(err, "%s is %d, but %s %zu", field, (int)value, what, actual);
}

static void read_weights(const struct reader *reader, struct layer *layer,
                         const struct record_fields *fields, size_t weights, size_t biases)
{
    if (weights)
        layer->weights = (struct params){NULL, weights, reader->weight_width, fields->weights_q,
                                         fields->zero_weight};
    if (biases)
        layer->biases = (struct params){NULL, biases, 2, fields->bias_q};
}

static bool read_convolution(const struct reader *reader, struct layer *layer,
                             const struct record_fields *fields, struct error *err)
{
    size_t inputs = (size_t)layer_input(reader->net, layer, 0)->shape.c;
    size_t outputs = (size_t)layer_output(reader->net, layer, 0)->shape.c, weights;
    layer->channel_groups = fields->groups;
    layer->flow = fields->kernel_type == 1 ? FLOW_DENSE : FLOW_SPARSE;
    if (!check_agrees("inC", fields->in_channels, "its input's channels are", inputs, err) ||
        !check_agrees("outC", fields->out_channels, "its output's channels are", outputs, err) ||
        !validate_weight_count(reader->net, layer, &weights, err))
        return false;
    read_weights(reader, layer, fields, weights, fields->enable_bias ? outputs : 0);
    return !fields->enable_pooling || read_pool_type(layer, fields->pool_type, err);
}

static bool read_inner_product(const struct reader *reader, struct layer *layer,
                               const struct record_fields *fields, struct error *err)
{
    size_t inputs = shape_count(layer_input(reader->net, layer, 0)->shape);
    size_t outputs = shape_count(layer_output(reader->net, layer, 0)->shape), weights;
    if (!check_agrees("inNodes", fields->in_channels, "its input's elements are", inputs, err) ||
        !check_agrees("outNodes", fields->out_channels, "its output's elements are", outputs,
                      err) ||
        !validate_weight_count(reader->net, layer, &weights, err))
        return false;
    read_weights(reader, layer, fields, weights, outputs);
    return true;
}

static bool read_per_channel(const struct reader *reader, struct layer *layer,
                             const struct record_fields *fields, struct error *err)
{
    if (!check_range("channels", fields->in_channels, 1, MAX_ELEMENTS, err))
        return false;
    size_t count = (size_t)fields->in_channels;
    read_weights(reader, layer, fields, layer->type == LAYER_BATCH_NORM ? count : 0, count);
    if (layer->activation == ACT_PRELU)
        layer->slopes =
            (struct params){NULL, count, reader->slope_width, fields->slope_q, fields->zero_slope};
    return true;
}

static bool read_detection(struct net *net, struct layer *layer, const struct record_fields *fields,
                           struct error *err)
{
    int32_t code_type = fields->code_type & ~(CODE_TYPE_CLIPS_PRIORS | CODE_TYPE_CLIPS_BOXES);
    if (code_type != CODE_TYPE_CENTRE_SIZE || !fields->share_location)
        return fail(err, ERR_UNSUPPORTED,
                    "codeType is %d and shareLocation %d; only centre-size boxes (2) with shared "
                    "locations can run, so train with those or decode the boxes outside",
                    (int)fields->code_type, (int)fields->share_location);
    if (!check_range("priorSize", fields->prior_size, 1, MAX_ELEMENTS, err))
        return false;
    layer->detection = (struct detection){
        .classes = fields->classes,
        .background = fields->background,
        .top_k = fields->top_k,
        .keep_top_k = fields->keep_top_k,
        .confidence_threshold = fields->confidence_threshold,
        .nms_threshold = fields->nms_threshold,
        .eta = fields->eta,
        .variance_encoded = fields->variance_encoded != 0,
        .clips_priors = fields->code_type & CODE_TYPE_CLIPS_PRIORS,
        .clips_boxes = fields->code_type & CODE_TYPE_CLIPS_BOXES,
        .priors = {.count = (size_t)fields->prior_size, .width = sizeof(float)},
    };
    /* The file describes the rows as bytes. */
    struct tensor *output = &net->tensors[layer->outputs[0]];
    output->dtype = DTYPE_F32;
    output->shape = (struct shape){1, fields->keep_top_k, DETECTION_ROW};
    return true;
}

static bool read_factors(struct layer *layer, const struct record_fields *fields, struct error *err)
{
    layer->factors =
        (struct params){NULL, (size_t)fields->factor_count, sizeof(float), fields->factor_q};
    return check_range("the number of factors", fields->factor_count, 1, MAX_ELEMENTS, err);
}

static bool read_table(struct layer *layer, const struct record_fields *fields, struct error *err)
{
    if (!check_range("the number of knots", fields->knot_count, 2, TABLE_MAX_KNOTS, err) ||
        !check_range("the number of functions", fields->function_count, 1,
                     MAX_ELEMENTS / fields->knot_count, err))
        return false;
    layer->knot_count = fields->knot_count;
    layer->knots = (struct params){
        NULL, (size_t)fields->function_count * (size_t)fields->knot_count, sizeof(float)};
    return read_factors(layer, fields, err);
}

static bool read_fields(const struct reader *reader, struct layer *layer, const uint8_t *record,
                        struct error *err)
{
    struct record_fields f = record_load_fields(record, layer->type);
    bool centred = reader->layout == NET_LAYOUT_NEW
                       ? word_at(record, RECORD_NEW_CENTRED) == 1
                       : word_at(reader->file, HEADER_OLD_CENTRED) == 1;
    if (!read_activation(layer, &f, err))
        return false;
    switch (layer->type) {
    case LAYER_CONVOLUTION:
    case LAYER_DECONVOLUTION:
        layer->window = (struct window){f.kw, f.kh, f.sw, f.sh, f.dw, f.dh, f.pw, f.ph, centred};
        return read_convolution(reader, layer, &f, err);
    case LAYER_POOLING:
        layer->window = (struct window){f.kw, f.kh, f.sw, f.sh, 1, 1, f.pw, f.ph, centred};
        return read_pool_type(layer, f.pool_type, err);
    case LAYER_INNER_PRODUCT:
        return read_inner_product(reader, layer, &f, err);
    case LAYER_BATCH_NORM:
    case LAYER_BIAS:
        return read_per_channel(reader, layer, &f, err);
    case LAYER_ELTWISE:
        layer->op = (enum eltwise_op)CLAMP(f.op, ELTWISE_PRODUCT, ELTWISE_MAX);
        return check_range("the operation", f.op, ELTWISE_PRODUCT, ELTWISE_MAX, err);
    case LAYER_CONCAT:
        layer->flat_concat = f.axis == 1;
        return check_range("the axis", f.axis, 0, 1, err);
    case LAYER_CROP:
        layer->crop_x = f.offset_w;
        layer->crop_y = f.offset_h;
        return true;
    case LAYER_DETECTION_OUTPUT:
        return read_detection(reader->net, layer, &f, err);
    case LAYER_TABLE:
        return read_table(layer, &f, err);
    case LAYER_NORMALIZE:
        layer->across_pixels = f.across_pixels != 0;
        return read_factors(layer, &f, err);
    case LAYER_RESIZE:
    case LAYER_STRIDED_SLICE:
    case LAYER_CHANNEL_PRODUCT:
        layer->bilinear = f.bilinear != 0;
        memcpy(layer->axes, f.axes, sizeof layer->axes);
        return f.factor_count == 0 || read_factors(layer, &f, err);
    case LAYER_DATA:
    case LAYER_RELU:
    case LAYER_PRELU:
    case LAYER_SOFTMAX:
    case LAYER_SCALE:
    case LAYER_SPLIT:
    case LAYER_SLICE:
    case LAYER_FLATTEN:
    case LAYER_DROPOUT:
    case LAYER_ARGMAX:
        break;
    }
    return true;
}

static bool read_layer(const struct reader *reader, int index, struct error *err)
{
    enum { TYPE_UNSUPPORTED = 255 };
    const uint8_t *record = reader->file + record_offset(reader->layout, index);
    int32_t code = word_at(record, RECORD_TYPE);
    if (code == TYPE_UNSUPPORTED)
        return fail(err, ERR_UNSUPPORTED,
                    "layer %d is one that TI's import tool could not convert; 'tidlctl check' on "
                    "the source model names it",
                    index);
    int type = 0;
    while (type < LAYER_TYPE_COUNT && layer_type_info[type].code != code)
        type++;
    if (type == LAYER_TYPE_COUNT)
        return invalid(err,
                       "layer %d: layerType is %d, which is no known type; the model is damaged or "
                       "from a later release, so import it again",
                       index, (int)code);

    struct layer *layer = &reader->net->layers[index];
    layer->type = (enum layer_type)type;
    layer->group = word_at(record, RECORD_GROUP);
    /* The type comes first, as an unsupported one would make param.bin look like another's. */
    return (validate_layer_type(layer, err) && read_edges(reader->net, index, record, err) &&
            read_fields(reader, layer, record, err)) ||
           fail_in_layer(err, reader->net, index);
}

static bool attach_params(struct net *net, struct bytes file, struct error *err)
{
    uint64_t needed = 0;
    int cut_layer = -1;
    for (int i = 0; i < net->layer_count; i++) {
        struct layer *layer = &net->layers[i];
        struct params *blocks[] = LAYER_PARAM_BLOCKS(layer);
        for (size_t b = 0; b < COUNT_OF(blocks); b++) {
            uint64_t start = needed;
            needed += (uint64_t)blocks[b]->count * (uint64_t)blocks[b]->width;
            if (needed > file.size && cut_layer < 0)
                cut_layer = i;
            if (needed <= file.size && blocks[b]->count)
                blocks[b]->data = file.data + start;
        }
    }
    if (cut_layer >= 0)
        return fail(
            err, ERR_INVALID_MODEL,
            "param.bin has %zu bytes and ends inside layer %d (%s), but net.bin needs %llu; "
            "it is truncated or from another import, so use the pair that one import wrote",
            file.size, cut_layer, layer_type_name(net->layers[cut_layer].type),
            (unsigned long long)needed);
    if (needed < file.size)
        return fail(
            err, ERR_INVALID_MODEL,
            "param.bin has %zu bytes, but net.bin needs only %llu up to its last layer, %d; "
            "they are from different imports, so use the pair that one import wrote",
            file.size, (unsigned long long)needed, net->layer_count - 1);
    net->has_params = true;
    return true;
}

static struct net *read_records(struct pool *pool, struct net_files files, struct error *err)
{
    if (!recognise(files, err))
        return NULL;
    struct reader reader = {
        .net = POOL_NEW(pool, struct net, 1, err),
        .file = files.net.data,
        .size = files.net.size,
        .layout = files.net.size == NET_FILE_SIZE_OLD ? NET_LAYOUT_OLD : NET_LAYOUT_NEW,
    };
    if (!reader.net || !read_header(&reader, err))
        return NULL;
    for (int i = 0; i < reader.net->layer_count; i++)
        if (!read_layer(&reader, i, err))
            return NULL;
    return reader.net;
}

struct net *net_read(struct pool *pool, struct net_files files, struct error *err)
{
    struct net *net = read_records(pool, files, err);
    return net && attach_params(net, files.param, err) && net_validate(net, err) ? net : NULL;
}

struct net *net_read_graph(struct pool *pool, struct bytes net_file, struct error *err)
{
    struct net *net = read_records(pool, (struct net_files){.net = net_file}, err);
    return net && net_validate(net, err) ? net : NULL;
}
