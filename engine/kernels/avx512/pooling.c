/* Maximum pooling, by pieces. */
#include "engine/kernels/avx512/drivers.h"
#include "engine/kernels/avx512/pieces.h"

enum { MAX_KERNEL = 32 };

struct pooler_spec {
    struct window window;
    struct origin origin;
    struct shape in, out; /* of one plane */
    int32_t in_pitch;
    enum dtype dtype;
};

/* Planes at equal distances. */
struct pooled_planes {
    const uint8_t *in;
    uint8_t *out;
    size_t in_apart, out_apart;
    int32_t count;
};

struct pooler {
    struct pooler_spec spec;
    struct piecing piecing;
    int32_t count;
    struct piece *pieces;
    /* For each piece: the lanes to store, two loads' for each row of the window, and each column's.
     */
    uint64_t *masks;
};

static uint64_t *mask_piece(const struct pooler *pooler, struct piece piece, uint64_t *masks)
{
    const struct pooler_spec *spec = &pooler->spec;
    const struct piecing *piecing = &pooler->piecing;
    const struct window *w = &spec->window;
    *masks++ =
        piece_columns(piecing, piece, 0, spec->out.w) & piece_rows(piecing, piece, 0, spec->out.h);
    int64_t size = (int64_t)(spec->in.h - 1) * spec->in_pitch + spec->in.w;
    for (int32_t i = 0; i < 2 * w->kh; i++) {
        int64_t at = piece.from + (int64_t)(i / 2) * spec->in_pitch + i % 2 * VECTOR;
        *masks++ = lanes_between(-at, size - at);
    }
    for (int32_t j = 0; j < w->kw; j++) {
        int32_t x = spec->origin.x + j;
        *masks++ = piece_columns(piecing, piece, DIVIDE_UP(MAX(-x, 0), w->sw),
                                 DIVIDE_UP(MAX(spec->in.w - x, 0), w->sw));
    }
    return masks;
}

static const struct pooler *pooler_create(struct pool *pool, struct pooler_spec spec,
                                          struct error *err)
{
    const struct window *w = &spec.window;
    struct pooler pooler = {
        spec, piecing_for(spec.out.w, (int64_t)w->sh * spec.in_pitch, w->sw, w->kw - 1)};
    pooler.count = piecing_count(&pooler.piecing, shape_area(spec.out));
    pooler.pieces = POOL_NEW(pool, struct piece, pooler.count, err);
    pooler.masks = POOL_NEW(pool, uint64_t, (uint64_t)pooler.count * (1 + 2 * w->kh + w->kw), err);
    if (!pooler.pieces || !pooler.masks)
        return NULL;
    uint64_t *masks = pooler.masks;
    for (int32_t i = 0; i < pooler.count; i++) {
        pooler.pieces[i] = piecing_piece(&pooler.piecing, i);
        pooler.pieces[i].from += (int64_t)spec.origin.y * spec.in_pitch + spec.origin.x;
        masks = mask_piece(&pooler, pooler.pieces[i], masks);
    }
    return pool_copy(pool, &pooler, sizeof pooler, err);
}

ALWAYS_INLINE __m512i raised(__m512i greatest, uint64_t lanes, __m512i values, bool is_signed)
{
    return is_signed ? _mm512_mask_max_epi8(greatest, lanes, greatest, values)
                     : _mm512_mask_max_epu8(greatest, lanes, greatest, values);
}

/* Down the window's rows first, and then across. */
ALWAYS_INLINE void pool_planes(const struct pooler *pooler, struct pooled_planes planes, int32_t kh,
                               int32_t kw, bool is_signed)
{
    const __m512i least = _mm512_set1_epi8(is_signed ? INT8_MIN : 0);
    const __m512i picks = _mm512_loadu_si512(pooler->piecing.picks);
    const int64_t pitch = pooler->spec.in_pitch;
    const struct piece *first = pooler->pieces, *end = first + pooler->count;
    for (int32_t plane = 0; plane < planes.count; plane++) {
        const uint8_t *in = planes.in + (size_t)plane * planes.in_apart;
        uint8_t *out = planes.out + (size_t)plane * planes.out_apart;
        const uint64_t *masks = pooler->masks;
        for (const struct piece *piece = first; piece < end; piece++) {
            uint64_t stored = *masks++;
            __m512i left = least, right = least, greatest = least;
            for (int64_t i = 0, at = piece->from; i < kh; i++, at += pitch, masks += 2) {
                left = raised(left, masks[0], load_lanes(masks[0], in, at), is_signed);
                right = raised(right, masks[1], load_lanes(masks[1], in, at + VECTOR), is_signed);
            }
            for (int32_t j = 0; j < kw; j++) {
                __m512i column = _mm512_add_epi8(picks, _mm512_set1_epi8((char)j));
                greatest = raised(greatest, *masks++, pick_bytes(left, column, right), is_signed);
            }
            prefetch_at(out, piece->to + (int64_t)planes.out_apart);
            _mm512_mask_storeu_epi8(out + piece->to, stored, greatest);
        }
    }
}

static void pooler_run(const struct pooler *pooler, struct pooled_planes planes)
{
    int32_t kh = pooler->spec.window.kh, kw = pooler->spec.window.kw;
    if (pooler->spec.dtype == DTYPE_S8)
        pool_planes(pooler, planes, kh, kw, true);
    else if (kh == 2 && kw == 2)
        pool_planes(pooler, planes, 2, 2, false);
    else if (kh == 3 && kw == 3)
        pool_planes(pooler, planes, 3, 3, false);
    else
        pool_planes(pooler, planes, kh, kw, false);
}

static void run_max_pooling(struct layer_call *call)
{
    struct shape in = call_input(call, 0)->shape, out = call_output(call, 0)->shape;
    pooler_run(call->kernel->packed, (struct pooled_planes){call->in[0], call->out[0],
                                                            shape_area(in), shape_area(out), in.c});
}

bool avx512_max_pooling(const struct kernel_request *request, struct kernel *kernel,
                        struct error *err)
{
    const struct layer *layer = request->layer;
    const struct window *w = &layer->window;
    const struct tensor *input = layer_input(request->net, layer, 0);
    const struct tensor *output = layer_output(request->net, layer, 0);
    /* Padding beyond the kernel would only add pieces that read nothing. */
    if (layer->pooling != POOLING_MAX || w->kw == 0 || MAX(w->kw, w->kh) > MAX_KERNEL ||
        MAX(w->pw, w->ph) > MAX_KERNEL || input->dtype != output->dtype)
        return true;
    struct pooler_spec spec = {
        *w,          window_origin(w, input->shape), input->shape, output->shape, input->shape.w,
        input->dtype};
    *kernel = (struct kernel){run_max_pooling, .packed = pooler_create(request->pool, spec, err)};
    return kernel->packed != NULL;
}
