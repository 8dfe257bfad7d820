/* A data set's classes, as the model's. */
#pragma once

#include "client/compare/dataset.h"

enum { CATEGORIES_MAX = 1 << 20 };

/* A class as a data set has it. */
struct category {
    int64_t id;
    const char *name;
    bool is_unused; /* no object is of it, so the model may lack it */
    size_t label;   /* the model's class, or SIZE_MAX; from categories_match */
};

/*
 * Gives each category the model's class of its name. Where the names do not all match, a model with
 * as many classes gets them in order, and one without labels by their numbers.
 */
bool categories_match(struct pool *pool, struct category *categories, size_t count,
                      const struct class_names *names, struct dataset *dataset, struct error *err);
