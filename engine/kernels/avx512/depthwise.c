/*
 * Depthwise 3x3 convolution, straight from the input. One load holds a row of taps for many
 * outputs, and a byte shuffle puts each output's three side by side. Masks stand in for the
 * padding. All planes are alike, so the loads and masks of one are listed beforehand. Needs VBMI.
 */
#include "engine/kernels/avx512/drivers.h"
#include "engine/kernels/avx512/emitter.h"
#include "engine/kernels/vector/conv.h"

enum { TAPS = 3, MAX_STRIDE = 2, MAX_DILATION = 8, HELPED_PARTS = 8, AHEAD = 8 * VECTOR };
enum { PLANES = 4 }; /* at once, which share the masks and hide each other's latencies */

/* A vector of outputs. With a stride of two, each half has loads of its own. */
struct patch {
    struct outlet outlet;
    uint64_t taps[QUARTERS];           /* the shuffled bytes that are in no padding column */
    uint64_t inside[MAX_STRIDE][TAPS]; /* the loaded bytes that are in the plane */
    int64_t from[MAX_STRIDE];
};

/* Each row of taps in signed bytes, and what the few larger weights exceed those by. */
struct plane_weights {
    uint32_t rows[TAPS], excess[TAPS];
    bool exceeds[TAPS]; /* in the first of PLANES, for them all */
};

struct depthwise {
    uint8_t picks[QUARTERS][VECTOR];
    struct conv_layout layout;
    const struct patch *patches;
    size_t patch_count, emitter_at;
    const struct plane_weights *weights;
    const uint32_t *corrections;
};

struct depthwise_run {
    const struct layer_call *call;
    int32_t part_planes;
    struct emitter emitters[WORKERS];
};

struct planes {
    const uint8_t *in;
    int64_t apart, row_apart;
    const struct plane_weights *weights;
    const int32_t *starts;
    __m512i picks[QUARTERS];
};

ALWAYS_INLINE void add_row(const struct planes *planes, const struct patch *patch, int row,
                           sums32 sums[PLANES * QUARTERS], int stride, bool is_signed, bool exceeds)
{
    const __m512i flips = _mm512_set1_epi8(is_signed ? INT8_MIN : 0);
    const int each = QUARTERS / stride;
    UNROLLED for (int half = 0; half < stride; half++)
    {
        __m512i bytes[PLANES];
        UNROLLED for (int i = 0; i < PLANES; i++) bytes[i] =
            flips ^ load_lanes(patch->inside[half][row], planes->in,
                               patch->from[half] + row * planes->row_apart + i * planes->apart);
        UNROLLED for (int i = 0; i < PLANES; i++)
        {
            const struct plane_weights *weights = &planes->weights[i];
            sums32 *own = sums + i * QUARTERS + half * each;
            __m512i taps[QUARTERS];
            UNROLLED for (int k = 0; k < each; k++) taps[k] = _mm512_mask_permutexvar_epi8(
                flips, patch->taps[half * each + k], planes->picks[k], bytes[i]);
            UNROLLED for (int k = 0; k < each; k++) own[k] =
                add_products(own[k], taps[k], _mm512_set1_epi32((int32_t)weights->rows[row]));
            if (exceeds)
                UNROLLED for (int k = 0; k < each; k++) own[k] =
                    add_products(own[k], taps[k], _mm512_set1_epi32((int32_t)weights->excess[row]));
        }
    }
}

ALWAYS_INLINE void multiply_patch(const struct planes *planes, const struct patch *patch,
                                  sums32 sums[PLANES * QUARTERS], int stride, bool is_signed)
{
    UNROLLED for (int i = 0; i < PLANES * QUARTERS; i++) sums[i] =
        (sums32)_mm512_set1_epi32(planes->starts[i / QUARTERS]);
    UNROLLED for (int row = 0; row < TAPS; row++)
    {
        if (__builtin_expect(planes->weights->exceeds[row], 0))
            add_row(planes, patch, row, sums, stride, is_signed, true);
        else
            add_row(planes, patch, row, sums, stride, is_signed, false);
    }
}

ALWAYS_INLINE void run_planes_as(enum emit_mode mode, const struct layer_call *call,
                                 struct emitter *original, int32_t first, int32_t end, int stride,
                                 bool is_signed)
{
    const struct depthwise *conv = call->kernel->packed;
    const struct conv_layout *layout = &conv->layout;
    const size_t in_area = shape_area(call_input(call, 0)->shape);
    const struct patch *patches = conv->patches, *last = patches + conv->patch_count;
    const struct emit_target target = {call->out[0], shape_area(call_output(call, 0)->shape), AHEAD,
                                       .compresses = stride > 1 || layout->y.stride > 1 ||
                                                     layout->x.out != layout->x.in};
    struct emitter_copy emitter = emitter_copy(original);
    struct planes planes = {.apart = (int64_t)in_area,
                            .row_apart = (int64_t)layout->y.dilation * layout->x.in};
    UNROLLED for (int i = 0; i < QUARTERS; i++) planes.picks[i] =
        _mm512_loadu_si512(conv->picks[i]);
    for (size_t plane = (size_t)first; plane < (size_t)end; plane += PLANES) {
        planes.in = call->in[0] + plane * in_area;
        planes.weights = conv->weights + plane;
        planes.starts = (const int32_t *)call->scratch + plane;
        for (const struct patch *patch = patches; patch < last; patch++) {
            sums32 sums[PLANES * QUARTERS];
            multiply_patch(&planes, patch, sums, stride, is_signed);
            const struct outlet outlet = patch->outlet;
            emit_vectors(mode, &emitter, sums, (struct emitted){&target, plane, &outlet, PLANES});
        }
    }
    emitter_update(mode, &emitter);
}

ALWAYS_INLINE void run_planes(const struct layer_call *call, struct emitter *emitter, int32_t first,
                              int32_t end, int stride, bool is_signed)
{
    switch (emitter->mode) {
        EMIT_ALL_CASES(run_planes_as, call, emitter, first, end, stride, is_signed)
    }
}

static void run_part(void *context, int worker, int32_t part)
{
    struct depthwise_run *run = context;
    const struct conv_layout *layout =
        &((const struct depthwise *)run->call->kernel->packed)->layout;
    struct emitter *emitter = &run->emitters[worker];
    int32_t first = part * run->part_planes, end = MIN(first + run->part_planes, layout->groups);
    if (layout->x.stride == 1 && layout->flip)
        run_planes(run->call, emitter, first, end, 1, true);
    else if (layout->x.stride == 1)
        run_planes(run->call, emitter, first, end, 1, false);
    else if (layout->flip)
        run_planes(run->call, emitter, first, end, 2, true);
    else
        run_planes(run->call, emitter, first, end, 2, false);
}

static void run_depthwise(struct layer_call *call)
{
    const struct depthwise *conv = call->kernel->packed;
    const int32_t planes = conv->layout.groups;
    struct depthwise_run run; /* the emitters are large, and need no zeros */
    run.call = call;
    run.part_planes = call->helper ? ROUND_UP(DIVIDE_UP(planes, HELPED_PARTS), PLANES) : planes;
    conv_load_starts(call, &conv->layout, conv->corrections, call->scratch);
    emitter_begin(call, ORDER_PLAIN, (uint8_t *)call->scratch + conv->emitter_at,
                  conv->patch_count * (size_t)planes, run.emitters);
    parts_run(call, DIVIDE_UP(planes, run.part_planes), false, run_part, &run);
    emitter_end(call, run.emitters);
}

/* Gives one half of a patch, or all of it, the outputs from `*next` on that its loads reach. */
static uint64_t fill_half(const struct conv_layout *layout, struct patch *patch, int half,
                          int32_t *next)
{
    const struct conv_axis *y = &layout->y, *x = &layout->x;
    uint64_t outputs = 0;
    for (int64_t free = 0, from = 0; *next < y->out * x->out; ++*next) {
        int32_t column = *next % x->out * x->stride + x->origin;
        int64_t at = ((int64_t)(*next / x->out) * y->stride + y->origin) * x->in + column;
        if (!outputs)
            from = at;
        int64_t byte = at - from;
        if (byte < free || byte % x->stride || byte + (TAPS - 1) * x->dilation >= VECTOR)
            break;
        free = byte + 1;
        int lane = half * VECTOR / MAX_STRIDE + (int)byte / x->stride;
        outputs |= UINT64_C(1) << lane;
        patch->from[half] = from;
        for (int tap = 0; tap < TAPS; tap++, column += x->dilation)
            if (column >= 0 && column < x->in)
                patch->taps[lane / BLOCK] |= UINT64_C(1) << (lane % BLOCK * 4 + tap);
    }
    for (int row = 0; outputs && row < TAPS; row++) {
        int64_t at = patch->from[half] + (int64_t)row * y->dilation * x->in;
        patch->inside[half][row] = lanes_between(-at, (int64_t)y->in * x->in - at);
    }
    return outputs;
}

/* Only counts them if `patches` is NULL. */
static size_t list_patches(const struct conv_layout *layout, struct patch *patches)
{
    size_t count = 0;
    for (int32_t next = 0; next < layout->y.out * layout->x.out; count++) {
        struct patch patch = {0};
        size_t offset = (size_t)next;
        uint64_t outputs = 0;
        for (int half = 0; half < layout->x.stride; half++)
            outputs |= fill_half(layout, &patch, half, &next);
        patch.outlet = emitter_outlet(ORDER_PLAIN, outputs, offset);
        if (patches)
            patches[count] = patch;
    }
    return count;
}

static void pack_plane(const struct layer *layer, size_t plane, uint8_t flip,
                       struct plane_weights *weights, uint32_t *correction)
{
    struct plane_weights *packed = &weights[plane];
    for (size_t i = 0; i < TAPS * TAPS; i++) {
        int32_t weight = params_weight(&layer->weights, plane * TAPS * TAPS + i);
        int32_t own = CLAMP(weight, INT8_MIN, INT8_MAX);
        packed->rows[i / TAPS] |= (uint32_t)(uint8_t)own << 8 * (i % TAPS);
        packed->excess[i / TAPS] |= (uint32_t)(uint8_t)(weight - own) << 8 * (i % TAPS);
        weights[plane - plane % PLANES].exceeds[i / TAPS] |= weight != own;
        *correction += (uint32_t)weight * flip;
    }
}

static bool suits(const struct kernel_request *request)
{
    const struct layer *layer = request->layer;
    const struct window *w = &layer->window;
    return layer->type == LAYER_CONVOLUTION && !layer->pooling && w->kw == TAPS && w->kh == TAPS &&
           conv_is_depthwise(request->net, layer) && layer->channel_groups % PLANES == 0 &&
           w->sw <= MAX_STRIDE && w->dw <= MAX_DILATION && w->ph <= VECTOR &&
           conv_weights_within(&layer->weights, 2 * INT8_MAX);
}

bool avx512_depthwise(const struct kernel_request *request, struct kernel *kernel,
                      struct error *err)
{
    struct conv_axis y, x;
    if (!suits(request) || !conv_stageable_axes(request, &y, &x))
        return true;
    struct depthwise conv = {.layout = conv_planes(request, y, x, 1)};
    const size_t planes = (size_t)conv.layout.groups;
    conv.patch_count = list_patches(&conv.layout, NULL);
    conv.emitter_at = ROUND_UP(planes * sizeof(int32_t), VECTOR);
    uint64_t scratch_bytes =
        conv.emitter_at + emitter_scratch_bytes(request, conv.patch_count * planes);
    if (!conv_scratch_in_proportion(request,
                                    scratch_bytes + conv.patch_count * sizeof(struct patch)))
        return true;
    struct patch *patches = POOL_NEW(request->pool, struct patch, conv.patch_count, err);
    struct plane_weights *weights = POOL_NEW(request->pool, struct plane_weights, planes, err);
    uint32_t *corrections = POOL_NEW(request->pool, uint32_t, planes, err);
    if (!patches || !weights || !corrections)
        return false;
    list_patches(&conv.layout, patches);
    for (size_t plane = 0; plane < planes; plane++)
        pack_plane(request->layer, plane, conv.layout.flip, weights, &corrections[plane]);
    for (int i = 0; i < QUARTERS * VECTOR; i++)
        conv.picks[i / VECTOR][i % VECTOR] = (uint8_t)(i / 4 * x.stride + i % 4 * x.dilation);
    conv.patches = patches;
    conv.weights = weights;
    conv.corrections = corrections;
    *kernel = (struct kernel){run_depthwise, scratch_bytes, request->micro,
                              pool_copy(request->pool, &conv, sizeof conv, err)};
    return kernel->packed != NULL;
}
