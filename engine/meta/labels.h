/* The names and colours of a model's classes. */
#pragma once

#include "engine/image/image.h"

struct label {
    const char *name;
    const char *id; /* such as the synset "n01440764"; may be NULL */
    bool has_colour;
    struct colour colour;
};

/* A zeroed list is empty. */
struct labels {
    struct label *items;
    size_t count;
};

/*
 * Reads a name on each line, which may follow a synset or an index; TI's JSON with colours; a JSON
 * list, or map from index to name; or the label map of Caffe-SSD or TensorFlow.
 */
bool labels_parse(struct pool *pool, struct bytes content, struct labels *labels,
                  struct error *err);
bool labels_read(struct pool *pool, const char *path, struct labels *labels, struct error *err);

/* NULL if the class has no name. */
const char *labels_name(const struct labels *labels, size_t index);

/* The class's own colour, or one from the palette. */
struct colour labels_colour(const struct labels *labels, size_t index);

/* The same, but class 0 is bright: no box is of the background, and YOLO's first is a person. */
struct colour labels_box_colour(const struct labels *labels, size_t index);
