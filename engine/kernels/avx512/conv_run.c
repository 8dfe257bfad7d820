/* The outer loops of a convolution: sections, bands and batches of rows. */
#include "engine/kernels/avx512/conv.h"

struct run_state {
    const struct layer_call *call;
    const struct vnni_conv *conv;
    int32_t staged[WORKERS]; /* the section and band that each worker's scratch holds */
    struct emitter emitters[WORKERS];
};

static void run_batch(void *context, int worker, int32_t part)
{
    struct run_state *run = context;
    const struct layer_call *call = run->call;
    const struct vnni_conv *conv = run->conv;
    const struct vnni_layout *layout = &conv->layout;
    const struct conv_layout *planes = &layout->planes;
    const int32_t place = part / planes->batches, number = part % planes->batches;
    const int32_t section = place / planes->bands, index = place % planes->bands;
    const int32_t before = number * planes->batch_rows;
    const int32_t row = section * layout->section_groups * planes->rows + before;
    const int32_t rows =
        MIN(planes->batch_rows, section_groups(layout, section) * planes->rows - before);
    if (rows <= 0)
        return; /* the last section is shorter */
    uint8_t *scratch = (uint8_t *)call->scratch + (size_t)worker * layout->worker_bytes;
    if (run->staged[worker] != place && conv->gathered)
        vnni_gather(call, conv, section, scratch);
    else if (run->staged[worker] != place)
        vnni_stage(call, conv, section, index, scratch);
    run->staged[worker] = place;

    const struct band band = band_at(planes, section, index);
    const struct shape shape = call_output(call, 0)->shape;
    const struct outlet *outlets = conv->outlets[index == planes->bands - 1];
    struct pixel_batch batch = {
        .layout = layout,
        .streams = conv->batches[section * planes->batches + number],
        .staged = scratch,
        .rows = rows,
        .pixels = (int32_t)band_pixels(planes, band.rows),
        .vectors = band_vectors(layout, band.rows),
        .planes = section_groups(layout, section) * planes->planes,
        .picks = &conv->picks,
        .panel = scratch + layout->panel_at,
        .starts = (const int32_t *)call->scratch + layout->starts_at / sizeof(int32_t) + row,
        .sums = (void *)(scratch + layout->sums_at),
        .emitter = &run->emitters[worker],
    };
    if (layout->band_sums) {
        batch.band = (void *)(scratch + layout->band_at);
    } else {
        const size_t area = shape_area(shape);
        batch.target = (struct emit_target){
            call->out[0] + (size_t)row * area +
                (size_t)band.first *
                    (size_t)(planes->x.out / (layout->method == METHOD_QUADS ? 2 : 1)),
            area, layout->method == METHOD_BUNDLES ? DENSE_ROWS * area : 2 * TILE_VECTORS * VECTOR,
            outlets, planes->pitch != planes->x.out};
    }
    (layout->method == METHOD_BUNDLES ? vnni_multiply_bundles : vnni_multiply_rows)(&batch);
    if (batch.band && call->layer->type == LAYER_CONVOLUTION && !call->layer->pooling)
        emitter_put_run(batch.emitter, batch.band, (size_t)rows * layout->band_sums,
                        call->out[0] + (size_t)row * layout->band_sums);
    else if (batch.band)
        (call->layer->pooling ? vnni_emit_pooled : vnni_emit_interleaved)(
            batch.emitter, &(struct waiting_band){layout, band, row, rows, batch.band,
                                                  (void *)(scratch + layout->spare_at), outlets,
                                                  shape, call->out[0]});
}

void vnni_run(struct layer_call *call)
{
    const struct vnni_conv *conv = call->kernel->packed;
    const struct vnni_layout *layout = &conv->layout;
    uint8_t *scratch = call->scratch;
    struct run_state run; /* the emitters are large, and need no zeros */
    run.call = call;
    run.conv = conv;
    run.staged[0] = run.staged[1] = -1;
    /* The kernels fetch their weights ahead, but for the first. */
    for (int at = 0; at < STREAM_AHEAD / 2; at += VECTOR)
        prefetch_at((const uint8_t *)conv->batches[0], at);
    conv_load_starts(call, &layout->planes, conv->corrections,
                     (void *)(scratch + layout->starts_at));
    emitter_begin(call, emitted_order(layout), scratch + layout->emitter_at, layout->vectors,
                  run.emitters);
    parts_run(call, layout->sections * layout->planes.bands * layout->planes.batches, false,
              run_batch, &run);
    emitter_end(call, run.emitters);
}
