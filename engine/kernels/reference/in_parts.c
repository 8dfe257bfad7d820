/* The loop around the reference kernels that requantise. */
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
            struct plane_pooling pooling = reference_fused_pooling(call->net, call->layer);
            reference_pool_plane(&pooling, bytes, out);
        }
    }
}
