#include "board/firmware/runtime/heap.h"

struct heap_chunk {
    _Alignas(16) size_t units; /* of this struct's size, with the struct itself */
    struct heap_chunk *next;
};

void heap_open(struct heap *heap, void *memory, size_t size)
{
    heap->free = memory;
    *heap->free = (struct heap_chunk){size / sizeof(struct heap_chunk), NULL};
}

void *heap_take(struct heap *heap, size_t size)
{
    size_t units = size / sizeof(struct heap_chunk) + 2;
    for (struct heap_chunk **link = &heap->free; *link; link = &(*link)->next) {
        struct heap_chunk *chunk = *link;
        if (chunk->units < units)
            continue;
        if (chunk->units == units) {
            *link = chunk->next;
        } else {
            chunk[units] = (struct heap_chunk){chunk->units - units, chunk->next};
            *link = &chunk[units];
            chunk->units = units;
        }
        return chunk + 1;
    }
    return NULL;
}

static void merge_with_next(struct heap_chunk *chunk)
{
    if (chunk->next && chunk + chunk->units == chunk->next) {
        chunk->units += chunk->next->units;
        chunk->next = chunk->next->next;
    }
}

void heap_give(struct heap *heap, void *memory)
{
    if (!memory)
        return;
    struct heap_chunk *chunk = (struct heap_chunk *)memory - 1;
    struct heap_chunk *before = NULL;
    struct heap_chunk **link = &heap->free;
    while (*link && *link < chunk) {
        before = *link;
        link = &before->next;
    }
    chunk->next = *link;
    *link = chunk;
    merge_with_next(chunk);
    if (before)
        merge_with_next(before);
}
