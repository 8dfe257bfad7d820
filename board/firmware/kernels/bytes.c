/* ReLU, ArgMax and StridedSlice, which keep their input's bytes as they are. */
#include <string.h>

#include "board/firmware/kernels/drivers.h"
#include "engine/kernels/offsets.h"

void dsp_run_relu(struct layer_call *call)
{
    const struct tensor *input = call_input(call, 0);
    int32_t highest = relu_highest(call);
    uint8_t *table = dsp_l1()->spare.bytes;
    for (int byte = 0; byte < 256; byte++) {
        int value = element_value(input->dtype, (uint8_t)byte);
        table[byte] = (uint8_t)CLAMP(value, 0, highest);
    }
    dsp_look_up_run(call->out[0], call->in[0], table, shape_count(input->shape));
}

void dsp_run_argmax(struct layer_call *call)
{
    enum { STRETCH = DSP_PIXEL_BYTES / 2 };
    const struct tensor *input = call_input(call, 0);
    int area = (int)shape_area(input->shape);
    if (area < 8) {
        reference_run_argmax(call);
        return;
    }
    uint8_t *best = dsp_l1()->pixels.bytes, *greatest = best + STRETCH;
    for (int at = 0, count; at < area; at += count) {
        /* The last few pixels go with those before them. */
        at = MIN(at, area - 8);
        count = MIN(area - at, STRETCH) & ~7;
        memset(best, 0, (size_t)count);
        memset(greatest, 0, (size_t)count);
        for (int c = 0; c < input->shape.c; c++)
            dsp_argmax(best, greatest, call->in[0] + c * area + at, count >> 3, FOUR_BYTES(c),
                       FOUR_BYTES(dsp_unsigned_flip(input->dtype)));
        dsp_move_run(call->out[0] + at, best, count, 0);
    }
}

/* The outputs along an axis whose input exists. */
static struct inside slice_inside(const struct axis_map *map, int32_t in, int32_t out)
{
    struct inside span = {0};
    for (int32_t i = 0; i < out; i++) {
        int32_t source = map->start + i * map->step;
        if (source >= 0 && source < in)
            span =
                (struct inside){span.end ? span.first : i, i + 1, span.end ? span.source : source};
    }
    return span;
}

void dsp_run_strided_slice(struct layer_call *call)
{
    const struct axis_map *axes = call->layer->axes;
    struct shape in = call_input(call, 0)->shape, out = call_output(call, 0)->shape;
    struct inside c = slice_inside(&axes[AXIS_C], in.c, out.c),
                  y = slice_inside(&axes[AXIS_Y], in.h, out.h);
    struct inside x = slice_inside(&axes[AXIS_X], in.w, out.w);
    struct shape copied = {c.end - c.first, y.end - y.first, x.end - x.first};
    struct dsp_rows rows = {.to_pitch = out.w,
                            .from_pitch = copied.h > 1 ? axes[AXIS_Y].step * in.w : 0,
                            .width = copied.w,
                            .count = copied.h};
    for (int32_t channel = 0; channel < out.c; channel++) {
        uint8_t *plane = call->out[0] + channel * out.h * out.w;
        bool exists = channel >= c.first && channel < c.end && copied.h && copied.w;
        if (!exists || copied.h < out.h || copied.w < out.w)
            memset(plane, offsets_padding(call, (size_t)channel), shape_area(out));
        if (!exists)
            continue;
        int32_t source = axes[AXIS_C].start + channel * axes[AXIS_C].step;
        rows.to = plane + y.first * out.w + x.first;
        rows.from = call->in[0] + (source * in.h + y.source) * in.w + x.source;
        dsp_move(&rows, axes[AXIS_X].step, 0);
    }
}
