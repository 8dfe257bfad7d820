/*
 * Memory with one lifetime: many allocations, freed together. A zeroed pool is empty and ready.
 * A pool belongs to one thread at a time.
 */
#pragma once

#include "base/error.h"

enum { POOL_ALIGNMENT = 64 }; /* of allocations of at least that size; 8 for smaller ones */

struct pool {
    struct pool_block *blocks;
    uint8_t *spare; /* the unused end of the newest shared block */
    size_t spare_size;
    size_t size;  /* bytes held */
    size_t limit; /* past this size an allocation is ERR_TOO_LARGE; 0 for no limit */
};

/* Zeroed room for `count` items of `size` bytes. Never NULL on success, even for no items. */
void *pool_alloc(struct pool *pool, uint64_t count, size_t size, struct error *err);

#define POOL_NEW(pool, type, count, err) ((type *)pool_alloc(pool, count, sizeof(type), err))

/* A copy followed by a NUL byte, so it serves for text too. */
void *pool_copy(struct pool *pool, const void *data, size_t size, struct error *err);

char *pool_printf(struct pool *pool, struct error *err, const char *format, ...) PRINTF_LIKE(3, 4);

/* Frees everything. The pool stays usable, with its limit. */
void pool_free(struct pool *pool);
