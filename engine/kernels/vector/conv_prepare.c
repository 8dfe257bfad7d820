/* What a convolution needs before its first frame. */
#include "engine/kernels/channelwise/depthwise.h"
#include "engine/kernels/channelwise/winograd.h"
#include "engine/kernels/vector/conv.h"

/* All ones for each accumulator of the band that belongs to an output, by phase. */
static const int32_t *mark_outputs(const struct kernel_request *request,
                                   const struct conv_layout *layout, struct band band,
                                   struct error *err)
{
    struct shape out = convolution_shape(request->net, request->layer);
    int32_t down = layout->y.upsampling, across = layout->x.upsampling;
    int32_t count = (int32_t)ROUND_UP(band_pixels(layout, band.rows), BLOCK);
    int32_t *valid = POOL_NEW(request->pool, int32_t, (uint64_t)count * output_phases(layout), err);
    int32_t *at = valid;
    for (int32_t phase = 0; valid && phase < output_phases(layout); phase++) {
        for (int32_t i = 0; i < count; i++) {
            int32_t pixel = i - i % BLOCK + request->micro->order[i % BLOCK];
            int32_t y = pixel / layout->pitch, x = pixel % layout->pitch;
            *at++ = -(y < band.rows && (band.first + y) * down + phase / across < out.h &&
                      x * across + phase % across < out.w);
        }
    }
    return valid;
}

static bool prepare_measuring(const struct kernel_request *request, struct packed_conv *conv,
                              struct error *err)
{
    const struct conv_layout *layout = &conv->layout;
    conv->valid[0] = conv->valid[1] = mark_outputs(request, layout, band_at(layout, 0, 0), err);
    if (conv->valid[0] && layout->bands > 1)
        conv->valid[1] = mark_outputs(request, layout, band_at(layout, 0, layout->bands - 1), err);
    return conv->valid[1] != NULL;
}

bool vector_convolution(const struct kernel_request *request, struct kernel *kernel,
                        struct error *err)
{
    if (!depthwise_convolution(request, request->micro->channelwise, kernel, err))
        return false;
    struct conv_layout layout;
    if (kernel->packed || !conv_choose_kernel(request, &layout) ||
        !conv_lay_out_scratch(request, &layout))
        return true;
    if (!winograd_convolution(request, request->micro->channelwise, layout.cycles, kernel, err))
        return false;
    if (kernel->packed)
        return true;

    struct packed_conv *conv = POOL_NEW(request->pool, struct packed_conv, 1, err);
    if (!conv)
        return false;
    conv->layout = layout;
    *kernel = (struct kernel){conv_run, layout.scratch_bytes, request->micro, conv};
    if (layout.x.unfolded) {
        conv->gather_table = gather_table_create(request, &layout, err);
        if (!conv->gather_table)
            return false;
    }
    return conv_pack(request, conv, err) &&
           (!request->measures || prepare_measuring(request, conv, err));
}
