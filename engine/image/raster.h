/*
 * Pixels where they lie. Cropping and turning upright then need no copy of the picture, and touch
 * only the part that is used.
 */
#pragma once

#include "engine/image/picture.h"

struct raster {
    int width, height;
    int channels; /* of the rows that it gives: 1 or 3 */
    bool blue_first;
    const uint8_t *origin;    /* the top left pixel; NULL in a YUV frame */
    ptrdiff_t x_step, y_step; /* bytes to the next pixel and the next row */

    struct {
        enum picture_format format;
        struct yuv_colour colour;
        const uint8_t *planes[PICTURE_MAX_PLANES];
        int strides[PICTURE_MAX_PLANES];
    } yuv;
};

static inline bool raster_is_yuv(const struct raster *raster)
{
    return !raster->origin;
}

static inline struct picture_rect raster_whole(const struct raster *raster)
{
    return (struct picture_rect){0, 0, raster->width, raster->height};
}

struct raster raster_of_pixels(const uint8_t *pixels, int width, int height, int channels);

/* A bare frame, with the layout from frame_layout_resolve. */
struct raster raster_of_frame(const struct picture *frame, const struct frame_layout *layout);

/* Applies an EXIF orientation, from 1 to 8. */
void raster_turn_upright(struct raster *raster, int orientation);

/* `count` pixels from (x, y) on: in place if they lie side by side, else in `line`. Not for YUV. */
const uint8_t *raster_row(const struct raster *raster, int x, int y, int count, uint8_t *line);

/* Decodes a picture as far as it must be. The raster may point into the picture's data. */
bool picture_raster(struct pool *pool, const struct picture *picture, struct picture_limits limits,
                    struct raster *raster, struct error *err);
