/* A detector's average precision, as COCO defines it. */
#pragma once

#include "client/compare/dataset.h"
#include "engine/postprocess/prediction.h"

enum { PRECISION_MOST_BOXES = 100 };

/* Zeroed, it has seen no picture. */
struct precision {
    struct buffer marks; /* one for each box, true or found */
};

/* Of a class that the pictures show. */
struct class_precision {
    size_t label, objects;
    double at_half; /* at an overlap of 0.5 */
    double mean;    /* over the overlaps from 0.5 to 0.95 */
};

/* A box of the network's input in fractions of the picture, cut to its edges. */
struct true_box precision_place_box(const struct found_box *box,
                                    const struct picture_region *region);

/* Adds a picture. The prediction's boxes are best first. */
bool precision_add(struct precision *precision, const struct sample *sample,
                   const struct prediction *found, const struct picture_region *region,
                   struct error *err);

/* In the order of the classes. */
struct class_precision *precision_finish(struct pool *pool, struct precision *precision,
                                         size_t *count, struct error *err);

void precision_free(struct precision *precision);
