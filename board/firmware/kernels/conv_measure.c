/*
 * A convolution's range, and its accumulators while they wait for it. They wait in DDR, which is
 * slow, so a piece is kept in 16 bits if it can be. Under a ReLU those are 0 to 65535.
 */
#include "board/firmware/kernels/conv.h"

enum { HEADER_BYTES = 8 }; /* before each piece; the first says whether it is short */

static int32_t short_offset(const struct dsp_conv_run *run)
{
    return run->passed.low == 0 ? INT16_MIN : 0;
}

static struct range clamped(struct range range, struct range to)
{
    return (struct range){CLAMP(range.low, to.low, to.high), CLAMP(range.high, to.low, to.high)};
}

/* The outputs of a deconvolution's phase that exist along an axis. */
static int32_t phase_size(const struct conv_axis *axis, int32_t size, int32_t phase)
{
    return axis->upsampling == 1 ? axis->out : DIVIDE_UP(size - phase, axis->upsampling);
}

/* Leaves out what was computed in the padding, and past the end. */
static void measure_outputs(struct dsp_conv_run *run, const int32_t *acc)
{
    const struct dsp_planes *p = &run->conv->tiling.planes;
    const struct dsp_place *at = &run->at;
    struct shape out = call_output(run->call, 0)->shape;
    int32_t first_y = at->pixel / p->pitch;
    struct range seen = EMPTY_RANGE;
    for (int32_t row = at->row; row < at->row + at->rows; row++, acc += at->pixels) {
        int32_t phase = dsp_output_phases(p) == 1 ? 0 : row % dsp_output_phases(p);
        int32_t width = phase_size(&p->x, out.w, phase ? phase % p->x.upsampling : 0);
        int32_t height = phase_size(&p->y, out.h, phase ? phase / p->x.upsampling : 0);
        height = MIN(height - at->band_first, at->band_rows) - at->line;
        height = run->conv->tiling.by_line ? MIN(height, 1) : height;
        for (int32_t y = first_y; y < height && y * p->pitch < at->pixel + at->pixels; y++) {
            int32_t first = MAX(y * p->pitch - at->pixel, 0);
            int32_t end = MIN(y * p->pitch + width - at->pixel, at->pixels);
            if (first < end)
                seen = range_joined(seen, dsp_range_of(acc + first, end - first));
        }
    }
    if (seen.low <= seen.high)
        run->seen = range_joined(run->seen, clamped(seen, run->passed));
}

void dsp_conv_measure(struct dsp_conv_run *run, const int32_t *acc)
{
    int count = run->at.rows * run->at.pixels, octets = count >> 3;
    int32_t offset = short_offset(run), extremes[2];
    uint8_t *kept = run->kept ? run->kept + HEADER_BYTES : dsp_l1()->spare.bytes;
    bool is_short = false;
    if (run->was_short) {
        dsp_shorten(extremes, (int16_t *)(void *)kept, acc, octets, offset);
        is_short = extremes[1] < INT16_MAX && (offset || extremes[0] > INT16_MIN);
    }
    struct range range;
    if (is_short) {
        range = clamped((struct range){extremes[0] - offset, extremes[1] - offset}, run->passed);
    } else {
        range = clamped(dsp_range_of(acc, count), run->passed);
        run->was_short = range.high + offset < INT16_MAX && range.low + offset >= INT16_MIN;
    }
    /* Few pieces pass the range so far, and only those need a closer look. */
    if (range.low < run->seen.low || range.high > run->seen.high)
        measure_outputs(run, acc);

    if (run->kept) {
        if (!is_short)
            dsp_copy_rows(kept, 0, (const uint8_t *)acc, 0, count * 4, 1, 0);
        run->kept[0] = is_short;
        run->kept = kept + count * (is_short ? 2 : 4);
    }
}

const int32_t *dsp_conv_recall(struct dsp_conv_run *run)
{
    int count = run->at.rows * run->at.pixels;
    bool is_short = run->kept[0];
    const void *kept = run->kept + HEADER_BYTES;
    run->kept += HEADER_BYTES + count * (is_short ? 2 : 4);
    if (!is_short)
        return kept;
    dsp_lengthen(dsp_l1()->acc, kept, count >> 3, -short_offset(run));
    return dsp_l1()->acc;
}
