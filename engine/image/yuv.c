#include "engine/image/yuv.h"

#include <libyuv/convert.h>
#include <libyuv/planar_functions.h>
#include <libyuv/scale.h>
#include <math.h>

struct plane {
    const uint8_t *data;
    int stride, width, height;
};

static uint8_t *plane_create(struct pool *pool, int width, int height, struct plane *plane,
                             struct error *err)
{
    uint8_t *data = pool_alloc(pool, (uint64_t)width * (uint64_t)height, 1, err);
    *plane = (struct plane){data, width, width, height};
    return data;
}

static const uint8_t *plane_start(const struct raster *raster, int plane, int64_t x, int64_t y)
{
    return raster->yuv.planes[plane] + (size_t)y * (size_t)raster->yuv.strides[plane] + x;
}

/* Luma and both chromas of the part, each as a plane of its own. */
static bool separate(struct pool *pool, const struct raster *raster, struct picture_rect part,
                     struct plane yuv[3], struct error *err)
{
    enum picture_format format = raster->yuv.format;
    const int *strides = raster->yuv.strides;
    bool packed = format == PICTURE_YUYV || format == PICTURE_UYVY;
    int left = (int)part.x / 2, pairs = DIVIDE_UP((int)(part.x + part.width), 2) - left;
    int top = (int)(packed ? part.y : part.y / 2);
    int rows = (int)(packed ? part.height : DIVIDE_UP(part.y + part.height, 2) - top);
    yuv[0] = (struct plane){NULL, strides[0], (int)part.width, (int)part.height};
    if (!packed)
        yuv[0].data = plane_start(raster, 0, part.x, part.y);
    if (format == PICTURE_I420) {
        for (int p = 1; p < 3; p++)
            yuv[p] = (struct plane){plane_start(raster, p, left, top), strides[p], pairs, rows};
        return true;
    }
    uint8_t *u = plane_create(pool, pairs, rows, &yuv[1], err);
    uint8_t *v = u ? plane_create(pool, pairs, rows, &yuv[2], err) : NULL;
    if (!v)
        return false;
    if (!packed) {
        bool swapped = format == PICTURE_NV21;
        SplitUVPlane(plane_start(raster, 1, 2 * left, top), strides[1], swapped ? v : u, pairs,
                     swapped ? u : v, pairs, pairs, rows);
        return true;
    }
    uint8_t *luma = plane_create(pool, 2 * pairs, rows, &yuv[0], err);
    if (!luma)
        return false;
    (format == PICTURE_YUYV ? YUY2ToI422 : UYVYToI422)(plane_start(raster, 0, 4 * left, top),
                                                       strides[0], luma, 2 * pairs, u, pairs, v,
                                                       pairs, 2 * pairs, rows);
    yuv[0].data += part.x % 2;
    yuv[0].width = (int)part.width;
    return true;
}

/* libyuv's 16.16 positions overflow on sides from here on. */
enum { SCALE_LIMIT = 32768 };

/*
 * Halving first lets every source pixel count, as in an average over areas, while each step stays
 * on one of libyuv's vector paths.
 */
static bool scale(struct pool *pool, struct plane from, int width, int height, uint8_t *to,
                  int pitch, struct error *err)
{
    for (;;) {
        bool across = from.width >= 2 * width, down = from.height >= 2 * height;
        int half_width = from.width >> across, half_height = from.height >> down;
        if ((!across && !down) || (half_width == width && half_height == height))
            break;
        struct plane half;
        uint8_t *data = plane_create(pool, half_width, half_height, &half, err);
        if (!data)
            return false;
        ScalePlane(from.data, from.stride, half_width << across, half_height << down, data,
                   half.stride, half_width, half_height, kFilterBilinear);
        from = half;
    }
    ScalePlane(from.data, from.stride, from.width, from.height, to, pitch, width, height,
               kFilterBilinear);
    return true;
}

/*
 * Factors in 8192ths. libyuv's own conversion holds blue's factor to 2, which leaves saturated
 * blues of BT.709 twelve levels dark.
 */
struct matrix {
    int16_t black, luma, v_to_red, u_to_green, v_to_green, u_to_blue;
};

static struct matrix matrix_of(struct yuv_colour colour)
{
    double red = colour.matrix == YUV_BT709 ? 0.2126 : 0.299;
    double blue = colour.matrix == YUV_BT709 ? 0.0722 : 0.114, green = 1 - red - blue;
    double luma = 8192 * (colour.full_range ? 1 : 255.0 / 219);
    double chroma = 2 * 8192 * (colour.full_range ? 1 : 255.0 / 224);
    return (struct matrix){colour.full_range ? 0 : 16,
                           (int16_t)lround(luma),
                           (int16_t)lround(chroma * (1 - red)),
                           (int16_t)lround(chroma * (1 - blue) * blue / green),
                           (int16_t)lround(chroma * (1 - red) * red / green),
                           (int16_t)lround(chroma * (1 - blue))};
}

/* In sixteenths. Every step fits 16 bits, so eight pixels go through a vector at once. */
static inline int16_t times(int16_t level, int16_t factor)
{
    return (int16_t)((int16_t)(level * 128) * factor >> 16);
}

static inline uint8_t byte_of(int16_t sixteenths)
{
    int16_t level = (int16_t)(sixteenths >> 4);
    level = level < 0 ? 0 : level;
    return (uint8_t)(level > 255 ? 255 : level);
}

static void convert_in_place(struct matrix matrix, uint8_t *restrict y_red,
                             uint8_t *restrict u_green, uint8_t *restrict v_blue, int count)
{
    for (int i = 0; i < count; i++) {
        int16_t u = (int16_t)(u_green[i] - 128), v = (int16_t)(v_blue[i] - 128);
        int16_t grey = (int16_t)(times((int16_t)(y_red[i] - matrix.black), matrix.luma) + 8);
        y_red[i] = byte_of((int16_t)(grey + times(v, matrix.v_to_red)));
        u_green[i] =
            byte_of((int16_t)(grey - times(u, matrix.u_to_green) - times(v, matrix.v_to_green)));
        v_blue[i] = byte_of((int16_t)(grey + times(u, matrix.u_to_blue)));
    }
}

bool yuv_to_planes(struct pool *scratch, const struct raster *raster, struct picture_rect part,
                   int width, int height, uint8_t *const red_green_blue[3], int pitch,
                   struct error *err)
{
    if (MAX(MAX(part.width, part.height), MAX(width, height)) >= SCALE_LIMIT)
        return fail(err, ERR_TOO_LARGE,
                    "YUV frames must have fewer than %d pixels a side; make it smaller",
                    SCALE_LIMIT);
    struct plane yuv[3];
    if (!separate(scratch, raster, part, yuv, err))
        return false;
    for (int p = 0; p < 3; p++)
        if (!scale(scratch, yuv[p], width, height, red_green_blue[p], pitch, err))
            return false;
    struct matrix matrix = matrix_of(raster->yuv.colour);
    for (size_t row = 0; row < (size_t)height * (size_t)pitch; row += (size_t)pitch)
        convert_in_place(matrix, red_green_blue[0] + row, red_green_blue[1] + row,
                         red_green_blue[2] + row, width);
    return true;
}

bool yuv_to_image(struct pool *pool, const struct raster *raster, struct picture_rect part,
                  struct image *image, struct error *err)
{
    struct pool scratch = {.limit = pool->limit};
    int width = (int)part.width, height = (int)part.height;
    uint8_t *planes[3];
    bool ok = image_create(pool, width, height, 3, image, err);
    for (int p = 0; ok && p < 3; p++)
        ok = (planes[p] = plane_create(&scratch, width, height, &(struct plane){0}, err));
    ok = ok && yuv_to_planes(&scratch, raster, part, width, height, planes, width, err);
    if (ok)
        MergeRGBPlane(planes[0], width, planes[1], width, planes[2], width, image->pixels,
                      3 * width, width, height);
    pool_free(&scratch);
    return ok;
}
