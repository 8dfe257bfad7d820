#include "engine/dsp/planes.h"

enum {
    MAX_TAPS = 1024,             /* of one channel */
    MAX_THINNEST_BAND = 1 << 23, /* bytes */
    PADDING_ALLOWANCE = 64,      /* a plane may be this much larger than its input and outputs */
};

/* This runs for every channel of a depthwise layer, where a division would show. */
static int32_t strides_to_cover(int32_t distance, int32_t stride)
{
    if (distance <= 0)
        return 0;
    return stride <= 2 ? (distance + stride - 1) >> (stride - 1) : DIVIDE_UP(distance, stride);
}

struct dsp_span dsp_axis_span(const struct dsp_axis *axis, int32_t phase, int32_t from,
                              int32_t count)
{
    int32_t offset = phase * axis->dilation;
    if (offset >= axis->stride)
        offset %= axis->stride;
    int32_t start = from * axis->stride + axis->origin + offset;
    int32_t first = strides_to_cover(-start, axis->stride);
    int32_t end = strides_to_cover(axis->in - start, axis->stride);
    end = MIN(end, count);
    return (struct dsp_span){MIN(first, end), end, start + first * axis->stride};
}

static struct dsp_axis complete_axis(struct dsp_axis axis, int32_t pad, bool transposed)
{
    axis.upsampling = 1;
    if (transposed) {
        /* Output phase p takes weight i from the input (p + pad - i) / stride positions away. */
        int32_t before = (axis.kernel - 1 - pad + axis.stride * pad) / axis.stride - pad;
        int32_t after = (axis.stride - 1 + pad) / axis.stride;
        axis = (struct dsp_axis){.in = axis.in,
                                 .out = DIVIDE_UP(axis.out, axis.stride),
                                 .kernel = before + after + 1,
                                 .stride = 1,
                                 .dilation = 1,
                                 .origin = -before,
                                 .upsampling = axis.stride};
    }
    axis.phases = 1;
    while (axis.phases < axis.kernel && axis.phases * axis.dilation % axis.stride != 0)
        axis.phases++;
    axis.halo = (axis.kernel - 1) * axis.dilation / axis.stride;
    return axis;
}

/* One row's padding on the right can be the next row's on the left. */
static int32_t least_pitch(const struct dsp_axis *x)
{
    int32_t columns = x->out + x->halo, pitch = x->out;
    for (int32_t phase = 0; phase < x->phases; phase++) {
        struct dsp_span span = dsp_axis_span(x, phase, 0, columns);
        pitch = MAX(pitch, MAX(span.end, columns - span.first));
    }
    return pitch;
}

static bool is_plain(const struct dsp_axis *axis)
{
    return axis->phases <= DSP_MAX_PHASES && axis->upsampling <= DSP_MAX_PHASES &&
           axis->halo / PADDING_ALLOWANCE <= axis->in + axis->out;
}

bool dsp_planes_of(const struct net *net, const struct layer *layer, struct dsp_planes *planes)
{
    struct window w = layer->window;
    bool pooling = layer->type == LAYER_POOLING, transposed = layer->type == LAYER_DECONVOLUTION;
    struct shape in = layer_input(net, layer, 0)->shape;
    struct shape out = pooling ? layer_output(net, layer, 0)->shape : convolution_shape(net, layer);
    struct origin origin = window_origin(&w, in);
    struct dsp_axis y = {in.h, out.h, w.kh, w.sh, pooling ? 1 : w.dh, origin.y};
    struct dsp_axis x = {in.w, out.w, w.kw, w.sw, pooling ? 1 : w.dw, origin.x};
    y = complete_axis(y, w.ph, transposed);
    x = complete_axis(x, w.pw, transposed);
    if (!is_plain(&y) || !is_plain(&x) || y.kernel * x.kernel > MAX_TAPS || out.h < y.upsampling ||
        out.w < x.upsampling)
        return false;

    int32_t groups = pooling ? in.c : layer->channel_groups, pitch = least_pitch(&x);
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
    const struct dsp_axis *x = &planes->x;
    if (x->dilation * x->phases != x->stride)
        return planes->y.kernel * x->kernel;
    int32_t pairs = 0;
    for (int32_t phase = 0; phase < x->phases; phase++)
        pairs += DIVIDE_UP(DIVIDE_UP(x->kernel - phase, x->phases), 2);
    return planes->y.kernel * pairs;
}
