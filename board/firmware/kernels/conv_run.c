/* One frame through a convolution's tiles. */
#include "board/firmware/kernels/conv.h"

enum pass { MEASURE, COMPUTE, RECALL };

struct dsp_conv_scratch dsp_conv_scratch(const struct dsp_tiling *t)
{
    size_t rows = (size_t)t->planes.groups * (size_t)t->rows + DSP_STRIP_ROWS;
    size_t work_at = 2 * rows * sizeof(int32_t);
    size_t kept_at = work_at + (t->work_bytes > DSP_L2_BYTES ? (size_t)t->work_bytes : 0);
    return (struct dsp_conv_scratch){work_at, kept_at, kept_at + t->kept_bytes};
}

static void set_starts(const struct layer_call *call, const struct dsp_conv *conv, int32_t *starts)
{
    int32_t ratio = arith_bias_ratio(call->layer, call->acc_q);
    int32_t phases = dsp_output_phases(&conv->tiling.planes);
    size_t channels = (size_t)call_output(call, 0)->shape.c;
    const uint32_t *correction = conv->corrections;
    for (size_t c = 0; c < channels; c++) {
        uint32_t bias = (uint32_t)scaled_bias(call->layer, c, ratio);
        for (int32_t phase = 0; phase < phases; phase++, starts += 2)
            starts[0] = starts[1] = (int32_t)(correction ? bias - *correction++ : bias);
    }
    for (int i = 0; i < 2 * DSP_STRIP_ROWS; i++)
        starts[i] = 0;
}

/* The pieces of one slab of a block, for a batch of rows. */
static void run_pieces(struct dsp_conv_run *run, enum pass pass, int32_t first_row, int32_t end_row)
{
    const struct dsp_tiling *t = &run->conv->tiling;
    struct dsp_place *at = &run->at;
    bool last = at->slab == t->slabs - 1, carries = t->slabs > 1;
    int32_t *acc = carries ? (int32_t *)(void *)(run->work + t->carry_at) : dsp_l1()->acc;
    int32_t end_pixel = at->block_first + at->block_pixels;
    uint8_t *out = run->work + t->out_at + at->line * t->out_pitch;
    for (int32_t row = first_row; row < end_row; row += t->piece_rows) {
        int32_t rows = MIN(t->piece_rows, end_row - row);
        at->row = row;
        at->rows = rows;
        for (int32_t pixel = at->block_first; pixel < end_pixel; pixel += t->piece_pixels) {
            int32_t pixels = MIN(t->piece_pixels, end_pixel - pixel);
            at->pixel = pixel;
            at->pixels = pixels;
            const int32_t *piece = acc;
            if (pass == RECALL)
                piece = dsp_conv_recall(run);
            else
                dsp_conv_multiply(run, acc);
            if (last && pass == MEASURE)
                dsp_conv_measure(run, piece);
            else if (last)
                dsp_narrow_rows(&run->narrower, out + (row - first_row) * t->out_bytes + pixel,
                                t->out_bytes, piece, pixels >> 3, rows);
            if (carries)
                acc += rows * pixels;
        }
    }
}

static void run_band(struct dsp_conv_run *run, enum pass pass)
{
    const struct dsp_tiling *t = &run->conv->tiling;
    struct dsp_place *at = &run->at;
    struct dsp_lines lines = dsp_band_lines(t, at->band_rows);
    bool loads = pass != RECALL && t->method != DSP_PAIRS && !t->resident;
    for (int32_t row = 0; row < t->rows; row += t->batch_rows) {
        int32_t end_row = MIN(row + t->batch_rows, t->rows);
        for (at->line = 0; at->line < lines.count; at->line++) {
            for (int32_t pixel = 0; pixel < lines.pixels; pixel += t->block_pixels) {
                at->block_first = pixel;
                at->block_pixels = MIN(t->block_pixels, lines.pixels - pixel);
                for (at->slab = pass == RECALL ? t->slabs - 1 : 0; at->slab < t->slabs;
                     at->slab++) {
                    if (loads)
                        dsp_conv_load_slab(run);
                    run_pieces(run, pass, row, end_row);
                }
            }
        }
        if (pass != MEASURE)
            dsp_conv_emit(run, row, end_row - row);
    }
}

static void run_pass(struct dsp_conv_run *run, enum pass pass)
{
    const struct dsp_tiling *t = &run->conv->tiling;
    const struct dsp_planes *p = &t->planes;
    struct dsp_place *at = &run->at;
    const uint8_t *input = run->call->in[0];
    for (at->group = 0; at->group < p->groups; at->group++) {
        for (at->band_first = 0; at->band_first < p->y.out; at->band_first += t->band_rows) {
            at->band_rows = MIN(t->band_rows, p->y.out - at->band_first);
            if (pass != RECALL)
                dsp_stage_band(&run->stage, input, at->band_first, at->band_rows);
            run_band(run, pass);
        }
        input += p->channels * p->y.in * p->x.in;
    }
}

void dsp_run_convolution(struct layer_call *call)
{
    const struct dsp_conv *conv = call->kernel->packed;
    const struct dsp_tiling *t = &conv->tiling;
    struct dsp_conv_scratch places = dsp_conv_scratch(t);
    uint8_t *scratch = call->scratch, *kept = t->kept_bytes ? scratch + places.kept_at : NULL;
    uint8_t *work = t->work_bytes > DSP_L2_BYTES ? scratch + places.work_at : dsp_l2();
    struct dsp_conv_run run = {
        .conv = conv,
        .call = call,
        .starts = call->scratch,
        .work = work,
        .stage = {&t->planes, t->resident ? dsp_l1()->pixels.bytes : work, t->plane_bytes,
                  .flip = conv->flip, .padding = conv->flip},
    };
    set_starts(call, conv, call->scratch);
    dsp_stage_begin(&run.stage);
    if (call->measure) {
        run.passed = arith_activation_range(call->net, call->layer, call->acc_q);
        run.seen = EMPTY_RANGE;
        run.kept = kept;
        run.was_short = true;
        run_pass(&run, MEASURE);
        call_set_range(call, run.seen);
        run.kept = kept;
    }
    /* Pooling compares and adds unsigned bytes. */
    bool pooled = call->layer->pooling != POOLING_NONE;
    run.narrower = dsp_narrower_for(&call->requant,
                                    pooled ? dsp_unsigned_flip(call_output(call, 0)->dtype) : 0);
    run_pass(&run, run.kept ? RECALL : COMPUTE);
}
