/* Pooling over windows, for a Pooling layer and for the one fused into a convolution. */
#include "engine/kernels/reference/layers.h"

static int32_t divide_down(int32_t value, int32_t divisor)
{
    return value / divisor - (value % divisor < 0);
}

static int32_t pool_window(const struct plane_pooling *pooling, const uint8_t *in, int32_t top,
                           int32_t left)
{
    const struct window *w = &pooling->window;
    int32_t greatest = dtype_lowest(pooling->in_type), sum = 0;
    for (int32_t y = MAX(top, 0); y < MIN(top + w->kh, pooling->in.h); y++) {
        for (int32_t x = MAX(left, 0); x < MIN(left + w->kw, pooling->in.w); x++) {
            int32_t value = element_value(pooling->in_type, in[y * pooling->in.w + x]);
            greatest = MAX(greatest, value);
            if (pooling->kind == POOLING_AVERAGE)
                sum += value;
        }
    }
    int32_t count = w->kh * w->kw;
    return pooling->kind == POOLING_MAX ? greatest : divide_down(sum + count / 2, count);
}

void reference_pool_plane(const struct plane_pooling *pooling, const uint8_t *in, uint8_t *out)
{
    const struct window *w = &pooling->window;
    struct origin origin = arith_window_origin(w, pooling->in);
    int32_t lowest = dtype_lowest(pooling->out_type), highest = dtype_highest(pooling->out_type);
    for (int32_t y = 0; y < pooling->out.h; y++) {
        for (int32_t x = 0; x < pooling->out.w; x++) {
            int32_t value = pool_window(pooling, in, origin.y + y * w->sh, origin.x + x * w->sw);
            *out++ = (uint8_t)CLAMP(value, lowest, highest);
        }
    }
}

struct plane_pooling reference_fused_pooling(const struct net *net, const struct layer *layer)
{
    const struct tensor *output = layer_output(net, layer, 0);
    return (struct plane_pooling){
        layer->pooling,
        {.kw = 2, .kh = 2, .sw = 2, .sh = 2},
        convolution_shape(net, layer),
        output->shape,
        output->dtype,
        output->dtype,
    };
}
