/* From a struct net to the two files, with every field that TI's firmware looks at. */
#include <string.h>

#include "base/endian.h"
#include "engine/model/record.h"

enum { CLOSING_CORE = 255 };

/* The header has one width for all weights and one for all slopes: the widest in use. */
struct widths {
    int weights, slopes;
};

static void put(uint8_t *base, size_t offset, int32_t value)
{
    store_le32(base + offset, (uint32_t)value);
}

static void write_descriptor(uint8_t *descriptor, const struct tensor *tensor)
{
    bool rows = tensor->dtype == DTYPE_F32; /* which the file describes as bytes */
    struct shape shape = rows ? (struct shape){1, 1, (int32_t)tensor_bytes(tensor)} : tensor->shape;
    put(descriptor, DESCRIPTOR_ID, tensor->id);
    put(descriptor, DESCRIPTOR_TYPE, rows ? DTYPE_S8 : (int32_t)tensor->dtype);
    put(descriptor, DESCRIPTOR_DIMENSIONS, 4);
    put(descriptor, DESCRIPTOR_Q, tensor->q);
    put(descriptor, DESCRIPTOR_MIN, tensor->min);
    put(descriptor, DESCRIPTOR_MAX, tensor->max);
    put(descriptor, DESCRIPTOR_BATCH, 1);
    put(descriptor, DESCRIPTOR_CHANNELS, shape.c);
    put(descriptor, DESCRIPTOR_HEIGHT, shape.h);
    put(descriptor, DESCRIPTOR_WIDTH, shape.w);
}

static struct record_fields fields_of(const struct net *net, const struct layer *layer)
{
    struct shape in = layer_input(net, layer, 0)->shape, out = layer_output(net, layer, 0)->shape;
    if (layer->type == LAYER_INNER_PRODUCT) {
        in.c = (int32_t)shape_count(in);
        out.c = (int32_t)shape_count(out);
    } else if (layer->type == LAYER_BATCH_NORM || layer->type == LAYER_BIAS) {
        in.c = out.c = (int32_t)layer->biases.count;
    }
    const struct window *window = &layer->window;
    const struct detection *detection = &layer->detection;
    int32_t fused = layer->pooling != POOLING_NONE ? 2 : 0;
    /* clang-format off */
    return (struct record_fields){
        .in_channels = in.c, .out_channels = out.c,
        .groups = layer->channel_groups, .kernel_type = layer->flow,
        .kw = window->kw, .kh = window->kh, .sw = window->sw, .sh = window->sh,
        .dw = window->dw, .dh = window->dh, .pw = window->pw, .ph = window->ph,
        .weights_q = layer->weights.q, .zero_weight = layer->weights.zero,
        .bias_q = layer->biases.q, .enable_bias = layer->biases.count > 0,
        .enable_pooling = fused > 0, .pool_type = layer->pooling == POOLING_AVERAGE,
        .pool_channels = fused ? out.c : 0,
        .pool_kw = fused, .pool_kh = fused, .pool_sw = fused, .pool_sh = fused,
        .enable_relu = layer->activation != ACT_NONE,
        .relu_type = layer->activation ? (int32_t)layer->activation - ACT_RELU : 0,
        .relu_channels = layer->activation ? out.c : 0,
        .slope_q = layer->slopes.q, .zero_slope = layer->slopes.zero,
        .op = layer->op, .operands = layer->input_count, .axis = layer->flat_concat,
        .offset_w = layer->crop_x, .offset_h = layer->crop_y,
        .prior_size = (int32_t)detection->priors.count,
        .classes = detection->classes, .background = detection->background,
        .code_type = CODE_TYPE_CENTRE_SIZE | (detection->clips_priors ? CODE_TYPE_CLIPS_PRIORS : 0) |
                     (detection->clips_boxes ? CODE_TYPE_CLIPS_BOXES : 0),
        .share_location = 1,
        .top_k = detection->top_k, .keep_top_k = detection->keep_top_k,
        .variance_encoded = detection->variance_encoded,
        .confidence_threshold = detection->confidence_threshold,
        .nms_threshold = detection->nms_threshold, .eta = detection->eta,
        .factor_count = (int32_t)layer->factors.count, .factor_q = layer->factors.q,
        .knot_count = layer->knot_count,
        .function_count = (int32_t)layer->knots.count / MAX(layer->knot_count, 1),
        .bilinear = layer->bilinear, .across_pixels = layer->across_pixels,
        .axes = {layer->axes[AXIS_C], layer->axes[AXIS_Y], layer->axes[AXIS_X]},
    };
    /* clang-format on */
}

static void write_record(uint8_t *record, const struct net *net, const struct layer *layer)
{
    bool is_data = layer->type == LAYER_DATA;
    if (!is_data) {
        struct record_fields fields = fields_of(net, layer);
        record_store_fields(record, layer->type, &fields);
    }
    put(record, RECORD_TYPE, layer_type_info[layer->type].code);
    put(record, RECORD_INPUT_COUNT, layer->input_count ? layer->input_count : -1);
    put(record, RECORD_OUTPUT_COUNT, layer->output_count ? layer->output_count : -1);
    for (int i = 0; i < layer->input_count; i++)
        write_descriptor(record + RECORD_INPUTS + DESCRIPTOR_SIZE * i, layer_input(net, layer, i));
    for (int i = 0; i < layer->output_count; i++)
        write_descriptor(record + RECORD_OUTPUTS + DESCRIPTOR_SIZE * i,
                         layer_output(net, layer, i));
    int32_t group = is_data ? 0 : layer->group;
    put(record, RECORD_GROUP, group);
    put(record, RECORD_CORE, layer->output_count ? group : CLOSING_CORE);
}

/* The old layout has one strideOffsetMethod, so the layers that it would shift must agree. */
static bool write_old_centring(uint8_t *file, const struct net *net, struct error *err)
{
    int witness[2] = {-1, -1};
    for (int i = 0; i < net->layer_count; i++) {
        const struct window *w = &net->layers[i].window;
        if (w->centred || (w->pw > 0 && w->sw > 1) || (w->ph > 0 && w->sh > 1))
            witness[w->centred] = i;
    }
    if (witness[0] >= 0 && witness[1] >= 0)
        return fail(err, ERR_UNSUPPORTED,
                    "layers %d and %d differ in strideOffsetMethod, which the old layout cannot "
                    "hold; write the new layout",
                    witness[0], witness[1]);
    put(file, HEADER_OLD_CENTRED, witness[1] >= 0);
    return true;
}

static bool write_net_file(struct pool *pool, const struct net *net, enum net_layout layout,
                           struct widths widths, struct bytes *content, struct error *err)
{
    if (layout == NET_LAYOUT_OLD && net->layer_count > NET_MAX_TI_LAYERS)
        return fail(err, ERR_TOO_LARGE,
                    "the network has %d layers and the old layout holds %d; write the new layout",
                    net->layer_count, NET_MAX_TI_LAYERS);
    size_t size = record_offset(layout, MAX(net->layer_count, NET_MAX_TI_LAYERS));
    uint8_t *file = pool_alloc(pool, size, 1, err);
    if (!file)
        return false;
    put(file, HEADER_LAYERS, net->layer_count);
    put(file, HEADER_WEIGHT_WIDTH, widths.weights);
    put(file, HEADER_SLOPE_WIDTH, widths.slopes);
    put(file, HEADER_BIAS_WIDTH, 2);
    put(file, HEADER_DATA_WIDTH, 1);
    put(file, HEADER_INTERMEDIATE_WIDTH, 4);
    put(file, HEADER_QUANTISATION, QUANTISATION_DYNAMIC);
    for (int i = 0; i < net->layer_count; i++) {
        uint8_t *record = file + record_offset(layout, i);
        write_record(record, net, &net->layers[i]);
        if (layout == NET_LAYOUT_NEW)
            put(record, RECORD_NEW_CENTRED, net->layers[i].window.centred);
    }
    *content = (struct bytes){file, size};
    return layout == NET_LAYOUT_NEW || write_old_centring(file, net, err);
}

/* Returns the file's size, and writes it unless `file` is NULL. Widening leaves zeros above. */
static uint64_t lay_out_params(uint8_t *file, const struct net *net, struct widths widths)
{
    uint64_t size = 0;
    for (int i = 0; i < net->layer_count; i++) {
        const struct params *blocks[] = LAYER_PARAM_BLOCKS(&net->layers[i]);
        const int file_widths[] = {widths.weights, 2, widths.slopes, sizeof(float), sizeof(float),
                                   sizeof(float)};
        for (size_t b = 0; b < COUNT_OF(blocks); b++) {
            size_t from = (size_t)blocks[b]->width, to = (size_t)file_widths[b];
            for (size_t k = 0; file && k < blocks[b]->count; k++)
                memcpy(file + size + k * to, blocks[b]->data + k * from, from);
            size += (uint64_t)blocks[b]->count * to;
        }
    }
    return size;
}

bool net_write(struct pool *pool, const struct net *net, enum net_layout layout,
               struct net_files *files, struct error *err)
{
    struct widths widths = {1, 1};
    for (int i = 0; i < net->layer_count; i++) {
        widths.weights = MAX(widths.weights, net->layers[i].weights.width);
        widths.slopes = MAX(widths.slopes, net->layers[i].slopes.width);
    }
    *files = (struct net_files){0};
    if (net->has_params) {
        uint8_t *param = pool_alloc(pool, lay_out_params(NULL, net, widths), 1, err);
        if (!param)
            return false;
        files->param = (struct bytes){param, (size_t)lay_out_params(param, net, widths)};
    }
    return write_net_file(pool, net, layout, widths, &files->net, err);
}
