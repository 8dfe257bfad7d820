/* The C66x's mailbox, caches and clock. */
#include "board/firmware/platform.h"

#include "board/firmware/c66x/dsp.h"

#define REGISTER(address) (*(volatile uint32_t *)(address))

#define MAILBOX_MESSAGE(fifo) REGISTER(mailbox + 0x40 + 4 * (fifo))
#define MAILBOX_FULL(fifo) REGISTER(mailbox + 0x80 + 4 * (fifo))
#define MAILBOX_COUNT(fifo) REGISTER(mailbox + 0xc0 + 4 * (fifo))

enum {
    FIFO_TO_HOST = 1,
    FIFO_FROM_HOST = 5,

    L2_CONFIG = 0x01840000,
    L1P_CONFIG = 0x01840020,
    L1D_CONFIG = 0x01840040,
    L1_BYTES = 32 * 1024,
    L2_BYTES = 288 * 1024,
    L1_LEAST_CACHE = 4 * 1024,
    L2_LEAST_CACHE = 32 * 1024,

    /* Each takes an address, and in the next register a count of words. They reach L1D too. */
    L2_WRITE_BACK = 0x01844000,
    L2_INVALIDATE = 0x01844018,
    MOST_WORDS = 0xff00,
    PREFETCH_COMMAND = 0x08000300,
    PREFETCH_INVALIDATE = 1,

    ATTRIBUTES = 0x01848000, /* a word for each span of the address space */
    FIRST_OUTER_SPAN = 16,
    SPANS = 256,
    CACHED = 1,
    PREFETCHED = 8,

    PLL_RATIO = CLOCKS_ADDRESS + 0x240,
    PLL_DIVIDER = CLOCKS_ADDRESS + 0x244,
    PLL_INPUT_KHZ = 20000,

    MODULE_DISABLED = 3 << 16,
    TIMER_DISABLE_INTERRUPTS = 0x30,
    TIMER_OVERFLOW = 2,
    IDLE_CYCLES = 1500, /* between looks at the mailbox, which cross a bus that others need */
};

/* Mode 1 is the least cache, and each further one doubles it. */
#define CACHE_MODE(bytes, least) __builtin_ffs((bytes) / (least))
#define IS_CACHE_SIZE(bytes, least) ((bytes) % (least) == 0 && ((bytes) & ((bytes)-1)) == 0)

_Static_assert(IS_CACHE_SIZE(L1_BYTES - L1D_SRAM_SIZE, L1_LEAST_CACHE) &&
                   IS_CACHE_SIZE(L2_BYTES - L2_SRAM_SIZE, L2_LEAST_CACHE),
               "what memory_map.h leaves for a cache must be a power of two");

static const volatile struct resource_table *resources;
static uint32_t mailbox;

/* In fence.S. */
void cache_operate(uint32_t operation, uint32_t address, uint32_t words);

static bool touches_span(const volatile struct resource_memory *memory, uint32_t span)
{
    return span >= memory->address / CACHE_SPAN &&
           span <= (memory->address + memory->size - 1) / CACHE_SPAN;
}

/* The pool holds the rings, which must stay uncached, and so must all else in its spans. */
static void choose_what_is_cached(void)
{
    for (uint32_t span = FIRST_OUTER_SPAN; span < SPANS; span++) {
        bool cached =
            (touches_span(&resources->image, span) || touches_span(&resources->shared, span)) &&
            !touches_span(&resources->pool, span);
        REGISTER(ATTRIBUTES + 4 * span) = cached ? CACHED | PREFETCHED : 0;
    }
}

/* Reading the register back stalls until the cache has changed its size. */
static void set_cache_size(uint32_t config, uint32_t mode)
{
    REGISTER(config) = mode;
    (void)REGISTER(config);
}

void platform_start(const volatile struct resource_table *table, uint32_t mailbox_address)
{
    resources = table;
    mailbox = mailbox_address;
    set_cache_size(L2_CONFIG, CACHE_MODE(L2_BYTES - L2_SRAM_SIZE, L2_LEAST_CACHE));
    set_cache_size(L1D_CONFIG, CACHE_MODE(L1_BYTES - L1D_SRAM_SIZE, L1_LEAST_CACHE));
    set_cache_size(L1P_CONFIG, CACHE_MODE(L1_BYTES, L1_LEAST_CACHE));
    choose_what_is_cached();
    platform_fence();
    __asm__ volatile("mvc .s2 %0, tscl" : : "b"(0));
}

/*
 * Linux starts the timer without resetting it, and takes its interrupt for a crash. TI's example
 * firmware leaves that interrupt on. A kernel without watchdogs gives the timer no clock, and then
 * an access to it is a bus error.
 */
void platform_disable_watchdog(uint32_t timer, uint32_t clock)
{
    if ((REGISTER(clock) & MODULE_DISABLED) != MODULE_DISABLED)
        REGISTER(timer + TIMER_DISABLE_INTERRUPTS) = TIMER_OVERFLOW;
}

/* Boards set the DSPs to 600, 700 or 750 MHz. */
uint32_t platform_clock_khz(void)
{
    uint32_t ratio = REGISTER(PLL_RATIO), divider = REGISTER(PLL_DIVIDER) & 0x1f;
    return PLL_INPUT_KHZ * (ratio >> 8 & 0x7ff) / ((ratio & 0x7f) + 1) / MAX(divider, 1);
}

bool platform_mailbox_read(uint32_t *word)
{
    if (MAILBOX_COUNT(FIFO_FROM_HOST) == 0)
        return false;
    *word = MAILBOX_MESSAGE(FIFO_FROM_HOST);
    return true;
}

void platform_mailbox_write(uint32_t word)
{
    while (MAILBOX_FULL(FIFO_TO_HOST))
        platform_idle();
    MAILBOX_MESSAGE(FIFO_TO_HOST) = word;
}

/* It never executes IDLE: no interrupt is set up to end it, and Linux would suspend the core. */
void platform_idle(void)
{
    for (uint64_t until = platform_cycles() + IDLE_CYCLES; platform_cycles() < until;)
        continue;
}

void *platform_address(uint32_t address, uint32_t size)
{
    bool mapped = resource_holds(&resources->shared, address, size) ||
                  resource_holds(&resources->pool, address, size) ||
                  (address == TRACE_ADDRESS && size <= TRACE_SIZE);
    return mapped ? (void *)address : NULL;
}

static void operate_on_lines(uint32_t operation, const volatile void *start, size_t size)
{
    uint32_t address = (uint32_t)start / CACHE_LINE * CACHE_LINE;
    uint32_t words = ROUND_UP((uint32_t)start + size - address, CACHE_LINE) / 4;
    while (words) {
        uint32_t now = MIN(words, MOST_WORDS);
        cache_operate(operation, address, now);
        address += 4 * now;
        words -= now;
    }
}

/* The prefetcher is a cache too, and no operation on L2 reaches it. */
void platform_cache_invalidate(const volatile void *start, size_t size)
{
    operate_on_lines(L2_INVALIDATE, start, size);
    REGISTER(PREFETCH_COMMAND) = PREFETCH_INVALIDATE;
    platform_fence();
}

void platform_cache_write_back(const volatile void *start, size_t size)
{
    operate_on_lines(L2_WRITE_BACK, start, size);
}

/* Reading the low half latches the high one. */
uint64_t platform_cycles(void)
{
    uint32_t low, high;
    __asm__ volatile("mvc .s2 tscl, %0\n\tmvc .s2 tsch, %1" : "=b"(low), "=b"(high));
    return (uint64_t)high << 32 | low;
}
