/* What a network's outputs mean, as far as their last layers, shapes and labels tell. */
#pragma once

#include "engine/meta/meta.h"

/* One output of one frame. */
struct frame_output {
    const char *name; /* may be NULL */
    struct tensor tensor;
    enum layer_type made_by;
    double scale; /* an element's real value is element * scale */
    const uint8_t *data;
};

enum prediction_kind { PREDICTION_CLASSES, PREDICTION_BOXES, PREDICTION_MASK, PREDICTION_FEATURES };

struct ranked_class {
    size_t index;
    double score; /* the output's real value, or in a mask the share of cells; NAN after ArgMax */
};

/* Edges are fractions of the network's input, and are not clipped. */
struct found_box {
    size_t label;
    float score, left, top, right, bottom;
};

struct prediction {
    struct frame_output output;
    enum prediction_kind kind;
    bool is_probability; /* scores run from 0 to 1 */

    struct ranked_class *classes; /* best first */
    size_t class_count;
    const uint8_t *mask; /* the class of each of the tensor's height x width cells */

    struct found_box *boxes;
    size_t box_count, weak_box_count; /* the weak ones, below the threshold, are left out */

    double min, mean, max; /* of features */
};

#define PREDICTION_USUAL_THRESHOLD 0.25

struct postprocess_options {
    size_t top;
    double threshold;
};

bool prediction_make(struct pool *pool, const struct frame_output *output,
                     const struct labels *labels, struct postprocess_options options,
                     struct prediction *prediction, struct error *err);

/* Fills `classes` with the greatest elements of an 8-bit output, whatever its shape. */
bool prediction_rank(struct pool *pool, struct prediction *prediction, size_t top,
                     struct error *err);

/* Left, top, right and bottom in the picture's pixels, cut to its edges. */
struct pixel_box {
    int edges[4];
};
struct pixel_box box_in_pixels(const struct found_box *box, const struct picture_region *region);

/* The output's description with its classes, boxes, shares or values. NULL without memory. */
json_t *prediction_to_json(const struct prediction *prediction, const struct labels *labels,
                           const struct picture_region *region);
