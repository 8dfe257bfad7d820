/* Resize: each input row is stretched once, and the output's rows are copies or blends of those. */
#include "board/firmware/kernels/drivers.h"

struct resizer {
    struct resize_tap *rows;
    struct tap_pair *columns;
    uint8_t *sources; /* each column's input, where the nearest is taken and a byte holds it */
};

static void run_nearest(struct layer_call *call)
{
    const struct resizer *resizer = call->kernel->packed;
    struct shape in = call_input(call, 0)->shape, out = call_output(call, 0)->shape;
    uint8_t *restrict line = dsp_l1()->spare.bytes, *to = call->out[0];
    for (int32_t c = 0; c < out.c; c++) {
        for (int32_t y = 0, count; y < out.h; y += count, to += count * out.w) {
            int32_t source = resizer->rows[y].first;
            for (count = 1; y + count < out.h && resizer->rows[y + count].first == source;)
                count++;
            const uint8_t *restrict row = call->in[0] + (c * in.h + source) * in.w;
            const struct tap_pair *restrict columns = resizer->columns;
            if (resizer->sources)
                dsp_look_up(line, resizer->sources, row, (out.w + 7) >> 3);
            else
                for (int32_t x = 0; x < out.w; x++)
                    line[x] = row[columns[x].offset];
            dsp_move(&(struct dsp_rows){to, out.w, line, 0, out.w, count}, 1, 0);
        }
    }
}

static void run_bilinear(struct layer_call *call)
{
    const struct resizer *resizer = call->kernel->packed;
    struct shape in = call_input(call, 0)->shape, out = call_output(call, 0)->shape;
    uint8_t flip = dsp_unsigned_flip(call_input(call, 0)->dtype), *to = call->out[0];
    const struct requant rounding = {
        {0, INT32_MAX}, .factor = 1, .shift = 2 * RESIZE_BITS, .highest = UINT8_MAX};
    struct dsp_narrower narrower = dsp_narrower_for(&rounding, flip);
    int32_t *acc = dsp_l1()->acc;
    uint8_t *row = dsp_l1()->pixels.bytes + 2 * DSP_MAX_RESIZED_WIDTH * sizeof(int16_t);
    for (int32_t c = 0; c < out.c; c++) {
        /* An input row goes to the line of its parity, so that two neighbours never meet. */
        int32_t held[2] = {-1, -1};
        for (const struct resize_tap *tap = resizer->rows; tap < resizer->rows + out.h; tap++) {
            const int32_t sources[2] = {tap->first, tap->second};
            int16_t *lines[2];
            for (int i = 0; i < 2; i++) {
                int parity = sources[i] & 1;
                lines[i] = dsp_l1()->pixels.halves + parity * DSP_MAX_RESIZED_WIDTH;
                if (held[parity] == sources[i])
                    continue;
                dsp_move_run(row, call->in[0] + (c * in.h + sources[i]) * in.w, in.w, flip);
                dsp_stretch(lines[i], resizer->columns, out.w, row);
                held[parity] = sources[i];
            }
            for (int32_t x = 0, count; x < out.w; x += count, to += count) {
                count = MIN(out.w - x, DSP_PIECE);
                dsp_blend(acc, lines[0] + x, lines[1] + x, (count + 7) >> 3,
                          TWO_HALVES(RESIZE_ONE - tap->weight, tap->weight));
                dsp_narrow_run(&narrower, to, acc, count);
            }
        }
    }
}

bool dsp_choose_resize(const struct kernel_request *request, struct kernel *kernel,
                       struct error *err)
{
    const struct layer *layer = request->layer;
    struct shape in = layer_input(request->net, layer, 0)->shape;
    struct shape out = layer_output(request->net, layer, 0)->shape;
    if (!dsp_resizes(request->net, layer))
        return true;
    struct resizer *resizer = POOL_NEW(request->pool, struct resizer, 1, err);
    struct resize_tap *rows = POOL_NEW(request->pool, struct resize_tap, out.h, err);
    struct tap_pair *columns = POOL_NEW(request->pool, struct tap_pair, out.w, err);
    uint8_t *sources = POOL_NEW(request->pool, uint8_t, out.w + 8, err);
    if (!resizer || !rows || !columns || !sources)
        return false;
    *resizer = (struct resizer){rows, columns, in.w <= UINT8_MAX + 1 ? sources : NULL};
    for (int32_t x = 0; x < out.w; x++) {
        struct resize_tap tap = arith_resize_tap(layer, AXIS_X, in.w, x);
        columns[x] =
            (struct tap_pair){(uint32_t)(RESIZE_ONE - tap.weight + (tap.weight << 8)), tap.first};
        sources[x] = (uint8_t)tap.first;
    }
    for (int32_t y = 0; y < out.h; y++)
        rows[y] = arith_resize_tap(layer, AXIS_Y, in.h, y);
    *kernel = (struct kernel){layer->bilinear ? run_bilinear : run_nearest, .packed = resizer};
    return true;
}
