/* Whether Winograd's convolution is exact for a layer's weights, and packing them for it. */
#include <stdlib.h>

#include "engine/kernels/channelwise/winograd.h"
#include "engine/kernels/channelwise/winograd_layout.h"

enum {
    LARGEST_WEIGHT = INT16_MAX / 49,
    /* With inputs of at most 128 either way, a smaller sum of |weights| gives 26 bits. */
    WEIGHT_SUM_LIMIT = (1 << 25) / 128,
};

static bool is_exact(const struct params *weights, size_t outputs)
{
    const size_t each = weights->count / outputs;
    for (size_t first = 0; first < weights->count; first += each) {
        int32_t greatest = 0, sum = 0; /* validation keeps the sum within 32 bits */
        for (size_t i = first; i < first + each; i++) {
            int32_t magnitude = abs(params_weight(weights, i));
            greatest = MAX(greatest, magnitude);
            sum += magnitude;
        }
        if (greatest > LARGEST_WEIGHT || sum >= WEIGHT_SUM_LIMIT)
            return false;
    }
    return true;
}

/* One piece of the kernel that begins at weight `first`, to its lane. Returns the taps' sum. */
static int32_t pack_piece(const struct winograd_layout *layout, const struct params *weights,
                          size_t first, int32_t piece, int16_t *to)
{
    const struct winograd_axis *y = &layout->y, *x = &layout->x;
    const int32_t top = y->first_taps[piece / x->pieces], left = x->first_taps[piece % x->pieces];
    int32_t sum = 0;
    for (int32_t i = 0, row = top; i < TAPS && row < y->kernel; i++, row += y->stride) {
        for (int32_t j = 0, column = left; j < TAPS && column < x->kernel;
             j++, column += x->stride) {
            int32_t weight = params_weight(weights, first + (size_t)(row * x->kernel + column));
            to[(i * TAPS + j) * layout->loops->lanes] = (int16_t)weight;
            sum += weight;
        }
    }
    return sum;
}

/* One output channel's weights, to a lane of a block of zeros. Returns their sum. */
static int32_t pack_output(const struct kernel_request *request,
                           const struct winograd_layout *layout, int32_t output, int32_t lane,
                           int16_t *block)
{
    const struct layer *layer = request->layer;
    const int32_t channels = layer_input(request->net, layer, 0)->shape.c / layer->channel_groups;
    const int32_t outputs = layer_output(request->net, layer, 0)->shape.c / layer->channel_groups;
    const int32_t lanes = layout->loops->lanes, pairing = layout->loops->pairing;
    const size_t taps = (size_t)layout->y.kernel * (size_t)layout->x.kernel;
    /* Paired planes share two vectors, with half of the block's channels in each. */
    block += lane * pairing / lanes * TAPS * TAPS * lanes + lane * pairing % lanes;
    int32_t sum = 0;
    for (int32_t piece = 0; piece < layout->y.pieces * layout->x.pieces; piece++) {
        int32_t plane = piece * layout->channels + output % layout->outputs / outputs * channels;
        size_t first = (size_t)output * (size_t)channels * taps;
        for (int32_t end = plane + channels; plane < end; plane++, first += taps) {
            int32_t odd = plane & (pairing - 1);
            sum += pack_piece(layout, &layer->weights, first, piece,
                              block + (plane - odd) * TAPS * TAPS * lanes + odd);
        }
    }
    return sum;
}

static bool pack(const struct kernel_request *request, struct winograd_conv *conv,
                 struct error *err)
{
    const struct winograd_layout *layout = &conv->layout;
    const int32_t blocks = layout->sections * layout->blocks;
    const int32_t outputs = layer_output(request->net, request->layer, 0)->shape.c;
    const int32_t offset =
        layer_input(request->net, request->layer, 0)->dtype == DTYPE_U8 ? 128 : 0;
    uint8_t *weights = pool_alloc(request->pool, (uint64_t)blocks, layout->block_bytes, err);
    int32_t *corrections = POOL_NEW(request->pool, int32_t, outputs, err);
    if (!weights || !corrections)
        return false;
    conv->weights = weights;
    conv->corrections = corrections;
    for (int32_t index = 0; index < blocks; index++, weights += layout->block_bytes) {
        struct block_channels block = winograd_block(layout, outputs, index);
        /* Spare lanes repeat the last channel, so that they add nothing to a measured range. */
        for (int32_t lane = 0; lane < layout->loops->lanes; lane++) {
            int32_t output = block.first + MIN(lane, block.count - 1);
            corrections[output] =
                offset * pack_output(request, layout, output, lane, (void *)weights);
        }
    }
    return true;
}

bool winograd_convolution(const struct kernel_request *request,
                          const struct channelwise_loops *loops, double rival,
                          struct kernel *kernel, struct error *err)
{
    const struct layer *layer = request->layer;
    struct winograd_layout layout;
    if (!winograd_lay_out(request, loops, &layout))
        return true;
    bool wanted = request->variant ? request->variant > ISA_VARIANTS : layout.cost < rival;
    if (!wanted ||
        !is_exact(&layer->weights, (size_t)layer_output(request->net, layer, 0)->shape.c))
        return true;
    struct winograd_conv *conv = POOL_NEW(request->pool, struct winograd_conv, 1, err);
    if (!conv)
        return false;
    conv->layout = layout;
    *kernel = (struct kernel){winograd_run, layout.scratch_bytes, request->micro, conv};
    return pack(request, conv, err);
}
