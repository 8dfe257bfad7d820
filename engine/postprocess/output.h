/* One output of one frame: a layer's tensor, or one of the float tail's. */
#pragma once

#include "base/pool.h"
#include "engine/model/net.h"
#include "engine/tail/dims.h"

/* What the last layer or operator says of the values. */
enum output_meaning {
    OUTPUT_PLAIN,
    OUTPUT_PROBABILITIES, /* after a softmax or a sigmoid */
    OUTPUT_CLASS_NUMBERS, /* after an ArgMax */
    OUTPUT_DETECTIONS,    /* DetectionOutput's rows */
};

struct frame_output {
    const char *name; /* may be NULL */
    int layer;        /* that made it; -1 for the tail */
    enum output_meaning meaning;
    int rank;
    int32_t dims[DIMS_MAX_RANK];
    enum dtype dtype;
    int32_t q;
    double scale;     /* an element's real value is element * scale */
    const void *data; /* in any alignment; NULL where only the shape is known */
};

/* The outputs of one frame, in the model's order. */
struct frame_outputs {
    const struct frame_output *items;
    int count;
    struct shape input; /* the first, to which boxes and points refer */
};

/* A layer's output, with the Q that the tensor has. */
struct frame_output output_of_tensor(const char *name, const struct tensor *tensor,
                                     enum layer_type made_by, const void *data);

size_t output_count(const struct frame_output *output);

/* Writes the real values of `count` elements, from `first` on and `stride` apart. */
void output_read(const struct frame_output *output, size_t first, size_t stride, size_t count,
                 float *values);

float output_at(const struct frame_output *output, size_t index);

/*
 * The last `rank` dimensions, with leading ones of size 1 added or dropped. False if the output
 * has more dimensions that matter.
 */
bool output_dims(const struct frame_output *output, int rank, int32_t *dims);

/* Such as "1x84x8400". */
struct output_shape_text {
    char text[DIMS_MAX_RANK * 12];
};
struct output_shape_text output_shape_text(const struct frame_output *output);
