#include "engine/image/preprocess.h"

#include <math.h>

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
        buffer_printf(out, "letterbox%s on %d", preprocess->top_left ? " at the top left" : "",
                      preprocess->pad);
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

static enum dtype element_type(const struct preprocess *preprocess, enum dtype input)
{
    if (preprocess->ti_type < 0)
        return input;
    return preprocess->to_element.mean[0] != 0 ? DTYPE_S8 : DTYPE_U8;
}

void preprocess_tabulate(const struct preprocess *preprocess, int plane, enum dtype input,
                         uint8_t table[256])
{
    enum dtype dtype = element_type(preprocess, input);
    const struct normalisation *to_element = &preprocess->to_element;
    for (int pixel = 0; pixel < 256; pixel++) {
        double value = round((pixel - to_element->mean[plane]) * to_element->scale[plane]);
        table[pixel] = (uint8_t)(int)fmin(fmax(value, dtype_lowest(dtype)), dtype_highest(dtype));
    }
}

bool preprocess_check(const struct preprocess *preprocess, const struct tensor *input,
                      struct error *err)
{
    /* TI's own type 1 clips 24 levels of blue. */
    enum { MOST_CLIPPED = 32, FEWEST_LEVELS = 16 };
    const struct normalisation *to_element = &preprocess->to_element;
    int planes = input->shape.c < PREPROCESS_PLANES ? 1 : PREPROCESS_PLANES;
    for (int p = 0; p < planes; p++) {
        double mean = to_element->mean[p], scale = to_element->scale[p];
        int clipped = 0;
        for (int pixel = 0; pixel < 256; pixel++) {
            double value = round((pixel - mean) * scale);
            clipped += value < dtype_lowest(input->dtype) || value > dtype_highest(input->dtype);
        }
        if (clipped > MOST_CLIPPED)
            return fail(
                err, ERR_INVALID_MODEL,
                "with the mean %g and the scale %g, %d of a picture's 256 levels fall outside "
                "the input's %s; %s",
                mean, scale, clipped, dtype_name(input->dtype),
                input->dtype == DTYPE_U8
                    ? "such a network takes plain pixels and subtracts its mean itself"
                    : "such a network takes pixels less a mean near 128");
        if (fabs(scale) * 255 < FEWEST_LEVELS - 1)
            return fail(
                err, ERR_INVALID_MODEL,
                "the scale %g leaves at most %d of a picture's 256 levels in the 8-bit input; "
                "the float model's scale is already in the network, so leave it out",
                scale, (int)ceil(fabs(scale) * 255) + 1);
    }
    return true;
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
