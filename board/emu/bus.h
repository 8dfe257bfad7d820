/* Linux's end of the rings, as in its virtio_rpmsg_bus. It only reads and writes memory. */
#pragma once

#include "board/firmware/rpmsg.h"

enum {
    BUS_BUFFER_BYTES = 512,
    BUS_RING_BYTES = 3 * RING_ALIGNMENT,
    BUS_POOL_BYTES = 2 * (BUS_RING_BYTES + RING_ENTRIES * BUS_BUFFER_BYTES),
};

struct bus {
    uint8_t *pool;
    uint32_t pool_address;
    struct vring rings[2]; /* here `taken` counts the used entries seen */
};

struct bus_message {
    struct rpmsg_header header;
    uint8_t data[WIRE_MAX_BYTES];
};

/* Lays the rings out in a zeroed pool, offers the empty buffers and answers the table. */
void bus_open(struct bus *bus, uint8_t *pool, struct resource_table *table);

/* False if the firmware holds every buffer. */
bool bus_send(struct bus *bus, const struct bus_message *message);

/* The buffer that the firmware last gave back on a ring. */
struct bus_message *bus_last_used(uint8_t *pool, int ring);

/* False if there is no message. */
bool bus_receive(struct bus *bus, struct bus_message *message);
