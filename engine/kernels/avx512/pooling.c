/* Maximum pooling, by pieces. */
#include "engine/kernels/avx512/drivers.h"
#include "engine/kernels/avx512/pieces.h"

enum { MAX_KERNEL = 32, PLANES = 4, AHEAD = 2048 };

struct pooler {
    struct window window;
    struct origin origin;
    struct shape in, out;
    struct piecing piecing;
    int32_t count;
    struct piece *pieces;
    /* By piece: the lanes to store, two loads' for each row of the window, and each column's. */
    uint64_t *masks;
};

static uint64_t *mask_piece(const struct pooler *pooler, struct piece piece, uint64_t *masks)
{
    const struct piecing *piecing = &pooler->piecing;
    const struct window *w = &pooler->window;
    *masks++ = piece_columns(piecing, piece, 0, pooler->out.w) &
               piece_rows(piecing, piece, 0, pooler->out.h);
    int64_t size = (int64_t)shape_area(pooler->in);
    for (int32_t i = 0; i < 2 * w->kh; i++) {
        int64_t at = piece.from + (int64_t)(i / 2) * pooler->in.w + i % 2 * VECTOR;
        *masks++ = lanes_between(-at, size - at);
    }
    for (int32_t j = 0; j < w->kw; j++) {
        int32_t x = pooler->origin.x + j;
        *masks++ = piece_columns(piecing, piece, DIVIDE_UP(MAX(-x, 0), w->sw),
                                 DIVIDE_UP(MAX(pooler->in.w - x, 0), w->sw));
    }
    return masks;
}

static bool list_pieces(struct pool *pool, struct pooler *pooler, struct error *err)
{
    const struct window *w = &pooler->window;
    pooler->piecing = piecing_for(pooler->out.w, (int64_t)w->sh * pooler->in.w, w->sw, w->kw - 1);
    pooler->count = piecing_count(&pooler->piecing, shape_area(pooler->out));
    pooler->pieces = POOL_NEW(pool, struct piece, pooler->count, err);
    pooler->masks =
        POOL_NEW(pool, uint64_t, (uint64_t)pooler->count * (1 + 2 * w->kh + w->kw), err);
    if (!pooler->pieces || !pooler->masks)
        return false;
    uint64_t *masks = pooler->masks;
    for (int32_t i = 0; i < pooler->count; i++) {
        pooler->pieces[i] = piecing_piece(&pooler->piecing, i);
        pooler->pieces[i].from += (int64_t)pooler->origin.y * pooler->in.w + pooler->origin.x;
        masks = mask_piece(pooler, pooler->pieces[i], masks);
    }
    return true;
}

ALWAYS_INLINE __m512i raised(__m512i greatest, uint64_t lanes, __m512i values, bool is_signed)
{
    return is_signed ? _mm512_mask_max_epi8(greatest, lanes, greatest, values)
                     : _mm512_mask_max_epu8(greatest, lanes, greatest, values);
}

/* Down the window's rows first, and then across. Several planes share each mask. */
ALWAYS_INLINE void pool_planes(const struct pooler *pooler, const uint8_t *in, uint8_t *out,
                               int planes, int32_t kh, int32_t kw, bool is_signed)
{
    const __m512i least = _mm512_set1_epi8(is_signed ? INT8_MIN : 0);
    const __m512i picks = _mm512_loadu_si512(pooler->piecing.picks);
    const int64_t pitch = pooler->in.w, in_apart = (int64_t)shape_area(pooler->in),
                  out_apart = (int64_t)shape_area(pooler->out);
    const uint64_t *masks = pooler->masks;
    for (const struct piece *piece = pooler->pieces, *end = piece + pooler->count; piece < end;
         piece++) {
        const uint64_t stored = *masks++;
        __m512i halves[2 * PLANES], greatest[PLANES];
        UNROLLED for (int k = 0; k < planes; k++) halves[2 * k] = halves[2 * k + 1] = greatest[k] =
            least;
        for (int64_t i = 0, at = piece->from; i < kh; i++, at += pitch, masks += 2) {
            UNROLLED for (int k = 0; k < 2 * planes; k++)
            {
                const int64_t from = at + k / 2 * in_apart + k % 2 * VECTOR;
                if (i < 2 && in_apart > 8 * AHEAD)
                    prefetch_at(in, from + AHEAD);
                __m512i values = load_lanes(masks[k % 2], in, from);
                halves[k] = is_signed ? raised(halves[k], masks[k % 2], values, true)
                                      : _mm512_max_epu8(halves[k], values);
            }
        }
        for (int32_t j = 0; j < kw; j++, masks++) {
            __m512i column = _mm512_add_epi8(picks, _mm512_set1_epi8((char)j));
            UNROLLED for (int k = 0; k < planes; k++) greatest[k] =
                raised(greatest[k], *masks, pick_bytes(halves[2 * k], column, halves[2 * k + 1]),
                       is_signed);
        }
        UNROLLED for (int k = 0; k < planes; k++)
        {
            prefetch_at(out, piece->to + k * out_apart + MIN(planes * out_apart, AHEAD));
            _mm512_mask_storeu_epi8(out + piece->to + k * out_apart, stored, greatest[k]);
        }
    }
}

static void run_max_pooling(struct layer_call *call)
{
    const struct pooler *pooler = call->kernel->packed;
    const int32_t kh = pooler->window.kh, kw = pooler->window.kw;
    const bool is_signed = call_input(call, 0)->dtype == DTYPE_S8;
    for (int32_t plane = 0, planes; plane < pooler->in.c; plane += planes) {
        const uint8_t *in = call->in[0] + (size_t)plane * shape_area(pooler->in);
        uint8_t *out = call->out[0] + (size_t)plane * shape_area(pooler->out);
        planes = !is_signed && plane + PLANES <= pooler->in.c ? PLANES : 1;
        if (is_signed)
            pool_planes(pooler, in, out, 1, kh, kw, true);
        else if (planes == 1)
            pool_planes(pooler, in, out, 1, kh, kw, false);
        else if (kh == 2 && kw == 2)
            pool_planes(pooler, in, out, PLANES, 2, 2, false);
        else if (kh == 3 && kw == 3)
            pool_planes(pooler, in, out, PLANES, 3, 3, false);
        else
            pool_planes(pooler, in, out, PLANES, kh, kw, false);
    }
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
    struct pooler pooler = {*w, arith_window_origin(w, input->shape), input->shape, output->shape};
    if (!list_pieces(request->pool, &pooler, err))
        return false;
    *kernel = (struct kernel){run_max_pooling,
                              .packed = pool_copy(request->pool, &pooler, sizeof pooler, err)};
    return kernel->packed != NULL;
}
