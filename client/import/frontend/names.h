/* A hash table from names to pointers, in a pool. A zeroed table is empty. */
#pragma once

#include "base/pool.h"

struct name_table {
    struct name_entry *entries;
    size_t count, capacity;
};

/* The name is borrowed. A second item of one name replaces the first. */
bool names_put(struct pool *pool, struct name_table *table, const char *name, const void *item,
               struct error *err);

const void *names_get(const struct name_table *table, const char *name);

/* The name most like this one, for "did you mean"; NULL if the table is empty. */
const char *names_nearest(const struct name_table *table, const char *name);
