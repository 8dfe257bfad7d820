/* A convolution at load: its tiling, and its weights as the chosen kernel reads them. */
#include "board/firmware/kernels/conv.h"

struct packer {
    struct pool *pool;
    struct dsp_conv *conv;
    const struct dsp_tiling *tiling;
    int32_t *window; /* the offset of each tap of a channel */
    int32_t window_taps, channel_bytes;
    struct error *err;
};

static int32_t all_rows(const struct dsp_tiling *t)
{
    return t->planes.groups * t->rows;
}

static bool fits_16_bits(const struct params *weights)
{
    if (weights->width == 1 && weights->zero > INT16_MIN / 2 && weights->zero < INT16_MAX / 2)
        return true;
    struct range range = EMPTY_RANGE;
    for (size_t i = 0; i < weights->count; i++)
        range = range_with(range, params_weight(weights, i));
    return range.low >= INT16_MIN && range.high <= INT16_MAX;
}

/* The weight of a deconvolution that a phase has at a tap; outside its kernel if there is none. */
static int32_t transposed_tap(const struct dsp_axis *axis, int32_t pad, int32_t phase, int32_t tap)
{
    return phase + pad - (tap + axis->origin) * axis->upsampling;
}

/* Gives each phase of a deconvolution a row of its own. */
static bool split_phases(struct packer *packer, const struct layer *layer)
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
                    int32_t i = transposed_tap(&p->y, w->ph, y_phase, y);
                    int32_t j = transposed_tap(&p->x, w->pw, x_phase, x), weight = 0;
                    if (i >= 0 && i < w->kh && j >= 0 && j < w->kw)
                        weight = params_weight(&layer->weights,
                                               (size_t)((kernel * w->kh + i) * w->kw + j));
                    store_le16(to, (uint16_t)(weight - INT16_MIN));
                }
            }
        }
    }
    return true;
}

static bool list_window(struct packer *packer)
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

static bool pack_dense(struct packer *packer)
{
    const struct dsp_tiling *t = packer->tiling;
    int32_t *to = POOL_NEW(packer->pool, int32_t, t->taps + 8, packer->err);
    packer->conv->offsets = to;
    for (int32_t c = 0; to && c < t->planes.channels; c++)
        for (int32_t tap = 0; tap < packer->window_taps; tap++)
            *to++ = c * packer->channel_bytes + packer->window[tap];
    if (!to || !packer->conv->corrections)
        return to != NULL;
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

/* A stream of the sparse kernel. Without `words` it is only counted. */
struct stream {
    uint32_t *words;
    size_t length, header;
    uint32_t flags;
    int32_t positive, negative; /* the sums of the open chunk's weights, both at least 0 */
    uint32_t correction;        /* of the row */
    uint8_t flip;
};

static void put_word(struct stream *stream, uint32_t word)
{
    if (stream->words)
        stream->words[stream->length] = word;
    stream->length++;
}

static void open_chunk(struct stream *stream, uint32_t flags)
{
    stream->header = stream->length++;
    stream->flags = flags;
    stream->positive = stream->negative = 0;
}

static void close_chunk(struct stream *stream)
{
    if (stream->length == stream->header + 1)
        put_word(stream, 0);
    int32_t start = INT16_MIN + UINT8_MAX * stream->negative;
    uint32_t count = (uint32_t)(stream->length - stream->header - 1);
    stream->correction += (uint32_t)(start + (stream->positive - stream->negative) * stream->flip);
    if (stream->words)
        stream->words[stream->header] =
            TWO_HALVES(count << CHUNK_COUNT_SHIFT | stream->flags, start);
}

static void put_weight(struct stream *stream, int32_t weight, int32_t offset)
{
    while (weight) {
        int32_t part = CLAMP(weight, -DSP_ENTRY_WEIGHT, DSP_ENTRY_WEIGHT), size = MAX(part, -part);
        if (stream->positive + stream->negative + size > DSP_CHUNK_WEIGHT) {
            close_chunk(stream);
            open_chunk(stream, CHUNK_ADDS);
        }
        *(part > 0 ? &stream->positive : &stream->negative) += size;
        put_word(stream, TWO_HALVES(offset, FOUR_BYTES(part)));
        weight -= part;
    }
}

static void put_row(const struct packer *packer, struct stream *stream, int32_t row, int32_t slab)
{
    const struct dsp_tiling *t = packer->tiling;
    const struct params weights = packer->conv->weights;
    int32_t first = row * t->taps + slab * t->slab_taps;
    int32_t end = MIN(first + t->slab_taps, (row + 1) * t->taps), taps = packer->window_taps;
    stream->correction = 0;
    for (int32_t index = first, channel = 0; index < end; channel += packer->channel_bytes) {
        for (int32_t tap = 0; tap < taps; tap++, index++) {
            int32_t weight = params_weight(&weights, (size_t)index);
            if (weight)
                put_weight(stream, weight, channel + packer->window[tap]);
        }
    }
    close_chunk(stream);
    if (stream->words)
        packer->conv->corrections[row] += stream->correction;
}

/* In the order in which a block reads them, so that the prefetcher sees one run for each batch. */
static size_t put_streams(const struct packer *packer, uint32_t *words)
{
    const struct dsp_tiling *t = packer->tiling;
    struct stream stream = {words, .flip = packer->conv->flip};
    int32_t pieces = DIVIDE_UP(t->rows, t->piece_rows), batches = DIVIDE_UP(t->rows, t->batch_rows);
    for (int32_t turn = 0; turn < t->planes.groups * batches * t->slabs; turn++) {
        int32_t slab = turn % t->slabs, batch = turn / t->slabs % batches;
        int32_t group = turn / t->slabs / batches, end = MIN((batch + 1) * t->batch_rows, t->rows);
        for (int32_t first = batch * t->batch_rows; first < end; first += t->piece_rows) {
            if (words)
                packer->conv->streams[(group * pieces + first / t->piece_rows) * t->slabs + slab] =
                    words + stream.length;
            for (int32_t row = first; row < MIN(first + t->piece_rows, end); row++) {
                open_chunk(&stream,
                           (slab ? CHUNK_ADDS : CHUNK_STARTS) | (row > first ? CHUNK_NEXT_ROW : 0));
                put_row(packer, &stream, group * t->rows + row, slab);
            }
            put_word(&stream, 0);
        }
    }
    return stream.length;
}

static bool pack_sparse(struct packer *packer)
{
    const struct dsp_tiling *t = packer->tiling;
    int32_t streams = t->planes.groups * DIVIDE_UP(t->rows, t->piece_rows) * t->slabs;
    packer->conv->streams = POOL_NEW(packer->pool, const uint32_t *, streams, packer->err);
    uint32_t *words = POOL_NEW(packer->pool, uint32_t, put_streams(packer, NULL) + 2, packer->err);
    return packer->conv->streams && words && put_streams(packer, words);
}

/* Writes a row's pairs if `pairs` is set, and counts them. A weight's partner is the next tap of
 * its phase, where that is the next pixel. */
static int32_t put_pairs(const struct packer *packer, int32_t row, struct tap_pair *pairs)
{
    const struct dsp_axis *x = &packer->tiling->planes.x;
    const struct params weights = packer->conv->weights;
    bool adjacent = x->dilation * x->phases == x->stride;
    int32_t count = 0, index = row * packer->tiling->taps, sum = 0;
    for (int32_t c = 0; c < packer->tiling->planes.channels; c++) {
        for (int32_t first = 0; first < packer->window_taps;
             first += x->kernel, index += x->kernel) {
            for (int32_t phase = 0; phase < x->phases; phase++) {
                for (int32_t j = phase; j < x->kernel; j += x->phases) {
                    int32_t low = params_weight(&weights, (size_t)(index + j)), high = 0;
                    if (!low)
                        continue;
                    int32_t offset = c * packer->channel_bytes + packer->window[first + j];
                    if (adjacent && (j += x->phases) < x->kernel)
                        high = params_weight(&weights, (size_t)(index + j));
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

static bool pack_pairs(struct packer *packer)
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
    size_t used = MIN(request->pool->size, DSP_PACKED_BYTES - (64 << 10));
    struct dsp_tiling_options options = {dsp_weights_of(layer), request->measures,
                                         DSP_PACKED_BYTES - used};
    struct dsp_tiling tiling;
    if (!fits_16_bits(&layer->weights) || !dsp_tiling_choose(request->net, layer, options, &tiling))
        return true;
    struct dsp_conv *conv = POOL_NEW(request->pool, struct dsp_conv, 1, err);
    if (!conv)
        return false;
    enum dtype dtype = layer_input(request->net, layer, 0)->dtype;
    uint8_t flip = tiling.method == DSP_PAIRS ? dsp_signed_flip(dtype) : dsp_unsigned_flip(dtype);
    *conv = (struct dsp_conv){tiling, flip, layer->weights};
    *kernel = (struct kernel){dsp_run_convolution, dsp_conv_scratch(&tiling).bytes, .packed = conv};

    struct packer packer = {request->pool, conv, &conv->tiling, .err = err};
    if ((tiling.method != DSP_DENSE || flip) &&
        !(conv->corrections = POOL_NEW(request->pool, uint32_t, all_rows(&tiling), err)))
        return false;
    if ((layer->type == LAYER_DECONVOLUTION && !split_phases(&packer, layer)) ||
        !list_window(&packer))
        return false;
    return tiling.method == DSP_DENSE    ? pack_dense(&packer)
           : tiling.method == DSP_SPARSE ? pack_sparse(&packer)
                                         : pack_pairs(&packer);
}
