/* Painting on a frame where it lies, in any of the bare formats. What is outside it is cut off. */
#pragma once

#include "engine/image/picture.h"

struct canvas {
    int width, height;
    bool is_rgb; /* or else YUV, of which grey has the first component alone */
    struct yuv_colour colour;
    int component_count;
    const struct component {
        uint8_t plane, offset, step; /* the step is in bytes, to the row's next sample */
        uint8_t x_shift, y_shift;
    } * components;
    uint8_t *planes[PICTURE_MAX_PLANES];
    size_t strides[PICTURE_MAX_PLANES];
    int dot;      /* the side of a font dot, and about the width of a line, in pixels */
    int captions; /* lines written in the corner so far */
};

/* `pixels` are the frame's data, which is written to. */
bool canvas_open(const struct picture *frame, uint8_t *pixels, struct canvas *canvas,
                 struct error *err);

/* The image must be in colour. */
struct canvas canvas_of_image(struct image *image);

void canvas_fill(const struct canvas *canvas, int left, int top, int width, int height,
                 struct colour colour);

/* Writes text on a coloured strip, which moves left if it would leave the picture. */
void canvas_write(const struct canvas *canvas, int left, int top, const char *text,
                  struct colour colour);
int canvas_line_height(const struct canvas *canvas);

struct canvas_mask {
    const uint8_t *classes; /* one for each cell, row by row */
    int width, height;
    double x, y, region_width, region_height; /* where the cells lie, in pixels */
    struct colour colours[UINT8_MAX + 1];
};

/* Tints each pixel under the mask with its class's colour. */
void canvas_tint(const struct canvas *canvas, const struct canvas_mask *mask);
