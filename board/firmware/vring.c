#include "board/firmware/vring.h"

#include "board/firmware/platform.h"

bool vring_take(struct vring *ring, struct vring_buffer *buffer)
{
    if (ring->available->index == ring->taken)
        return false;
    platform_fence();
    *buffer = (struct vring_buffer){ring->available->heads[ring->taken++ % ring->entries]};
    if (buffer->head < ring->entries) {
        const volatile struct vring_descriptor *descriptor = &ring->descriptors[buffer->head];
        buffer->size = descriptor->size;
        if (descriptor->address_high == 0)
            buffer->data = platform_address(descriptor->address, buffer->size);
    }
    return true;
}

void vring_give(struct vring *ring, const struct vring_buffer *buffer, uint32_t size)
{
    uint16_t index = ring->used->index;
    ring->used->entries[index % ring->entries].head = buffer->head;
    ring->used->entries[index % ring->entries].size = size;
    platform_fence();
    ring->used->index = (uint16_t)(index + 1);
    platform_fence();
}
