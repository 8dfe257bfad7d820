/*
 * Depthwise Deconv2D of stride two, as segmenters use it to double a map. Each output takes two by
 * two inputs, and two rows of outputs take the same two rows of inputs. That is so cheap that
 * a range is measured by a run of its own. Needs VBMI.
 */
#include "engine/kernels/avx512/drivers.h"
#include "engine/kernels/avx512/emitter.h"
#include "engine/kernels/vector/conv.h"

enum { MAX_KERNEL = 4, LEAST_WIDTH = 24, AHEAD = 32 * VECTOR };

/* By the output's row in its pair, the input's row, the output's column and the input's. */
struct plane_weights {
    int16_t taps[2][2][2][2];
};

struct upsampler {
    uint8_t picks[QUARTERS][VECTOR];
    struct conv_layout layout;
    const struct plane_weights *weights;
    const uint32_t *corrections;
    struct outlet whole, last; /* of a row */
};

struct upsampler_run {
    const struct layer_call *call;
    struct range64 seen[WORKERS];
    struct emitter emitters[WORKERS];
};

/* Even and odd outputs alternate in a vector, and so do their weights and starts. */
struct plane_vectors {
    __m512i picks[QUARTERS], flips, starts[2], weights[2][2];
};

ALWAYS_INLINE void multiply_pair(const struct plane_vectors *with, const __m512i inputs[2],
                                 sums32 sums[2 * QUARTERS])
{
    UNROLLED for (int i = 0; i < 2 * QUARTERS; i++) sums[i] = (sums32)with->starts[i / QUARTERS];
    UNROLLED for (int row = 0; row < 2; row++)
    {
        __m512i words[QUARTERS];
        UNROLLED for (int i = 0; i < QUARTERS; i++) words[i] =
            _mm512_maskz_permutexvar_epi8(EVEN_BYTES, with->picks[i], inputs[row] ^ with->flips);
        UNROLLED for (int i = 0; i < 2 * QUARTERS; i++) sums[i] = (sums32)_mm512_dpwssd_epi32(
            (__m512i)sums[i], words[i % QUARTERS], with->weights[i / QUARTERS][row]);
    }
}

/* The first and the last pair may have only one row inside the output. */
ALWAYS_INLINE void emit_pair(enum emit_mode mode, struct emitter_copy *emitter,
                             sums32 sums[2 * QUARTERS], const struct emit_target *target,
                             const struct outlet *outlet, int64_t y, int64_t height)
{
    if (y >= 0 && y + 1 < height) {
        emit_vectors(mode, emitter, sums, (struct emitted){target, (size_t)y, outlet, 2});
        return;
    }
    UNROLLED for (int i = 0; i < QUARTERS; i++) sums[i] = y < 0 ? sums[QUARTERS + i] : sums[i];
    emit_vectors(mode, emitter, sums, (struct emitted){target, (size_t)MAX(y, 0), outlet, 1});
}

ALWAYS_INLINE void run_plane_as(enum emit_mode mode, struct upsampler_run *run, int worker,
                                size_t plane, bool measures)
{
    const struct layer_call *call = run->call;
    const struct upsampler *conv = call->kernel->packed;
    const struct shape in = call_input(call, 0)->shape, out = call_output(call, 0)->shape;
    const struct window *w = &call->layer->window;
    const uint8_t *from = call->in[0] + plane * shape_area(in);
    struct plane_vectors with = {.flips = _mm512_set1_epi8((char)conv->layout.flip)};
    UNROLLED for (int i = 0; i < 4; i++)
    {
        with.picks[i] = _mm512_loadu_si512(conv->picks[i]);
        with.starts[i / 2] =
            alternating_words((const int32_t *)call->scratch + 4 * plane + i / 2 * 2);
        with.weights[i / 2][i % 2] = alternating_words(conv->weights[plane].taps[i / 2][i % 2]);
    }
    struct emitter_copy emitter =
        measures ? (struct emitter_copy){0} : emitter_copy(&run->emitters[worker]);
    struct range64 seen = run->seen[worker];
    const struct emit_target target = {call->out[0] + plane * shape_area(out), (size_t)out.w,
                                       AHEAD};
    for (int64_t y = -(w->ph % 2), lower = w->ph / 2; y < out.h; y += 2, lower++) {
        for (int64_t x = 0, left = w->pw / 2 - 1; x < out.w; x += VECTOR, left += VECTOR / 2) {
            const uint64_t columns = lanes_between(-left, in.w - left);
            const __m512i inputs[2] = {
                load_lanes(lower > 0 && lower <= in.h ? columns : 0, from,
                           (lower - 1) * in.w + left),
                load_lanes(lower < in.h ? columns : 0, from, lower * in.w + left)};
            sums32 sums[2 * QUARTERS];
            multiply_pair(&with, inputs, sums);
            struct outlet outlet = x + VECTOR < out.w ? conv->whole : conv->last;
            outlet.offset = (size_t)x;
            if (measures) {
                measure64(&seen, sums, y >= 0 ? outlet.sums : 0);
                measure64(&seen, sums + QUARTERS, y + 1 < out.h ? outlet.sums : 0);
            } else {
                emit_pair(mode, &emitter, sums, &target, &outlet, y, out.h);
            }
        }
    }
    run->seen[worker] = seen;
}

static void measure_plane(void *context, int worker, int32_t plane)
{
    run_plane_as(EMIT_WIDE, context, worker, (size_t)plane, true);
}

static void write_plane(void *context, int worker, int32_t plane)
{
    struct upsampler_run *run = context;
    const enum emit_mode mode = run->emitters[worker].mode;
    if (mode == EMIT_WORDS)
        run_plane_as(EMIT_WORDS, run, worker, (size_t)plane, false);
    else if (mode == EMIT_WIDE)
        run_plane_as(EMIT_WIDE, run, worker, (size_t)plane, false);
    else
        run_plane_as(EMIT_SLOWLY, run, worker, (size_t)plane, false);
}

static void run_upsampler(struct layer_call *call)
{
    const struct upsampler *conv = call->kernel->packed;
    struct upsampler_run run; /* the emitters are large, and need no zeros */
    run.call = call;
    run.seen[0] = run.seen[1] = range64_of(EMPTY_RANGE);
    conv_load_starts(call, &conv->layout, conv->corrections, call->scratch);
    if (call->measure) {
        parts_run(call, conv->layout.groups, true, measure_plane, &run);
        call_set_range(call,
                       range_joined(range64_reduced(run.seen[0]), range64_reduced(run.seen[1])));
    }
    emitter_begin_with_range(call, ORDER_PLAIN, run.emitters);
    parts_run(call, conv->layout.groups, false, write_plane, &run);
}

static void pack_plane(const struct layer *layer, int32_t plane, uint8_t flip,
                       struct plane_weights *packed, uint32_t corrections[4])
{
    const struct window *w = &layer->window;
    for (int32_t ky = 0; ky < w->kh; ky++) {
        for (int32_t kx = 0; kx < w->kw; kx++) {
            int32_t weight = params_weight(
                &layer->weights,
                ((size_t)plane * (size_t)w->kh + (size_t)ky) * (size_t)w->kw + (size_t)kx);
            int32_t column = (kx + w->pw) % 2;
            packed->taps[ky % 2][ky < 2][column][kx < 2] = (int16_t)weight;
            corrections[ky % 2 * 2 + column] += (uint32_t)weight * flip;
        }
    }
}

static bool suits(const struct kernel_request *request)
{
    const struct layer *layer = request->layer;
    const struct window *w = &layer->window;
    return layer->type == LAYER_DECONVOLUTION && conv_is_depthwise(request->net, layer) &&
           w->sw == 2 && w->sh == 2 && MAX(w->kw, w->kh) <= MAX_KERNEL &&
           layer_output(request->net, layer, 0)->shape.w >= LEAST_WIDTH &&
           conv_weights_within(&layer->weights, INT16_MAX);
}

bool avx512_upsample(const struct kernel_request *request, struct kernel *kernel, struct error *err)
{
    struct conv_axis y, x;
    if (!suits(request) || !conv_stageable_axes(request, &y, &x))
        return true;
    const struct shape out = layer_output(request->net, request->layer, 0)->shape;
    struct plane_weights *weights = POOL_NEW(request->pool, struct plane_weights, out.c, err);
    uint32_t *corrections = POOL_NEW(request->pool, uint32_t, 4 * (uint64_t)out.c, err);
    if (!weights || !corrections)
        return false;
    struct upsampler conv = {
        .layout = conv_planes(request, y, x, 1),
        .weights = weights,
        .corrections = corrections,
        .whole = emitter_outlet(ORDER_PLAIN, UINT64_MAX, 0),
        .last = emitter_outlet(ORDER_PLAIN, first_lanes((out.w - 1) % VECTOR + 1), 0),
    };
    for (int32_t plane = 0; plane < out.c; plane++)
        pack_plane(request->layer, plane, conv.layout.flip, &weights[plane],
                   corrections + 4 * plane);
    for (int i = 0; i < QUARTERS * VECTOR; i++)
        conv.picks[i / VECTOR][i % VECTOR] =
            (uint8_t)((i / 4 + request->layer->window.pw % 2) / 2 + i % 4 / 2);
    *kernel = (struct kernel){run_upsampler, 4 * (uint64_t)out.c * sizeof(int32_t), request->micro,
                              pool_copy(request->pool, &conv, sizeof conv, err)};
    return kernel->packed != NULL;
}
