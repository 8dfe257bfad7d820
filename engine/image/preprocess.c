#include "engine/image/preprocess.h"

#include <math.h>
#include <string.h>

#include "engine/image/resize.h"

enum { TI_RESIZE = 256, TI_SMALL_RESIZE = 32, Q_OF_UNIT_RANGE = 32640 /* s8 for -1 to 1 */ };

struct preprocess preprocess_plain(enum channel_order order)
{
    return (struct preprocess){.ti_type = -1, .order = order, .to_element = NORMALISATION_NONE};
}

struct preprocess preprocess_ti(int type)
{
    static const struct preprocess types[TI_PREPROCESS_TYPES] = {
        {0, ORDER_BGR, FIT_CROP, TI_RESIZE, TI_RESIZE, .to_element = {{0}, {1, 1, 1}}},
        {1, ORDER_BGR, FIT_CROP, TI_RESIZE, TI_RESIZE, .to_element = {{104, 117, 123}, {1, 1, 1}}},
        {2, ORDER_RGB, FIT_CENTRE, .crop_fraction = 0.875,
         .to_element = {{128, 128, 128}, {1, 1, 1}}},
        {3, ORDER_RGB, FIT_CROP, TI_SMALL_RESIZE, TI_SMALL_RESIZE, .to_element = {{0}, {1, 1, 1}}},
        {4, ORDER_BGR, FIT_STRETCH, .to_element = {{0}, {1, 1, 1}}},
    };
    return types[type];
}

struct preprocess preprocess_default(const struct tensor *input)
{
    struct shape shape = input->shape;
    bool colour = shape.c >= PREPROCESS_PLANES, square = colour && shape.w == shape.h;
    bool imagenet = square && shape.w <= TI_RESIZE && shape.w >= TI_RESIZE * 3 / 4;
    if (input->dtype == DTYPE_U8)
        return preprocess_ti(imagenet ? 0 : square && shape.w == TI_SMALL_RESIZE ? 3 : 4);
    bool tensorflow = input->q == Q_OF_UNIT_RANGE;
    if (imagenet)
        return preprocess_ti(tensorflow ? 2 : 1);
    struct preprocess centred = preprocess_plain(tensorflow ? ORDER_RGB : ORDER_BGR);
    for (int p = 0; p < PREPROCESS_PLANES; p++)
        centred.to_element.mean[p] = 128;
    return centred;
}

static void describe_planes(const char *verb, const double *values, bool grey, double idle,
                            struct buffer *out)
{
    if (!grey && (values[0] != values[1] || values[0] != values[2]))
        buffer_printf(out, ", %s %g,%g,%g", verb, values[0], values[1], values[2]);
    else if (values[0] != idle)
        buffer_printf(out, ", %s %g", verb, values[0]);
}

void preprocess_describe(const struct preprocess *preprocess, struct shape input,
                         struct buffer *out)
{
    int width = preprocess->resize_width, height = preprocess->resize_height;
    if (preprocess->fit == FIT_STRETCH)
        buffer_printf(out, "resize");
    else if (preprocess->fit == FIT_CENTRE)
        buffer_printf(out, "centre crop to %g%%, resize", 100 * preprocess->crop_fraction);
    else if (preprocess->fit == FIT_LETTERBOX)
        buffer_printf(out, "letterbox on %d", preprocess->pad);
    else if (!width)
        buffer_printf(out, "resize in proportion, centre crop");
    else
        buffer_printf(out, "resize to %s%dx%d, centre crop",
                      preprocess->fit == FIT_COVER ? "cover " : "", width, height);
    bool grey = input.c < PREPROCESS_PLANES;
    buffer_printf(out, ", %s", grey ? "grey" : preprocess->order == ORDER_BGR ? "BGR" : "RGB");
    describe_planes("minus", preprocess->to_element.mean, grey, 0, out);
    describe_planes("times", preprocess->to_element.scale, grey, 1, out);
    if (preprocess->ti_type >= 0)
        buffer_printf(out, " (TI's type %d)", preprocess->ti_type);
}

/* One direction of the way from picture to input. */
struct placement {
    struct resize_axis axis;
    int margin; /* of padding before the picture */
};

static struct placement place(const struct preprocess *preprocess, int picture, double resized,
                              int input)
{
    struct resize_axis axis = {.from_size = picture, .size = (int)CLAMP(resized, 1, 1 << 30)};
    if (preprocess->fit == FIT_CENTRE) {
        axis.from_size = MAX((int)(picture * preprocess->crop_fraction), 1);
        axis.from = picture / 2 - axis.from_size / 2;
    }
    axis.count = MIN(axis.size, input);
    axis.first = axis.size / 2 - axis.count / 2;
    return (struct placement){axis, (input - axis.count) / 2};
}

static void place_picture(const struct preprocess *preprocess, struct shape input, int width,
                          int height, struct placement *x, struct placement *y)
{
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
    *x = place(preprocess, width, to_width, input.w);
    *y = place(preprocess, height, to_height, input.h);
}

struct picture_region preprocess_region(const struct preprocess *preprocess, struct shape input,
                                        int picture_width, int picture_height)
{
    struct placement x, y;
    place_picture(preprocess, input, picture_width, picture_height, &x, &y);
    double x_step = (double)x.axis.from_size / x.axis.size;
    double y_step = (double)y.axis.from_size / y.axis.size;
    return (struct picture_region){picture_width,
                                   picture_height,
                                   x.axis.from + (x.axis.first - x.margin) * x_step,
                                   y.axis.from + (y.axis.first - y.margin) * y_step,
                                   input.w * x_step,
                                   input.h * y_step};
}

static enum dtype element_type(const struct preprocess *preprocess, enum dtype input)
{
    if (preprocess->ti_type < 0)
        return input;
    return preprocess->to_element.mean[0] != 0 ? DTYPE_S8 : DTYPE_U8;
}

static void tabulate_elements(const struct preprocess *preprocess, int plane, enum dtype input,
                              uint8_t table[256])
{
    enum dtype dtype = element_type(preprocess, input);
    const struct normalisation *to_element = &preprocess->to_element;
    for (int pixel = 0; pixel < 256; pixel++) {
        double value = round((pixel - to_element->mean[plane]) * to_element->scale[plane]);
        table[pixel] = (uint8_t)(int)fmin(fmax(value, dtype_lowest(dtype)), dtype_highest(dtype));
    }
}

/* BT.601's weights, rounded as OpenCV rounds them. */
static void make_grey_in_place(struct image *image, bool blue_first)
{
    size_t red = blue_first ? 2 : 0, count = (size_t)image->width * (size_t)image->height;
    for (size_t i = 0; i < count; i++) {
        const uint8_t *pixel = image->pixels + 3 * i;
        image->pixels[i] =
            (uint8_t)((pixel[red] * 9798 + pixel[1] * 19235 + pixel[2 - red] * 3735 + 16384) >> 15);
    }
    image->channels = 1;
}

static void fill_plane(const struct image *image, int channel, const uint8_t table[256],
                       uint8_t *corner, size_t pitch)
{
    int width = image->width, channels = image->channels;
    for (int y = 0; y < image->height; y++) {
        const uint8_t *from = image_pixel(image, 0, y) + channel;
        uint8_t *to = corner + (size_t)y * pitch;
        for (int x = 0; x < width; x++)
            to[x] = table[from[x * channels]];
    }
}

static bool preprocess_raster(struct pool *scratch, const struct preprocess *preprocess,
                              const struct raster *raster, struct preprocess_target *target,
                              struct error *err)
{
    struct shape shape = target->shape;
    struct placement x, y;
    struct image resized;
    place_picture(preprocess, shape, raster->width, raster->height, &x, &y);
    if (!raster_resize(scratch, raster, x.axis, y.axis, &resized, err))
        return false;
    int planes = shape.c < PREPROCESS_PLANES ? 1 : PREPROCESS_PLANES;
    if (planes < resized.channels)
        make_grey_in_place(&resized, raster->blue_first);

    bool reversed = raster->blue_first != (preprocess->order == ORDER_BGR);
    size_t area = shape_area(shape), pitch = (size_t)shape.w;
    for (int p = 0; p < planes; p++) {
        uint8_t table[256], *plane = target->elements + (size_t)p * area;
        tabulate_elements(preprocess, p, target->dtype, table);
        if (preprocess->fit == FIT_LETTERBOX)
            memset(plane, table[preprocess->pad], area);
        int channel = resized.channels == 1 ? 0 : reversed ? 2 - p : p;
        fill_plane(&resized, channel, table, plane + (size_t)y.margin * pitch + x.margin, pitch);
    }
    memset(target->elements + (size_t)planes * area, 0, (size_t)(shape.c - planes) * area);
    target->region = preprocess_region(preprocess, shape, raster->width, raster->height);
    return true;
}

bool preprocess_image(struct pool *scratch, const struct preprocess *preprocess,
                      const struct image *image, struct preprocess_target *target,
                      struct error *err)
{
    struct raster raster =
        raster_of_pixels(image->pixels, image->width, image->height, image->channels);
    return preprocess_raster(scratch, preprocess, &raster, target, err);
}

bool preprocess_picture(struct pool *scratch, const struct preprocess *preprocess,
                        const struct picture *picture, struct picture_limits limits,
                        struct preprocess_target *target, struct error *err)
{
    struct raster raster;
    return picture_raster(scratch, picture, limits, &raster, err) &&
           preprocess_raster(scratch, preprocess, &raster, target, err);
}

double preprocess_pixel(const struct preprocess *preprocess, int plane, enum dtype dtype,
                        uint8_t element)
{
    const struct normalisation *to_element = &preprocess->to_element;
    int value = element_value(element_type(preprocess, dtype), element);
    return value / to_element->scale[plane] + to_element->mean[plane];
}

bool preprocess_undo(struct pool *pool, const struct preprocess *preprocess, struct shape shape,
                     enum dtype dtype, const uint8_t *elements, struct image *image,
                     struct error *err)
{
    int planes = shape.c < PREPROCESS_PLANES ? 1 : PREPROCESS_PLANES;
    if (!image_create(pool, shape.w, shape.h, planes, image, err))
        return false;
    for (int p = 0; p < planes; p++) {
        uint8_t *channel = image->pixels + (preprocess->order == ORDER_BGR ? planes - 1 - p : p);
        for (size_t i = 0; i < shape_area(shape); i++) {
            double pixel = round(preprocess_pixel(preprocess, p, dtype, *elements++));
            channel[i * (size_t)planes] = (uint8_t)fmin(fmax(pixel, 0), 255);
        }
    }
    return true;
}
