/* Pooling: first down the columns into a padded line, then along it. */
#include "engine/kernels/vector/bytes16.h"
#include "engine/kernels/vector/drivers.h"

struct pool_lines {
    struct window window;
    struct origin origin;
    struct shape in, out;
    uint8_t flip;
    size_t pitch;  /* of the lines, with their padding and room to run over */
    size_t margin; /* of padding before a line's first input */
    size_t skip;   /* from a line's start to its first window */
};

static struct pool_lines lines_of(const struct net *net, const struct layer *layer)
{
    const struct tensor *input = layer_input(net, layer, 0);
    struct pool_lines lines = {layer->window, arith_window_origin(&layer->window, input->shape),
                               input->shape, layer_output(net, layer, 0)->shape,
                               unsigned_flip(input->dtype)};
    lines.margin = (size_t)layer->window.pw;
    lines.skip = lines.origin.x > -layer->window.pw; /* a centred window starts one later */
    size_t read = ROUND_UP((size_t)lines.out.w, BLOCK) * (size_t)layer->window.sw +
                  (size_t)layer->window.kw + lines.skip;
    lines.pitch = ROUND_UP(MAX(read, lines.margin + (size_t)lines.in.w + BLOCK), BLOCK);
    return lines;
}

/* The input rows under the windows of one output row. */
static struct range rows_under(const struct pool_lines *lines, int32_t y)
{
    int32_t top = lines->origin.y + y * lines->window.sh;
    return (struct range){MAX(top, 0), MIN(top + lines->window.kh, lines->in.h)};
}

/* Only loads near the end of a tensor need the `careful` copy of the loop. */
ALWAYS_INLINE void max_down(const struct pool_lines *lines, const uint8_t *top, size_t rows,
                            const uint8_t *end, uint8_t *line, bool careful)
{
    size_t width = (size_t)lines->in.w;
    bytes16 flips = bytes_all(lines->flip);
    for (size_t x = 0; x < width; x += BLOCK) {
        bytes16 greatest = bytes_all(0);
        for (size_t row = 0, at = x; row < rows; row++, at += width)
            greatest = bytes_max(
                greatest,
                (careful ? bytes_load_before(end, top, at) : bytes_load(top + at)) ^ flips);
        bytes_store(line + x, greatest);
    }
    bytes_store(line + width, bytes_all(0)); /* the last store ran over into the padding */
}

static void max_down_plane(struct pool_lines lines, const uint8_t *plane, const uint8_t *end,
                           uint8_t *scratch)
{
    uint8_t *line = scratch + lines.margin;
    for (int32_t y = 0; y < lines.out.h; y++, line += lines.pitch) {
        struct range under = rows_under(&lines, y);
        if (under.low >= under.high)
            continue;
        size_t rows = (size_t)under.high - (size_t)under.low;
        const uint8_t *top = plane + (size_t)under.low * (size_t)lines.in.w;
        if (rows * (size_t)lines.in.w + BLOCK > (size_t)(end - top))
            max_down(&lines, top, rows, end, line, true);
        else if (rows == 2)
            max_down(&lines, top, 2, end, line, false);
        else if (rows == 3)
            max_down(&lines, top, 3, end, line, false);
        else
            max_down(&lines, top, rows, end, line, false);
    }
}

ALWAYS_INLINE bytes16 max_of_run(const uint8_t *at, int32_t length)
{
    bytes16 greatest = bytes_load(at);
    for (int32_t j = 1; j < length; j++)
        greatest = bytes_max(greatest, bytes_load(at + j));
    return greatest;
}

ALWAYS_INLINE bytes16 max_of_windows(const uint8_t *at, int32_t kernel, size_t stride)
{
    if (stride == 1)
        return max_of_run(at, kernel);
    if (stride == 2)
        return bytes_even(max_of_run(at, kernel), max_of_run(at + BLOCK, kernel));
    uint8_t greatest[BLOCK] = {0};
    for (int32_t j = 0; j < kernel; j++)
        for (size_t i = 0; i < BLOCK; i++)
            greatest[i] = MAX(greatest[i], at[i * stride + j]);
    return bytes_load(greatest);
}

ALWAYS_INLINE void max_along(struct pool_lines lines, int32_t kernel, size_t stride,
                             const uint8_t *scratch, uint8_t *plane, const uint8_t *end)
{
    size_t width = (size_t)lines.out.w;
    bytes16 flips = bytes_all(lines.flip);
    for (size_t y = 0; y < (size_t)lines.out.h; y++) {
        const uint8_t *line = scratch + y * lines.pitch + lines.skip;
        for (size_t x = 0; x < width; x += BLOCK)
            bytes_store_before(end, plane, y * width + x,
                               max_of_windows(line + x * stride, kernel, stride) ^ flips);
    }
}

static void run_maximum(struct layer_call *call)
{
    const struct pool_lines lines = lines_of(call->net, call->layer);
    const struct window w = lines.window;
    uint8_t *scratch = call->scratch, *end = call->out[0] + shape_count(lines.out);
    /* Flipped, zero is the least element, so it serves as padding. */
    memset(scratch, 0, lines.pitch * (size_t)lines.out.h);
    for (size_t c = 0; c < (size_t)lines.in.c; c++) {
        max_down_plane(lines, call->in[0] + c * shape_area(lines.in),
                       call->in[0] + shape_count(lines.in), scratch);
        uint8_t *plane = call->out[0] + c * shape_area(lines.out);
        if (w.kw == 2 && w.sw == 2)
            max_along(lines, 2, 2, scratch, plane, end);
        else if (w.kw == 3 && w.sw == 2)
            max_along(lines, 3, 2, scratch, plane, end);
        else if (w.kw == 3 && w.sw == 1)
            max_along(lines, 3, 1, scratch, plane, end);
        else if (w.sw == 1)
            max_along(lines, w.kw, 1, scratch, plane, end);
        else
            max_along(lines, w.kw, (size_t)w.sw, scratch, plane, end);
    }
}

static void run_global_maximum(struct layer_call *call)
{
    struct shape shape = call_input(call, 0)->shape;
    size_t area = shape_area(shape);
    const uint8_t *in = call->in[0], flip = unsigned_flip(call_input(call, 0)->dtype);
    for (size_t c = 0; c < (size_t)shape.c; c++, in += area) {
        uint8_t greatest = 0;
        for (size_t i = 0; i < area; i++)
            greatest = MAX(greatest, (uint8_t)(in[i] ^ flip));
        call->out[0][c] = greatest ^ flip;
    }
}

enum { MAX_AVERAGE_WINDOW = 256 }; /* its sum fits 16 bits */

/* Sums wrap, and come out right once a signed window's are lifted by 128 for each element. */
static void sum_down_plane(struct pool_lines lines, const uint8_t *plane, const uint8_t *end,
                           uint16_t *scratch)
{
    size_t width = (size_t)lines.in.w;
    bytes16 flips = bytes_all(lines.flip);
    uint16_t *line = scratch + lines.margin;
    for (int32_t y = 0; y < lines.out.h; y++, line += lines.pitch) {
        struct range under = rows_under(&lines, y);
        const words8 start = (words8){0} - (uint16_t)(MAX(under.high - under.low, 0) * lines.flip);
        for (size_t x = 0; x < width; x += BLOCK) {
            words8 first = start, second = start;
            for (int32_t row = under.low; row < under.high; row++) {
                bytes16 bytes = bytes_load_before(end, plane, (size_t)row * width + x) ^ flips;
                first += words_of(bytes, false);
                second += words_of(bytes, true);
            }
            words_store(line + x, first);
            words_store(line + x + BLOCK / 2, second);
        }
        memset(line + width, 0, BLOCK * sizeof *line); /* the last stores ran over */
    }
}

ALWAYS_INLINE words8 sum_of_windows(const uint16_t *at, int32_t kernel, size_t stride)
{
    words8 first = {0}, second = {0};
    for (int32_t j = 0; j < kernel; j++) {
        if (stride <= 2)
            first += words_load(at + j);
        if (stride == 2)
            second += words_load(at + j + BLOCK / 2);
        for (size_t i = 0; stride > 2 && i < BLOCK / 2; i++)
            first[i] += at[i * stride + (size_t)j];
    }
    return stride == 2 ? words_even(first, second) : first;
}

ALWAYS_INLINE void average_along(struct pool_lines lines, int32_t kernel, size_t stride,
                                 const uint16_t *scratch, uint8_t *plane, const uint8_t *end)
{
    size_t width = (size_t)lines.out.w;
    uint16_t count = (uint16_t)(kernel * lines.window.kh), reciprocal = UINT16_MAX / count;
    uint16_t lift = (uint16_t)(count * lines.flip + count / 2);
    for (size_t y = 0; y < (size_t)lines.out.h; y++) {
        const uint16_t *line = scratch + y * lines.pitch + lines.skip;
        for (size_t x = 0; x < width; x += BLOCK) {
            words8 means[2];
            UNROLLED for (size_t i = 0; i < 2; i++)
            {
                words8 sums =
                    sum_of_windows(line + (x + i * BLOCK / 2) * stride, kernel, stride) + lift;
                /* The quotient is one too low at most, and a true comparison is -1. */
                means[i] = words_scaled(sums, reciprocal);
                means[i] -= (words8)(sums - means[i] * count >= count);
            }
            bytes_store_before(end, plane, y * width + x,
                               bytes_of(means[0], means[1]) ^ bytes_all(lines.flip));
        }
    }
}

static void run_average(struct layer_call *call)
{
    const struct pool_lines lines = lines_of(call->net, call->layer);
    const struct window w = lines.window;
    uint16_t *scratch = call->scratch;
    const uint8_t *end = call->out[0] + shape_count(lines.out);
    memset(scratch, 0, lines.pitch * (size_t)lines.out.h * sizeof *scratch);
    for (size_t c = 0; c < (size_t)lines.in.c; c++) {
        sum_down_plane(lines, call->in[0] + c * shape_area(lines.in),
                       call->in[0] + shape_count(lines.in), scratch);
        uint8_t *plane = call->out[0] + c * shape_area(lines.out);
        if (w.kw == 2 && w.sw == 2)
            average_along(lines, 2, 2, scratch, plane, end);
        else if (w.kw == 3 && w.sw == 1)
            average_along(lines, 3, 1, scratch, plane, end);
        else if (w.sw == 2)
            average_along(lines, w.kw, 2, scratch, plane, end);
        else
            average_along(lines, w.kw, (size_t)w.sw, scratch, plane, end);
    }
}

static void run_global_average(struct layer_call *call)
{
    struct shape shape = call_input(call, 0)->shape;
    size_t area = shape_area(shape);
    const uint8_t *in = call->in[0], *end = in + shape_count(shape);
    uint8_t flip = unsigned_flip(call_input(call, 0)->dtype);
    int32_t *accumulators = call->scratch, multiplier = arith_average_multiplier(area);
    size_t last = (area - 1) / BLOCK * BLOCK;
    const bytes16 flips = bytes_all(flip), kept = bytes_first(area - last);
    for (size_t c = 0; c < (size_t)shape.c; c++, in += area) {
        totals4 totals =
            totals_add((totals4){0}, (bytes_load_before(end, in, last) ^ flips) & kept);
        for (size_t i = 0; i < last; i += BLOCK)
            totals = totals_add(totals, bytes_load(in + i) ^ flips);
        uint32_t sum = totals[0] + totals[1] + totals[2] + totals[3];
        accumulators[c] = ((int32_t)sum - flip * (int32_t)area) * multiplier;
    }
    vector_requantise_all(call, accumulators);
}

void vector_pooling(const struct kernel_request *request, struct kernel *kernel)
{
    const struct layer *layer = request->layer;
    const struct tensor *input = layer_input(request->net, layer, 0);
    const struct window *w = &layer->window;
    bool global = w->kw == 0;
    if (global && layer->pooling == POOLING_AVERAGE) {
        kernel->run = run_global_average;
        kernel->scratch_bytes = (uint64_t)input->shape.c * sizeof(int32_t);
        return;
    }
    /* The others do not requantise, and so do not clamp to another type. */
    if (input->dtype != layer_output(request->net, layer, 0)->dtype)
        return;
    if (global) {
        kernel->run = run_global_maximum;
        return;
    }
    struct pool_lines lines = lines_of(request->net, layer);
    if (layer->pooling == POOLING_MAX && w->sw <= BLOCK) {
        kernel->run = run_maximum;
        kernel->scratch_bytes = (uint64_t)lines.pitch * (uint64_t)lines.out.h;
    } else if (layer->pooling == POOLING_AVERAGE && w->kw * w->kh <= MAX_AVERAGE_WINDOW &&
               w->sw <= BLOCK) {
        kernel->run = run_average;
        kernel->scratch_bytes = (uint64_t)lines.pitch * (uint64_t)lines.out.h * sizeof(uint16_t);
    }
}
