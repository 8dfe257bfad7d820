#include "engine/dsp/planes.h"

enum {
    MAX_TAPS = 1024,             /* of one channel */
    MAX_THINNEST_BAND = 1 << 23, /* bytes */
    PADDING_ALLOWANCE = 64,      /* a plane may be this much larger than its input and outputs */
};

static bool is_plain(const struct conv_axis *axis)
{
    return axis->phases <= DSP_MAX_PHASES && axis->upsampling <= DSP_MAX_PHASES &&
           axis->halo / PADDING_ALLOWANCE <= axis->in + axis->out;
}

bool dsp_planes_of(const struct net *net, const struct layer *layer, struct dsp_planes *planes)
{
    /* A pooling has the geometry of a depthwise convolution. */
    struct layer as_run = *layer;
    struct shape in = layer_input(net, layer, 0)->shape;
    if (layer->type == LAYER_POOLING) {
        as_run.type = LAYER_CONVOLUTION;
        as_run.pooling = POOLING_NONE;
        as_run.channel_groups = in.c;
        as_run.window.dh = as_run.window.dw = 1;
    }
    struct shape out = convolution_shape(net, &as_run);
    struct conv_axis y, x;
    conv_axes(net, &as_run, &y, &x);
    if (!is_plain(&y) || !is_plain(&x) || y.kernel * x.kernel > MAX_TAPS || out.h < y.upsampling ||
        out.w < x.upsampling)
        return false;

    int32_t groups = as_run.channel_groups, pitch = conv_least_pitch(&x);
    int64_t count = (int64_t)(in.c / groups) * y.phases * x.phases;
    if ((int64_t)pitch * (y.halo + 3) + 128 > MAX_THINNEST_BAND / count)
        return false;
    *planes = (struct dsp_planes){y, x, groups, in.c / groups, (int32_t)count, pitch};
    return true;
}

int32_t dsp_plane_bytes(const struct dsp_planes *planes, int32_t rows, int32_t overshoot)
{
    return ROUND_UP((rows + planes->y.halo) * planes->pitch + planes->x.halo + overshoot, 8);
}

int32_t dsp_rows_within(const struct dsp_planes *planes, int32_t bytes, int32_t overshoot)
{
    int32_t rows = (bytes / 8 * 8 - planes->x.halo - overshoot) / planes->pitch - planes->y.halo;
    return MIN(rows, planes->y.out);
}

int32_t dsp_window_pairs(const struct dsp_planes *planes)
{
    const struct conv_axis *x = &planes->x;
    if (x->dilation * x->phases != x->stride)
        return planes->y.kernel * x->kernel;
    int32_t pairs = 0;
    for (int32_t phase = 0; phase < x->phases; phase++)
        pairs += DIVIDE_UP(DIVIDE_UP(x->kernel - phase, x->phases), 2);
    return planes->y.kernel * pairs;
}
