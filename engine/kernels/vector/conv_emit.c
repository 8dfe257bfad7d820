/* From a band's bytes, which are `pitch` wide, to a convolution's output tensor. */
#include "engine/kernels/vector/bytes16.h"
#include "engine/kernels/vector/conv.h"

/* One output channel's share of a band. Stores stay before `end`, where finished rows may begin. */
struct outlet {
    const uint8_t *from;
    size_t pitch, from_width, from_rows;
    uint8_t *to;
    const uint8_t *end;
    size_t width, rows;
    uint8_t flip;
};

static void compact(struct outlet o)
{
    for (size_t y = 0; y < o.rows; y++)
        for (size_t x = 0; x < o.width; x += BLOCK)
            bytes_store_before(o.end, o.to, y * o.width + x, bytes_load(o.from + y * o.pitch + x));
}

static void pool_maximum(struct outlet o)
{
    bytes16 flips = bytes_all(o.flip);
    for (size_t y = 0; y < o.rows; y++) {
        const uint8_t *upper = o.from + 2 * y * o.pitch;
        const uint8_t *lower = 2 * y + 1 < o.from_rows ? upper + o.pitch : upper;
        for (size_t x = 0; x < o.width; x += BLOCK) {
            const uint8_t *a = upper + 2 * x, *b = lower + 2 * x;
            bytes16 left = bytes_max(bytes_load(a) ^ flips, bytes_load(b) ^ flips);
            bytes16 right = bytes_max(bytes_load(a + BLOCK) ^ flips, bytes_load(b + BLOCK) ^ flips);
            /* A last window may overhang. */
            bytes16 odd = bytes_odd(left, right) & bytes_first(MIN(o.from_width / 2 - x, BLOCK));
            bytes_store_before(o.end, o.to, y * o.width + x,
                               bytes_max(bytes_even(left, right), odd) ^ flips);
        }
    }
}

static void pool_average(struct outlet o)
{
    for (size_t y = 0; y < o.rows; y++) {
        for (size_t x = 0; x < o.width; x++) {
            int32_t sum = 2;
            for (size_t i = 2 * y; i < MIN(2 * y + 2, o.from_rows); i++)
                for (size_t j = 2 * x; j < MIN(2 * x + 2, o.from_width); j++)
                    sum += (o.from[i * o.pitch + j] ^ o.flip) - o.flip;
            o.to[y * o.width + x] = (uint8_t)(sum >> 2);
        }
    }
}

/* The phases of a deconvolution's output channel are consecutive rows of the batch. */
static void interleave_phases(struct outlet o, const struct conv_layout *layout)
{
    size_t down = (size_t)layout->y.upsampling, across = (size_t)layout->x.upsampling;
    size_t apart = layout->band_bytes;
    for (size_t y = 0, phase = 0, at = 0; at < o.rows * o.width; at += o.width) {
        const uint8_t *from = o.from + phase * across * apart + y * o.pitch;
        for (size_t x = 0; across == 2 && x < o.from_width; x += BLOCK) {
            bytes16 even = bytes_load(from + x), odd = bytes_load(from + apart + x);
            bytes_store_before(o.end, o.to, at + 2 * x, bytes_zip_first(even, odd));
            bytes_store_before(o.end, o.to, at + 2 * x + BLOCK, bytes_zip_second(even, odd));
        }
        for (size_t first = 0; across != 2 && first < across; first++, from += apart)
            for (size_t x = first, i = 0; x < o.width; x += across)
                o.to[at + x] = from[i++];
        if (++phase == down) {
            phase = 0;
            y++;
        }
    }
}

void conv_emit(const struct layer_call *call, const struct conv_layout *layout, struct band band,
               int32_t first_row, int32_t count)
{
    const struct tensor *output = call_output(call, 0);
    enum pooling pooling = call->layer->pooling;
    int32_t phases = output_phases(layout);
    int32_t first = band.first * layout->y.upsampling, rows = band.rows * layout->y.upsampling;
    if (pooling != POOLING_NONE) {
        first /= 2;
        rows = DIVIDE_UP(rows, 2);
    }
    rows = MIN(rows, output->shape.h - first);
    struct outlet outlet = {
        .pitch = (size_t)layout->pitch,
        .from_width = (size_t)layout->x.out,
        .from_rows = (size_t)band.rows,
        .width = (size_t)output->shape.w,
        .rows = (size_t)rows,
        .flip = unsigned_flip(output->dtype),
    };
    bool only_band = layout->bands == 1;
    size_t channel = (size_t)band.group * (size_t)layout->rows + (size_t)first_row;
    channel = phases == 1 ? channel : channel / (size_t)phases;
    const uint8_t *batch_end =
        call->out[0] + (channel + (size_t)(count / phases)) * shape_area(output->shape);
    for (int32_t row = 0; row < count; row += phases, channel++) {
        outlet.from = (uint8_t *)call->scratch + layout->band_at + (size_t)row * layout->band_bytes;
        outlet.to =
            call->out[0] + channel * shape_area(output->shape) + (size_t)first * outlet.width;
        outlet.end = only_band ? batch_end : outlet.to + outlet.rows * outlet.width;
        if (phases > 1)
            interleave_phases(outlet, layout);
        else if (pooling == POOLING_MAX)
            pool_maximum(outlet);
        else if (pooling == POOLING_AVERAGE)
            pool_average(outlet);
        else
            compact(outlet);
    }
}
