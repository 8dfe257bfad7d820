#include "board/remoteproc/allocator.h"

#include "base/text.h"

bool allocator_take(struct allocator *allocator, struct block *block, uint64_t size,
                    struct error *err)
{
    uint32_t start = allocator->span.address;
    uint32_t largest = 0;
    for (struct block **place = &allocator->blocks;; place = &(*place)->next) {
        struct block *next = *place;
        uint32_t gap =
            (next ? next->span.address : allocator->span.address + allocator->span.size) - start;
        if (gap >= MAX(size, 1)) {
            *block = (struct block){{start, (uint32_t)whole_lines(MAX(size, 1))}, next};
            *place = block;
            allocator->used += block->span.size;
            return true;
        }
        largest = MAX(largest, gap);
        if (!next)
            break;
        start = next->span.address + next->span.size;
    }
    return fail(err, ERR_TOO_LARGE,
                "needs %s of shared memory, and the largest free piece of its %s is %s; unload a "
                "model or reserve a larger region",
                text_of_size(size).text, text_of_size(allocator->span.size).text,
                text_of_size(largest).text);
}

void allocator_give(struct allocator *allocator, struct block *block)
{
    if (!block->span.size)
        return;
    struct block **place = &allocator->blocks;
    while (*place != block)
        place = &(*place)->next;
    *place = block->next;
    allocator->used -= block->span.size;
    *block = (struct block){0};
}
