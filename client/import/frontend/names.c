#include "client/import/frontend/names.h"

#include <string.h>

#include "base/text.h"
#include "base/wording.h"

struct name_entry {
    const char *name;
    const void *item;
};

/* The entry with this name, or the free one where it belongs. */
static struct name_entry *slot(const struct name_table *table, const char *name)
{
    uint32_t hash = 2166136261U; /* FNV-1a */
    for (const char *at = name; *at; at++)
        hash = (hash ^ (uint8_t)*at) * 16777619U;
    size_t i = hash % table->capacity;
    while (table->entries[i].name && strcmp(table->entries[i].name, name) != 0)
        i = (i + 1) % table->capacity;
    return &table->entries[i];
}

static bool grow(struct pool *pool, struct name_table *table, struct error *err)
{
    struct name_table larger = {.count = table->count, .capacity = 2 * table->capacity + 127};
    if (!(larger.entries = POOL_NEW(pool, struct name_entry, larger.capacity, err)))
        return false;
    for (size_t i = 0; i < table->capacity; i++)
        if (table->entries[i].name)
            *slot(&larger, table->entries[i].name) = table->entries[i];
    *table = larger;
    return true;
}

bool names_put(struct pool *pool, struct name_table *table, const char *name, const void *item,
               struct error *err)
{
    if (2 * table->count >= table->capacity && !grow(pool, table, err))
        return false;
    struct name_entry *entry = slot(table, name);
    table->count += !entry->name;
    *entry = (struct name_entry){name, item};
    return true;
}

const void *names_get(const struct name_table *table, const char *name)
{
    return table->capacity ? slot(table, name)->item : NULL;
}

const char *names_nearest(const struct name_table *table, const char *name)
{
    struct nearest nearest = {name};
    for (size_t i = 0; i < table->capacity; i++)
        nearest_offer(&nearest, table->entries[i].name);
    return nearest.name;
}
