/* The firmware's end of rpmsg: two rings, the mailbox and one service address. */
#pragma once

#include "board/firmware/resource_table.h"
#include "board/firmware/vring.h"
#include "board/protocol.h"

enum { RPMSG_NAME_SERVICE = 53, RPMSG_NAME_SIZE = 32 };

struct rpmsg_header {
    uint32_t source, destination, reserved;
    uint16_t size, flags;
};

struct rpmsg_announcement {
    char name[RPMSG_NAME_SIZE];
    uint32_t address, flags;
};

struct rpmsg_device {
    struct vring rings[2];
    uint32_t notify_ids[2];
    uint64_t announce_again_at; /* in cycles; 0 once there is no need */
};

struct rpmsg_request {
    uint32_t reply_to;
    size_t size;
    uint8_t data[WIRE_MAX_BYTES];
};

/* Starts the log, waits for the host's rings and announces the service. */
void rpmsg_open(struct rpmsg_device *device, const volatile struct resource_table *table,
                uint32_t clock_khz);

/* Serves the mailbox and takes the next request, if there is one. Never waits. */
bool rpmsg_receive(struct rpmsg_device *device, struct rpmsg_request *request);

/* Waits for a free buffer if need be. `size` is at most WIRE_MAX_BYTES. */
void rpmsg_send(struct rpmsg_device *device, uint32_t destination, const void *data, size_t size);
