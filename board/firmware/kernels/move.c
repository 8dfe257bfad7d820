/* Moving rows of bytes, and staging a layer's input as planes. */
#include <string.h>

#include "board/firmware/kernels/drivers.h"

/* Down the columns, since the rows are too short for a loop to get going. */
static void move_columns(const struct dsp_rows *rows, int step, uint8_t flip)
{
    int to_pitch = rows->to_pitch, from_pitch = rows->from_pitch, count = rows->count;
    for (int x = 0; x < rows->width; x++) {
        uint8_t *restrict to = rows->to + x;
        const uint8_t *restrict from = rows->from + x * step;
        for (int y = 0; y < count; y++)
            to[y * to_pitch] = from[y * from_pitch] ^ flip;
    }
}

static void move_bytes(const struct dsp_rows *rows, int step, uint8_t flip)
{
    int width = rows->width;
    for (int y = 0; y < rows->count; y++) {
        uint8_t *restrict to = rows->to + y * rows->to_pitch;
        const uint8_t *restrict from = rows->from + y * rows->from_pitch;
        for (int x = 0; x < width; x++)
            to[x] = from[x * step] ^ flip;
    }
}

void dsp_move(const struct dsp_rows *r, int step, uint8_t flip)
{
    if (r->count <= 0)
        return;
    if (r->width >= DSP_LEAST_FAST_WIDTH && (step == 1 || step == 2))
        (r->width >= 8 ? (step == 1 ? dsp_copy_rows : dsp_even_rows)
                       : (step == 1 ? dsp_copy_short_rows : dsp_even_short_rows))(
            r->to, r->to_pitch, r->from, r->from_pitch, r->width, r->count, FOUR_BYTES(flip));
    else if (r->width < 8 && r->width < r->count)
        move_columns(r, step, flip);
    else
        move_bytes(r, step, flip);
}

void dsp_stage_begin(struct dsp_stage *stage)
{
    const struct dsp_planes *p = stage->planes;
    for (int32_t phase = 0; phase < p->x.phases; phase++)
        stage->columns[phase] = conv_axis_inside(&p->x, phase, 0, p->x.out + p->x.halo);
    memset(stage->rows, 0, sizeof stage->rows);
    stage->band_first = -1;
    memset(stage->memory, stage->padding, (size_t)p->count * (size_t)stage->plane_bytes);
}

/* Pads rows again that the band before has filled. */
static void pad_rows(const struct dsp_stage *stage, int32_t y_phase, int32_t first, int32_t end)
{
    const struct dsp_planes *p = stage->planes;
    for (int32_t c = 0; first < end && c < p->channels; c++) {
        for (int32_t phase = 0; phase < p->x.phases; phase++) {
            int32_t plane = (c * p->y.phases + y_phase) * p->x.phases + phase;
            memset(stage->memory + plane * stage->plane_bytes + first * p->pitch, stage->padding,
                   (size_t)(end - first) * (size_t)p->pitch);
        }
    }
}

static void move_to_band(struct dsp_stage *stage, int32_t first, int32_t rows)
{
    const struct dsp_planes *p = stage->planes;
    for (int32_t phase = 0; phase < p->y.phases; phase++) {
        struct inside before = stage->rows[phase];
        struct inside now = stage->rows[phase] =
            conv_axis_inside(&p->y, phase, first, rows + p->y.halo);
        if (before.first < now.first)
            pad_rows(stage, phase, before.first, MIN(before.end, now.first));
        if (before.end > now.end)
            pad_rows(stage, phase, MAX(before.first, now.end), before.end);
    }
    stage->band_first = first;
}

void dsp_stage_band(struct dsp_stage *stage, const uint8_t *input, int32_t first, int32_t rows)
{
    const struct dsp_planes *p = stage->planes;
    const struct inside *spans = stage->rows;
    int32_t area = p->y.in * p->x.in;
    if (first != stage->band_first)
        move_to_band(stage, first, rows);
    if (dsp_rows_are_whole(p)) {
        struct inside y = spans[0];
        if (y.first < y.end)
            dsp_move(&(struct dsp_rows){stage->memory + y.first * p->pitch, stage->plane_bytes,
                                        input + y.source * p->x.in, area,
                                        (y.end - y.first) * p->pitch, p->channels},
                     1, stage->flip);
        return;
    }
    /* A channel's phases follow each other, while its lines are in the cache. */
    uint8_t *plane = stage->memory;
    struct dsp_rows move = {.to_pitch = p->pitch, .from_pitch = p->y.stride * p->x.in};
    for (int32_t c = 0; c < p->channels; c++, input += area) {
        for (const struct inside *y = spans; y < spans + p->y.phases; y++) {
            for (int32_t phase = 0; phase < p->x.phases; phase++, plane += stage->plane_bytes) {
                const struct inside *x = &stage->columns[phase];
                move.width = x->end - x->first;
                move.count = y->end - y->first;
                if (move.width == 0 || move.count == 0)
                    continue;
                move.to = plane + y->first * p->pitch + x->first;
                move.from = input + y->source * p->x.in + x->source;
                dsp_move(&move, p->x.stride, stage->flip);
            }
        }
    }
}

int32_t dsp_tap_offset(const struct dsp_planes *p, struct dsp_strides strides, int32_t i, int32_t j)
{
    int32_t plane = i % p->y.phases * p->x.phases + j % p->x.phases;
    int32_t row = i * p->y.dilation / p->y.stride / strides.row_step;
    return plane * strides.plane_bytes + row * strides.row_bytes + j * p->x.dilation / p->x.stride;
}
