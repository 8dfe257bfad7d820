/* The loops of a convolution: groups, bands, batches of rows, tiles, slabs, rows. */
#include "base/endian.h"
#include "engine/kernels/vector/conv.h"

/* To measure the range, a first pass keeps every accumulator and a second narrows them. */
enum pass { PASS_WHOLE, PASS_MEASURE, PASS_NARROW };

enum { PREFETCH_BYTES = 3072 };

struct run_state {
    struct layer_call *call; /* a copy, with this worker's scratch */
    const int32_t *all_starts;
    uint8_t *store;
    int32_t staged; /* the group and band that the scratch holds */
    const struct packed_conv *conv;
    const struct microkernels *micro;
    enum pass pass;

    struct narrower narrower;
    struct range seen;
    int32_t *stored; /* the next tile's place among the kept accumulators */

    /* The batch in hand. */
    const uint32_t *streams;
    int32_t rows;
    const int32_t *starts;
    const int32_t *valid;
    uint8_t *bytes; /* where its first row's go */
    size_t bytes_apart, pixels;
};

struct tile {
    size_t first, blocks;
    int32_t *accumulators;
    size_t apart; /* from one row's accumulators to the next's */
};

static const int32_t *valid_for(const struct run_state *run, int32_t row)
{
    int32_t phases = output_phases(&run->conv->layout);
    return phases == 1 ? run->valid : run->valid + (size_t)(row % phases) * run->pixels;
}

ALWAYS_INLINE void finish_rows(struct run_state *run, const struct tile *tile, int32_t first,
                               int32_t count, const int32_t *accumulators)
{
    size_t length = tile->blocks * BLOCK, pixels = MIN(length, run->pixels - tile->first);
    uint8_t *bytes = run->bytes + (size_t)first * run->bytes_apart + tile->first;
    /* The first accumulator of a batch is always an output's. */
    if (run->pass == PASS_MEASURE && run->seen.low > run->seen.high)
        run->seen = (struct range){accumulators[0], accumulators[0]};
    if (run->pass != PASS_MEASURE && pixels == run->bytes_apart && pixels == length) {
        /* The tile is a whole small map, so its rows are one run. */
        narrow_pixels(&run->narrower, accumulators, (size_t)count * pixels, bytes);
        return;
    }
    for (int32_t i = 0; i < count; i++, accumulators += length) {
        /* Kept accumulators outgrow the caches, so they are fetched ahead. */
        for (size_t k = 0; run->pass != PASS_WHOLE && k < length; k += BLOCK)
            __builtin_prefetch((const void *)((uintptr_t)(accumulators + k) + PREFETCH_BYTES));
        if (run->pass == PASS_MEASURE)
            run->micro->measure(accumulators, valid_for(run, first + i) + tile->first, tile->blocks,
                                &run->seen);
        else
            narrow_pixels(&run->narrower, accumulators, pixels,
                          bytes + (size_t)i * run->bytes_apart);
    }
}

/* Runs one digit's streams. A row is finished as soon as it is complete, while it is still near. */
ALWAYS_INLINE const uint32_t *accumulate_digit(struct run_state *run, const struct tile *tile,
                                               const uint32_t *stream, const int32_t *starts,
                                               bool finish)
{
    const struct conv_layout *layout = &run->conv->layout;
    const struct tile_kernel *kernel = layout->tile_kernel;
    size_t lanes = (size_t)layout->lanes;
    int32_t step = kernel->rows;
    const uint8_t *staged = (const uint8_t *)run->call->scratch + tile->first * lanes;
    uint8_t *panel = (uint8_t *)run->call->scratch + layout->panel_at;
    for (int32_t slab = 0; slab < layout->slabs; slab++) {
        bool last = finish && slab == layout->slabs - 1;
        if (kernel->fill_panel)
            kernel->fill_panel(stream, staged, tile->blocks, panel);
        const uint8_t *pixels = kernel->fill_panel ? panel : staged;
        for (int32_t row = 0; row < run->rows; row += step) {
            int32_t *accumulators = tile->accumulators + (size_t)row * tile->apart;
            stream = kernel->accumulate(stream, pixels, accumulators, starts ? starts + row : NULL,
                                        tile->blocks);
            if (last)
                finish_rows(run, tile, row, MIN(step, run->rows - row), accumulators);
        }
        starts = NULL;
        staged += (size_t)layout->slab_bundles * (size_t)layout->bundle_stride * lanes;
    }
    return stream;
}

static void accumulate_two_digits(struct run_state *run, const struct tile *tile)
{
    static const int32_t zeros[MAX_BATCH_ROWS];
    const uint32_t *low_digits = accumulate_digit(run, tile, run->streams, zeros, false);
    int shift = run->conv->layout.digit_shift;
    size_t length = tile->apart;
    for (int32_t row = 0; row < run->rows; row++) {
        uint32_t *sums = (uint32_t *)tile->accumulators + (size_t)row * length;
        uint32_t start = (uint32_t)run->starts[row];
        for (size_t i = 0; i < length; i++)
            sums[i] = (sums[i] << shift) + start;
    }
    accumulate_digit(run, tile, low_digits, NULL, true);
}

static void run_tile(struct run_state *run, size_t first, size_t blocks)
{
    const struct packed_conv *conv = run->conv;
    struct tile tile = {first, blocks, run->stored, blocks * BLOCK};
    if (run->pass != PASS_WHOLE)
        run->stored += (size_t)ROUND_UP(run->rows, conv->layout.tile_kernel->rows) * tile.apart;
    else if (conv->layout.slabs == 1 && !conv->layout.digit_shift)
        tile.apart = 0; /* each row is done before the next begins */

    if (run->pass == PASS_NARROW)
        finish_rows(run, &tile, 0, run->rows, tile.accumulators);
    else if (conv->layout.digit_shift)
        accumulate_two_digits(run, &tile);
    else
        accumulate_digit(run, &tile, run->streams, run->starts, true);
}

static int32_t *starts_of(const struct layer_call *call, const struct conv_layout *layout)
{
    return (void *)((uint8_t *)call->scratch + layout->starts_at);
}

void conv_scale_biases(const struct layer_call *call, size_t channels, int32_t *restrict starts)
{
    const struct layer *layer = call->layer;
    int32_t ratio = arith_bias_ratio(layer, call->acc_q);
    /* Unless the ratio is huge, the product can be made in two halves of 32 bits, on vectors. */
    if (layer->biases.count && ratio < 1 << 22) {
        const uint8_t *restrict biases = layer->biases.data;
        for (size_t channel = 0; channel < channels; channel++) {
            int32_t bias = (int16_t)load_le16(biases + 2 * channel);
            starts[channel] = bias * (ratio >> 8) + ((bias * (ratio & 255) + 128) >> 8);
        }
    } else {
        for (size_t channel = 0; channel < channels; channel++)
            starts[channel] = scaled_bias(layer, channel, ratio);
    }
}

void conv_load_starts(const struct layer_call *call, const struct conv_layout *layout,
                      const uint32_t *corrections, int32_t *restrict starts)
{
    size_t phases = (size_t)output_phases(layout);
    size_t rows = (size_t)layout->groups * (size_t)layout->rows;
    conv_scale_biases(call, rows / phases, starts);
    for (size_t row = rows; phases > 1 && row--;)
        starts[row] = starts[row / phases];
    for (size_t row = 0; row < rows; row++)
        starts[row] = (int32_t)((uint32_t)starts[row] - corrections[row]);
}

static void run_batch(struct run_state *run, struct band band, int32_t first_row)
{
    const struct layer_call *call = run->call;
    const struct conv_layout *layout = &run->conv->layout;
    int32_t row = band.group * layout->rows + first_row;
    run->rows = MIN(layout->batch_rows, layout->rows - first_row);
    run->starts = run->all_starts + row;

    size_t blocks = DIVIDE_UP(band_pixels(layout, band.rows), BLOCK);
    bool direct = layout->direct;
    run->pixels = direct ? band_pixels(layout, band.rows) : blocks * BLOCK;
    run->bytes = direct ? call->out[0] + (size_t)row * run->bytes_apart + band.first * layout->pitch
                        : (uint8_t *)call->scratch + layout->band_at;

    /* Full tiles, but the last two share what is left, as a short tile is slow. */
    size_t most = (size_t)layout->tile_blocks;
    for (size_t done = 0, size; done < blocks; done += size) {
        size_t left = blocks - done;
        size = left <= most ? left : left < 2 * most ? ROUND_UP(left / 2, 2) : most;
        run_tile(run, done * BLOCK, size);
    }
    if (!direct && run->pass != PASS_MEASURE)
        conv_emit(call, layout, band, first_row, run->rows);
}

static void run_part(void *context, int worker, int32_t part)
{
    struct run_state *run = (struct run_state *)context + worker;
    const struct conv_layout *layout = &run->conv->layout;
    int32_t place = part / layout->batches, batch = part - place * layout->batches;
    int32_t group = place / layout->bands, index = place - group * layout->bands;
    struct band band = band_at(layout, group, index);
    uint8_t *stored = (uint8_t *)run->call->scratch + layout->tiles_at;
    if (run->pass != PASS_WHOLE) {
        size_t row_bytes =
            ROUND_UP((size_t)layout->band_rows * (size_t)layout->pitch, BLOCK) * sizeof(int32_t);
        stored = run->store + (size_t)place * layout->band_store_bytes +
                 (size_t)(batch * layout->batch_rows) * row_bytes;
    }
    run->stored = (void *)stored;
    run->valid = run->conv->valid[index == layout->bands - 1];
    if (run->pass != PASS_NARROW && run->staged != place && layout->x.unfolded)
        conv_gather(run->call, run->conv, group);
    else if (run->pass != PASS_NARROW && run->staged != place)
        conv_stage(run->call, layout, band);
    run->staged = place;
    run->streams = run->conv->batches[group * layout->batches + batch];
    run_batch(run, band, batch * layout->batch_rows);
}

/* Returns the range that it saw. */
static struct range run_pass(const struct layer_call *call, enum pass pass)
{
    const struct packed_conv *conv = call->kernel->packed;
    const struct conv_layout *layout = &conv->layout;
    struct layer_call calls[WORKERS];
    struct run_state runs[WORKERS];
    int workers = call->helper ? WORKERS : 1;
    for (int i = 0; i < workers; i++) {
        calls[i] = *call;
        calls[i].scratch = (uint8_t *)call->scratch + (size_t)i * layout->worker_bytes;
        runs[i] = (struct run_state){
            .call = &calls[i],
            .all_starts = starts_of(call, layout),
            .store = (uint8_t *)call->scratch + layout->store_at,
            .staged = -1,
            .conv = conv,
            .micro = call->kernel->micro,
            .pass = pass,
            .narrower = pass == PASS_MEASURE ? (struct narrower){0} : narrower_for(call),
            .seen = EMPTY_RANGE,
            .bytes_apart =
                layout->direct ? shape_area(call_output(call, 0)->shape) : layout->band_bytes,
        };
    }
    /* The accumulators kept last are the ones still in a cache. */
    parts_run(call, layout->groups * layout->bands * layout->batches, pass == PASS_NARROW, run_part,
              runs);
    return range_joined(runs[0].seen, runs[workers - 1].seen);
}

void conv_run(struct layer_call *call)
{
    const struct packed_conv *conv = call->kernel->packed;
    conv_load_starts(call, &conv->layout, conv->corrections, starts_of(call, &conv->layout));
    if (call->measure)
        call_set_range(call, run_pass(call, PASS_MEASURE));
    run_pass(call, call->measure ? PASS_NARROW : PASS_WHOLE);
}
