/*
 * Hands out the shared region, first fit, in whole cache lines. Its records are in the callers'
 * own structs, so a core cannot damage them and freeing cannot fail. The caller holds a lock.
 */
#pragma once

#include <stdatomic.h>

#include "base/error.h"
#include "board/protocol.h"

/* A zeroed block is not allocated. One that is must stay where it is. */
struct block {
    struct wire_span span;
    struct block *next;
};

struct allocator {
    struct wire_span span;
    struct block *blocks;  /* by address */
    _Atomic uint32_t used; /* may be read without the lock */
};

static inline uint64_t whole_lines(uint64_t bytes)
{
    return ROUND_UP(bytes, CACHE_LINE);
}

/* Fails with ERR_TOO_LARGE. */
bool allocator_take(struct allocator *allocator, struct block *block, uint64_t size,
                    struct error *err);

/* Does nothing with a block that is not allocated. */
void allocator_give(struct allocator *allocator, struct block *block);
