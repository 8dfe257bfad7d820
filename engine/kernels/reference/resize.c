/* Resize and StridedSlice, which read the input through a map of each axis. */
#include "engine/kernels/offsets.h"
#include "engine/kernels/reference/layers.h"

static void run_resize(struct layer_call *call)
{
    const struct layer *layer = call->layer;
    enum dtype dtype = call_input(call, 0)->dtype;
    struct shape in = call_input(call, 0)->shape, out = call_output(call, 0)->shape;
    struct resize_tap *columns = call->scratch, *rows = columns + out.w;
    for (int32_t x = 0; x < out.w; x++)
        columns[x] = arith_resize_tap(layer, AXIS_X, in.w, x);
    for (int32_t y = 0; y < out.h; y++)
        rows[y] = arith_resize_tap(layer, AXIS_Y, in.h, y);

    uint8_t *to = call->out[0];
    for (int32_t c = 0; c < out.c; c++) {
        for (const struct resize_tap *row = rows; row < rows + out.h; row++) {
            const uint8_t *above = call->in[0] + (c * in.h + row->first) * in.w;
            const uint8_t *below = call->in[0] + (c * in.h + row->second) * in.w;
            for (const struct resize_tap *column = columns; column < rows; column++) {
                int32_t upper = resize_blend(column, element_value(dtype, above[column->first]),
                                             element_value(dtype, above[column->second]));
                int32_t lower = resize_blend(column, element_value(dtype, below[column->first]),
                                             element_value(dtype, below[column->second]));
                *to++ = resize_rounded(resize_blend(row, upper, lower));
            }
        }
    }
}

struct kernel reference_resize(const struct net *net, const struct layer *layer)
{
    struct shape out = layer_output(net, layer, 0)->shape;
    return (struct kernel){run_resize, (uint64_t)(out.w + out.h) * sizeof(struct resize_tap)};
}

void reference_run_strided_slice(struct layer_call *call)
{
    const struct axis_map *axes = call->layer->axes;
    struct shape in = call_input(call, 0)->shape, out = call_output(call, 0)->shape;
    uint8_t *to = call->out[0];
    for (int32_t row = 0; row < out.c * out.h; row++) {
        int32_t c = axes[AXIS_C].start + row / out.h * axes[AXIS_C].step;
        int32_t y = axes[AXIS_Y].start + row % out.h * axes[AXIS_Y].step;
        bool inside = c >= 0 && c < in.c && y >= 0 && y < in.h;
        const uint8_t *from = inside ? call->in[0] + (c * in.h + y) * in.w : NULL;
        int32_t x = axes[AXIS_X].start, step = axes[AXIS_X].step;
        uint8_t padding = offsets_padding(call, (size_t)(row / out.h));
        for (int32_t i = 0; i < out.w; i++, x += step)
            *to++ = from && x >= 0 && x < in.w ? from[x] : padding;
    }
}
