/* Resizing that gives OpenCV's bytes: those of INTER_AREA, or when enlarging of INTER_LINEAR. */
#pragma once

#include "engine/image/raster.h"

/* `from_size` pixels from `from` on become `size`, of which `count` from `first` on are wanted. */
struct resize_axis {
    int from, from_size;
    int size;
    int first, count;
    bool bilinear; /* enlarges as INTER_LINEAR does. INTER_AREA is close to repeating pixels */
};

/* Source pixels for each resized one. The double division is part of OpenCV's method. */
static inline double resize_step(struct resize_axis axis)
{
    return 1 / ((double)axis.size / axis.from_size);
}

/* Makes an image of x.count by y.count pixels, with the raster's channels in the raster's order. */
bool raster_resize(struct pool *pool, const struct raster *raster, struct resize_axis x,
                   struct resize_axis y, struct image *out, struct error *err);
