/* A convolution at load: its tiling, and its weights as the chosen kernel reads them. */
#include "board/firmware/kernels/conv_pack.h"

static int32_t all_rows(const struct dsp_tiling *t)
{
    return t->planes.groups * t->rows;
}

/* Gives each phase of a deconvolution a row of its own. */
static bool split_phases(struct dsp_packer *packer, const struct layer *layer)
{
    const struct dsp_planes *p = &packer->tiling->planes;
    const struct window *w = &layer->window;
    int32_t rows = all_rows(packer->tiling), phases = dsp_output_phases(p);
    size_t count = (size_t)rows * (size_t)packer->tiling->taps;
    uint8_t *to = pool_alloc(packer->pool, count, sizeof(int16_t), packer->err);
    if (!to)
        return false;
    packer->conv->weights = (struct params){to, count, sizeof(int16_t), .zero = -INT16_MIN};
    for (int32_t row = 0; row < rows; row++) {
        int32_t y_phase = row % phases / p->x.upsampling, x_phase = row % p->x.upsampling;
        int32_t kernel = row / phases * p->channels;
        for (int32_t c = 0; c < p->channels; c++, kernel++) {
            for (int32_t y = 0; y < p->y.kernel; y++) {
                for (int32_t x = 0; x < p->x.kernel; x++, to += sizeof(int16_t)) {
                    int32_t i = conv_stored_tap(layer, &p->y, w->kh, w->ph, y_phase, y);
                    int32_t j = conv_stored_tap(layer, &p->x, w->kw, w->pw, x_phase, x), weight = 0;
                    if (i != NO_WEIGHT && j != NO_WEIGHT)
                        weight = params_weight(&layer->weights, (kernel * w->kh + i) * w->kw + j);
                    store_le16(to, (uint16_t)(weight - INT16_MIN));
                }
            }
        }
    }
    return true;
}

static bool list_window(struct dsp_packer *packer)
{
    const struct dsp_tiling *t = packer->tiling;
    const struct dsp_planes *p = &t->planes;
    struct dsp_strides strides = {t->plane_bytes, 1, p->pitch};
    if (t->runs == 1)
        strides.plane_bytes = t->run_bytes;
    else if (t->runs > 1)
        strides = (struct dsp_strides){t->runs * t->run_bytes, dsp_row_step(&p->y), t->run_bytes};
    packer->channel_bytes = strides.plane_bytes * p->y.phases * p->x.phases;
    packer->window_taps = p->y.kernel * p->x.kernel;
    int32_t *to = packer->window =
        POOL_NEW(packer->pool, int32_t, packer->window_taps, packer->err);
    for (int32_t i = 0; to && i < p->y.kernel; i++)
        for (int32_t j = 0; j < p->x.kernel; j++)
            *to++ = dsp_tap_offset(p, strides, i, j);
    return to != NULL;
}

int32_t *dsp_list_offsets(const struct dsp_packer *packer, struct pool *pool, int32_t count)
{
    int32_t *offsets = POOL_NEW(pool, int32_t, count + 8, packer->err), *to = offsets;
    for (int32_t channel = 0; to && to < offsets + count; channel += packer->channel_bytes)
        for (int32_t tap = 0; tap < packer->window_taps; tap++)
            *to++ = channel + packer->window[tap];
    return offsets;
}

static bool pack_dense(struct dsp_packer *packer)
{
    const struct dsp_tiling *t = packer->tiling;
    packer->conv->offsets = dsp_list_offsets(packer, packer->pool, t->taps);
    if (!packer->conv->offsets || !packer->conv->corrections)
        return packer->conv->offsets != NULL;
    const struct params weights = packer->conv->weights;
    size_t index = 0;
    for (int32_t row = 0; row < all_rows(t); row++) {
        uint32_t sum = 0;
        for (size_t end = index + (size_t)t->taps; index < end; index++)
            sum += (uint32_t)params_weight(&weights, index);
        packer->conv->corrections[row] = sum * packer->conv->flip;
    }
    return true;
}

/* Writes a row's pairs if `pairs` is set, and counts them. A weight's partner is the next tap of
 * its phase, where that is the next pixel. */
static int32_t put_pairs(const struct dsp_packer *packer, int32_t row, struct tap_pair *pairs)
{
    const struct conv_axis *x = &packer->tiling->planes.x;
    const struct params weights = packer->conv->weights;
    bool adjacent = x->dilation * x->phases == x->stride;
    int32_t count = 0, index = row * packer->tiling->taps, sum = 0;
    for (int32_t c = 0; c < packer->tiling->planes.channels; c++) {
        for (int32_t first = 0; first < packer->window_taps;
             first += x->kernel, index += x->kernel) {
            for (int32_t phase = 0; phase < x->phases; phase++) {
                for (int32_t j = phase; j < x->kernel; j += x->phases) {
                    int32_t low = params_weight(&weights, index + j), high = 0;
                    if (!low)
                        continue;
                    int32_t offset = c * packer->channel_bytes + packer->window[first + j];
                    if (adjacent && (j += x->phases) < x->kernel)
                        high = params_weight(&weights, index + j);
                    if (pairs)
                        pairs[count] = (struct tap_pair){TWO_HALVES(low, high), offset};
                    sum += low + high;
                    count++;
                }
            }
        }
    }
    if (pairs)
        packer->conv->corrections[row] = (uint32_t)(-sum * packer->conv->flip);
    return MAX(count, 1);
}

static bool pack_pairs(struct dsp_packer *packer)
{
    int32_t rows = all_rows(packer->tiling);
    int32_t *first = POOL_NEW(packer->pool, int32_t, rows + 1, packer->err);
    for (int32_t row = 0; first && row < rows; row++)
        first[row + 1] = first[row] + put_pairs(packer, row, NULL);
    struct tap_pair *pairs =
        first ? POOL_NEW(packer->pool, struct tap_pair, first[rows], packer->err) : NULL;
    for (int32_t row = 0; pairs && row < rows; row++)
        put_pairs(packer, row, pairs + first[row]);
    packer->conv->first_pairs = first;
    packer->conv->pairs = pairs;
    return pairs != NULL;
}

bool dsp_choose_convolution(const struct kernel_request *request, struct kernel *kernel,
                            struct error *err)
{
    const struct layer *layer = request->layer;
    size_t room = DSP_PLAN_BYTES - MIN(request->pool->size, DSP_PLAN_BYTES - (64 << 10));
    struct dsp_tiling_options options = {dsp_weights_of(layer), request->measures, room};
    struct dsp_tiling tiling;
    if (!dsp_tiling_choose(request->net, layer, options, &tiling))
        return true;
    struct dsp_conv *conv = POOL_NEW(request->pool, struct dsp_conv, 1, err);
    if (!conv)
        return false;
    enum dtype dtype = layer_input(request->net, layer, 0)->dtype;
    uint8_t flip = tiling.method == DSP_PAIRS ? dsp_signed_flip(dtype) : dsp_unsigned_flip(dtype);
    *conv = (struct dsp_conv){tiling, flip, layer->weights};
    *kernel = (struct kernel){dsp_run_convolution, dsp_conv_scratch(&tiling).bytes, .packed = conv};

    struct dsp_packer packer = {request->pool, conv, &conv->tiling, .err = err};
    if ((tiling.method != DSP_DENSE || flip) &&
        !(conv->corrections = POOL_NEW(request->pool, uint32_t, all_rows(&tiling), err)))
        return false;
    if ((layer->type == LAYER_DECONVOLUTION && !split_phases(&packer, layer)) ||
        !list_window(&packer))
        return false;
    return tiling.method == DSP_DENSE    ? pack_dense(&packer)
           : tiling.method == DSP_SPARSE ? dsp_pack_sparse(&packer)
                                         : pack_pairs(&packer);
}
