#include "engine/model/net.h"

#include "base/endian.h"
#include "engine/model/priors.h"

const char *dtype_name(enum dtype dtype)
{
    static const char *const names[] = {"u8", "s8", "f32"};
    return names[dtype];
}

#define LAYER_INFO(id, ...) {__VA_ARGS__},
const struct layer_type_info layer_type_info[LAYER_TYPE_COUNT] = {LAYER_TYPES(LAYER_INFO)};

bool net_is_extended(const struct net *net)
{
    bool extended = net->layer_count > NET_MAX_TI_LAYERS;
    for (int i = 0; i < net->layer_count; i++)
        extended |= layer_is_extended(&net->layers[i]);
    return extended;
}

uint64_t layer_input_elements(const struct net *net, const struct layer *layer)
{
    uint64_t elements = 0;
    for (int i = 0; i < layer->input_count; i++)
        elements += shape_count(layer_input(net, layer, i)->shape);
    return elements;
}

struct shape window_output_shape(const struct window *window, struct shape in, int32_t channels)
{
    int32_t down = in.h + 2 * window->ph - (window->kh - 1) * window->dh - 1;
    int32_t across = in.w + 2 * window->pw - (window->kw - 1) * window->dw - 1;
    return (struct shape){channels, down / window->sh + 1, across / window->sw + 1};
}

struct shape convolution_shape(const struct net *net, const struct layer *layer)
{
    struct shape in = layer_input(net, layer, 0)->shape, out = layer_output(net, layer, 0)->shape;
    return layer->pooling == POOLING_NONE ? out : window_output_shape(&layer->window, in, out.c);
}

size_t net_frame_bytes(const struct net *net)
{
    size_t bytes = 0;
    for (int i = 0; i < net->input_count; i++)
        bytes += tensor_bytes(&net->tensors[net->inputs[i]]);
    return bytes;
}

/* Eight bytes at a time where they are bytes, as this is on the way of every load. */
static size_t count_nonzero(const struct params *weights)
{
    const uint64_t ones = UINT64_MAX / 255, low_bits = ones * 0x7f;
    size_t count = 0, i = 0;
    if (weights->width == 1 && weights->zero >= 0 && weights->zero <= UINT8_MAX) {
        for (; i + 8 <= weights->count; i += 8) {
            uint64_t word = load_le32(weights->data + i);
            word |= (uint64_t)load_le32(weights->data + i + 4) << 32;
            word ^= ones * (uint64_t)weights->zero;
            uint64_t nonzero_bytes = (((word & low_bits) + low_bits) | word) >> 7 & ones;
            count += (size_t)(nonzero_bytes * ones >> 56);
        }
    }
    for (; i < weights->count; i++)
        count += params_weight(weights, i) != 0;
    return count;
}

/* How often one frame uses each weight. */
static uint64_t weight_uses(const struct net *net, const struct layer *layer)
{
    struct shape in = layer_input(net, layer, 0)->shape;
    switch (layer->type) {
    case LAYER_CONVOLUTION:
        return shape_area(convolution_shape(net, layer));
    case LAYER_DECONVOLUTION:
        return shape_area(in);
    case LAYER_BATCH_NORM:
        return shape_count(in) / layer->weights.count;
    default:
        return 1;
    }
}

struct layer_work layer_work(const struct net *net, const struct layer *layer)
{
    uint64_t weights = layer->weights.count;
    if (weights == 0)
        return (struct layer_work){0};
    uint64_t nonzero = net->has_params ? count_nonzero(&layer->weights) : weights;
    uint64_t uses = weight_uses(net, layer);
    return (struct layer_work){weights * uses, nonzero * uses, weights, nonzero};
}

static double layer_steps(const struct net *net, const struct layer *layer)
{
    if (layer->weights.count > 0)
        return (double)layer->weights.count * (double)weight_uses(net, layer);
    if (layer->type == LAYER_POOLING) {
        struct shape in = layer_input(net, layer, 0)->shape;
        return (double)shape_count(layer_output(net, layer, 0)->shape) *
               MIN(layer->window.kh, in.h) * MIN(layer->window.kw, in.w);
    }
    if (layer->type != LAYER_DETECTION_OUTPUT)
        return 0;
    /* Each box that is tried is looked up among the heads, and held against those kept. */
    const struct detection *detection = &layer->detection;
    size_t boxes = shape_count(layer_input(net, layer, 0)->shape) / 4;
    size_t tried = detection->top_k > 0 ? MIN(boxes, (size_t)detection->top_k) : boxes;
    size_t each = detection->priors.count / PRIOR_HEAD_FIELDS + (size_t)detection->keep_top_k;
    return (double)detection->classes * (double)tried * (double)each;
}

double net_frame_steps(const struct net *net)
{
    double steps = 0;
    for (int i = 0; i < net->layer_count; i++)
        steps += layer_steps(net, &net->layers[i]);
    return steps;
}
