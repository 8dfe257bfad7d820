#include "board/emu/c66x/chip.h"

#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "board/firmware/platform.h"

/* From Linux's omap-mailbox.c and dra7 device trees: the host sends on FIFO 5 and reads FIFO 1. */
enum {
    MAILBOX_MESSAGE_TO_HOST = 0x44,
    MAILBOX_MESSAGE_FROM_HOST = 0x54,
    MAILBOX_TO_HOST_IS_FULL = 0x84,
    MAILBOX_FROM_HOST_COUNT = 0xd4,
    IDLE_MS = 100,
};

/* The PLL multiplies 20 MHz by M / (N + 1), and a divider follows. */
enum { PLL_CLKSEL = 0x4a005240, PLL_DIV_M2 = 0x4a005244, PLL_M = 75, PLL_N = 1 };
_Static_assert(20000 * PLL_M / (PLL_N + 1) == C66X_KHZ, "the PLL gives the simulator's clock");

/* From Linux's timer-ti-dm.c and device trees, and IPC's Deh. It leaves at most 5 s on the count.
 */
enum { TIMER_DISABLE_INTERRUPTS = 0x30, TIMER_OVERFLOW = 2, TIMER_LEFT_MS = 1000 };
enum { MODULE_ENABLED = 2, MODULE_DISABLED = 3 << 16 };
struct timer {
    uint32_t address, clock;
};

static struct timer watchdog_of(const struct c66x_chip *chip)
{
    return chip->mailbox_address == DSP1_MAILBOX_ADDRESS ? (struct timer){0x48086000, 0x4a009728}
                                                         : (struct timer){0x48828000, 0x4a0097c8};
}

/* Linux takes the timer's interrupt for a crash, just as it does this word. */
static bool check_watchdog(struct c66x_chip *chip)
{
    if (!chip->overflow_at_ns || clock_ns() < chip->overflow_at_ns)
        return true;
    chip->overflow_at_ns = 0;
    return write(chip->mailbox, &(uint32_t){MAILBOX_CRASH}, sizeof(uint32_t)) > 0;
}

static uint8_t *mapped_memory(void *context, uint32_t address, uint32_t size)
{
    struct c66x_chip *chip = context;
    const struct resource_table *table = &chip->table;
    bool mapped = resource_holds(&table->shared, address, size) ||
                  resource_holds(&table->image, address, size) ||
                  resource_holds(&table->pool, address, size);
    return mapped ? chip->memory(chip, address, size) : NULL;
}

static bool maps_device(const struct c66x_chip *chip, uint32_t address)
{
    return resource_holds(&chip->table.peripherals, address, 4) ||
           resource_holds(&chip->table.clocks, address, 4) ||
           resource_holds(&chip->table.watchdog, address, 4);
}

static bool has_mail(const struct c66x_chip *chip, int wait_ms)
{
    return poll(&(struct pollfd){chip->mailbox, POLLIN}, 1, wait_ms) > 0;
}

/* A core that finds nothing twice in a row is idle, so the simulator sleeps for it. */
static uint32_t count_mail(struct c66x_chip *chip)
{
    bool idle = chip->found_empty;
    uint64_t start = clock_ns();
    chip->found_empty = !has_mail(chip, idle ? IDLE_MS : 0);
    if (idle)
        c66x_skip(chip->core, (clock_ns() - start) * C66X_KHZ / NS_PER_MS);
    return !chip->found_empty;
}

static bool read_register(void *context, uint32_t address, uint32_t *value)
{
    struct c66x_chip *chip = context;
    uint32_t offset = address - chip->mailbox_address;
    if (!maps_device(chip, address) || !check_watchdog(chip))
        return false;
    if (offset == MAILBOX_MESSAGE_FROM_HOST)
        return has_mail(chip, 0) && read(chip->mailbox, value, sizeof *value) == sizeof *value;
    if (offset == MAILBOX_FROM_HOST_COUNT)
        *value = count_mail(chip);
    else if (offset == MAILBOX_TO_HOST_IS_FULL)
        *value = 0;
    else if (address == PLL_CLKSEL)
        *value = PLL_M << 8 | PLL_N;
    else if (address == PLL_DIV_M2)
        *value = 1;
    else if (address == watchdog_of(chip).clock)
        *value = chip->has_watchdog ? MODULE_ENABLED : MODULE_DISABLED;
    else
        return false;
    return true;
}

static bool write_register(void *context, uint32_t address, uint32_t value)
{
    struct c66x_chip *chip = context;
    if (!maps_device(chip, address))
        return false;
    if (chip->has_watchdog && address == watchdog_of(chip).address + TIMER_DISABLE_INTERRUPTS) {
        if (value & TIMER_OVERFLOW)
            chip->overflow_at_ns = 0;
        return true;
    }
    if (address != chip->mailbox_address + MAILBOX_MESSAGE_TO_HOST)
        return false;
    chip->found_empty = false;
    chip->mailing(chip, value);
    return write(chip->mailbox, &value, sizeof value) == sizeof value;
}

bool c66x_chip_read_table(const struct c66x_program *program, struct resource_table *table,
                          struct error *err)
{
    struct c66x_range range = program->resource_table;
    for (size_t i = 0; i < program->segment_count && range.size == sizeof *table; i++) {
        const struct c66x_segment *segment = &program->segments[i];
        uint64_t offset = range.address - segment->address;
        if (offset + sizeof *table <= segment->content.size) {
            memcpy(table, segment->content.data + offset, sizeof *table);
            return true;
        }
    }
    return fail(err, ERR_INVALID_ARGUMENT,
                "it lacks the resource table of this release's firmware; build that with "
                "cmake --build build --target firmware");
}

bool c66x_chip_reset(struct c66x_chip *chip, struct pool *pool, const struct c66x_program *program,
                     struct error *err)
{
    chip->bus = (struct c66x_bus){chip, mapped_memory, read_register, write_register};
    chip->overflow_at_ns = chip->has_watchdog ? clock_ns() + TIMER_LEFT_MS * NS_PER_MS : 0;
    chip->core = c66x_new(pool, program, &chip->bus, program->entry, err);
    return chip->core != NULL;
}
