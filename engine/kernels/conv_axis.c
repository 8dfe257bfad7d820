#include "engine/kernels/conv_axis.h"

/* This runs for every channel of a depthwise layer, where a division would show. */
static int32_t strides_to_cover(int32_t distance, int32_t stride)
{
    if (distance <= 0)
        return 0;
    return stride <= 2 ? (distance + stride - 1) >> (stride - 1) : DIVIDE_UP(distance, stride);
}

struct inside conv_axis_inside(const struct conv_axis *axis, int32_t phase, int32_t from,
                               int32_t count)
{
    int32_t start = from * axis->stride + phase_origin(axis, phase);
    int32_t first = strides_to_cover(-start, axis->stride);
    int32_t end = strides_to_cover(axis->in - start, axis->stride);
    end = MIN(end, count);
    return (struct inside){MIN(first, end), end, start + first * axis->stride};
}

/* Fills in what follows from the window. A deconvolution's axis becomes a convolution's. */
static struct conv_axis complete_axis(struct conv_axis axis, int32_t pad, bool transposed)
{
    axis.upsampling = 1;
    if (transposed) {
        /* Output phase p takes weight i from the input (p + pad - i) / stride positions away. */
        int32_t before = (axis.kernel - 1 - pad + axis.stride * pad) / axis.stride - pad;
        int32_t after = (axis.stride - 1 + pad) / axis.stride;
        axis = (struct conv_axis){
            axis.in,    DIVIDE_UP(axis.out, axis.stride), before + after + 1, 1, 1, -before,
            axis.stride};
    }
    axis.phases = 1;
    while (axis.phases < axis.kernel && axis.phases * axis.dilation % axis.stride != 0)
        axis.phases++;
    axis.halo = (axis.kernel - 1) * axis.dilation / axis.stride;
    return axis;
}

int32_t conv_least_pitch(const struct conv_axis *x)
{
    int32_t columns = x->out + x->halo, padding = 0;
    for (int32_t phase = 0; phase < x->phases; phase++) {
        struct inside inside = conv_axis_inside(x, phase, 0, columns);
        int32_t needed = MAX(inside.end, columns - inside.first);
        padding = MAX(padding, needed - x->out);
    }
    return x->out + padding;
}

void conv_axes(const struct net *net, const struct layer *layer, struct conv_axis *y,
               struct conv_axis *x)
{
    const struct window *w = &layer->window;
    struct shape in = layer_input(net, layer, 0)->shape, out = convolution_shape(net, layer);
    bool transposed = layer->type == LAYER_DECONVOLUTION;
    struct origin origin = arith_window_origin(w, in);
    *y = complete_axis((struct conv_axis){in.h, out.h, w->kh, w->sh, w->dh, origin.y}, w->ph,
                       transposed);
    *x = complete_axis((struct conv_axis){in.w, out.w, w->kw, w->sw, w->dw, origin.x}, w->pw,
                       transposed);
}

int32_t conv_stored_tap(const struct layer *layer, const struct conv_axis *axis, int32_t kernel,
                        int32_t pad, int32_t phase, int32_t tap)
{
    if (layer->type == LAYER_CONVOLUTION)
        return tap;
    int32_t stored = phase + pad - (tap + axis->origin) * axis->upsampling;
    return stored >= 0 && stored < kernel ? stored : NO_WEIGHT;
}

bool conv_is_inner_product(const struct net *net, const struct layer *layer)
{
    const struct window *w = &layer->window;
    struct shape in = layer_input(net, layer, 0)->shape;
    bool covers = w->kh == in.h && w->kw == in.w && w->dh * w->dw == 1 && w->ph + w->pw == 0;
    return covers && layer->channel_groups == 1 && layer->pooling == POOLING_NONE &&
           shape_area(layer_output(net, layer, 0)->shape) == 1;
}
