/* A model of a convolution's cycles, fitted on Zen 5. */
#include "engine/kernels/avx512/conv.h"

struct model {
    const struct vnni_layout *layout;
    const struct piecing *piecing;
    const struct weight_sample *weights;
    const struct window *window;
};

static double staging_cycles(const struct model *model, int32_t rows)
{
    const struct vnni_layout *layout = model->layout;
    const struct conv_layout *planes = &layout->planes;
    if (gathers(layout))
        return planes->channels + 1.7 * planes->bundles * gathered_vectors(layout);
    double each = (model->piecing->wide ? 4.5 : 3) + (layout->method == METHOD_BUNDLES);
    each += layout->group_bytes > NEAR_BYTES ? 2 : 0;
    return planes->planes * (4 + each * piecing_count(model->piecing, staged_pixels(planes, rows)));
}

static double bundles_cycles(const struct model *model, int32_t rows)
{
    const struct vnni_layout *layout = model->layout;
    const struct conv_layout *planes = &layout->planes;
    const struct weight_sample *weights = model->weights;
    size_t pixels = band_pixels(planes, rows), rest = pixels % BLOCK, whole = pixels / BLOCK;
    double blocks = (double)whole + (rest == 0 ? 0 : rest <= FEW_PIXELS ? 0.3 : 1);
    /* Phases with fewer taps than others leave some slots empty. */
    double taps = (double)planes->channels * planes->y.kernel * planes->x.kernel;
    double slots =
        MIN((double)planes->bundles * bundle_slots(planes),
            taps / MIN(planes->planes, 4) + bundle_slots(planes) * (planes->planes % 4 != 0) / 2.0);
    double entries = slots * (chance_of_any(weights->density, 4 * DENSE_ROWS) +
                              chance_of_any(weights->wide, 4 * DENSE_ROWS));
    int32_t streams = DIVIDE_UP(planes->rows, DENSE_ROWS);
    double cycles = streams * (blocks * (4.1 * entries + 6) + 50);
    cycles *= planes->x.halo ? 1.03 : 1;
    return cycles * (layout->group_bytes > FAR_BYTES    ? 1.3
                     : layout->group_bytes > NEAR_BYTES ? 1.04
                                                        : 1);
}

static double row_cycles(const struct model *model, int32_t rows)
{
    const struct vnni_layout *layout = model->layout;
    const struct conv_layout *planes = &layout->planes;
    const struct weight_sample *weights = model->weights;
    const struct window *w = model->window;
    int32_t vectors = band_vectors(layout, rows), tiles = DIVIDE_UP(vectors, TILE_VECTORS);
    double taps = (double)planes->channels * w->kh * w->kw / output_phases(planes);
    double entries = taps * (weights->density + weights->wide) / 4 + 0.4 * planes->slabs, each;
    double calls = (double)tiles * 40 * planes->batches * planes->slabs / layout->section_groups;
    if (has_panel(layout)) {
        each = 3.1;
        calls += 1.3 * tiles * planes->batches * planes->planes *
                 (double)panel_plane_bytes(layout) / VECTOR;
    } else if (layout->method == METHOD_SINGLES) {
        /* A load that straddles two lines of the cache takes longer. */
        each =
            planes->x.halo == 0 && (planes->y.halo == 0 || planes->pitch % VECTOR == 0) ? 3.0 : 4.6;
    } else {
        double slots = (double)planes->bundles * bundle_slots(planes);
        entries = slots * (chance_of_any(weights->density, 3) + chance_of_any(weights->wide, 3));
        each = 2.6;
    }
    double cycles = planes->rows * ((double)vectors * (each * entries + 8 * (planes->slabs - 1)) +
                                    (double)tiles * (2.5 * entries + 16 * planes->slabs));
    return (cycles + calls) * (layout->group_bytes > FAR_BYTES ? 1.1 : 1);
}

/* For one band of one group, up to its accumulators. */
static double band_cycles(const struct model *model, int32_t rows)
{
    return staging_cycles(model, rows) + (model->layout->method == METHOD_BUNDLES
                                              ? bundles_cycles(model, rows)
                                              : row_cycles(model, rows));
}

/* For each vector of accumulators. */
static double emitting_cycles(const struct vnni_layout *layout)
{
    const struct conv_layout *planes = &layout->planes;
    const size_t waiting = layout->band_sums * sizeof(int32_t) * (size_t)planes->batch_rows;
    if (layout->method == METHOD_QUADS || joins_rows(layout))
        return 2;
    if (waiting)
        return waiting > NEAR_BYTES ? 12 : 8;
    return planes->pitch == planes->x.out ? 4.5 : 6.5;
}

double vnni_cycles(const struct vnni_layout *layout, const struct piecing *piecing,
                   const struct weight_sample *weights, const struct window *window)
{
    const struct model model = {layout, piecing, weights, window};
    const struct conv_layout *planes = &layout->planes;
    const int32_t full = planes->bands - 1;
    const double group = full * band_cycles(&model, planes->band_rows) +
                         band_cycles(&model, band_at(planes, 0, full).rows);
    return group * planes->groups + (double)layout->vectors * emitting_cycles(layout);
}
