/* Parts of messages: plurals, and the name that a user probably meant. */
#pragma once

#include "base/text.h"

static inline const char *plural(int64_t count)
{
    return count == 1 ? "" : "s";
}

/* Set `wanted`, then offer every name there is. Of equally near ones, the first is kept. */
struct nearest {
    const char *wanted;
    const char *name; /* NULL until one is offered */
    int distance;
};

/* Returns whether `name`, which may be NULL, is now the nearest. */
static inline bool nearest_offer(struct nearest *nearest, const char *name)
{
    if (!name)
        return false;
    int distance = text_distance(nearest->wanted, name);
    if (nearest->name && distance >= nearest->distance)
        return false;
    nearest->name = name;
    nearest->distance = distance;
    return true;
}

/* Whether it is near enough for "did you mean". */
static inline bool nearest_is_typo(const struct nearest *nearest)
{
    return nearest->name && nearest->distance <= 2;
}

/* The row whose name is most like `wanted`, in a table whose rows start with their names. */
const void *nearest_row(const char *wanted, const void *table, size_t count, size_t size);
