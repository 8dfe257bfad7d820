/* Which reference kernel a layer gets, and the frame around those that requantise. */
#include "engine/kernels/isa.h"
#include "engine/kernels/reference/layers.h"

static bool has_fused_pooling(const struct layer *layer)
{
    return layer->type == LAYER_CONVOLUTION && layer->pooling != POOLING_NONE;
}

static size_t part_length(const struct net *net, const struct layer *layer, size_t parts)
{
    return shape_count(has_fused_pooling(layer) ? convolution_shape(net, layer)
                                                : layer_output(net, layer, 0)->shape) /
           parts;
}

uint64_t reference_scratch_for_parts(const struct net *net, const struct layer *layer, size_t parts)
{
    /* A part's accumulators, and its bytes while they wait for a fused pooling. */
    return (uint64_t)part_length(net, layer, parts) * (sizeof(int32_t) + has_fused_pooling(layer));
}

static void measure_parts(struct layer_call *call, accumulate_fn *accumulate, size_t parts)
{
    size_t length = part_length(call->net, call->layer, parts);
    int32_t *accumulators = call->scratch;
    struct range seen = EMPTY_RANGE;
    for (size_t part = 0; part < parts; part++) {
        accumulate(call, part, accumulators);
        for (size_t i = 0; i < length; i++)
            seen = range_with(seen, accumulators[i]);
    }
    call_set_range(call, seen);
}

void reference_run_in_parts(struct layer_call *call, accumulate_fn *accumulate, size_t parts)
{
    if (call->measure)
        measure_parts(call, accumulate, parts);
    const struct requant requant = call->requant;
    size_t length = part_length(call->net, call->layer, parts);
    int32_t *accumulators = call->scratch;
    for (size_t part = 0; part < parts; part++) {
        uint8_t *out = call->out[0] + part * (shape_count(call_output(call, 0)->shape) / parts);
        uint8_t *bytes = has_fused_pooling(call->layer) ? (uint8_t *)(accumulators + length) : out;
        accumulate(call, part, accumulators);
        for (size_t i = 0; i < length; i++)
            bytes[i] = requantise(&requant, accumulators[i]);
        if (bytes != out) {
            struct plane_pooling pooling = fused_pooling(call->net, call->layer);
            pool_plane(&pooling, bytes, out);
        }
    }
}

static void run_inner_product(struct layer_call *call)
{
    reference_run_in_parts(call, reference_accumulate_inner_product, 1);
}

static void run_per_channel(struct layer_call *call)
{
    reference_run_in_parts(call, reference_accumulate_per_channel, call->layer->biases.count);
}

static void run_eltwise(struct layer_call *call)
{
    reference_run_in_parts(call, reference_accumulate_eltwise,
                           (size_t)call_output(call, 0)->shape.c);
}

static void run_channel_product(struct layer_call *call)
{
    reference_run_in_parts(call, reference_accumulate_channel_product,
                           (size_t)call_output(call, 0)->shape.c);
}

struct kernel reference_kernel(const struct net *net, const struct layer *layer)
{
    size_t channels = (size_t)layer_output(net, layer, 0)->shape.c;
    switch (layer->type) {
    case LAYER_CONVOLUTION:
    case LAYER_DECONVOLUTION:
        return reference_convolution(net, layer);
    case LAYER_POOLING:
        return reference_pooling(net, layer);
    case LAYER_DETECTION_OUTPUT:
        return reference_detection(net, layer);
    case LAYER_INNER_PRODUCT:
        return (struct kernel){run_inner_product, reference_scratch_for_parts(net, layer, 1)};
    case LAYER_BATCH_NORM:
    case LAYER_BIAS:
        return (struct kernel){run_per_channel,
                               reference_scratch_for_parts(net, layer, layer->biases.count)};
    case LAYER_ELTWISE:
        return (struct kernel){run_eltwise, reference_scratch_for_parts(net, layer, channels)};
    case LAYER_CONCAT:
        return (struct kernel){reference_run_concat};
    case LAYER_RELU:
        return (struct kernel){reference_run_relu};
    case LAYER_SOFTMAX:
        return (struct kernel){reference_run_softmax, 256 * sizeof(double)};
    case LAYER_ARGMAX:
        return (struct kernel){reference_run_argmax};
    case LAYER_CROP:
        return (struct kernel){reference_run_crop};
    case LAYER_TABLE:
        return (struct kernel){reference_run_table};
    case LAYER_CHANNEL_PRODUCT:
        return (struct kernel){run_channel_product,
                               reference_scratch_for_parts(net, layer, channels)};
    case LAYER_RESIZE:
        return reference_resize(net, layer);
    case LAYER_STRIDED_SLICE:
        return (struct kernel){reference_run_strided_slice};
    case LAYER_NORMALIZE:
        return reference_normalize(net, layer);
    case LAYER_DATA:
    case LAYER_PRELU:
    case LAYER_SCALE:
    case LAYER_SPLIT:
    case LAYER_SLICE:
    case LAYER_FLATTEN:
    case LAYER_DROPOUT:
        break;
    }
    return (struct kernel){reference_run_copy};
}

const struct isa isa_reference = {"ref"};
