/*
 * Depthwise convolution. Along pixels, each channel would pay for its own padding, phases and
 * loops, which on a small map is most of the work. Here a block's input rows are transposed as one
 * run, and the outputs of a column share their loads.
 */
#include "engine/kernels/channelwise/depthwise.h"

#include <string.h>

#include "engine/kernels/channelwise/blocks.h"
#include "engine/kernels/vector/conv.h"

enum {
    STAGED_BYTES = 20 << 10,
    RUN_BYTES = 8 << 10, /* of accumulators that are requantised together, unless rows are long */
    MAX_WORKER_BYTES = 1 << 26,
    LONG_ROW = 4 * BLOCK,
};

struct depthwise {
    const struct channelwise_loops *loops;
    struct shape in, out;
    struct window window;
    struct origin origin;
    int32_t blocks, bands, band_rows, run_rows;
    size_t accumulators_at, bytes_at, worker_bytes, starts_at, kept_at, band_kept_bytes;
    size_t block_words;
    const int16_t *weights;
};

static int32_t input_rows(const struct window *window, int32_t rows)
{
    return (rows - 1) * window->sh + (window->kh - 1) * window->dh + 1;
}

/* The last block is moved back, to be whole. */
static int32_t first_lane(const struct depthwise *layer, int32_t block)
{
    return MIN(block * layer->loops->lanes, layer->in.c - layer->loops->lanes);
}

static void stage_band(const struct block_worker *worker, const struct depthwise *layer,
                       int32_t channel, struct band band)
{
    const struct channelwise_loops *loops = layer->loops;
    const int32_t top = layer->origin.y + band.first * layer->window.sh;
    const int32_t rows = input_rows(&layer->window, band.rows);
    const int32_t first = CLAMP(-top, 0, rows), end = CLAMP(layer->in.h - top, first, rows);
    const size_t width = (size_t)layer->in.w, pixels = (size_t)(end - first) * width;
    const size_t row_bytes = width * (size_t)loops->lanes * sizeof(int16_t);
    memset(worker->scratch, 0, (size_t)first * row_bytes);
    if (pixels > 0) {
        size_t apart = shape_area(layer->in);
        const uint8_t *from =
            worker->call->in[0] + (size_t)channel * apart + (size_t)(top + first) * width;
        if (pixels < BLOCK) {
            loops->copy(from, apart, worker->scratch + layer->bytes_at, BLOCK, loops->lanes,
                        pixels);
            from = worker->scratch + layer->bytes_at;
            apart = BLOCK;
        }
        loops->interleave_halves(from, apart, pixels, worker->scratch + (size_t)first * row_bytes,
                                 call_input(worker->call, 0)->dtype);
    }
    memset(worker->scratch + (size_t)end * row_bytes, 0, (size_t)(rows - end) * row_bytes);
}

/* Rows past the last are made from whatever the scratch holds, and are never used. */
static void multiply_run(const struct block_worker *worker, const struct depthwise *layer,
                         int32_t block, int32_t first, int32_t count, int32_t *accumulators)
{
    const size_t lanes = (size_t)layer->loops->lanes;
    const size_t row_bytes = (size_t)(layer->window.sh * layer->in.w) * lanes * sizeof(int16_t);
    const int32_t *starts = (void *)((uint8_t *)worker->call->scratch + layer->starts_at);
    struct depthwise_rows rows = {
        worker->scratch + (size_t)first * row_bytes,
        layer->in.w,
        layer->out.w,
        layer->origin.x,
        layer->window,
        (const uint8_t *)(layer->weights + (size_t)block * layer->block_words),
        starts + first_lane(layer, block),
        accumulators};
    for (; count > 0; count -= DEPTHWISE_ROWS) {
        layer->loops->multiply_depthwise(&rows);
        rows.staged += DEPTHWISE_ROWS * row_bytes;
        rows.accumulators += DEPTHWISE_ROWS * (size_t)layer->out.w * lanes;
    }
}

/* A part is one block on one band of rows. */
static void run_part(void *workers, int index, int32_t part)
{
    struct block_worker *worker = (struct block_worker *)workers + index;
    const struct layer_call *call = worker->call;
    const struct depthwise *layer = call->kernel->packed;
    const int32_t lanes = layer->loops->lanes, block = part / layer->bands;
    const int32_t skipped = block * lanes - first_lane(layer, block);
    struct band band = {.first = part % layer->bands * layer->band_rows};
    band.rows = MIN(layer->band_rows, layer->out.h - band.first);
    int32_t *accumulators = (void *)(worker->scratch + layer->accumulators_at);
    if (call->measure)
        accumulators = (void *)((uint8_t *)call->scratch + layer->kept_at +
                                (size_t)part * layer->band_kept_bytes);
    if (worker->multiplies)
        stage_band(worker, layer, first_lane(layer, block), band);

    for (int32_t y = 0; y < band.rows; y += layer->run_rows) {
        const struct patch run = {
            band.first + y, 0, {1, MIN(layer->run_rows, band.rows - y), layer->out.w}};
        if (worker->multiplies)
            multiply_run(worker, layer, block, y, run.shape.h, accumulators);
        if (worker->narrows)
            blocks_emit(worker, accumulators, run,
                        (struct block_channels){block * lanes, lanes - skipped, skipped},
                        worker->scratch + layer->bytes_at);
        else
            blocks_measure(worker, accumulators, shape_area(run.shape));
        if (call->measure)
            accumulators += shape_area(run.shape) * (size_t)lanes;
    }
}

static void run_depthwise(struct layer_call *call)
{
    const struct depthwise *layer = call->kernel->packed;
    conv_scale_biases(call, (size_t)layer->out.c,
                      (void *)((uint8_t *)call->scratch + layer->starts_at));
    blocks_run(call, layer->loops, layer->worker_bytes, layer->blocks * layer->bands, run_part);
}

/* Returns the bytes of scratch, or more than any layer may have. */
static uint64_t lay_out(const struct kernel_request *request, struct depthwise *layer)
{
    const struct window *w = &layer->window;
    const uint64_t lanes = (uint64_t)layer->loops->lanes, vector = lanes * sizeof(int16_t);
    const uint64_t in_row = (uint64_t)layer->in.w * vector,
                   out_row = (uint64_t)layer->out.w * 2 * vector;
    /* The halo is staged again for every band, so a band is not thinner than twice that. */
    const int32_t halo = (w->kh - 1) * w->dh;
    const int32_t most = MAX(((int32_t)(STAGED_BYTES / in_row) - halo) / w->sh, 2 * halo / w->sh);
    layer->bands = DIVIDE_UP(layer->out.h, MAX(most, 1));
    layer->band_rows = ROUND_UP(DIVIDE_UP(layer->out.h, layer->bands), DEPTHWISE_ROWS);
    layer->bands = DIVIDE_UP(layer->out.h, layer->band_rows);
    layer->blocks = DIVIDE_UP(layer->in.c, layer->loops->lanes);
    layer->run_rows =
        MIN(ROUND_UP((int32_t)(RUN_BYTES / out_row) + 1, DEPTHWISE_ROWS), layer->band_rows);

    /* Moves of fewer than BLOCK pixels take that many. */
    const uint64_t run = (uint64_t)layer->run_rows * out_row + BLOCK * 2 * vector;
    uint64_t used = 0;
    scratch_reserve(&used, (uint64_t)input_rows(w, layer->band_rows) * in_row + BLOCK * vector);
    layer->accumulators_at = scratch_reserve(&used, run);
    if (used > MAX_WORKER_BYTES)
        return UINT64_MAX;
    layer->bytes_at = scratch_reserve(
        &used, lanes * odd_line_bytes((size_t)layer->run_rows * (size_t)layer->out.w));
    layer->worker_bytes = (size_t)used;
    used *= request->helped ? WORKERS : 1;
    layer->starts_at = scratch_reserve(&used, (uint64_t)layer->out.c * sizeof(int32_t));
    layer->kept_at = (size_t)used;
    const uint64_t kept = ROUND_UP((uint64_t)layer->band_rows * out_row, LINE);
    layer->band_kept_bytes = (size_t)kept;
    return request->measures
               ? used + kept * (uint64_t)layer->blocks * (uint64_t)layer->bands + BLOCK * 2 * vector
               : used;
}

static bool pack(const struct kernel_request *request, struct depthwise *layer, struct error *err)
{
    const struct window *w = &layer->window;
    const int32_t lanes = layer->loops->lanes, pairing = layer->loops->pairing;
    const int32_t together = depthwise_column_taps(w), padded = ROUND_UP(together, pairing);
    const int32_t column_vectors = w->kh / together * padded;
    layer->block_words = (size_t)w->kw * (size_t)column_vectors * (size_t)lanes;
    /* A smaller allocation would not be aligned for vectors. */
    const uint64_t count = MAX((uint64_t)layer->blocks * layer->block_words, POOL_ALIGNMENT);
    int16_t *weights = POOL_NEW(request->pool, int16_t, count, err);
    layer->weights = weights;
    for (int32_t i = 0; weights && i < layer->blocks * lanes; i++) {
        const int32_t lane = i % lanes;
        /* Paired taps share two vectors, with half of the block's channels in each. */
        int16_t *to = weights + (size_t)(i / lanes) * layer->block_words + lane * pairing;
        size_t source = (size_t)(first_lane(layer, i / lanes) + lane) * (size_t)(w->kh * w->kw);
        for (int32_t y = 0; y < w->kh; y++) {
            const int32_t tap = y % together;
            const int32_t place = y / together * padded + (tap == together - 1 ? padded - 1 : tap);
            for (int32_t x = 0; x < w->kw; x++)
                to[(x * column_vectors + place - place % pairing) * lanes + place % pairing] =
                    (int16_t)params_weight(&request->layer->weights, source++);
        }
    }
    return weights != NULL;
}

bool depthwise_convolution(const struct kernel_request *request,
                           const struct channelwise_loops *loops, struct kernel *kernel,
                           struct error *err)
{
    const struct layer *source = request->layer;
    const struct shape in = layer_input(request->net, source, 0)->shape;
    const struct shape out = layer_output(request->net, source, 0)->shape;
    if (source->type != LAYER_CONVOLUTION || source->pooling != POOLING_NONE ||
        in.c < loops->lanes || source->channel_groups != in.c || out.c != in.c ||
        !conv_weights_within(&source->weights, INT16_MAX))
        return true;
    /* Rows are summed four at a time, so the tile kernels do better on one or two long ones. */
    if (out.h <= DEPTHWISE_ROWS / 2 && out.w >= LONG_ROW)
        return true;
    struct depthwise layer = {loops, in, out, source->window,
                              arith_window_origin(&source->window, in)};
    const uint64_t scratch_bytes = lay_out(request, &layer);
    if (!conv_scratch_in_proportion(request, scratch_bytes))
        return true;
    if (!pack(request, &layer, err))
        return false;
    *kernel = (struct kernel){run_depthwise, scratch_bytes, request->micro,
                              pool_copy(request->pool, &layer, sizeof layer, err)};
    return kernel->packed != NULL;
}
