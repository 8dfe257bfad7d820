/* From a band of a convolution's input to its bundles; conv.h explains them. */
#include "engine/kernels/vector/bytes16.h"
#include "engine/kernels/vector/conv.h"

/* Planes at equal distances. Loads may run over the last, as far as `end`. */
struct planes {
    const uint8_t *first, *end;
    size_t apart;
    int32_t count;
};

/* Only loads near the end of a tensor need the `careful` copy of a loop. */
ALWAYS_INLINE bytes16 load_from(const struct planes *planes, size_t at, bool careful)
{
    return careful ? bytes_load_before(planes->end, planes->first, at)
                   : bytes_load(planes->first + at);
}

static bool reaches_end(const struct planes *planes, size_t bytes)
{
    return bytes > (size_t)(planes->end - planes->first);
}

/* The part of a plane that is not padding. */
struct patch {
    size_t from, from_pitch, step;
    size_t to, to_pitch, width, rows;
};

ALWAYS_INLINE bytes16 gather(const struct planes *input, size_t at, size_t step, bool careful)
{
    bytes16 first = load_from(input, at, careful);
    return step == 1 ? first : bytes_even(first, load_from(input, at + BLOCK, careful));
}

/* A row's last store runs over with zeros, into padding or into the row that comes next. */
ALWAYS_INLINE void copy_patch(struct planes input, struct patch patch, uint8_t *plane, size_t step,
                              bool careful)
{
    size_t last = (patch.width - 1) / BLOCK * BLOCK;
    bytes16 kept = bytes_first(patch.width - last);
    uint8_t *to = plane + patch.to;
    for (size_t at = patch.from; patch.rows--; at += patch.from_pitch, to += patch.to_pitch) {
        for (size_t x = 0; x < last; x += BLOCK)
            bytes_store(to + x, gather(&input, at + x * step, step, careful));
        bytes_store(to + last, gather(&input, at + last * step, step, careful) & kept);
    }
}

static void copy_patch_plainly(const uint8_t *input, struct patch patch, uint8_t *plane)
{
    for (size_t y = 0; y < patch.rows; y++)
        for (size_t x = 0; x < patch.width; x++)
            plane[patch.to + y * patch.to_pitch + x] =
                input[patch.from + y * patch.from_pitch + x * patch.step];
}

/* Copies one phase of consecutive channels into planes that hold zeros. */
static void copy_phase(const struct conv_layout *layout, struct band band, int32_t phase,
                       struct planes channels, uint8_t *plane)
{
    const struct conv_axis *y = &layout->y, *x = &layout->x;
    int32_t phase_y = phase ? phase / x->phases : 0;
    struct inside rows = conv_axis_inside(y, phase_y, band.first, band.rows + y->halo);
    struct inside columns = conv_axis_inside(x, phase - phase_y * x->phases, 0, x->out + x->halo);
    if (rows.first == rows.end || columns.first == columns.end)
        return;
    struct patch patch = {
        .from = (size_t)rows.source * (size_t)x->in + (size_t)columns.source,
        .from_pitch = (size_t)y->stride * (size_t)x->in,
        .step = (size_t)x->stride,
        .to = (size_t)rows.first * (size_t)layout->pitch + (size_t)columns.first,
        .to_pitch = (size_t)layout->pitch,
        .width = (size_t)columns.end - (size_t)columns.first,
        .rows = (size_t)rows.end - (size_t)rows.first,
    };
    size_t extent = (patch.rows - 1) * patch.from_pitch + ROUND_UP(patch.width, BLOCK) * patch.step;
    for (int32_t c = 0; c < channels.count;
         c++, patch.from += channels.apart, plane += layout->plane_bytes) {
        if (patch.step > 2)
            copy_patch_plainly(channels.first, patch, plane);
        else if (reaches_end(&channels, patch.from + extent))
            copy_patch(channels, patch, plane, patch.step, true);
        else if (patch.step == 1)
            copy_patch(channels, patch, plane, 1, false);
        else
            copy_patch(channels, patch, plane, 2, false);
    }
}

/* Makes `count` planes from plane `first` on. They count by phase and then by channel. */
static void pad_planes(const struct conv_layout *layout, struct band band, struct planes channels,
                       int32_t first, int32_t count, uint8_t *planes)
{
    memset(planes, 0, (size_t)count * layout->plane_bytes);
    int32_t phase = first ? first / layout->channels : 0,
            channel = first - phase * layout->channels;
    for (; count > 0; phase++, channel = 0) {
        struct planes some = channels;
        some.first += (size_t)channel * channels.apart;
        some.count = MIN(count, layout->channels - channel);
        copy_phase(layout, band, phase, some, planes);
        planes += (size_t)some.count * layout->plane_bytes;
        count -= some.count;
    }
}

ALWAYS_INLINE void interleave(struct planes planes, const size_t *starts, int lanes, bytes16 flips,
                              size_t pixels, uint8_t *to, bool careful)
{
    for (size_t x = 0; x < pixels; x += BLOCK, to += BLOCK * lanes) {
        bytes16 v[MAX_LANES], zipped[MAX_LANES];
        UNROLLED for (int i = 0; i < lanes; i++) v[i] =
            load_from(&planes, starts[i] + x, careful) ^ flips;
        /* Each round zips the first half of the vectors with the second. */
        UNROLLED for (int round = 1; round < lanes; round *= 2)
        {
            UNROLLED for (int i = 0; i < lanes / 2; i++)
            {
                zipped[2 * i] = bytes_zip_first(v[i], v[i + lanes / 2]);
                zipped[2 * i + 1] = bytes_zip_second(v[i], v[i + lanes / 2]);
            }
            UNROLLED for (int i = 0; i < lanes; i++) v[i] = zipped[i];
        }
        UNROLLED for (int i = 0; i < lanes; i++) bytes_store(to + BLOCK * i, v[i]);
    }
}

/* Returns where the next bundle goes. */
ALWAYS_INLINE uint8_t *bundle_planes(const struct conv_layout *layout, struct planes planes,
                                     int lanes, size_t pixels, uint8_t *to)
{
    bytes16 flips = bytes_all(layout->flip);
    size_t bundle_bytes = (size_t)layout->bundle_stride * (size_t)lanes;
    size_t last = (size_t)(planes.count - 1) * planes.apart, dilation = (size_t)layout->x.dilation;
    size_t spread = (size_t)layout->spread,
           extent = (spread - 1) * dilation + ROUND_UP(pixels, BLOCK);
    for (size_t plane = 0; plane <= last; to += bundle_bytes) {
        size_t starts[MAX_LANES], tap = 0;
        UNROLLED for (int i = 0; i < lanes; i++)
        {
            /* Lanes past the last plane repeat it; their weights are zero. */
            starts[i] = MIN(plane, last) + tap * dilation;
            if (++tap == spread) {
                tap = 0;
                plane += planes.apart;
            }
        }
        if (reaches_end(&planes, MIN(plane, last) + extent))
            interleave(planes, starts, lanes, flips, pixels, to, true);
        else
            interleave(planes, starts, lanes, flips, pixels, to, false);
    }
    return to;
}

void conv_stage(const struct layer_call *call, const struct conv_layout *layout, struct band band)
{
    const struct tensor *input = call_input(call, 0);
    size_t area = shape_area(input->shape);
    const struct planes channels = {
        call->in[0] + (size_t)band.group * (size_t)layout->channels * area,
        call->in[0] + shape_count(input->shape), area, layout->channels};
    size_t pixels = band_pixels(layout, band.rows + layout->y.halo) + (size_t)layout->x.halo;

    uint8_t *bundle = call->scratch, *padded = bundle + layout->planes_at;

    for (int32_t done = 0; done < layout->planes;) {
        struct planes planes = channels;
        if (layout->in_place) {
            planes.first += band.first * layout->pitch;
        } else {
            int32_t count = MIN(layout->planes - done, layout->planes_at_once);
            pad_planes(layout, band, channels, done, count, padded);
            planes = (struct planes){padded, padded + (size_t)count * layout->plane_bytes,
                                     layout->plane_bytes, count};
        }
        if (layout->lanes == 4)
            bundle = bundle_planes(layout, planes, 4, pixels, bundle);
        else if (layout->lanes == 2)
            bundle = bundle_planes(layout, planes, 2, pixels, bundle);
        else
            bundle = bundle_planes(layout, planes, 1, pixels, bundle);
        done += planes.count;
    }
}
