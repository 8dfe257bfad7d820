/* Resizing that gives the bytes of OpenCV's INTER_AREA, which TI's preprocessing uses. */
#pragma once

#include "engine/image/raster.h"

/* `from_size` pixels from `from` on become `size`, of which `count` from `first` on are wanted. */
struct resize_axis {
    int from, from_size;
    int size;
    int first, count;
};

/* Makes an image of x.count by y.count pixels, with the raster's channels in the raster's order. */
bool raster_resize(struct pool *pool, const struct raster *raster, struct resize_axis x,
                   struct resize_axis y, struct image *out, struct error *err);
