/* A convolution at load: its tiling, and its weights as the chosen kernel reads them. */
#include "board/firmware/kernels/conv_pack.h"

static int32_t all_rows(const struct dsp_tiling *t)
{
    return t->planes.groups * t->rows;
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

static uint32_t row_sum(const struct dsp_packer *packer, int32_t row)
{
    const struct dsp_tiling *t = packer->tiling;
    uint16_t split[1024];
    uint32_t sum = 0;
    for (int32_t first = 0, count; first < t->taps; first += count) {
        struct params weights = packer->conv->weights;
        int32_t index = row * t->taps + first;
        count = MIN(t->taps - first, (int32_t)COUNT_OF(split));
        if (t->splits_strips) {
            dsp_split_row(packer->conv, packer->layer, row, first, count, split);
            weights.data = (const uint8_t *)split;
            index = 0;
        }
        for (int32_t end = index + count; index < end; index++)
            sum += (uint32_t)params_weight(&weights, (size_t)index);
    }
    return sum;
}

static bool pack_dense(struct dsp_packer *packer)
{
    struct dsp_conv *conv = packer->conv;
    conv->offsets = dsp_list_offsets(packer, packer->pool, packer->tiling->taps);
    for (int32_t row = 0; conv->corrections && row < all_rows(packer->tiling); row++)
        conv->corrections[row] = row_sum(packer, row) * conv->flip;
    return conv->offsets != NULL;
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

    struct dsp_packer packer = {request->pool, layer, conv, &conv->tiling, .err = err};
    if ((tiling.method != DSP_DENSE || flip) &&
        !(conv->corrections = POOL_NEW(request->pool, uint32_t, all_rows(&tiling), err)))
        return false;
    if (!list_window(&packer) || (layer->type == LAYER_DECONVOLUTION && !dsp_split_phases(&packer)))
        return false;
    return tiling.method == DSP_DENSE    ? pack_dense(&packer)
           : tiling.method == DSP_SPARSE ? dsp_pack_sparse(&packer)
                                         : pack_pairs(&packer);
}
