/* The names and colours of a model's classes. */
#pragma once

#include "base/json.h"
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

enum { LABELS_MAX = 100000 };

/* A list of classes without names. */
bool labels_create(struct pool *pool, size_t count, struct labels *labels, struct error *err);

/* Reads a list of names or of {label, id, color_bgr}, or a map from index to name. */
bool labels_from_json(struct pool *pool, const json_t *json, struct labels *labels,
                      struct error *err);

/* NULL if the class has no name. */
const char *labels_name(const struct labels *labels, size_t index);

/* The class's own colour, or one from the palette. */
struct colour labels_colour(const struct labels *labels, size_t index);

/* The same, but class 0 is bright: no box is of the background, and YOLO's first is a person. */
struct colour labels_box_colour(const struct labels *labels, size_t index);
