/*
 * Pixels where they lie, read a row at a time. Cropping, turning upright and colour conversion then
 * need no copy of the picture, and touch only the part that is used.
 */
#pragma once

#include "engine/image/picture.h"

struct raster {
    int width, height;
    int channels; /* of the rows that it gives: 1 or 3 */
    bool blue_first;
    const uint8_t *origin;    /* the top left pixel, or its luma */
    ptrdiff_t x_step, y_step; /* bytes to the next pixel and the next row */

    /* Only in YUV frames, where two pixels side by side share a U and a V. */
    const uint8_t *u, *v;
    size_t chroma_x_step, chroma_y_step;
    int rows_per_chroma;
};

struct raster raster_of_pixels(const uint8_t *pixels, int width, int height, int channels);

/* A bare frame whose size has been checked. */
struct raster raster_of_frame(enum picture_format format, const uint8_t *data, int width,
                              int height);

/* Applies an EXIF orientation, from 1 to 8. */
void raster_turn_upright(struct raster *raster, int orientation);

/* `count` pixels from (x, y) on: in place if they lie side by side, and otherwise in `line`. */
const uint8_t *raster_row(const struct raster *raster, int x, int y, int count, uint8_t *line);

/* Decodes a picture as far as it must be. The raster may point into the picture's data. */
bool picture_raster(struct pool *pool, const struct picture *picture, struct picture_limits limits,
                    struct raster *raster, struct error *err);
