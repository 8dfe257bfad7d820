/* What a convolution needs before its first frame. */
#include "engine/kernels/avx512/conv.h"
#include "engine/kernels/avx512/drivers.h"
#include "engine/kernels/channelwise/winograd.h"

static const struct outlet *list_outlets(const struct kernel_request *request,
                                         const struct vnni_layout *layout, struct band band,
                                         struct error *err)
{
    const struct conv_layout *planes = &layout->planes;
    /* Quads emit one vector for each tile, of pooled pixels. */
    const bool quads = layout->method == METHOD_QUADS;
    const int32_t vectors = DIVIDE_UP(band_vectors(layout, band.rows), quads ? TILE_VECTORS : 1);
    const int32_t pitch = planes->pitch >> quads, columns = planes->x.out >> quads;
    const struct piecing flat = piecing_for(pitch, pitch, 1, 0);
    struct outlet *outlets = POOL_NEW(request->pool, struct outlet, vectors, err);
    size_t offset = 0;
    for (int32_t i = 0; outlets && i < vectors; i++) {
        struct piece piece = {.to = i * VECTOR};
        uint64_t outputs =
            piece_columns(&flat, piece, 0, columns) & piece_rows(&flat, piece, 0, band.rows);
        outlets[i] = emitter_outlet(emitted_order(layout), outputs, offset);
        offset += (size_t)__builtin_popcountll(outputs);
    }
    return outlets;
}

bool avx512_convolution(const struct kernel_request *request, struct kernel *kernel,
                        struct error *err)
{
#ifdef __AVX512VBMI__
    /* Tests want the other methods on depthwise layers too. */
    if (request->variant % 2 == 0 &&
        !(avx512_depthwise(request, kernel, err) && avx512_upsample(request, kernel, err)))
        return false;
    if (kernel->packed)
        return true;
#endif
    struct vnni_conv conv = {0};
    const bool suits = vnni_lay_out(request, &conv.layout);
    if (!winograd_convolution(request, &channelwise_avx512, suits ? conv.layout.cycles : 0, kernel,
                              err))
        return false;
    if (kernel->packed || !suits)
        return true;
    const struct conv_layout *planes = &conv.layout.planes;
    for (int last = planes->bands == 1; last < 2; last++) {
        struct band band = band_at(planes, 0, last ? planes->bands - 1 : 0);
        conv.outlets[last] = list_outlets(request, &conv.layout, band, err);
        if (!conv.outlets[last])
            return false;
    }
    if (has_panel(&conv.layout))
        vnni_panel_picks(&conv.layout, &conv.picks);
    if (gathers(&conv.layout))
        conv.gathered = vnni_gather_list(request->pool, &conv.layout, err);
    else
        conv.stager = vnni_stager_create(request->pool, &conv.layout, err);
    if (!(conv.gathered || conv.stager) || !vnni_pack(request, &conv, err))
        return false;
    *kernel = (struct kernel){vnni_run, conv.layout.scratch_bytes, request->micro,
                              pool_copy(request->pool, &conv, sizeof conv, err)};
    return kernel->packed != NULL;
}
