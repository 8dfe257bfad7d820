/* The library's models and results, in the engine's terms. */
#pragma once

#include "client/lib/include/tidld.h"
#include "engine/postprocess/prediction.h"

/* A served version, with its labels and preprocessing. */
struct served_model {
    const struct tidld_model *model;
    struct meta meta;
};

/* One for each of the result's outputs. */
struct prediction *served_predictions(struct pool *pool, const struct served_model *served,
                                      const struct tidld_result *result,
                                      struct postprocess_options options, struct error *err);

struct tensor tensor_of(const struct tidld_tensor *served);

/* The class's name, or else "class N". */
struct class_name {
    char text[128];
};
struct class_name class_name(const struct served_model *served, size_t index);
