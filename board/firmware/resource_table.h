/* The table in which a firmware asks Linux's remoteproc for memory and rings. */
#pragma once

#include "base/util.h"
#include "board/memory_map.h"

enum resource_type { RESOURCE_CARVEOUT, RESOURCE_DEVMEM, RESOURCE_TRACE, RESOURCE_VDEV };

enum {
    RESOURCE_COUNT = 8,
    VIRTIO_RPMSG = 7,
    VIRTIO_NAME_SERVICE = 1, /* a feature */
    VIRTIO_DRIVER_READY = 4, /* a status bit */
    RING_TO_HOST = 0,
    RING_FROM_HOST = 1,
    RING_ENTRIES = 256,
    RING_ALIGNMENT = 4096,
};

#define ANY_ADDRESS UINT32_C(0xffffffff)

struct resource_memory {
    uint32_t type, address, physical, size, flags, reserved;
    char name[32];
};

struct resource_trace {
    uint32_t type, address, size, reserved;
    char name[32];
};

/* The kernel fills in `address` and `notify_id`. */
struct resource_ring {
    uint32_t address, alignment, entries, notify_id, reserved;
};

struct resource_vdev {
    uint32_t type, id, notify_id, features, host_features, config_size;
    uint8_t status, ring_count, reserved[2];
    struct resource_ring rings[2];
};

struct resource_table {
    uint32_t version, count, reserved[2];
    uint32_t offsets[RESOURCE_COUNT];
    struct resource_vdev vdev;
    struct resource_memory image, pool, shared, peripherals, clocks, watchdog;
    struct resource_trace trace;
};

static inline bool resource_holds(const volatile struct resource_memory *memory, uint32_t address,
                                  uint32_t size)
{
    uint32_t offset = address - memory->address;
    return offset <= memory->size && size <= memory->size - offset;
}

#define RESOURCE_AT(member) offsetof(struct resource_table, member)

/*
 * The table of the processor with this pool. Linux hands the firmware physical addresses for the
 * rings and buffers that it takes from the pool, which is why the mapping is one to one.
 */
#define RESOURCE_TABLE(pool_address, pool_size)                                                   \
    {                                                                                             \
        .version = 1, .count = RESOURCE_COUNT,                                                    \
        .offsets = {RESOURCE_AT(vdev),     RESOURCE_AT(image),       RESOURCE_AT(pool),           \
                    RESOURCE_AT(shared),   RESOURCE_AT(peripherals), RESOURCE_AT(clocks),         \
                    RESOURCE_AT(watchdog), RESOURCE_AT(trace)},                                   \
        .vdev = {.type = RESOURCE_VDEV,                                                           \
                 .id = VIRTIO_RPMSG,                                                              \
                 .features = VIRTIO_NAME_SERVICE,                                                 \
                 .ring_count = 2,                                                                 \
                 .rings = {{ANY_ADDRESS, RING_ALIGNMENT, RING_ENTRIES, RING_TO_HOST, 0},          \
                           {ANY_ADDRESS, RING_ALIGNMENT, RING_ENTRIES, RING_FROM_HOST, 0}}},      \
        .image = {RESOURCE_CARVEOUT, IMAGE_ADDRESS, 0, IMAGE_SIZE, 0, 0, "image"},                \
        .pool = RESOURCE_ONE_TO_ONE(pool_address, pool_size, "pool"),                             \
        .shared = RESOURCE_ONE_TO_ONE(SHARED_REGION_ADDRESS, SHARED_REGION_SIZE, "shared"),       \
        .peripherals = RESOURCE_ONE_TO_ONE(PERIPHERALS_ADDRESS, PERIPHERALS_SIZE, "peripherals"), \
        .clocks = RESOURCE_ONE_TO_ONE(CLOCKS_ADDRESS, CLOCKS_SIZE, "clocks"),                     \
        .watchdog = RESOURCE_ONE_TO_ONE(DSP1_WATCHDOG_ADDRESS, WATCHDOG_SIZE, "watchdog"),        \
        .trace = {RESOURCE_TRACE, TRACE_ADDRESS, TRACE_SIZE, 0, "trace"},                         \
    }

#define RESOURCE_ONE_TO_ONE(address, size, name)            \
    {                                                       \
        RESOURCE_DEVMEM, address, address, size, 0, 0, name \
    }
