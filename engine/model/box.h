/* Upright boxes, and how much two of them overlap. */
#pragma once

#include "base/util.h"

struct box {
    double left, top, right, bottom;
};

static inline double box_area(struct box box)
{
    return (box.right - box.left) * (box.bottom - box.top);
}

/* The area that both cover. */
static inline double box_intersection(struct box a, struct box b)
{
    double width = MIN(a.right, b.right) - MAX(a.left, b.left);
    double height = MIN(a.bottom, b.bottom) - MAX(a.top, b.top);
    return width <= 0 || height <= 0 ? 0 : width * height;
}

/* Intersection over union. */
static inline double box_overlap(struct box a, struct box b)
{
    double both = box_intersection(a, b);
    return both == 0 ? 0 : both / (box_area(a) + box_area(b) - both);
}
