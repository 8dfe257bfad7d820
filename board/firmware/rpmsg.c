#include "board/firmware/rpmsg.h"

#include <string.h>

#include "base/endian.h"
#include "board/firmware/crash.h"
#include "board/firmware/platform.h"
#include "board/firmware/trace.h"

enum { ANNOUNCE_AGAIN_MS = 2000 };

/* The rings are looked at whatever the words say, so notifications only need to be drained. */
static void serve_mailbox(void)
{
    for (uint32_t word; platform_mailbox_read(&word);) {
        if (word == MAILBOX_ECHO_REQUEST)
            platform_mailbox_write(MAILBOX_ECHO_REPLY);
        else if (word == MAILBOX_SUSPEND_AUTO || word == MAILBOX_SUSPEND_SYSTEM)
            platform_mailbox_write(MAILBOX_SUSPEND_CANCEL);
    }
}

static void wait_for_driver(const volatile struct resource_table *table)
{
    for (;;) {
        platform_cache_invalidate(table, sizeof *table);
        if (table->vdev.status & VIRTIO_DRIVER_READY)
            break;
        serve_mailbox();
        platform_idle();
    }
    platform_fence();
}

static struct vring open_ring(const volatile struct resource_ring *resource)
{
    uint32_t entries = resource->entries;
    uint32_t alignment = resource->alignment;
    uint8_t *memory = platform_address(resource->address, vring_bytes(entries, alignment));
    if (!memory)
        crash_report("a ring lies outside the pool; run tidld --doctor");
    return vring_at(memory, entries, alignment);
}

static void announce(struct rpmsg_device *device, const char *name)
{
    struct rpmsg_announcement announcement = {.address = WIRE_SERVICE_ADDRESS};
    memcpy(announcement.name, name, strlen(name) + 1);
    rpmsg_send(device, RPMSG_NAME_SERVICE, &announcement, sizeof announcement);
}

/*
 * TI's older kernels drop an announcement that has no description, and mainline logs an error for
 * one that has. So this form is kept for a host that stays silent after the usual one.
 */
static void announce_with_description(struct rpmsg_device *device)
{
    const struct {
        char name[RPMSG_NAME_SIZE], description[RPMSG_NAME_SIZE];
        uint32_t address, flags;
    } announcement = {CHANNEL_FOR_SOCKET, "tidld", WIRE_SERVICE_ADDRESS, 0};
    rpmsg_send(device, RPMSG_NAME_SERVICE, &announcement, sizeof announcement);
}

void rpmsg_open(struct rpmsg_device *device, const volatile struct resource_table *table,
                uint32_t clock_khz)
{
    trace_open(platform_address(table->trace.address, table->trace.size), table->trace.size);
    trace_line("tidld firmware %s, protocol %d", TIDLD_VERSION, WIRE_VERSION);
    wait_for_driver(table);
    for (int ring = 0; ring < 2; ring++) {
        device->rings[ring] = open_ring(&table->vdev.rings[ring]);
        device->notify_ids[ring] = table->vdev.rings[ring].notify_id;
    }
    announce(device, CHANNEL_FOR_CHAR);
    announce(device, CHANNEL_FOR_SOCKET);
    device->announce_again_at = platform_cycles() + (uint64_t)clock_khz * ANNOUNCE_AGAIN_MS;
    trace_line("serving at address %d", WIRE_SERVICE_ADDRESS);
}

static bool copy_request(const struct vring_buffer *buffer, struct rpmsg_request *request)
{
    struct rpmsg_header header;
    if (!buffer->data || buffer->size < sizeof header)
        return false;
    memcpy(&header, buffer->data, sizeof header);
    if (header.destination != WIRE_SERVICE_ADDRESS || header.size < sizeof(struct wire_header) ||
        header.size > MIN(buffer->size - sizeof header, sizeof request->data))
        return false;
    request->size = header.size;
    memcpy(request->data, buffer->data + sizeof header, header.size);
    uint32_t reply_to = load_le32(request->data + offsetof(struct wire_header, reply_to));
    request->reply_to = reply_to ? reply_to : header.source;
    return true;
}

bool rpmsg_receive(struct rpmsg_device *device, struct rpmsg_request *request)
{
    serve_mailbox();
    struct vring *ring = &device->rings[RING_FROM_HOST];
    for (struct vring_buffer buffer; vring_take(ring, &buffer);) {
        bool copied = copy_request(&buffer, request);
        vring_give(ring, &buffer, 0);
        platform_mailbox_write(device->notify_ids[RING_FROM_HOST]);
        if (copied) {
            device->announce_again_at = 0;
            return true;
        }
        trace_line("dropped a message that is no request");
    }
    if (device->announce_again_at && platform_cycles() >= device->announce_again_at) {
        device->announce_again_at = 0;
        announce_with_description(device);
    }
    return false;
}

void rpmsg_send(struct rpmsg_device *device, uint32_t destination, const void *data, size_t size)
{
    struct vring *ring = &device->rings[RING_TO_HOST];
    struct vring_buffer buffer;
    while (!vring_take(ring, &buffer)) {
        platform_idle();
        serve_mailbox();
    }
    struct rpmsg_header header = {WIRE_SERVICE_ADDRESS, destination, .size = (uint16_t)size};
    if (!buffer.data || buffer.size < sizeof header + size)
        crash_report("the host offered a buffer that is too small or outside the pool");
    memcpy(buffer.data, &header, sizeof header);
    memcpy(buffer.data + sizeof header, data, size);
    vring_give(ring, &buffer, (uint32_t)(sizeof header + size));
    platform_mailbox_write(device->notify_ids[RING_TO_HOST]);
}
