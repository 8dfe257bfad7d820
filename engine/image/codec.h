/* What picture.c needs from each file format. */
#pragma once

#include "engine/image/raster.h"

struct picture_header {
    int64_t width, height; /* as stored, before any turn */
    int orientation;       /* EXIF's, from 1 to 8 */
    int bytes_per_pixel;   /* of memory while decoding */
    int scans;
    int components;
    bool inverted;              /* JPEG: CMYK as Adobe stores it */
    bool ascii;                 /* PNM */
    int64_t max_value;          /* PNM */
    size_t pixels_from;         /* PNM */
    struct frame_layout layout; /* a bare frame */
};

struct codec {
    bool (*read_header)(struct bytes data, struct picture_header *header, struct error *err);
    /* The header's size is within the limits. */
    bool (*decode)(struct pool *pool, struct bytes data, const struct picture_header *header,
                   struct raster *raster, struct error *err);
};

extern const struct codec codec_jpeg, codec_png, codec_pnm;

/* As picture_decode, for a format that the daemon does not take. */
bool codec_decode_image(struct pool *pool, const struct codec *codec, struct bytes data,
                        struct image *image, struct error *err);

/* The orientation in EXIF's TIFF structure; 1 if it has none or is damaged. */
int exif_orientation(struct bytes tiff);
