/* Fitting a picture to a network's input, and writing the input's planes. */
#include <inttypes.h>
#include <libyuv/planar_functions.h>
#include <math.h>
#include <string.h>

#include "engine/image/preprocess.h"
#include "engine/image/resize.h"
#include "engine/image/yuv.h"

/* One direction of the way from picture to input. */
struct axis_fit {
    struct resize_axis axis;
    int margin; /* of padding before the picture */
};

static struct axis_fit fit_axis(const struct preprocess *preprocess, int picture, double resized,
                                int input)
{
    struct resize_axis axis = {.from_size = picture,
                               .size = (int)CLAMP(resized, 1, 1 << 30),
                               .bilinear = preprocess->ti_type < 0};
    if (preprocess->fit == FIT_CENTRE) {
        axis.from_size = MAX((int)(picture * preprocess->crop_fraction), 1);
        axis.from = picture / 2 - axis.from_size / 2;
    }
    axis.count = MIN(axis.size, input);
    axis.first = axis.size / 2 - axis.count / 2;
    return (struct axis_fit){axis, preprocess->top_left ? 0 : (input - axis.count) / 2};
}

static void fit_picture(const struct preprocess *preprocess, struct shape input,
                        struct picture_rect part, struct axis_fit *x, struct axis_fit *y)
{
    int width = (int)part.width, height = (int)part.height;
    enum picture_fit fit = preprocess->fit;
    bool crops = fit == FIT_CROP || fit == FIT_COVER;
    double to_width = crops ? MAX(preprocess->resize_width, input.w) : input.w;
    double to_height = crops ? MAX(preprocess->resize_height, input.h) : input.h;
    if (fit == FIT_COVER || fit == FIT_LETTERBOX) {
        double (*pick)(double, double) = fit == FIT_COVER ? fmax : fmin;
        double zoom = pick(to_width / width, to_height / height);
        to_width = round(width * zoom);
        to_height = round(height * zoom);
    }
    *x = fit_axis(preprocess, width, to_width, input.w);
    *y = fit_axis(preprocess, height, to_height, input.h);
    x->axis.from += (int)part.x;
    y->axis.from += (int)part.y;
}

static struct picture_region region_of(struct shape input, struct axis_fit x, struct axis_fit y,
                                       int picture_width, int picture_height)
{
    return (struct picture_region){picture_width,
                                   picture_height,
                                   x.axis.from + (x.axis.first - x.margin) * resize_step(x.axis),
                                   y.axis.from + (y.axis.first - y.margin) * resize_step(y.axis),
                                   input.w * resize_step(x.axis),
                                   input.h * resize_step(y.axis),
                                   {(double)x.margin / input.w, (double)y.margin / input.h,
                                    (double)(input.w - x.margin - x.axis.count) / input.w,
                                    (double)(input.h - y.margin - y.axis.count) / input.h}};
}

struct picture_region preprocess_region(const struct preprocess *preprocess, struct shape input,
                                        int picture_width, int picture_height)
{
    struct axis_fit x, y;
    fit_picture(preprocess, input, (struct picture_rect){0, 0, picture_width, picture_height}, &x,
                &y);
    return region_of(input, x, y, picture_width, picture_height);
}

/* Where the resized pixels go: a plane each for red, green and blue, which may all be one. */
struct destination {
    uint8_t *planes[3];
    int width, height, pitch;
};

static bool resize_pixels(struct pool *scratch, const struct raster *raster, struct resize_axis x,
                          struct resize_axis y, struct destination to, struct error *err)
{
    struct image image;
    if (!raster_resize(scratch, raster, x, y, &image, err))
        return false;
    int red = raster->blue_first ? 2 : 0;
    if (image.channels == 3)
        SplitRGBPlane(image.pixels, 3 * to.width, to.planes[red], to.pitch, to.planes[1], to.pitch,
                      to.planes[2 - red], to.pitch, to.width, to.height);
    for (int p = 0; image.channels == 1 && p < 3; p++)
        CopyPlane(image.pixels, to.width, to.planes[p], to.pitch, to.width, to.height);
    return true;
}

/* The source pixels of the wanted ones, to the nearest whole pixel. */
static void source_span(struct resize_axis axis, int64_t *from, int64_t *size)
{
    int64_t first = MIN(llround(axis.first * resize_step(axis)), axis.from_size - 1);
    *from = axis.from + first;
    *size = CLAMP(llround(axis.count * resize_step(axis)), 1, axis.from_size - first);
}

/* libyuv enlarges from corner to corner, which past twice the size would shift the picture. */
static bool resize_yuv(struct pool *scratch, const struct raster *raster, struct resize_axis x,
                       struct resize_axis y, struct destination to, struct error *err)
{
    struct picture_rect part = {x.from, y.from, x.from_size, y.from_size};
    if (resize_step(x) >= 0.5 && resize_step(y) >= 0.5) {
        source_span(x, &part.x, &part.width);
        source_span(y, &part.y, &part.height);
        return yuv_to_planes(scratch, raster, part, to.width, to.height, to.planes, to.pitch, err);
    }
    struct image image;
    if (!yuv_to_image(scratch, raster, part, &image, err))
        return false;
    struct raster converted = raster_of_pixels(image.pixels, image.width, image.height, 3);
    x.from = y.from = 0;
    return resize_pixels(scratch, &converted, x, y, to, err);
}

/* BT.601's weights, rounded as OpenCV rounds them. */
static void make_grey(struct destination colour, uint8_t *grey, size_t pitch)
{
    const uint8_t *red = colour.planes[0], *green = colour.planes[1], *blue = colour.planes[2];
    for (size_t y = 0, at = 0; y < (size_t)colour.height; y++)
        for (size_t x = 0; x < (size_t)colour.width; x++, at++)
            grey[y * pitch + x] =
                (uint8_t)((red[at] * 9798 + green[at] * 19235 + blue[at] * 3735 + 16384) >> 15);
}

static bool write_pixels(struct pool *scratch, const struct preprocess *preprocess,
                         const struct raster *raster, struct axis_fit x, struct axis_fit y,
                         const struct preprocess_target *target, struct error *err)
{
    struct shape shape = target->shape;
    uint8_t *corner = target->elements + (size_t)y.margin * (size_t)shape.w + x.margin;
    bool grey = shape.c < PREPROCESS_PLANES, to_grey = grey && raster->channels == 3;
    struct destination to = {.width = x.axis.count, .height = y.axis.count};
    to.pitch = to_grey ? to.width : shape.w;
    for (size_t p = 0; p < 3; p++) {
        size_t plane = grey ? 0 : preprocess->order == ORDER_BGR ? 2 - p : p;
        to.planes[p] = to_grey ? pool_alloc(scratch, shape_area(shape), 1, err)
                               : corner + plane * shape_area(shape);
        if (!to.planes[p])
            return false;
    }
    if (!(raster_is_yuv(raster) ? resize_yuv : resize_pixels)(scratch, raster, x.axis, y.axis, to,
                                                              err))
        return false;
    if (to_grey)
        make_grey(to, corner, (size_t)shape.w);
    return true;
}

/* Most tables only subtract a number, and that can be done on whole vectors. */
static void pixels_to_elements(const uint8_t table[256], uint8_t *restrict plane, size_t count)
{
    bool only_shifts = true;
    for (int pixel = 0; pixel < 256; pixel++)
        only_shifts &= table[pixel] == (uint8_t)(pixel + table[0]);
    uint8_t shift = table[0];
    if (!only_shifts)
        for (size_t i = 0; i < count; i++)
            plane[i] = table[plane[i]];
    else if (shift)
        for (size_t i = 0; i < count; i++)
            plane[i] += shift;
}

static bool cut_to_picture(const struct raster *raster, struct picture_rect *part,
                           struct error *err)
{
    const int64_t most = INT32_MAX;
    struct picture_rect asked = *part;
    int64_t x = CLAMP(asked.x, -most, most), y = CLAMP(asked.y, -most, most);
    part->x = MAX(x, 0);
    part->y = MAX(y, 0);
    part->width = MIN(x + CLAMP(asked.width, 0, most), raster->width) - part->x;
    part->height = MIN(y + CLAMP(asked.height, 0, most), raster->height) - part->y;
    return (part->width > 0 && part->height > 0) ||
           fail(err, ERR_INVALID_ARGUMENT,
                "the region of %" PRId64 "x%" PRId64 " at %" PRId64 ",%" PRId64
                " has no pixel of the %dx%d picture; give it in the picture's pixels",
                asked.width, asked.height, asked.x, asked.y, raster->width, raster->height);
}

bool preprocess_raster(struct pool *scratch, const struct preprocess *preprocess,
                       const struct raster *raster, const struct picture_rect *part,
                       struct preprocess_target *target, struct error *err)
{
    struct shape shape = target->shape;
    struct picture_rect used = part ? *part : raster_whole(raster);
    if (!cut_to_picture(raster, &used, err))
        return false;
    struct axis_fit x, y;
    fit_picture(preprocess, shape, used, &x, &y);
    size_t area = shape_area(shape), planes = shape.c < PREPROCESS_PLANES ? 1 : PREPROCESS_PLANES;
    if (preprocess->fit == FIT_LETTERBOX)
        memset(target->elements, preprocess->pad, planes * area);
    if (!write_pixels(scratch, preprocess, raster, x, y, target, err))
        return false;
    for (size_t p = 0; p < planes; p++) {
        uint8_t table[256];
        preprocess_tabulate(preprocess, (int)p, target->dtype, table);
        pixels_to_elements(table, target->elements + p * area, area);
    }
    memset(target->elements + planes * area, 0, ((size_t)shape.c - planes) * area);
    target->region = region_of(shape, x, y, raster->width, raster->height);
    return true;
}

bool preprocess_picture(struct pool *scratch, const struct preprocess *preprocess,
                        const struct picture *picture, struct picture_limits limits,
                        struct preprocess_target *target, struct error *err)
{
    struct raster raster;
    return picture_raster(scratch, picture, limits, &raster, err) &&
           preprocess_raster(scratch, preprocess, &raster, NULL, target, err);
}
