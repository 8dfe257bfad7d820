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

struct raster raster_of_frame(enum picture_format format, const uint8_t *data, int width,
                              int height)
{
    struct raster raster = raster_of_pixels(data, width, height, format == PICTURE_GRAY ? 1 : 3);
    size_t pairs = DIVIDE_UP((size_t)width, 2);
    raster.blue_first = format == PICTURE_BGR;
    if (format == PICTURE_NV12) {
        raster.x_step = 1;
        raster.y_step = width;
        raster.u = data + (size_t)width * (size_t)height;
        raster.v = raster.u + 1;
        raster.chroma_x_step = 2;
        raster.chroma_y_step = 2 * pairs;
        raster.rows_per_chroma = 2;
    } else if (format == PICTURE_YUYV) {
        raster.x_step = 2;
        raster.y_step = (ptrdiff_t)(4 * pairs);
        raster.u = data + 1;
        raster.v = data + 3;
        raster.chroma_x_step = 4;
        raster.chroma_y_step = 4 * pairs;
        raster.rows_per_chroma = 1;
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

/* BT.601 in fixed point, with the precision that gives OpenCV's bytes. */
enum {
    YUV_SHIFT = 20,
    Y_GAIN = 1220542,
    V_TO_RED = 1673527,
    V_TO_GREEN = -852492,
    U_TO_GREEN = -409993,
    U_TO_BLUE = 2116026,
};

static uint8_t yuv_byte(int32_t sum)
{
    int32_t value = sum >> YUV_SHIFT;
    return (uint8_t)CLAMP(value, 0, 255);
}

static void convert_yuv_row(const struct raster *stored, int x, int y, int count, uint8_t *line)
{
    const struct raster raster = *stored; /* a copy, which writes to `line` cannot change */
    const uint8_t *luma = raster.origin + y * raster.y_step;
    size_t chroma_row = (size_t)(y / raster.rows_per_chroma) * raster.chroma_y_step;
    for (int end = x + count; x < end; x++, line += 3) {
        size_t chroma = chroma_row + (size_t)x / 2 * raster.chroma_x_step;
        int32_t u = raster.u[chroma] - 128, v = raster.v[chroma] - 128;
        int32_t grey = MAX(luma[x * raster.x_step] - 16, 0) * Y_GAIN + (1 << (YUV_SHIFT - 1));
        line[0] = yuv_byte(grey + V_TO_RED * v);
        line[1] = yuv_byte(grey + V_TO_GREEN * v + U_TO_GREEN * u);
        line[2] = yuv_byte(grey + U_TO_BLUE * u);
    }
}

const uint8_t *raster_row(const struct raster *raster, int x, int y, int count, uint8_t *line)
{
    if (raster->u) {
        convert_yuv_row(raster, x, y, count, line);
        return line;
    }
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
