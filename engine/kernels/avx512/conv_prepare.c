/* What a convolution needs before its first frame. */
#include "engine/kernels/avx512/conv.h"
#include "engine/kernels/avx512/drivers.h"
#include "engine/kernels/winograd/winograd.h"

static const struct outlet *list_outlets(const struct kernel_request *request,
                                         const struct vnni_layout *layout, struct band band,
                                         struct error *err)
{
    const struct conv_layout *planes = &layout->planes;
    struct shape out = layer_output(request->net, request->layer, 0)->shape;
    int32_t vectors = (int32_t)DIVIDE_UP(band_pixels(planes, band.rows), VECTOR),
            phases = output_phases(planes);
    const struct piecing flat = piecing_for(planes->pitch, planes->pitch, 1, 0);
    struct outlet *outlets = POOL_NEW(request->pool, struct outlet, phases * vectors, err);
    for (int32_t phase = 0; outlets && phase < phases; phase++) {
        /* A deconvolution's last row and column may lack their second phase. */
        int32_t rows =
            phases == 1 ? band.rows : MIN(band.rows, (out.h + 1 - phase / 2) / 2 - band.first);
        int32_t columns = phases == 1 ? planes->x.out : (out.w + 1 - phase % 2) / 2;
        size_t offset = 0;
        for (int32_t i = 0; i < vectors; i++) {
            struct piece piece = {.to = i * VECTOR};
            uint64_t outputs =
                piece_columns(&flat, piece, 0, columns) & piece_rows(&flat, piece, 0, rows);
            int stored = layout->band_bytes ? VECTOR : __builtin_popcountll(outputs);
            outlets[phase * vectors + i] =
                (struct outlet){outputs, accumulator_lanes(method_order(layout->method), outputs),
                                first_lanes(stored), offset};
            offset += (size_t)stored;
        }
    }
    return outlets;
}

static const struct pooler *fused_pooler(const struct kernel_request *request,
                                         const struct conv_layout *planes, struct band band,
                                         struct error *err)
{
    const struct tensor *output = layer_output(request->net, request->layer, 0);
    int32_t rows = MIN(DIVIDE_UP(band.rows, 2), output->shape.h - band.first / 2);
    struct pooler_spec spec = {
        {2, 2, 2, 2},  {0, 0},       {1, band.rows, planes->x.out}, {1, rows, output->shape.w},
        planes->pitch, output->dtype};
    return pooler_create(request->pool, spec, err);
}

bool avx512_convolution(const struct kernel_request *request, struct kernel *kernel,
                        struct error *err)
{
    struct vnni_conv conv = {0};
    if (!vnni_lay_out(request, &conv.layout))
        return true;
    if (!winograd_convolution(request, &winograd_avx512, conv.layout.cycles, kernel, err))
        return false;
    if (kernel->packed)
        return true;
    const struct conv_layout *planes = &conv.layout.planes;
    for (int last = planes->bands == 1; last < 2; last++) {
        struct band band = band_at(planes, 0, last ? planes->bands - 1 : 0);
        conv.outlets[last] = list_outlets(request, &conv.layout, band, err);
        if (!conv.outlets[last] || (request->layer->pooling && !(conv.poolers[last] = fused_pooler(
                                                                     request, planes, band, err))))
            return false;
    }
    conv.stager = vnni_stager_create(request->pool, &conv.layout, err);
    if (!conv.stager || !vnni_pack(request, &conv, err))
        return false;
    *kernel = (struct kernel){vnni_run, conv.layout.scratch_bytes, request->micro,
                              pool_copy(request->pool, &conv, sizeof conv, err)};
    return kernel->packed != NULL;
}
