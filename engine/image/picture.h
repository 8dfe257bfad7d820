/* Pictures as they arrive: compressed files and camera frames. */
#pragma once

#include "engine/image/image.h"

enum picture_format {
    PICTURE_JPEG,
    PICTURE_PNG,
    PICTURE_PNM, /* PPM or PGM */
    /* The rest are bare frames, whose size the caller gives. With an odd side, chroma rounds up. */
    PICTURE_NV12,
    PICTURE_NV21,
    PICTURE_I420,
    PICTURE_YUYV,
    PICTURE_UYVY,
    PICTURE_BGR,
    PICTURE_RGB,
    PICTURE_GRAY,
    PICTURE_FORMAT_COUNT
};

enum { PICTURE_MAX_PLANES = 3 };

/*
 * In bytes, for each plane. Zeros are worked out as in V4L2: chroma rows are padded like the first
 * plane's, or not at all, and each plane follows the one before.
 */
struct frame_layout {
    int64_t strides[PICTURE_MAX_PLANES], offsets[PICTURE_MAX_PLANES];
};

enum yuv_matrix { YUV_BT601, YUV_BT709 };

/* Zeroed, it is BT.601 with limited range. */
struct yuv_colour {
    enum yuv_matrix matrix;
    bool full_range;
};

/* The shares of red and blue in luma. Green has the rest. */
struct luma_weights {
    double red, blue;
};

static inline struct luma_weights yuv_luma_weights(enum yuv_matrix matrix)
{
    return matrix == YUV_BT709 ? (struct luma_weights){0.2126, 0.0722}
                               : (struct luma_weights){0.299, 0.114};
}

struct picture {
    enum picture_format format;
    struct bytes data;
    /* Of a bare frame; checked when it is used. */
    int64_t width, height;
    struct frame_layout layout;
    struct yuv_colour colour;
};

/* A part of an upright picture, in pixels. */
struct picture_rect {
    int64_t x, y, width, height;
};

enum { PICTURE_DEFAULT_MAX_PIXELS = 200 * 1000 * 1000, PICTURE_DEFAULT_MAX_SCANS = 100 };

/* Zero stands for the default. Past a limit the error is ERR_TOO_LARGE, before any allocation. */
struct picture_limits {
    uint64_t max_pixels;
    int max_scans;                            /* of a progressive JPEG */
    const char *pixels_option, *scans_option; /* what raises them, for the error; may be NULL */
};

/* "jpeg", "png", "pnm", "nv12", "nv21", "i420", "yuyv", "uyvy", "bgr", "rgb" or "gray". */
const char *picture_format_name(enum picture_format format);
bool picture_format_named(const char *name, enum picture_format *format, struct error *err);

static inline bool picture_format_is_frame(enum picture_format format)
{
    return format >= PICTURE_NV12;
}

static inline bool picture_format_is_yuv(enum picture_format format)
{
    return format >= PICTURE_NV12 && format <= PICTURE_UYVY;
}

/* Reads "bt601" or "bt709", and "limited" or "full". Either may be NULL, for the first. */
bool yuv_colour_named(const char *matrix, const char *range, struct yuv_colour *colour,
                      struct error *err);

/* Bytes in one bare frame without padding, with sides from 1 to IMAGE_MAX_SIDE. */
uint64_t picture_frame_bytes(enum picture_format format, int width, int height);

/* Tells JPEG, PNG and PNM by their first bytes. The error names what else the data looks like. */
bool picture_identify(struct bytes data, struct picture *picture, struct error *err);

/* What kind of file that we do not read the data starts like, such as "a GIF"; or NULL. */
const char *picture_foreign_format(struct bytes data);

struct picture_size {
    int width, height;     /* upright */
    uint64_t decode_bytes; /* about the most memory that decoding holds, libraries included */
};

/* Reads only the header and applies the limits. */
bool picture_measure(const struct picture *picture, struct picture_limits limits,
                     struct picture_size *size, struct error *err);

/* Turns it upright as its EXIF data says. Transparency is ignored, as OpenCV does. */
bool picture_decode(struct pool *pool, const struct picture *picture, struct picture_limits limits,
                    struct image *image, struct error *err);
