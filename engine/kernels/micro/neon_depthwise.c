/*
 * Depthwise convolution, with vectors along channels. Along pixels, each channel would pay for its
 * own padding, phases and loops, which on a small map is most of the work. Here eight channels are
 * transposed into one plane of 16-bit vectors, where any window is only a list of offsets.
 */
#include "engine/kernels/micro/neon_depthwise.h"

#include "engine/kernels/micro/neon.h"
#include "engine/kernels/vector/bytes16.h"
#include "engine/kernels/vector/conv.h"
#include "engine/kernels/vector/parts.h"

enum {
    CHANNELS = 8,
    AT_ONCE = 4, /* outputs */
    STAGED_PIXELS = 1400,
    RUN_PIXELS = 64, /* that are requantised together, unless a row has more */
};

struct depthwise {
    struct shape in, out;
    struct window window;
    struct origin origin;
    int32_t pitch, band_rows, bands, blocks, run_rows;
    size_t sums_at, bytes_at, worker_bytes, kept_at, band_kept_bytes;
    const int16_t *weights;  /* by block, tap and channel */
    const uint32_t *offsets; /* by tap, in bytes */
};

struct pass {
    const struct layer_call *call;
    const struct depthwise *layer;
    bool multiplies, narrows;
    int32_t ratio;
    struct narrower narrower;
    struct range seen[WORKERS];
};

static int32_t input_rows(const struct depthwise *layer, int32_t rows)
{
    return (rows - 1) * layer->window.sh + (layer->window.kh - 1) * layer->window.dh + 1;
}

/* The last block is moved back, to be whole. */
static int32_t first_channel(const struct depthwise *layer, int32_t block)
{
    return MIN(block * CHANNELS, layer->in.c - CHANNELS);
}

/* Both halves, each as eight rows of eight bytes. */
ALWAYS_INLINE void transpose(uint8x16_t v[CHANNELS])
{
    UNROLLED for (int i = 0; i < CHANNELS; i += 2)
    {
        uint8x16x2_t pair = vtrnq_u8(v[i], v[i + 1]);
        v[i] = pair.val[0];
        v[i + 1] = pair.val[1];
    }
    UNROLLED for (int k = 0; k < 4; k++)
    {
        int i = k / 2 * 4 + k % 2;
        uint16x8x2_t pair = vtrnq_u16((uint16x8_t)v[i], (uint16x8_t)v[i + 2]);
        v[i] = (uint8x16_t)pair.val[0];
        v[i + 2] = (uint8x16_t)pair.val[1];
    }
    UNROLLED for (int i = 0; i < 4; i++)
    {
        uint32x4x2_t pair = vtrnq_u32((uint32x4_t)v[i], (uint32x4_t)v[i + 4]);
        v[i] = (uint8x16_t)pair.val[0];
        v[i + 4] = (uint8x16_t)pair.val[1];
    }
}

/* Writes up to 15 pixels too many. */
ALWAYS_INLINE void stage_row(const uint8_t *row, size_t area, int32_t width, const uint8_t *end,
                             int16_t *to, bool is_signed)
{
    for (int32_t x = 0; x < width; x += BLOCK) {
        uint8x16_t v[CHANNELS];
        const uint8_t *from = row + x;
        if ((size_t)(end - from) >= (CHANNELS - 1) * area + BLOCK) {
            UNROLLED for (int c = 0; c < CHANNELS; c++)
            {
                v[c] = vld1q_u8(from);
                STEP(from, c < CHANNELS - 1 ? area : 0);
            }
        } else {
            uint8_t copy[CHANNELS][BLOCK];
            for (size_t c = 0; c < CHANNELS; c++)
                bytes_store(copy[c], bytes_load_before(end, from, c * area));
            UNROLLED for (int c = 0; c < CHANNELS; c++) v[c] = vld1q_u8(copy[c]);
        }
        transpose(v);
        UNROLLED for (int i = 0; i < BLOCK; i++)
        {
            if (i == CHANNELS && x + CHANNELS >= width)
                break;
            uint8x8_t bytes = i < CHANNELS ? vget_low_u8(v[i]) : vget_high_u8(v[i - CHANNELS]);
            vst1q_s16(to, is_signed ? vmovl_s8((int8x8_t)bytes) : (int16x8_t)vmovl_u8(bytes));
            STEP(to, CHANNELS);
        }
    }
}

static int16_t *stage_zeros(int16_t *to, int32_t pixels)
{
    for (; pixels > 0; pixels--) {
        vst1q_s16(to, vdupq_n_s16(0));
        STEP(to, CHANNELS);
    }
    return to;
}

static void stage_band(const struct pass *pass, int32_t channel, struct band band, int16_t *to)
{
    const struct depthwise *layer = pass->layer;
    const struct shape in = layer->in;
    const uint8_t *planes = pass->call->in[0] + (size_t)channel * shape_area(in),
                  *end = pass->call->in[0] + shape_count(in);
    const bool is_signed = call_input(pass->call, 0)->dtype == DTYPE_S8;
    const int32_t top = layer->origin.y + band.first * layer->window.sh,
                  bottom = top + input_rows(layer, band.rows);
    /* A row's padding on the right is also the next one's on the left. */
    to = stage_zeros(to, -layer->origin.x);
    for (int32_t y = top; y < bottom; y++) {
        int32_t width = y >= 0 && y < in.h ? in.w : 0;
        if (width && is_signed)
            stage_row(planes + y * in.w, shape_area(in), width, end, to, true);
        else if (width)
            stage_row(planes + y * in.w, shape_area(in), width, end, to, false);
        to = stage_zeros(to + width * CHANNELS, layer->pitch - width);
    }
}

/* Writes up to three pixels too many. */
ALWAYS_INLINE void multiply_row(const struct depthwise *layer, const int16_t *staged,
                                const int16_t *weights, const int32_t *biases, int32_t *to,
                                int32_t taps)
{
    const size_t step = (size_t)layer->window.sw * CHANNELS;
    const uint32_t *offsets = layer->offsets;
    const int32x4_t low = vld1q_s32(biases), high = vld1q_s32(biases + 4);
    for (int32_t x = layer->out.w; x > 0; x -= AT_ONCE, staged += AT_ONCE * step) {
        int32x4_t sums[2 * AT_ONCE];
        UNROLLED for (int i = 0; i < 2 * AT_ONCE; i++) sums[i] = i % 2 ? high : low;
        const int16_t *next = weights;
        _Pragma("GCC unroll 9") for (int32_t tap = 0; tap < taps; tap++)
        {
            int16x8_t weight = vld1q_s16(next);
            STEP(next, CHANNELS);
            const uint8_t *from = (const uint8_t *)staged + offsets[tap];
            UNROLLED for (int i = 0; i < AT_ONCE; i++)
            {
                int16x8_t pixel =
                    (int16x8_t)load_stepping(&from, i < AT_ONCE - 1 ? step * sizeof *staged : 0);
                sums[2 * i] = vmlal_s16(sums[2 * i], vget_low_s16(pixel), vget_low_s16(weight));
                sums[2 * i + 1] =
                    vmlal_s16(sums[2 * i + 1], vget_high_s16(pixel), vget_high_s16(weight));
            }
        }
        UNROLLED for (int i = 0; i < 2 * AT_ONCE; i++)
        {
            vst1q_s32(to, sums[i]);
            STEP(to, 4);
        }
    }
}

/* From pixels of eight channels back to planes; those before `skipped` belong to another block. */
static void emit(const uint8_t *bytes, size_t count, uint8_t *out, size_t area, int32_t skipped)
{
    for (size_t c = (size_t)skipped; (count < BLOCK || skipped) && c < CHANNELS; c++)
        for (size_t i = 0; i < count; i++)
            out[c * area + i] = bytes[i * CHANNELS + c];
    for (size_t done = 0; count >= BLOCK && !skipped && done < count; done += BLOCK) {
        size_t at = MIN(done, count - BLOCK);
        uint8x16_t v[CHANNELS];
        UNROLLED for (int i = 0; i < CHANNELS; i++) v[i] = vcombine_u8(
            vld1_u8(bytes + (at + i) * CHANNELS), vld1_u8(bytes + (at + i + CHANNELS) * CHANNELS));
        transpose(v);
        UNROLLED for (int c = 0; c < CHANNELS; c++) vst1q_u8(out + c * area + at, v[c]);
    }
}

static void multiply_rows(const struct depthwise *layer, int32_t block, const int16_t *staged,
                          const int32_t *biases, int32_t *sums, int32_t rows)
{
    int32_t taps = layer->window.kh * layer->window.kw;
    const int16_t *weights = layer->weights + block * taps * CHANNELS;
    for (; rows > 0; rows--, sums += layer->out.w * CHANNELS,
                     staged += layer->window.sh * layer->pitch * CHANNELS) {
        if (taps == 9)
            multiply_row(layer, staged, weights, biases, sums, 9);
        else
            multiply_row(layer, staged, weights, biases, sums, taps);
    }
}

static void run_part(void *context, int worker, int32_t part)
{
    struct pass *pass = context;
    const struct layer_call *call = pass->call;
    const struct depthwise *layer = pass->layer;
    const int32_t block = part / layer->bands, channel = first_channel(layer, block);
    struct band band = {.first = part % layer->bands * layer->band_rows};
    band.rows = MIN(layer->band_rows, layer->out.h - band.first);
    uint8_t *scratch = (uint8_t *)call->scratch + (size_t)worker * layer->worker_bytes,
            *bytes = scratch + layer->bytes_at;
    int32_t *sums = (void *)(call->measure ? (uint8_t *)call->scratch + layer->kept_at +
                                                 (size_t)part * layer->band_kept_bytes
                                           : scratch + layer->sums_at);
    int32_t biases[CHANNELS];
    for (int32_t c = 0; c < CHANNELS; c++)
        biases[c] = scaled_bias(call->layer, (size_t)(channel + c), pass->ratio);
    if (pass->multiplies)
        stage_band(pass, channel, band, (void *)scratch);

    for (int32_t y = 0; y < band.rows; y += layer->run_rows) {
        int32_t rows = MIN(layer->run_rows, band.rows - y);
        size_t count = (size_t)(rows * layer->out.w) * CHANNELS;
        if (pass->multiplies)
            multiply_rows(layer, block,
                          (const int16_t *)(void *)scratch +
                              y * layer->window.sh * layer->pitch * CHANNELS,
                          biases, sums, rows);
        if (pass->narrows) {
            narrow_pixels(&pass->narrower, sums, ROUND_UP(count, BLOCK),
                          bytes + y * layer->out.w * CHANNELS);
        } else {
            memcpy(sums + count, sums + count - CHANNELS,
                   CHANNELS * sizeof *sums); /* fills the block */
            micro_neon.measure(sums, NULL, DIVIDE_UP(count, BLOCK), &pass->seen[worker]);
        }
        sums += call->measure ? count : 0;
    }
    size_t area = shape_area(layer->out);
    if (pass->narrows)
        emit(bytes, (size_t)(band.rows * layer->out.w),
             call->out[0] + (size_t)channel * area + band.first * layer->out.w, area,
             block * CHANNELS - channel);
}

static void run_depthwise(struct layer_call *call)
{
    const struct depthwise *layer = call->kernel->packed;
    struct pass pass = {call,
                        layer,
                        true,
                        false,
                        bias_ratio(call->layer, call->acc_q),
                        .seen = {EMPTY_RANGE, EMPTY_RANGE}};
    if (call->measure) {
        parts_run(call, layer->blocks * layer->bands, false, run_part, &pass);
        call_set_range(call, range_joined(pass.seen[0], pass.seen[1]));
        pass.multiplies = false;
    }
    pass.narrows = true;
    pass.narrower = narrower_for(call);
    parts_run(call, layer->blocks * layer->bands, call->measure, run_part, &pass);
}

static bool suits(const struct net *net, const struct layer *layer)
{
    int32_t channels = layer_input(net, layer, 0)->shape.c;
    if (layer->type != LAYER_CONVOLUTION || layer->pooling != POOLING_NONE || channels < CHANNELS ||
        layer->channel_groups != channels || layer_output(net, layer, 0)->shape.c != channels)
        return false;
    for (size_t i = 0; i < layer->weights.count; i++)
        if (params_weight(&layer->weights, i) != (int16_t)params_weight(&layer->weights, i))
            return false;
    return true;
}

/* Returns the bytes of scratch, or more than any layer may have. */
static uint64_t lay_out(const struct kernel_request *request, struct depthwise *layer)
{
    const struct window *w = &layer->window;
    int32_t reach = (layer->out.w - 1) * w->sw + (w->kw - 1) * w->dw + 1;
    layer->pitch = layer->in.w + MAX(-layer->origin.x, reach + layer->origin.x - layer->in.w);
    int32_t halo = (w->kh - 1) * w->dh,
            most = MAX((STAGED_PIXELS / layer->pitch - halo) / w->sh, 2 * halo / w->sh);
    layer->bands = DIVIDE_UP(layer->out.h, MAX(most, 1));
    layer->band_rows = DIVIDE_UP(layer->out.h, layer->bands);
    layer->bands = DIVIDE_UP(layer->out.h, layer->band_rows);
    layer->blocks = DIVIDE_UP(layer->in.c, CHANNELS);
    layer->run_rows = MAX(RUN_PIXELS / layer->out.w, 1);

    uint64_t staged = (uint64_t)input_rows(layer, layer->band_rows) * layer->pitch + w->pw +
                      AT_ONCE * w->sw + BLOCK;
    uint64_t band = (uint64_t)layer->band_rows * layer->out.w + AT_ONCE;
    uint64_t kept = ROUND_UP(band * CHANNELS * sizeof(int32_t), 64);
    uint64_t sums_at = ROUND_UP(staged * CHANNELS * sizeof(int16_t), 64);
    uint64_t worker = sums_at + kept + ROUND_UP(band * CHANNELS, 64);
    layer->sums_at = (size_t)sums_at;
    layer->bytes_at = (size_t)(sums_at + kept);
    layer->worker_bytes = (size_t)worker;
    layer->kept_at = (size_t)worker * (request->helped ? WORKERS : 1);
    layer->band_kept_bytes = (size_t)kept;
    if (worker > 1 << 26)
        return UINT64_MAX;
    return layer->kept_at + (request->measures ? kept * layer->blocks * layer->bands : 0);
}

bool neon_choose_kernel(const struct kernel_request *request, struct kernel *kernel,
                        struct error *err)
{
    const struct layer *source = request->layer;
    if (!suits(request->net, source))
        return vector_choose_kernel(request, kernel, err);
    const struct window *w = &source->window;
    struct shape in = layer_input(request->net, source, 0)->shape;
    struct depthwise layer = {in, layer_output(request->net, source, 0)->shape, *w,
                              window_origin(w, in)};
    uint64_t scratch_bytes = lay_out(request, &layer);
    if (!conv_scratch_in_proportion(request, scratch_bytes))
        return vector_choose_kernel(request, kernel, err);

    int32_t taps = w->kh * w->kw;
    int16_t *weights =
        POOL_NEW(request->pool, int16_t, (uint64_t)layer.blocks * taps * CHANNELS, err);
    uint32_t *offsets = POOL_NEW(request->pool, uint32_t, taps, err);
    if (!weights || !offsets)
        return false;
    for (int32_t tap = 0; tap < taps; tap++)
        offsets[tap] =
            (uint32_t)(tap / w->kw * w->dh * layer.pitch + tap % w->kw * w->dw) * sizeof(int16x8_t);
    for (int32_t i = 0; i < layer.blocks * taps * CHANNELS; i++) {
        int32_t channel = first_channel(&layer, i / CHANNELS / taps) + i % CHANNELS;
        weights[i] = (int16_t)params_weight(&source->weights,
                                            (size_t)(channel * taps + i / CHANNELS % taps));
    }
    layer.weights = weights;
    layer.offsets = offsets;
    *kernel = (struct kernel){run_depthwise, scratch_bytes, request->micro,
                              pool_copy(request->pool, &layer, sizeof layer, err)};
    return kernel->packed != NULL;
}
