#include "base/heap.h"

#include <malloc.h>
#include <stdlib.h>

void *heap_new(size_t size)
{
    void *memory = calloc(1, size);
    if (!memory)
        abort();
    return memory;
}

void heap_reuse_blocks(size_t largest)
{
    /* One arena: glibc trims the others only in part, and each reserves 64 MB of addresses. */
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_MMAP_THRESHOLD, (int)largest);
    mallopt(M_TRIM_THRESHOLD, (int)(2 * largest));
}

void heap_trim(void)
{
    malloc_trim(0);
}
