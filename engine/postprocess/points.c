#include "engine/postprocess/points.h"

#include <math.h>

#include "engine/postprocess/planes.h"

static size_t columns_of(const struct decode *decode)
{
    return decode->decoder == DECODE_MOVENET ? 3 : decode->columns ? (size_t)decode->columns : 2;
}

size_t points_count(const struct frame_output *output, const struct decode *decode,
                    struct shape input)
{
    struct planes planes;
    if (decode->decoder == DECODE_HEATMAPS)
        return planes_of(output, decode, input, &planes) && planes.width > 1 && planes.height > 1
                   ? (size_t)planes.count
                   : 0;
    size_t count = output_count(output), columns = columns_of(decode);
    return count % columns == 0 ? count / columns : 0;
}

/* Where a parabola through a peak and its two neighbours has its top, from -0.5 to 0.5. */
static float peak_offset(const struct frame_output *output, size_t peak, size_t stride,
                         int position, int size)
{
    if (position == 0 || position == size - 1)
        return 0;
    float before = output_at(output, peak - stride), after = output_at(output, peak + stride);
    float curve = 2 * output_at(output, peak) - before - after;
    return curve > 0 ? (after - before) / (2 * curve) : 0;
}

static struct found_point peak_of_plane(const struct frame_output *output, struct planes planes,
                                        size_t plane)
{
    size_t first = plane * planes.plane_stride, width = (size_t)planes.width, best = 0;
    float score = -INFINITY;
    for (size_t cell = 0; cell < width * (size_t)planes.height; cell++) {
        float value = output_at(output, first + cell * planes.cell_stride);
        if (value > score)
            score = value, best = cell;
    }
    size_t peak = first + best * planes.cell_stride;
    int x = (int)(best % width), y = (int)(best / width);
    float across = peak_offset(output, peak, planes.cell_stride, x, planes.width);
    float down = peak_offset(output, peak, width * planes.cell_stride, y, planes.height);
    return (struct found_point){((float)x + 0.5f + across) / (float)planes.width,
                                ((float)y + 0.5f + down) / (float)planes.height, score};
}

static struct found_point listed_point(const struct frame_output *output,
                                       const struct decode *decode, struct shape input,
                                       size_t index)
{
    size_t at = index * columns_of(decode);
    float first = output_at(output, at), second = output_at(output, at + 1);
    if (decode->decoder == DECODE_MOVENET)
        return (struct found_point){second, first, output_at(output, at + 2)};
    if (decode->in_pixels)
        return (struct found_point){first / (float)input.w, second / (float)input.h, NAN};
    return (struct found_point){first, second, NAN};
}

bool points_find(struct pool *pool, const struct decode *decode, struct shape input,
                 struct prediction *prediction, struct error *err)
{
    const struct frame_output *output = &prediction->output;
    struct planes planes;
    bool maps = decode->decoder == DECODE_HEATMAPS && planes_of(output, decode, input, &planes);
    prediction->point_count = points_count(output, decode, input);
    prediction->points = POOL_NEW(pool, struct found_point, prediction->point_count, err);
    for (size_t i = 0; prediction->points && i < prediction->point_count; i++)
        prediction->points[i] =
            maps ? peak_of_plane(output, planes, i) : listed_point(output, decode, input, i);
    return prediction->points;
}
