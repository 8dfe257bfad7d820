/* Pooling over staged planes, and over whole channels. */
#include <string.h>

#include "board/firmware/kernels/drivers.h"

struct pooler {
    struct dsp_pooling tiling;
    int32_t *columns, *rows; /* a maximum's taps along each axis */
    struct tap_pair *pairs;  /* an average's */
};

static void greatest_of(uint8_t *to, const uint8_t *from, const int32_t *offsets, int32_t count,
                        int32_t pixels)
{
    const uint8_t *so_far = from + offsets[0];
    for (int32_t i = 1; i < count || so_far != to; i++, so_far = to)
        dsp_greater(to, so_far, from + offsets[MIN(i, count - 1)], (pixels + 7) >> 3);
}

/* Along the rows of each y phase into a plane of its own, and then down those. */
static void take_maxima(const struct pooler *pooler, uint8_t *memory, int32_t rows, uint8_t *out)
{
    const struct dsp_planes *p = &pooler->tiling.planes;
    int32_t bytes = pooler->tiling.plane_bytes;
    uint8_t *along = memory + p->count * bytes;
    for (int32_t phase = 0; phase < p->y.phases; phase++)
        greatest_of(along + phase * bytes, memory + phase * p->x.phases * bytes, pooler->columns,
                    p->x.kernel, dsp_run_pixels(p, rows + p->y.halo));
    greatest_of(out, along, pooler->rows, p->y.kernel, dsp_run_pixels(p, rows));
}

/* The sums are of unsigned elements, and the reciprocal is close enough to round each of them
 * right. */
static void take_averages(const struct pooler *pooler, const uint8_t *memory, int32_t rows,
                          uint8_t *out)
{
    const struct dsp_planes *p = &pooler->tiling.planes;
    int32_t taps = p->y.kernel * p->x.kernel, pixels = dsp_run_pixels(p, rows);
    struct narrowing_words words = {(int32_t)(UINT32_MAX / (uint32_t)taps + 1),
                                    TWO_HALVES(510, 510), TWO_HALVES(1, 1)};
    for (int32_t at = 0; at < pixels; at += DSP_PIECE) {
        int octets = (MIN(pixels - at, DSP_PIECE) + 7) >> 3;
        dsp_sum_pairs(dsp_l1()->acc, pooler->pairs, taps, memory + at, octets, 128 * taps);
        dsp_narrow(out + at, 0, dsp_l1()->acc, &words, octets, 1);
    }
}

static void run_windows(struct layer_call *call)
{
    const struct pooler *pooler = call->kernel->packed;
    const struct dsp_pooling *t = &pooler->tiling;
    const struct dsp_planes *p = &t->planes;
    enum dtype dtype = call_input(call, 0)->dtype;
    /* A maximum pads with the least element, and an average with 0. */
    uint8_t flip = pooler->pairs ? dsp_signed_flip(dtype) : dsp_unsigned_flip(dtype);
    struct dsp_stage stage = {p, t->resident ? dsp_l1()->pixels.bytes : dsp_l2(), t->plane_bytes,
                              .flip = flip, .padding = pooler->pairs ? flip : 0};
    dsp_stage_begin(&stage);
    uint8_t *bytes = stage.memory + (p->count + p->y.phases) * t->plane_bytes;
    struct dsp_rows out = {call->out[0], p->x.out, bytes, p->pitch, p->x.out};
    for (int32_t c = 0; c < p->groups; c++) {
        for (int32_t first = 0; first < p->y.out; first += t->band_rows) {
            out.count = MIN(t->band_rows, p->y.out - first);
            dsp_stage_band(&stage, call->in[0] + c * p->y.in * p->x.in, first, out.count);
            if (pooler->pairs)
                take_averages(pooler, stage.memory, out.count, bytes);
            else
                take_maxima(pooler, stage.memory, out.count, bytes);
            dsp_move(&out, 1, dsp_unsigned_flip(dtype));
            out.to += out.count * p->x.out;
        }
    }
}

static void run_global_maximum(struct layer_call *call)
{
    const struct tensor *input = call_input(call, 0);
    size_t area = shape_area(input->shape);
    for (size_t c = 0; c < (size_t)input->shape.c; c++)
        call->out[0][c] =
            (uint8_t)dsp_element_range(call->in[0] + c * area, area, input->dtype).high;
}

/* A sum is a dot product with ones, which serve as either operand. */
static void accumulate_average(const struct layer_call *call, size_t part, int32_t *acc)
{
    (void)part;
    const struct tensor *input = call_input(call, 0);
    int area = (int)shape_area(input->shape), whole = area & ~7;
    int32_t multiplier = arith_average_multiplier((size_t)area);
    uint8_t *ones = memset(dsp_l1()->spare.bytes, 1, DSP_SPARE_BYTES);
    const uint8_t *in = call->in[0];
    for (int32_t c = 0; c < input->shape.c; c++, in += area) {
        int32_t sum = 0;
        for (int at = 0; at < whole; at += DSP_SPARE_BYTES) {
            int octets = MIN(whole - at, DSP_SPARE_BYTES) >> 3;
            sum += input->dtype == DTYPE_S8 ? dsp_dot(ones, (const int8_t *)in + at, octets)
                                            : dsp_dot(in + at, (const int8_t *)ones, octets);
        }
        for (int i = whole; i < area; i++)
            sum += element_value(input->dtype, in[i]);
        acc[c] = sum * multiplier;
    }
}

static void run_global_average(struct layer_call *call)
{
    dsp_run_in_parts(call, accumulate_average, 1);
}

static bool list_taps(struct pool *pool, enum pooling kind, struct pooler *pooler,
                      struct error *err)
{
    const struct dsp_planes *p = &pooler->tiling.planes;
    struct dsp_strides strides = {pooler->tiling.plane_bytes, 1, p->pitch};
    if (kind == POOLING_AVERAGE) {
        struct tap_pair *pair = POOL_NEW(pool, struct tap_pair, p->y.kernel * p->x.kernel, err);
        pooler->pairs = pair;
        for (int32_t i = 0; pair && i < p->y.kernel; i++)
            for (int32_t j = 0; j < p->x.kernel; j++)
                *pair++ = (struct tap_pair){1, dsp_tap_offset(p, strides, i, j)};
        return pair != NULL;
    }
    if (!(pooler->columns = POOL_NEW(pool, int32_t, p->x.kernel + p->y.kernel, err)))
        return false;
    pooler->rows = pooler->columns + p->x.kernel;
    for (int32_t j = 0; j < p->x.kernel; j++)
        pooler->columns[j] = dsp_tap_offset(p, strides, 0, j);
    struct dsp_planes along = *p;
    along.x.phases = 1;
    for (int32_t i = 0; i < p->y.kernel; i++)
        pooler->rows[i] = dsp_tap_offset(&along, strides, i, 0);
    return true;
}

bool dsp_choose_pooling(const struct kernel_request *request, struct kernel *kernel,
                        struct error *err)
{
    const struct layer *layer = request->layer;
    struct dsp_pooling tiling;
    if (layer->window.kw == 0 && layer->pooling == POOLING_AVERAGE) {
        kernel->run = run_global_average;
    } else if (layer->window.kw == 0 && dsp_keeps_type(request->net, layer)) {
        kernel->run = run_global_maximum;
    } else if (dsp_pooling_of(request->net, layer, &tiling)) {
        struct pooler *pooler = POOL_NEW(request->pool, struct pooler, 1, err);
        if (!pooler)
            return false;
        pooler->tiling = tiling;
        *kernel = (struct kernel){run_windows, .packed = pooler};
        return list_taps(request->pool, layer->pooling, pooler, err);
    }
    return true;
}
