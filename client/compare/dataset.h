/* Labelled pictures, for scoring a classifier. */
#pragma once

#include "engine/meta/labels.h"

struct sample {
    const char *path;
    size_t class_index;
};

struct dataset {
    struct sample *samples;
    size_t count, capacity;
    bool by_order; /* the model has no labels, so folders were numbered in alphabetical order */
};

/*
 * Reads a folder with a subfolder for each class, a folder of pictures named after their classes,
 * or a list with a picture and its class on each line. A class is a label, a synset or an index.
 */
bool dataset_read(struct pool *pool, const char *path, const struct labels *labels,
                  size_t class_count, struct dataset *dataset, struct error *err);
