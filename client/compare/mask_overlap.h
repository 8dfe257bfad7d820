/* A segmenter's masks against true ones, pixel by pixel in the latter. */
#pragma once

#include "engine/postprocess/prediction.h"

enum { MASK_CLASSES = 256 };

/* Pixels of each class. */
struct mask_overlap {
    uint64_t truly[MASK_CLASSES], found[MASK_CLASSES], both[MASK_CLASSES];
};

/*
 * Counts one picture. Its mask file has each pixel's class as a grey level or a palette index, or
 * as the class's colour. 255 is not counted, except as the second of two classes where 1 is absent.
 * Nor are pixels that the network did not see. `class_count` is 0 if the model does not tell.
 */
bool mask_overlap_count(const char *path, const struct labels *labels, size_t class_count,
                        const struct prediction *found, const struct picture_region *region,
                        struct mask_overlap *overlap, struct error *err);
