/* Pictures as they arrive: compressed files and camera frames. */
#pragma once

#include "engine/image/image.h"

enum picture_format {
    PICTURE_JPEG,
    PICTURE_PNG,
    PICTURE_PNM, /* PPM or PGM */
    /* The rest are bare frames, whose size the caller gives. Their rows are not padded. */
    PICTURE_NV12, /* BT.601 with limited range, like YUYV; chroma sizes round up */
    PICTURE_YUYV,
    PICTURE_BGR,
    PICTURE_RGB,
    PICTURE_GRAY,
    PICTURE_FORMAT_COUNT
};

struct picture {
    enum picture_format format;
    struct bytes data;
    int64_t width, height; /* of a bare frame; checked when it is used */
};

enum { PICTURE_DEFAULT_MAX_PIXELS = 200 * 1000 * 1000, PICTURE_DEFAULT_MAX_SCANS = 100 };

/* Zero stands for the default. Past a limit the error is ERR_TOO_LARGE, before any allocation. */
struct picture_limits {
    uint64_t max_pixels;
    int max_scans;                            /* of a progressive JPEG */
    const char *pixels_option, *scans_option; /* what raises them, for the error; may be NULL */
};

/* "jpeg", "png", "pnm", "nv12", "yuyv", "bgr", "rgb" or "gray". */
const char *picture_format_name(enum picture_format format);
bool picture_format_named(const char *name, enum picture_format *format, struct error *err);

static inline bool picture_format_is_frame(enum picture_format format)
{
    return format >= PICTURE_NV12;
}

/* Bytes in one bare frame with sides from 1 to IMAGE_MAX_SIDE. */
uint64_t picture_frame_bytes(enum picture_format format, int width, int height);

/* Tells JPEG, PNG and PNM by their first bytes. The error names what else the data looks like. */
bool picture_identify(struct bytes data, struct picture *picture, struct error *err);

/* What kind of file that we do not read the data starts like, such as "a GIF"; or NULL. */
const char *picture_foreign_format(struct bytes data);

/* Whether a file's name marks it as a picture that we read, as when listing a folder. */
bool picture_has_extension(const char *path);

/* The same, or as one of TI's `.y` files of raw frames. */
bool is_frame_file(const char *path);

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
