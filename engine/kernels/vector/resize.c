/* Resize, across each input row that is needed and then down; and StridedSlice. */
#include "engine/kernels/offsets.h"
#include "engine/kernels/vector/bytes16.h"
#include "engine/kernels/vector/drivers.h"

/* Sixteen outputs of a row. Unless the row shrinks, their inputs lie within one load. */
struct resize_block {
    uint8_t picks[2][BLOCK]; /* of the first and the second input */
    uint16_t weights[BLOCK];
    int32_t from; /* -1 where they are further apart */
};

struct resize_taps {
    const struct resize_tap *rows, *columns;
    const struct resize_block *blocks;
};

struct resizing {
    struct resize_taps taps;
    const uint8_t *end; /* of the input */
    size_t width;       /* of the output */
    bytes16 flips;
};

ALWAYS_INLINE bytes16 pick_inputs(const struct resizing *resizing, const uint8_t *row, size_t x,
                                  int second)
{
    const struct resize_block *block = &resizing->taps.blocks[x / BLOCK];
    if (block->from >= 0)
        return bytes_pick(bytes_load_before(resizing->end, row, (size_t)block->from),
                          bytes_load(block->picks[second]));
    uint8_t bytes[BLOCK];
    const struct resize_tap *columns = resizing->taps.columns + x;
    for (size_t i = 0; i < BLOCK; i++)
        bytes[i] = row[second ? columns[i].second : columns[i].first];
    return bytes_load(bytes);
}

/* Signed elements are blended 128 higher. */
static void blend_across(const struct resizing *resizing, const uint8_t *row, uint16_t *line)
{
    for (size_t x = 0; x < resizing->width; x += BLOCK) {
        bytes16 first = pick_inputs(resizing, row, x, 0) ^ resizing->flips;
        bytes16 second = pick_inputs(resizing, row, x, 1) ^ resizing->flips;
        UNROLLED for (int half = 0; half < 2; half++)
        {
            words8 weights =
                words_load(resizing->taps.blocks[x / BLOCK].weights + half * BLOCK / 2);
            words8 left = words_of(first, half), right = words_of(second, half);
            words_store(line + x + half * BLOCK / 2,
                        (left << RESIZE_BITS) + (right - left) * weights);
        }
    }
}

/*
 * The blend has 22 bits, so the lines' upper and lower bits are weighed apart. Rounding the lower
 * sum down loses nothing that the last shift would keep.
 */
static words8 blend_down(words8 above, words8 below, uint16_t weight)
{
    uint16_t rest = RESIZE_ONE - weight;
    words8 upper = (above >> RESIZE_BITS) * rest + (below >> RESIZE_BITS) * weight;
    words8 lower = (above & (RESIZE_ONE - 1)) * rest + (below & (RESIZE_ONE - 1)) * weight;
    return (upper + (lower >> RESIZE_BITS) + RESIZE_ONE / 2) >> RESIZE_BITS;
}

static struct resizing resizing_of(const struct layer_call *call)
{
    const struct tensor *input = call_input(call, 0);
    return (struct resizing){
        *(const struct resize_taps *)call->kernel->packed, call->in[0] + shape_count(input->shape),
        (size_t)call_output(call, 0)->shape.w, bytes_all(unsigned_flip(input->dtype))};
}

static void run_bilinear(struct layer_call *call)
{
    const struct resizing resizing = resizing_of(call);
    struct shape in = call_input(call, 0)->shape, out = call_output(call, 0)->shape;
    uint8_t *to = call->out[0], *end = to + shape_count(out);
    /* Neighbouring input rows take turns in the two lines. */
    uint16_t *lines[2] = {call->scratch,
                          (uint16_t *)call->scratch + ROUND_UP(resizing.width, BLOCK)};
    for (size_t c = 0; c < (size_t)out.c; c++) {
        int32_t held[2] = {-1, -1};
        for (const struct resize_tap *tap = resizing.taps.rows; tap < resizing.taps.rows + out.h;
             tap++, to += out.w) {
            for (int32_t y = tap->first; y <= tap->second; y++) {
                if (held[y & 1] != y)
                    blend_across(&resizing,
                                 call->in[0] + c * shape_area(in) + (size_t)y * (size_t)in.w,
                                 lines[y & 1]);
                held[y & 1] = y;
            }
            const uint16_t *above = lines[tap->first & 1], *below = lines[tap->second & 1];
            const uint16_t weight = (uint16_t)tap->weight;
            for (size_t x = 0; x < resizing.width; x += BLOCK) {
                words8 first = blend_down(words_load(above + x), words_load(below + x), weight);
                words8 second = blend_down(words_load(above + x + BLOCK / 2),
                                           words_load(below + x + BLOCK / 2), weight);
                bytes_store_before(end, to, x, bytes_of(first, second) ^ resizing.flips);
            }
        }
    }
}

static void run_nearest(struct layer_call *call)
{
    const struct resizing resizing = resizing_of(call);
    struct shape in = call_input(call, 0)->shape, out = call_output(call, 0)->shape;
    uint8_t *to = call->out[0], *end = to + shape_count(out);
    for (size_t c = 0; c < (size_t)out.c; c++) {
        for (int32_t y = 0; y < out.h; y++, to += out.w) {
            const uint8_t *row = call->in[0] + c * shape_area(in) +
                                 (size_t)resizing.taps.rows[y].first * (size_t)in.w;
            for (size_t x = 0; x < resizing.width; x += BLOCK)
                bytes_store_before(end, to, x, pick_inputs(&resizing, row, x, 0));
        }
    }
}

static struct resize_block block_for(const struct resize_tap *columns, bool bilinear)
{
    struct resize_block block = {.from = columns[0].first};
    for (int i = 0; i < BLOCK; i++) {
        block.picks[0][i] = (uint8_t)(columns[i].first - columns[0].first);
        block.picks[1][i] = (uint8_t)(columns[i].second - columns[0].first);
        block.weights[i] = (uint16_t)columns[i].weight;
    }
    const struct resize_tap *last = &columns[BLOCK - 1];
    if ((bilinear ? last->second : last->first) - block.from >= BLOCK)
        block.from = -1;
    return block;
}

bool vector_resize(const struct kernel_request *request, struct kernel *kernel, struct error *err)
{
    const struct layer *layer = request->layer;
    struct shape in = layer_input(request->net, layer, 0)->shape;
    struct shape out = layer_output(request->net, layer, 0)->shape;
    int32_t width = ROUND_UP(out.w, BLOCK);
    struct resize_tap *rows = POOL_NEW(request->pool, struct resize_tap, out.h + width, err);
    struct resize_block *blocks = POOL_NEW(request->pool, struct resize_block, width / BLOCK, err);
    if (!rows || !blocks)
        return false;
    struct resize_tap *columns = rows + out.h;
    for (int32_t y = 0; y < out.h; y++)
        rows[y] = arith_resize_tap(layer, AXIS_Y, in.h, y);
    for (int32_t x = 0; x < width; x++)
        columns[x] = arith_resize_tap(layer, AXIS_X, in.w, MIN(x, out.w - 1));
    for (int32_t x = 0; x < width; x += BLOCK)
        blocks[x / BLOCK] = block_for(columns + x, layer->bilinear);
    struct resize_taps taps = {rows, columns, blocks};
    kernel->run = layer->bilinear ? run_bilinear : run_nearest;
    kernel->scratch_bytes = 2 * (uint64_t)width * sizeof(uint16_t);
    kernel->packed = pool_copy(request->pool, &taps, sizeof taps, err);
    return kernel->packed != NULL;
}

static void run_strided_slice(struct layer_call *call)
{
    const struct axis_map *axes = call->layer->axes, across = axes[AXIS_X];
    struct shape in = call_input(call, 0)->shape, out = call_output(call, 0)->shape;
    const uint8_t *in_end = call->in[0] + shape_count(in);
    uint8_t *to = call->out[0], *end = to + shape_count(out);
    /* The outputs of a row that are inside the input. */
    int32_t stop = MIN(DIVIDE_UP(MAX(in.w - across.start, 0), across.step), out.w);
    int32_t first = MIN(DIVIDE_UP(MAX(-across.start, 0), across.step), stop);
    for (int32_t k = 0, c = axes[AXIS_C].start; k < out.c; k++, c += axes[AXIS_C].step) {
        uint8_t padding = offsets_padding(call, (size_t)k);
        for (int32_t i = 0, y = axes[AXIS_Y].start; i < out.h;
             i++, y += axes[AXIS_Y].step, to += out.w) {
            if (c < 0 || c >= in.c || y < 0 || y >= in.h || first == stop) {
                memset(to, padding, (size_t)out.w);
                continue;
            }
            const uint8_t *from =
                call->in[0] + (c * in.h + y) * in.w + (across.start + first * across.step);
            if (first > 0)
                memset(to, padding, (size_t)first);
            for (size_t x = 0; x < (size_t)(stop - first); x += BLOCK) {
                bytes16 bytes = bytes_load_before(in_end, from, x * (size_t)across.step);
                if (across.step == 2)
                    bytes = bytes_even(bytes, bytes_load_before(in_end, from, 2 * x + BLOCK));
                bytes_store_before(end, to + first, x, bytes);
            }
            if (stop < out.w)
                memset(to + stop, padding, (size_t)(out.w - stop));
        }
    }
}

void vector_strided_slice(const struct kernel_request *request, struct kernel *kernel)
{
    int32_t step = request->layer->axes[AXIS_X].step;
    if (step == 1 || step == 2)
        kernel->run = run_strided_slice;
}
