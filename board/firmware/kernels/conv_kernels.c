/* One slab of a convolution into L1, and one piece through its kernel. */
#include "board/firmware/kernels/conv.h"

/* A pixel of the current line in the first staged plane. */
static const uint8_t *staged_pixel(const struct dsp_conv_run *run, int32_t pixel)
{
    return run->stage.memory + run->at.line * run->conv->tiling.planes.pitch + pixel;
}

static int32_t slab_taps(const struct dsp_tiling *t, int32_t slab)
{
    return MIN(t->slab_taps, t->taps - slab * t->slab_taps);
}

void dsp_conv_load_slab(const struct dsp_conv_run *run)
{
    const struct dsp_tiling *t = &run->conv->tiling;
    const struct dsp_planes *p = &t->planes;
    const struct dsp_place *at = &run->at;
    const uint8_t *from = staged_pixel(run, at->block_first);
    if (t->method == DSP_DENSE) {
        dsp_gather(dsp_l1()->pixels.halves, from, run->conv->offsets + at->slab * t->slab_taps,
                   (slab_taps(t, at->slab) + 3) >> 2, at->block_pixels >> 3);
        return;
    }
    int32_t each = t->slab_taps / (p->y.kernel * p->x.kernel) * p->y.phases * p->x.phases;
    int32_t planes = MIN(each, p->count - at->slab * each);
    int32_t width = t->run_bytes - (t->block_pixels - at->block_pixels);
    from += at->slab * each * t->plane_bytes;
    for (int32_t i = 0; i < t->runs; i++, from += dsp_row_step(&p->y) * p->pitch)
        dsp_copy_rows(dsp_l1()->pixels.bytes + i * t->run_bytes, t->runs * t->run_bytes, from,
                      t->plane_bytes, width, planes, 0);
}

/* Lays the piece's weights out as a strip. The loops read whole rows and octets, so the layer's
 * last rows come from a copy with room after it. */
static void expand_strip(const struct dsp_conv_run *run, int32_t taps)
{
    const struct dsp_tiling *t = &run->conv->tiling;
    const struct params *weights = &run->conv->weights;
    const struct dsp_place *at = &run->at;
    int32_t row = at->group * t->rows + at->row, tap = at->slab * t->slab_taps;
    int32_t first = row * t->taps + tap, row_bytes = t->taps * weights->width;
    _Alignas(8) uint16_t copy[DSP_STRIP_ROWS][DSP_SPARE_BYTES / 2 / DSP_STRIP_ROWS];
    const uint8_t *stored = (const uint8_t *)copy;
    if (t->splits_strips) {
        for (int32_t i = 0; i < at->rows; i++)
            dsp_split_row(run->conv, run->call->layer, row + i, tap, taps, copy[i]);
        row_bytes = sizeof copy[0];
    } else if (first + (DSP_STRIP_ROWS - 1) * t->taps + taps + 7 > (int32_t)weights->count) {
        dsp_move(&(struct dsp_rows){(uint8_t *)copy, sizeof copy[0],
                                    weights->data + first * weights->width, row_bytes,
                                    taps * weights->width, at->rows},
                 1, 0);
        row_bytes = sizeof copy[0];
    } else {
        stored = weights->data + first * weights->width;
    }
    int16_t *strip = dsp_l1()->spare.halves;
    uint32_t zeros = TWO_HALVES(weights->zero, weights->zero);
    if (weights->width == 1)
        dsp_expand_bytes(strip, stored, row_bytes, (taps + 7) >> 3, zeros);
    else
        dsp_expand_halves(strip, stored, row_bytes, (taps + 3) >> 2, zeros);
    for (int32_t k = taps; k & 3; k++) {
        int16_t *beyond = strip + (k & ~3) * DSP_STRIP_ROWS + (k & 3);
        beyond[0] = beyond[4] = beyond[8] = beyond[12] = 0;
    }
}

void dsp_sum_pairs(int32_t *acc, const struct tap_pair *pairs, int32_t count, const uint8_t *pixels,
                   int octets, int32_t start)
{
    int32_t done = count;
    while (done > 3)
        done -= 3;
    if (done == 3)
        dsp_start_3_pairs(acc, pairs, pixels, octets, start);
    else if (done == 2)
        dsp_start_2_pairs(acc, pairs, pixels, octets, start);
    else
        dsp_start_1_pair(acc, pairs, pixels, octets, start);
    for (; done < count; done += 3)
        dsp_add_3_pairs(acc, pairs + done, pixels, octets, 0);
}

void dsp_conv_multiply(const struct dsp_conv_run *run, int32_t *acc)
{
    const struct dsp_conv *conv = run->conv;
    const struct dsp_tiling *t = &conv->tiling;
    const struct dsp_place *at = &run->at;
    int32_t row = at->group * t->rows + at->row;
    const int32_t *starts = run->starts + 2 * row;
    if (t->method == DSP_PAIRS) {
        const int32_t *first = conv->first_pairs + row;
        dsp_sum_pairs(acc, conv->pairs + first[0], first[1] - first[0],
                      staged_pixel(run, at->pixel), at->pixels >> 3, *starts);
    } else if (t->method == DSP_SPARSE) {
        enum { ROWS = DSP_PIECE / DSP_SPARSE_TILE };
        uint32_t piece =
            (uint32_t)at->group * DIVIDE_UP((uint32_t)t->rows, ROWS) + (uint32_t)at->row / ROWS;
        const uint8_t *pixels = t->resident ? staged_pixel(run, at->pixel)
                                            : dsp_l1()->pixels.bytes + at->pixel - at->block_first;
        dsp_sparse(acc, conv->streams[piece * (uint32_t)t->slabs + (uint32_t)at->slab], pixels,
                   starts);
    } else {
        int32_t taps = slab_taps(t, at->slab), quads = (taps + 3) >> 2;
        expand_strip(run, taps);
        const int16_t *panel = dsp_l1()->pixels.halves, *strip = dsp_l1()->spare.halves;
        if (at->slab == 0)
            dsp_dense_start(acc, panel, strip, quads, at->pixels >> 2, starts);
        else
            dsp_dense_add(acc, panel, strip, quads, at->pixels >> 2);
    }
}
