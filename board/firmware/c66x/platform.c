/* The C66x's mailbox, caches and cycle counter. This code has been compiled but has never run. */
#include "board/firmware/platform.h"

#include "board/firmware/c66x/dsp.h"

#define REGISTER(address) (*(volatile uint32_t *)(address))

#define MAILBOX_MESSAGE(fifo) REGISTER(MAILBOX_ADDRESS + 0x40 + 4 * (fifo))
#define MAILBOX_FULL(fifo) REGISTER(MAILBOX_ADDRESS + 0x80 + 4 * (fifo))
#define MAILBOX_COUNT(fifo) REGISTER(MAILBOX_ADDRESS + 0xc0 + 4 * (fifo))

enum {
    FIFO_TO_HOST = 1,
    FIFO_FROM_HOST = 5,

    L2_CONFIG = 0x01840000,
    L1P_CONFIG = 0x01840020,
    L1D_CONFIG = 0x01840040,
    L1_32_KB = 4,
    L2_256_KB = 4,

    /* Each takes an address, and in the next register a count of words. They reach L1D too. */
    L2_WRITE_BACK = 0x01844000,
    L2_INVALIDATE = 0x01844018,
    MOST_WORDS = 0xff00,

    ATTRIBUTES = 0x01848000, /* a word for each span of the address space */
    ATTRIBUTE_SPAN = 1 << 24,
    CACHEABLE = 1,

    IDLE_CYCLES = 1500, /* between looks at the mailbox, which cross a bus that others need */
};

#define FIRST_SPAN(address) ((uint32_t)(address) / ATTRIBUTE_SPAN)
#define LAST_SPAN(address, size) FIRST_SPAN((address) + (size)-1)
#define SPANS_APART(a, a_size, b, b_size) \
    (LAST_SPAN(a, a_size) < FIRST_SPAN(b) || LAST_SPAN(b, b_size) < FIRST_SPAN(a))

_Static_assert(SPANS_APART(POOL_ADDRESS, POOL_SIZE, IMAGE_ADDRESS, IMAGE_SIZE) &&
                   SPANS_APART(POOL_ADDRESS, POOL_SIZE, SHARED_REGION_ADDRESS, SHARED_REGION_SIZE),
               "the rings must stay uncached, so the pool cannot share 16 MB with the region");
_Static_assert(SHARED_REGION_ADDRESS + SHARED_REGION_SIZE <= IMAGE_ADDRESS ||
                   SHARED_REGION_ADDRESS >= IMAGE_ADDRESS + IMAGE_SIZE,
               "the shared region overlaps the firmware's own addresses");

static void make_cacheable(uint32_t address, uint32_t size)
{
    for (uint32_t span = FIRST_SPAN(address); span <= LAST_SPAN(address, size); span++)
        REGISTER(ATTRIBUTES + 4 * span) = CACHEABLE;
}

/* Reading the register back stalls until the cache has changed its size. */
static void set_cache_size(uint32_t config, uint32_t mode)
{
    REGISTER(config) = mode;
    (void)REGISTER(config);
}

void platform_start(void)
{
    set_cache_size(L1P_CONFIG, L1_32_KB);
    set_cache_size(L1D_CONFIG, L1_32_KB);
    set_cache_size(L2_CONFIG, L2_256_KB);
    make_cacheable(IMAGE_ADDRESS, IMAGE_SIZE);
    make_cacheable(SHARED_REGION_ADDRESS, SHARED_REGION_SIZE);
    __asm__ volatile("mvc .s2 %0, tscl" : : "b"(0));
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

static bool lies_in(uint32_t start, uint32_t length, uint32_t address, uint32_t size)
{
    return address - start <= length && size <= length - (address - start);
}

void *platform_address(uint32_t address, uint32_t size)
{
    bool mapped = lies_in(SHARED_REGION_ADDRESS, SHARED_REGION_SIZE, address, size) ||
                  lies_in(POOL_ADDRESS, POOL_SIZE, address, size) ||
                  lies_in(TRACE_ADDRESS, TRACE_SIZE, address, size);
    return mapped ? (void *)address : NULL;
}

static void operate_on_lines(uint32_t operation, const volatile void *start, size_t size)
{
    uint32_t address = (uint32_t)start / CACHE_LINE * CACHE_LINE;
    uint32_t words = ROUND_UP((uint32_t)start + size - address, CACHE_LINE) / 4;
    __asm__ volatile("" ::: "memory");
    while (words) {
        uint32_t now = MIN(words, MOST_WORDS);
        REGISTER(operation) = address;
        REGISTER(operation + 4) = now;
        while (REGISTER(operation + 4))
            continue;
        address += 4 * now;
        words -= now;
    }
    platform_fence();
}

void platform_cache_invalidate(const volatile void *start, size_t size)
{
    operate_on_lines(L2_INVALIDATE, start, size);
}

void platform_cache_write_back(const volatile void *start, size_t size)
{
    operate_on_lines(L2_WRITE_BACK, start, size);
}

/* The assembler has no MFENCE. An uncached load waits behind earlier stores to the same memory. */
void platform_fence(void)
{
    __asm__ volatile("" ::: "memory");
    (void)REGISTER(POOL_ADDRESS);
    __asm__ volatile("" ::: "memory");
}

/* Reading the low half latches the high one. */
uint64_t platform_cycles(void)
{
    uint32_t low, high;
    __asm__ volatile("mvc .s2 tscl, %0\n\tmvc .s2 tsch, %1" : "=b"(low), "=b"(high));
    return (uint64_t)high << 32 | low;
}
