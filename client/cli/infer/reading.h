/* What a network's outputs mean, as far as their last layers and shapes tell. */
#pragma once

#include "client/lib/include/tidld.h"
#include "engine/package/meta.h"

/* A served version, with its labels and preprocessing. */
struct described {
    const struct tidld_model *model;
    struct meta meta;
};

enum reading_kind { READING_CLASSES, READING_BOXES, READING_MASK, READING_FEATURES };

struct ranked_class {
    size_t index;
    double score; /* the output's real value, or in a mask the share of cells; NAN after ArgMax */
};

struct reading {
    enum reading_kind kind;
    const struct tidld_tensor *tensor;
    bool is_probability; /* scores run from 0 to 1 */

    struct ranked_class *classes; /* best first */
    size_t class_count;
    const uint8_t *mask; /* the class of each of the tensor's height x width cells */

    struct tidld_box *boxes;
    size_t box_count, weak_box_count; /* the weak ones, below the threshold, are left out */

    double min, mean, max; /* of features */
};

struct reading_options {
    size_t top;
    double threshold;
};

/* One for each of the result's outputs. */
struct reading *readings_make(struct pool *pool, const struct described *described,
                              const struct tidld_result *result, struct reading_options options,
                              struct error *err);

/* The engine's description of one of the library's tensors. */
struct tensor tensor_of(const struct tidld_tensor *served);

/* The class's name, or else "class N". */
struct class_name {
    char text[128];
};
struct class_name class_name(const struct described *described, size_t index);
