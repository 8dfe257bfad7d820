/* The C library's allocator, as programs that stream frames need it. */
#pragma once

#include <stddef.h>

/* Zeroed memory for a small struct, for free(). The process stops if there is none. */
void *heap_new(size_t size);

#define HEAP_NEW(type) ((type *)heap_new(sizeof(type)))

/*
 * Has freed blocks of up to this size used again, since mapping a frame's pages afresh costs more
 * than receiving it. Call it before any thread starts.
 */
void heap_reuse_blocks(size_t largest);

/* Gives free pages back to the system. Other threads' allocations wait meanwhile. */
void heap_trim(void);
