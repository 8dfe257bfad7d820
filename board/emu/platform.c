/*
 * The firmware's platform in a Linux process. The core sees the shared region through the worst
 * cache there could be: a private copy, which only an invalidation fills and only a write-back
 * empties. A missing cache operation therefore gives wrong bytes here, as it would on a board.
 */
#include "board/firmware/platform.h"

#include <poll.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "board/emu/bus.h"
#include "board/emu/processor.h"

enum { IDLE_MS = 100 };

static const struct emulated *self;
static uint8_t *cache;
static uint64_t boot_ns;

void platform_attach(const struct emulated *processor)
{
    self = processor;
    boot_ns = clock_ns();
    if (cache) /* an EVE has its IPU's, which is untouched */
        return;
    cache = mmap(NULL, self->machine->region.size, PROT_READ | PROT_WRITE,
                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (cache == MAP_FAILED)
        _exit(1);
}

bool platform_mailbox_read(uint32_t *word)
{
    ssize_t size = recv(PARENT_FD, word, sizeof *word, MSG_DONTWAIT);
    if (size == 0)
        _exit(0);
    return size == sizeof *word;
}

void platform_mailbox_write(uint32_t word)
{
    send(PARENT_FD, &word, sizeof word, MSG_NOSIGNAL);
}

void platform_idle(void)
{
    poll(&(struct pollfd){PARENT_FD, POLLIN}, 1, IDLE_MS);
}

void *platform_address(uint32_t address, uint32_t size)
{
    void *found = machine_within(cache, self->machine->region, address, size);
    if (!found)
        found = machine_within(self->pool, (struct wire_span){EMU_POOL_ADDRESS, BUS_POOL_BYTES},
                               address, size);
    if (!found)
        found = machine_within(self->trace, (struct wire_span){TRACE_ADDRESS, TRACE_SIZE}, address,
                               size);
    return found;
}

static void copy_lines(uint8_t *to, const uint8_t *from, const volatile void *start, size_t size)
{
    uintptr_t offset = (uintptr_t)start - (uintptr_t)cache;
    if (offset >= self->machine->region.size)
        return;
    size_t first = offset / CACHE_LINE * CACHE_LINE;
    memcpy(to + first, from + first, ROUND_UP(offset + size, CACHE_LINE) - first);
}

void platform_cache_invalidate(const volatile void *start, size_t size)
{
    copy_lines(cache, self->machine->shared, start, size);
}

void platform_cache_write_back(const volatile void *start, size_t size)
{
    copy_lines(self->machine->shared, cache, start, size);
}

void platform_fence(void)
{
    __sync_synchronize();
}

uint64_t platform_cycles(void)
{
    return (clock_ns() - boot_ns) * (self->machine->announced[self->kind].clock_khz / 1000) / 1000;
}
