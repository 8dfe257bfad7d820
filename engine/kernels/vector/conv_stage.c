/* From a band of a convolution's input to its bundles; conv.h explains them. */
#include "engine/kernels/vector/bytes16.h"
#include "engine/kernels/vector/conv.h"

/* The part of a plane that is not padding. */
struct patch {
    const uint8_t *from, *input_end;
    size_t from_pitch, step;
    uint8_t *to;
    size_t to_pitch, width, rows;
};

ALWAYS_INLINE bytes16 gather(const struct patch *patch, size_t at, size_t step)
{
    bytes16 first = bytes_load_before(patch->input_end, patch->from, at);
    if (step == 1)
        return first;
    return bytes_even(first, bytes_load_before(patch->input_end, patch->from, at + BLOCK));
}

/* A row's last store runs over with zeros, into padding or into the row that comes next. */
ALWAYS_INLINE void copy_patch(struct patch patch, size_t step)
{
    size_t last = (patch.width - 1) / BLOCK * BLOCK;
    bytes16 kept = bytes_first(patch.width - last);
    for (size_t at = 0; patch.rows--; at += patch.from_pitch, patch.to += patch.to_pitch) {
        for (size_t x = 0; x < last; x += BLOCK)
            bytes_store(patch.to + x, gather(&patch, at + x * step, step));
        bytes_store(patch.to + last, gather(&patch, at + last * step, step) & kept);
    }
}

static void copy_patch_plainly(struct patch patch)
{
    for (size_t y = 0; y < patch.rows; y++)
        for (size_t x = 0; x < patch.width; x++)
            patch.to[y * patch.to_pitch + x] = patch.from[y * patch.from_pitch + x * patch.step];
}

struct lane {
    const uint8_t *from, *end;
};

struct stager {
    const struct conv_layout *layout;
    const uint8_t *input, *input_end; /* the group's first channel, and the tensor's end */
    struct band band;
    size_t pixels;                     /* of a plane, that the band's tiles read */
    int32_t channel, phase_y, phase_x; /* of the next plane */
    struct inside rows, columns;       /* of its phase */
};

static struct lane pad_plane(const struct stager *stager, const uint8_t *channel, uint8_t *plane)
{
    const struct conv_layout *layout = stager->layout;
    struct inside rows = stager->rows, columns = stager->columns;
    memset(plane, 0, MIN(stager->pixels + BLOCK, layout->plane_bytes));
    if (rows.first < rows.end && columns.first < columns.end) {
        struct patch patch = {
            .from = channel + rows.source * layout->x.in + columns.source,
            .input_end = stager->input_end,
            .from_pitch = (size_t)layout->y.stride * (size_t)layout->x.in,
            .step = (size_t)layout->x.stride,
            .to = plane + rows.first * layout->pitch + columns.first,
            .to_pitch = (size_t)layout->pitch,
            .width = (size_t)(columns.end - columns.first),
            .rows = (size_t)(rows.end - rows.first),
        };
        if (patch.step == 1)
            copy_patch(patch, 1);
        else if (patch.step == 2)
            copy_patch(patch, 2);
        else
            copy_patch_plainly(patch);
    }
    return (struct lane){plane, plane + layout->plane_bytes};
}

/* Planes count by phase and then by channel. */
static struct lane next_plane(struct stager *stager, uint8_t *scratch)
{
    const struct conv_layout *layout = stager->layout;
    const uint8_t *channel = stager->input + stager->channel * layout->y.in * layout->x.in;
    if (stager->channel == 0 && !layout->in_place) {
        stager->rows = axis_inside(&layout->y, stager->phase_y, stager->band.first,
                                   stager->band.rows + layout->y.halo);
        stager->columns =
            axis_inside(&layout->x, stager->phase_x, 0, layout->x.out + layout->x.halo);
    }
    if (++stager->channel == layout->channels) {
        stager->channel = 0;
        if (++stager->phase_x == layout->x.phases) {
            stager->phase_x = 0;
            stager->phase_y++;
        }
    }
    if (layout->in_place)
        return (struct lane){channel + stager->band.first * layout->pitch, stager->input_end};
    return pad_plane(stager, channel, scratch);
}

ALWAYS_INLINE void interleave(const struct lane *given, const size_t *shifts, int count,
                              uint8_t flip, size_t pixels, uint8_t *to)
{
    struct lane lanes[MAX_LANES];
    size_t at[MAX_LANES];
    UNROLLED for (int i = 0; i < count; i++)
    {
        lanes[i] = given[i];
        at[i] = shifts[i];
    }
    for (size_t x = 0; x < pixels; x += BLOCK, to += BLOCK * count) {
        bytes16 v[MAX_LANES], zipped[MAX_LANES];
        UNROLLED for (int i = 0; i < count; i++) v[i] =
            bytes_load_before(lanes[i].end, lanes[i].from, at[i] + x) ^ bytes_all(flip);
        /* Each round zips the first half of the vectors with the second. */
        UNROLLED for (int round = 1; round < count; round *= 2)
        {
            UNROLLED for (int i = 0; i < count / 2; i++)
            {
                zipped[2 * i] = bytes_zip_first(v[i], v[i + count / 2]);
                zipped[2 * i + 1] = bytes_zip_second(v[i], v[i + count / 2]);
            }
            UNROLLED for (int i = 0; i < count; i++) v[i] = zipped[i];
        }
        UNROLLED for (int i = 0; i < count; i++) bytes_store(to + BLOCK * i, v[i]);
    }
}

void conv_stage(const struct layer_call *call, const struct conv_layout *layout, struct band band)
{
    const struct microkernels *micro = call->kernel->micro;
    const struct tensor *input = call_input(call, 0);
    struct stager stager = {
        layout,
        call->in[0] + (size_t)(band.group * layout->channels) * shape_area(input->shape),
        call->in[0] + shape_count(input->shape),
        band,
        band_pixels(layout, band.rows + layout->y.halo) + (size_t)layout->x.halo,
    };
    uint8_t flip = unsigned_flip(input->dtype) ^ (micro->signed_pixels ? 0x80 : 0);
    uint8_t *bundle = call->scratch, *planes = bundle + layout->planes_at;
    for (int32_t left = layout->planes; left > 0; bundle += layout->bundle_stride * micro->lanes) {
        struct lane lanes[MAX_LANES] = {0}, plane = {0};
        size_t shifts[MAX_LANES] = {0};
        for (int i = 0, tap = 0; i < micro->lanes;
             i++, tap = tap + 1 == layout->spread ? 0 : tap + 1) {
            /* Lanes past the last plane repeat it; their weights are zero. */
            if (tap == 0 && left-- > 0)
                plane = next_plane(&stager, planes + (size_t)i * layout->plane_bytes);
            lanes[i] = plane;
            shifts[i] = (size_t)(tap * layout->x.dilation);
        }
        if (micro->lanes == 4)
            interleave(lanes, shifts, 4, flip, stager.pixels, bundle);
        else if (micro->lanes == 2)
            interleave(lanes, shifts, 2, flip, stager.pixels, bundle);
        else
            interleave(lanes, shifts, 1, flip, stager.pixels, bundle);
    }
}
