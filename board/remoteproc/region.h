/*
 * The memory that the host shares with the cores. The host's mapping is uncached and may fault on
 * unaligned access, so bytes only ever pass through region_write and region_read.
 */
#pragma once

#include "base/pool.h"
#include "board/protocol.h"

struct region {
    struct wire_span span;
    uint8_t *mapping;
    bool emulated; /* a plain file stands in for /dev/mem */
};

/* Whether it has the form ADDRESS:SIZE. */
bool region_check_setting(const char *setting, struct error *err);

/* From `setting`, which is ADDRESS:SIZE, or if that is NULL from the device tree under `root`. */
bool region_locate(const char *root, const char *setting, struct wire_span *span,
                   struct error *err);

/*
 * Maps ROOT/dev/mem and locks it, which keeps any other tidld off the cores. Only a process with
 * CAP_SYS_RAWIO can open that file, so no other can hold the lock.
 */
bool region_map(struct region *region, const char *root, struct wire_span span, struct error *err);

/* Takes only the lock, unless this process cannot open the file. Unmap it even after a failure. */
bool region_lock(struct region *region, const char *root, struct error *err);

void region_unmap(struct region *region);

/* `address` is on a cache line, and the rest of the last line is the caller's too. */
void region_write(const struct region *region, uint32_t address, const void *data, size_t size);
void region_read(const struct region *region, uint32_t address, void *data, size_t size);

/* Goes between writing data and sending its message, and between a reply and reading its data. */
void region_barrier(void);
