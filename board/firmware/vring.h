/* Virtio's legacy split ring, from the device's side: the host offers buffers and we return them.
 */
#pragma once

#include "base/util.h"

struct vring_descriptor {
    uint32_t address, address_high, size;
    uint16_t flags, next;
};

struct vring_available {
    uint16_t flags, index;
    uint16_t heads[];
};

struct vring_used {
    uint16_t flags, index;
    struct {
        uint32_t head, size;
    } entries[];
};

struct vring {
    volatile struct vring_descriptor *descriptors;
    volatile struct vring_available *available;
    volatile struct vring_used *used;
    uint32_t entries; /* a power of two */
    uint16_t taken;   /* runs freely, like the two indexes */
};

struct vring_buffer {
    uint16_t head;
    uint8_t *data; /* NULL if the host named a descriptor or memory that does not exist */
    uint32_t size;
};

/* The used ring follows the available ring and its event word, on the next aligned boundary. */
static inline uint32_t vring_used_offset(uint32_t entries, uint32_t alignment)
{
    return ROUND_UP(16 * entries + 2 * (3 + entries), alignment);
}

static inline uint32_t vring_bytes(uint32_t entries, uint32_t alignment)
{
    return vring_used_offset(entries, alignment) + 6 + 8 * entries;
}

static inline struct vring vring_at(uint8_t *memory, uint32_t entries, uint32_t alignment)
{
    return (struct vring){
        .descriptors = (void *)memory,
        .available = (void *)(memory + entries * sizeof(struct vring_descriptor)),
        .used = (void *)(memory + vring_used_offset(entries, alignment)),
        .entries = entries,
    };
}

/* False if the host has no buffer on offer. */
bool vring_take(struct vring *ring, struct vring_buffer *buffer);

/* Returns a buffer with `size` bytes written. The caller then notifies the host. */
void vring_give(struct vring *ring, const struct vring_buffer *buffer, uint32_t size);
