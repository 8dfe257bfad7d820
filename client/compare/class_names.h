/* Finding a model's class from a name as a data set writes it. */
#pragma once

#include <jansson.h>

#include "engine/meta/labels.h"

struct class_names {
    const struct labels *labels;
    size_t class_count;    /* 0 if the model does not tell */
    json_t *exact, *alike; /* from a name to its index, or to null if several classes have it */
};

/* Free it whatever the result. */
bool class_names_index(struct class_names *names, const struct labels *labels, size_t class_count,
                       struct error *err);
void class_names_free(struct class_names *names);

/* By label or synset. Letter case, punctuation and the way accents are encoded do not count. */
bool class_names_find_label(const struct class_names *names, const char *name, size_t *index);

/* The same, or else by a number that the name starts with. */
bool class_names_find(const struct class_names *names, const char *name, size_t *index);

/* Says why a name was not found. Always false. */
bool class_names_refuse(const struct class_names *names, const char *name, struct error *err);
