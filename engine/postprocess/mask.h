/* A segmenter's class for each cell, and each class's share of the picture. */
#pragma once

#include "engine/postprocess/planes.h"
#include "engine/postprocess/prediction.h"

bool mask_can_be_made(const struct frame_output *output, struct planes planes);

/* One plane of scores tells two classes apart. 0 after an ArgMax. */
size_t mask_class_count(const struct frame_output *output, struct planes planes);

bool mask_make(struct pool *pool, const struct decode *decode, struct shape input,
               const struct picture_region *region, struct prediction *prediction,
               struct error *err);
