#include "board/emu/bus.h"

#include <string.h>

_Static_assert(sizeof(struct bus_message) == BUS_BUFFER_BYTES, "a message fills a buffer");

static uint32_t buffer_offset(int ring, uint32_t head)
{
    return 2 * BUS_RING_BYTES + ((uint32_t)ring * RING_ENTRIES + head) * BUS_BUFFER_BYTES;
}

static void offer(struct bus *bus, int which, uint32_t head, uint32_t size)
{
    struct vring *ring = &bus->rings[which];
    uint16_t index = ring->available->index;
    ring->descriptors[head].address = bus->pool_address + buffer_offset(which, head);
    ring->descriptors[head].size = size;
    ring->available->heads[index % RING_ENTRIES] = (uint16_t)head;
    __sync_synchronize();
    ring->available->index = (uint16_t)(index + 1);
}

void bus_open(struct bus *bus, uint8_t *pool, struct resource_table *table)
{
    *bus = (struct bus){pool, table->pool.address};
    for (uint32_t ring = 0; ring < 2; ring++) {
        uint32_t offset = ring * BUS_RING_BYTES;
        bus->rings[ring] = vring_at(pool + offset, RING_ENTRIES, RING_ALIGNMENT);
        table->vdev.rings[ring].address = bus->pool_address + offset;
        table->vdev.rings[ring].notify_id = ring;
    }
    for (uint32_t head = 0; head < RING_ENTRIES; head++)
        offer(bus, RING_TO_HOST, head, BUS_BUFFER_BYTES);
    __sync_synchronize();
    table->vdev.status |= VIRTIO_DRIVER_READY;
}

bool bus_send(struct bus *bus, const struct bus_message *message)
{
    /* Our firmware returns buffers in order, so the next to send in is the oldest. */
    struct vring *ring = &bus->rings[RING_FROM_HOST];
    uint16_t sent = ring->available->index;
    if ((uint16_t)(sent - ring->used->index) >= RING_ENTRIES)
        return false;
    __sync_synchronize();
    uint32_t size = sizeof message->header + message->header.size;
    memcpy(bus->pool + buffer_offset(RING_FROM_HOST, sent % RING_ENTRIES), message, size);
    offer(bus, RING_FROM_HOST, sent % RING_ENTRIES, size);
    return true;
}

struct bus_message *bus_last_used(uint8_t *pool, int ring)
{
    const volatile struct vring_used *used =
        vring_at(pool + ring * BUS_RING_BYTES, RING_ENTRIES, RING_ALIGNMENT).used;
    uint32_t head = used->entries[(uint16_t)(used->index - 1) % RING_ENTRIES].head % RING_ENTRIES;
    return (struct bus_message *)(void *)(pool + buffer_offset(ring, head));
}

bool bus_receive(struct bus *bus, struct bus_message *message)
{
    struct vring *ring = &bus->rings[RING_TO_HOST];
    if (ring->used->index == ring->taken)
        return false;
    __sync_synchronize();
    uint32_t head = ring->used->entries[ring->taken++ % RING_ENTRIES].head % RING_ENTRIES;
    memcpy(message, bus->pool + buffer_offset(RING_TO_HOST, head), sizeof *message);
    message->header.size = MIN(message->header.size, WIRE_MAX_BYTES);
    offer(bus, RING_TO_HOST, head, BUS_BUFFER_BYTES);
    return true;
}
