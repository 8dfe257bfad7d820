/* From a picture to a network's input, and from the network's results back onto the picture. */
#pragma once

#include "engine/image/raster.h"
#include "engine/model/tensor.h"

enum { PREPROCESS_PLANES = 3, TI_PREPROCESS_TYPES = 5 };

enum channel_order { ORDER_BGR, ORDER_RGB };

enum picture_fit {
    FIT_STRETCH,   /* resize the whole picture to the input */
    FIT_CROP,      /* resize to resize_width x resize_height, then take the centre */
    FIT_COVER,     /* keep the proportions, cover that size (or the input's), take the centre */
    FIT_CENTRE,    /* take the central crop_fraction of each side, then resize */
    FIT_LETTERBOX, /* keep the proportions, fit inside the input, fill the rest with `pad` */
};

/* Plane p gets (pixel - mean[p]) * scale[p]. */
struct normalisation {
    double mean[PREPROCESS_PLANES], scale[PREPROCESS_PLANES];
};

#define NORMALISATION_NONE ((struct normalisation){.scale = {1, 1, 1}})

/*
 * An input of one or two planes gets grey in the first, and one of three or more gets colour in the
 * first three. Further planes are zero. Shrinking averages areas, and enlarging is bilinear except
 * in TI's types. Elements are clamped to the input's type, but TI's types give TI's bytes: s8 if
 * they have a mean and u8 if not.
 */
struct preprocess {
    int ti_type; /* the preProcType that the fields below spell out, or -1 */
    enum channel_order order;
    enum picture_fit fit;
    int resize_width, resize_height; /* raised to the input's where they are less */
    double crop_fraction;
    uint8_t pad;
    struct normalisation to_element; /* then rounded and clamped */
    bool top_left;                   /* a letterbox has all its padding on the right and below */
};

/* Stretches, and leaves the pixels' values alone. */
struct preprocess preprocess_plain(enum channel_order order);

/* TI's preProcType, from 0 to TI_PREPROCESS_TYPES - 1. */
struct preprocess preprocess_ti(int type);

/* For a model that does not say: what TI's own models with such an input use. */
struct preprocess preprocess_default(const struct tensor *input);

/* One line for people, such as "resize to 256x256, centre crop, BGR". */
void preprocess_describe(const struct preprocess *preprocess, struct shape input,
                         struct buffer *out);

/*
 * The part of the upright picture that the input shows, in the picture's pixels. It reaches outside
 * a letterboxed picture. A result at (u, v), in fractions of the input, lies at
 * (x + u * width, y + v * height).
 */
struct picture_region {
    int picture_width, picture_height;
    double x, y, width, height;
    struct picture_padding {
        double left, top, right, bottom; /* in fractions of the input */
    } padding;
};

struct picture_region preprocess_region(const struct preprocess *preprocess, struct shape input,
                                        int picture_width, int picture_height);

/* Where a picture goes. */
struct preprocess_target {
    struct shape shape;
    enum dtype dtype;
    uint8_t *elements;            /* shape_count(shape) bytes, planar */
    struct picture_region region; /* result */
};

/*
 * Fills the target from a part of a decoded picture, or from all of it if `part` is NULL. A part is
 * cut to the picture's edges, and refused if nothing is left. The region is in the whole picture's
 * pixels. `scratch` holds nothing that is needed afterwards.
 */
bool preprocess_raster(struct pool *scratch, const struct preprocess *preprocess,
                       const struct raster *raster, const struct picture_rect *part,
                       struct preprocess_target *target, struct error *err);

/* The same for all of a picture that is still to be decoded. */
bool preprocess_picture(struct pool *scratch, const struct preprocess *preprocess,
                        const struct picture *picture, struct picture_limits limits,
                        struct preprocess_target *target, struct error *err);

/* Refuses a mean or a scale that clips much of a picture for this input, or leaves few levels. */
bool preprocess_check(const struct preprocess *preprocess, const struct tensor *input,
                      struct error *err);

/* The element for each pixel value in one of the first PREPROCESS_PLANES planes. */
void preprocess_tabulate(const struct preprocess *preprocess, int plane, enum dtype input,
                         uint8_t table[256]);

/* The pixel value that an element of one of the first PREPROCESS_PLANES planes stands for. */
double preprocess_pixel(const struct preprocess *preprocess, int plane, enum dtype dtype,
                        uint8_t element);

/* The picture that an input's elements stand for, as for drawing on a raw frame. */
bool preprocess_undo(struct pool *pool, const struct preprocess *preprocess, struct shape shape,
                     enum dtype dtype, const uint8_t *elements, struct image *image,
                     struct error *err);
