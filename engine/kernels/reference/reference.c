/* Which reference kernel a layer gets. */
#include "engine/kernels/isa.h"
#include "engine/kernels/reference/layers.h"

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
