/* From a camera's YUV to red, green and blue. Scaling comes first, so few pixels are converted. */
#pragma once

#include "engine/image/raster.h"

/*
 * Scales a part of a YUV raster to `width` by `height`, and writes three planes with rows `pitch`
 * apart.
 */
bool yuv_to_planes(struct pool *scratch, const struct raster *raster, struct picture_rect part,
                   int width, int height, uint8_t *const red_green_blue[3], int pitch,
                   struct error *err);

/* The same part at its own size, as an image. */
bool yuv_to_image(struct pool *pool, const struct raster *raster, struct picture_rect part,
                  struct image *image, struct error *err);
