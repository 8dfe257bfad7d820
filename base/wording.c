#include "base/wording.h"

const void *nearest_row(const char *wanted, const void *table, size_t count, size_t size)
{
    struct nearest nearest = {wanted};
    const void *found = table;
    for (size_t i = 0; i < count; i++) {
        const void *row = (const char *)table + i * size;
        if (nearest_offer(&nearest, *(const char *const *)row))
            found = row;
    }
    return found;
}
