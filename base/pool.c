#include "base/pool.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifndef __has_feature
#define __has_feature(name) 0
#endif

/* Each allocation gets a block, whose slack is off limits, so that any overrun is reported. */
#if defined(__SANITIZE_ADDRESS__) || __has_feature(address_sanitizer)
#define GUARD_ALLOCATIONS
#include <sanitizer/asan_interface.h>
#endif

enum { SHARED_BLOCK_SIZE = 16384 };

struct pool_block {
    struct pool_block *next;
    size_t size;
};

static size_t padding_to_align(const uint8_t *at, size_t alignment)
{
    return (alignment - (uintptr_t)at % alignment) % alignment;
}

static uint8_t *add_block(struct pool *pool, size_t size, struct error *err)
{
    size_t total = sizeof(struct pool_block) + POOL_ALIGNMENT + size;
    if (pool->limit && total > pool->limit - MIN(pool->size, pool->limit)) {
        error_set(err, ERR_TOO_LARGE, "needs at least %llu bytes of memory, and the limit is %llu",
                  (unsigned long long)pool->size + total, (unsigned long long)pool->limit);
        return NULL;
    }
    struct pool_block *block = calloc(1, total);
    if (!block) {
        error_no_memory(err, total);
        return NULL;
    }
    *block = (struct pool_block){pool->blocks, total};
    pool->blocks = block;
    pool->size += total;
    uint8_t *start = (uint8_t *)(block + 1);
    size_t padding = padding_to_align(start, POOL_ALIGNMENT);
#ifdef GUARD_ALLOCATIONS
    ASAN_POISON_MEMORY_REGION(start, padding);
    ASAN_POISON_MEMORY_REGION(start + padding + size, POOL_ALIGNMENT - padding);
#endif
    return start + padding;
}

void *pool_alloc(struct pool *pool, uint64_t count, size_t size, struct error *err)
{
    if (size && count > SIZE_MAX / 2 / size) {
        error_set(err, ERR_TOO_LARGE, "%llu items of %zu bytes do not fit the address space",
                  (unsigned long long)count, size);
        return NULL;
    }
    size_t bytes = MAX((size_t)count * size, 1);
#ifdef GUARD_ALLOCATIONS
    return add_block(pool, bytes, err);
#else
    if (bytes > SHARED_BLOCK_SIZE / 4)
        return add_block(pool, bytes, err);

    size_t skip = padding_to_align(pool->spare, bytes < POOL_ALIGNMENT ? 8 : POOL_ALIGNMENT);
    if (skip + bytes > pool->spare_size) {
        uint8_t *fresh = add_block(pool, SHARED_BLOCK_SIZE, err);
        if (!fresh)
            return NULL;
        pool->spare = fresh;
        pool->spare_size = SHARED_BLOCK_SIZE;
        skip = 0;
    }
    uint8_t *memory = pool->spare + skip;
    pool->spare = memory + bytes;
    pool->spare_size -= skip + bytes;
    return memory;
#endif
}

void *pool_copy(struct pool *pool, const void *data, size_t size, struct error *err)
{
    void *copy = pool_alloc(pool, (uint64_t)size + 1, 1, err);
    if (copy && size)
        memcpy(copy, data, size);
    return copy;
}

char *pool_printf(struct pool *pool, struct error *err, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    int length = vsnprintf(NULL, 0, format, args);
    va_end(args);
    size_t size = (size_t)MAX(length, 0) + 1;
    char *text = pool_alloc(pool, size, 1, err);
    if (text) {
        va_start(args, format);
        vsnprintf(text, size, format, args);
        va_end(args);
    }
    return text;
}

void pool_free(struct pool *pool)
{
    while (pool->blocks) {
        struct pool_block *block = pool->blocks;
        pool->blocks = block->next;
#ifdef GUARD_ALLOCATIONS
        ASAN_UNPOISON_MEMORY_REGION(block, block->size); /* the firmware's heap would not */
#endif
        free(block);
    }
    *pool = (struct pool){.limit = pool->limit};
}
