/* The firmware's heap: first fit over a list of free chunks, which merge with their neighbours. */
#pragma once

#include "base/util.h"

struct heap {
    struct heap_chunk *free; /* by address */
};

/* `memory` is aligned to 16 bytes, as every allocation then is. */
void heap_open(struct heap *heap, void *memory, size_t size);

/* NULL if there is no room. */
void *heap_take(struct heap *heap, size_t size);

void heap_give(struct heap *heap, void *memory);
