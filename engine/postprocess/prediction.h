/* Post-processing: from a frame's outputs to classes, boxes, masks and points. */
#pragma once

#include "engine/meta/meta.h"
#include "engine/model/box.h"
#include "engine/postprocess/output.h"

enum prediction_kind {
    PREDICTION_CLASSES,
    PREDICTION_BOXES,
    PREDICTION_MASK,
    PREDICTION_POINTS,
    PREDICTION_VALUES,
    PREDICTION_KIND_COUNT
};

/* "classes", "boxes", "mask", "points" or "values". */
const char *prediction_kind_name(enum prediction_kind kind);

struct ranked_class {
    size_t index;
    double score; /* the output's real value, or in a mask the share of cells; NAN after ArgMax */
};

/* Positions are fractions of the network's input, and are not clipped. */
struct found_box {
    size_t label;
    float score, left, top, right, bottom;
};

static inline struct box box_of_found(const struct found_box *found)
{
    return (struct box){found->left, found->top, found->right, found->bottom};
}

struct found_point {
    float x, y, score; /* the score is NAN if the network gives none */
};

/* What one output says. A detector with several outputs has its boxes in the first. */
struct prediction {
    struct frame_output output;
    enum prediction_kind kind;
    bool is_probability; /* scores run from 0 to 1 */

    struct ranked_class *classes; /* best first */
    size_t class_count;

    const uint8_t *mask; /* each cell's class, row by row. It covers the whole input */
    int mask_width, mask_height;

    struct found_box *boxes; /* best first */
    size_t box_count;
    size_t weak_box_count; /* that the network lists, but are below the threshold */

    struct found_point *points;
    size_t point_count;

    double min, mean, max; /* of values */
};

#define PREDICTION_USUAL_THRESHOLD 0.25
enum { PREDICTION_USUAL_TOP = 5, PREDICTION_USUAL_MAX_BOXES = 300 };

struct postprocess_options {
    size_t top;       /* classes to rank */
    double threshold; /* least score of a box */
    /* Where the input lies in the picture, so that a mask's shares leave padding out; or NULL. */
    const struct picture_region *region;
    /* For scoring, and only where boxes are suppressed here. Zero keeps the model's own. */
    double overlap;
    size_t max_boxes;
    bool every_class; /* a box may have several classes, not only its best */
};

/* One prediction for each output, by the meta's `decode`. They borrow the outputs' data. */
struct prediction *predictions_make(struct pool *pool, struct frame_outputs outputs,
                                    const struct meta *meta, struct postprocess_options options,
                                    struct error *err);

/* Fills `classes` with the output's greatest elements, whatever its kind. */
bool prediction_rank(struct pool *pool, struct prediction *prediction, size_t top,
                     struct error *err);

/* What an output will give, known before any frame. */
struct prediction_form {
    enum prediction_kind kind;
    size_t label_count; /* classes or points that can be named; 0 if the shapes do not tell */
};

/* One for each output. Fails if the meta's decoder does not fit their shapes, or their data. */
struct prediction_form *prediction_forms(struct pool *pool, struct frame_outputs outputs,
                                         const struct meta *meta, struct error *err);

/*
 * The meta's `decode` with the decoder that the outputs of one real frame show, which stays
 * DECODE_AUTO if they show none.
 */
struct decode prediction_recognise(struct frame_outputs outputs, const struct meta *meta);

/* Left, top, right and bottom in the picture's pixels, cut to its edges. */
struct pixel_box {
    int edges[4];
};
struct pixel_box prediction_box_pixels(const struct found_box *box,
                                       const struct picture_region *region);

/* In the picture's pixels, and possibly outside it. */
struct found_point prediction_point_pixels(struct found_point point,
                                           const struct picture_region *region);
