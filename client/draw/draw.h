/* Results drawn onto the picture that they came from. The image must be in colour. */
#pragma once

#include "engine/image/preprocess.h"

struct drawn_box {
    double left, top, right, bottom; /* in fractions of the network's input, as it gives them */
    struct colour colour;
    const char *caption; /* may be NULL */
};

/* Lines and letters grow with the picture. What lies outside it is cut off. */
void draw_box(struct image *image, const struct picture_region *region,
              const struct drawn_box *box);

struct drawn_mask {
    const uint8_t *classes; /* one for each cell, row by row */
    int width, height;
    const struct colour *colours; /* 256 of them, by class */
};

/* Tints each pixel of the region with its class's colour. */
void draw_mask(struct image *image, const struct picture_region *region,
               const struct drawn_mask *mask);

/* Writes text on a coloured strip, as line number `line` from the top left corner. */
void draw_caption(struct image *image, int line, const char *text, struct colour colour);
