/* A convolution's bytes, from a band in L2 to the output. */
#include "board/firmware/kernels/conv.h"

/* Windows that the loop does not take: all of an average, of a narrow plane, or those that
 * overhang. The band is `height` by `width`, and holds elements ^ flip. */
static void pool_windows(const struct dsp_rows *r, enum pooling kind, int first_x, int first_y,
                         struct shape band, uint8_t flip)
{
    int outside = kind == POOLING_MAX ? 0 : flip, width = r->width;
    for (int y = first_y; y < r->count; y++) {
        const uint8_t *restrict upper = r->from + y * r->from_pitch;
        const uint8_t *restrict lower = upper + r->from_pitch / 2;
        uint8_t *restrict to = r->to + y * r->to_pitch;
        bool has_lower = 2 * y + 1 < band.h;
        for (int x = first_x; x < width; x++) {
            bool has_right = 2 * x + 1 < band.w;
            int a = upper[2 * x], b = has_right ? upper[2 * x + 1] : outside;
            int c = has_lower ? lower[2 * x] : outside;
            int d = has_lower && has_right ? lower[2 * x + 1] : outside;
            int above = MAX(a, b), below = MAX(c, d);
            int value = kind == POOLING_MAX ? MAX(above, below) : (a + b + c + d + 2) >> 2;
            to[x] = (uint8_t)(value ^ flip);
        }
    }
}

static void emit_pooled(const struct dsp_conv_run *run, uint8_t *plane, const uint8_t *from)
{
    const struct dsp_tiling *t = &run->conv->tiling;
    struct shape out = call_output(run->call, 0)->shape;
    struct shape band = {1, run->at.band_rows, t->planes.x.out};
    enum pooling kind = run->call->layer->pooling;
    int first = run->at.band_first >> 1;
    struct dsp_rows r = {plane + first * out.w, out.w, from,
                         2 * t->out_pitch,      out.w, MIN((band.h + 1) >> 1, out.h - first)};
    int width = band.w >> 1, height = band.h >> 1;
    uint8_t flip = run->narrower.flip;
    if (kind != POOLING_MAX || width < 8 || height == 0) {
        pool_windows(&r, kind, 0, 0, band, flip);
        return;
    }
    dsp_pool_rows(r.to, r.to_pitch, r.from, r.from_pitch, width, height, FOUR_BYTES(flip),
                  t->out_pitch);
    if (width < r.width)
        pool_windows(&r, kind, width, 0, band, flip);
    if (height < r.count)
        pool_windows(&r, kind, 0, height, band, flip);
}

/* From phases `from`, and so on every out_bytes, along one row of phases. */
static void interleave(const struct dsp_tiling *t, const struct dsp_rows *r)
{
    int step = t->planes.x.upsampling, done = 0;
    if (step == 1) {
        dsp_move(r, 1, 0);
        return;
    }
    if (step == 2 && r->width >= 16) {
        dsp_interleave_rows(r->to, r->to_pitch, r->from, r->from_pitch, r->width >> 1, r->count,
                            t->out_bytes);
        done = r->width >> 1;
    }
    for (int y = 0; done * step < r->width && y < r->count; y++) {
        for (int phase = 0; phase < step; phase++) {
            const uint8_t *from = r->from + y * r->from_pitch + phase * t->out_bytes + done;
            for (int x = done * step + phase; x < r->width; x += step)
                r->to[y * r->to_pitch + x] = *from++;
        }
    }
}

static void emit_phases(const struct dsp_conv_run *run, uint8_t *plane, const uint8_t *from)
{
    const struct dsp_tiling *t = &run->conv->tiling;
    struct shape out = call_output(run->call, 0)->shape;
    int step = t->planes.y.upsampling;
    for (int phase = 0; phase < step; phase++, from += t->planes.x.upsampling * t->out_bytes) {
        int first = run->at.band_first * step + phase, rows = run->at.band_rows;
        rows -= first + (rows - 1) * step >= out.h;
        if (rows > 0)
            interleave(t, &(struct dsp_rows){plane + first * out.w, step * out.w, from,
                                             t->out_pitch, out.w, rows});
    }
}

void dsp_conv_emit(const struct dsp_conv_run *run, int32_t first_row, int32_t rows)
{
    const struct dsp_tiling *t = &run->conv->tiling;
    const struct dsp_place *at = &run->at;
    struct shape out = call_output(run->call, 0)->shape;
    int32_t phases = dsp_output_phases(&t->planes), area = out.h * out.w;
    int32_t channel = at->group * t->rows + first_row;
    uint8_t *plane = run->call->out[0] + (phases == 1 ? channel : channel / phases) * area;
    const uint8_t *from = run->work + t->out_at;
    bool pooled = run->call->layer->pooling != POOLING_NONE;
    struct dsp_rows plain = {
        .to_pitch = out.w, .from_pitch = t->out_pitch, .width = out.w, .count = at->band_rows};
    if (!pooled && phases == 1 && t->out_pitch == out.w) {
        dsp_move(&(struct dsp_rows){plane + at->band_first * out.w, area, from, t->out_bytes,
                                    at->band_rows * out.w, rows},
                 1, 0);
        return;
    }
    for (int32_t row = 0; row < rows; row += phases, plane += area, from += phases * t->out_bytes) {
        if (pooled) {
            emit_pooled(run, plane, from);
        } else if (phases > 1) {
            emit_phases(run, plane, from);
        } else {
            plain.to = plane + at->band_first * out.w;
            plain.from = from;
            dsp_move(&plain, 1, 0);
        }
    }
}
