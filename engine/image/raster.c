#include "engine/image/raster.h"

struct raster raster_of_pixels(const uint8_t *pixels, int width, int height, int channels)
{
    return (struct raster){.width = width,
                           .height = height,
                           .channels = channels,
                           .origin = pixels,
                           .x_step = channels,
                           .y_step = (ptrdiff_t)width * channels};
}

struct raster raster_of_frame(const struct picture *frame, const struct frame_layout *layout)
{
    struct raster raster =
        raster_of_pixels(frame->data.data + layout->offsets[0], (int)frame->width,
                         (int)frame->height, frame->format == PICTURE_GRAY ? 1 : 3);
    raster.blue_first = frame->format == PICTURE_BGR;
    raster.y_step = (ptrdiff_t)layout->strides[0];
    if (!picture_format_is_yuv(frame->format))
        return raster;
    raster.origin = NULL;
    raster.yuv.format = frame->format;
    raster.yuv.colour = frame->colour;
    for (int p = 0; p < PICTURE_MAX_PLANES; p++) {
        raster.yuv.planes[p] = frame->data.data + layout->offsets[p];
        raster.yuv.strides[p] = (int)layout->strides[p];
    }
    return raster;
}

void raster_turn_upright(struct raster *raster, int orientation)
{
    if (orientation >= 5) {
        struct raster stored = *raster;
        raster->width = stored.height;
        raster->height = stored.width;
        raster->x_step = stored.y_step;
        raster->y_step = stored.x_step;
    }
    int flips = (orientation - 1) % 4; /* none, left to right, both, top to bottom */
    if (flips == 1 || flips == 2) {
        raster->origin += (raster->width - 1) * raster->x_step;
        raster->x_step = -raster->x_step;
    }
    if (flips == 2 || flips == 3) {
        raster->origin += (raster->height - 1) * raster->y_step;
        raster->y_step = -raster->y_step;
    }
}

const uint8_t *raster_row(const struct raster *raster, int x, int y, int count, uint8_t *line)
{
    ptrdiff_t step = raster->x_step;
    int channels = raster->channels;
    const uint8_t *first = raster->origin + y * raster->y_step + x * step;
    if (step == channels)
        return first;
    for (int i = 0; i < count; i++)
        for (int c = 0; c < channels; c++)
            line[i * channels + c] = first[i * step + c];
    return line;
}
