/* The state of a core's caches and local memories, and what it costs to miss them. */
#pragma once

#include "base/util.h"

/* In cycles. Nothing here was measured on a board: they are meant to err on the slow side. */
enum {
    COST_L2_SRAM = 11, /* an L1D read miss, which first waits for earlier stores */
    COST_L2_CACHE = 13,
    COST_NEXT_MISS = 7, /* an L1D miss in the cycle after another */
    COST_L1P_MISS = 9,
    COST_DRAIN = 2,       /* for an entry to leave the write buffer */
    COST_DDR = 180,       /* an L2 miss, or an uncached access */
    COST_PREFETCHED = 20, /* the least for a stream's next line */
    COST_DDR_LINE = 96,   /* the most that DDR moves is a line in this time */
    COST_LINE_LOOKUP = 2, /* for each line of L2 that a cache operation covers */
};

enum {
    L1P_LINE = 32,
    L1D_LINE = 64,
    L2_LINE = 128,
    L1_BYTES = 32 * 1024,
    L2_BYTES = 288 * 1024,
    L2_MOST_CACHE = 256 * 1024,
    L1D_WAYS = 2,
    L2_WAYS = 4,
    WRITE_ENTRIES = 4,
    WRITE_ENTRY_BYTES = 16,
    STREAMS = 8,

    L2_ADDRESS = 0x00800000,
    L1D_ADDRESS = 0x00f00000,

    ATTRIBUTE_SHIFT = 24,
    ATTRIBUTE_CACHED = 1,
    ATTRIBUTE_PREFETCHED = 8,
};

/* A tag is the address of a line's last byte, so that 0 is an empty line. */
struct l1d_set {
    uint32_t tags[L1D_WAYS];
    bool dirty[L1D_WAYS];
    uint8_t last_used;
};

struct l2_line {
    uint32_t tag;
    bool dirty;
    uint64_t used_at;
    uint8_t data[L2_LINE];
};

/* The prefetcher holds the line after each recent miss. */
struct stream {
    uint32_t tag;
    uint64_t last_at;
    uint8_t data[L2_LINE];
};

/* Takes effect only once the program waits for it, so one that does not wait gets stale data. */
struct cache_operation {
    const struct cache_command *command; /* NULL if there is none */
    uint32_t address;
    uint64_t size;
};

struct caches {
    uint32_t l1d_sram_size, l1d_set_mask;
    uint32_t banks; /* of L1D, that this cycle has used */
    uint64_t next_miss_until;
    struct l1d_set l1d_sets[L1_BYTES / L1D_LINE / L1D_WAYS];
    _Alignas(64) uint8_t l1d_lines[L1_BYTES / L1D_LINE / L1D_WAYS][L1D_WAYS][L1D_LINE];
    uint8_t l1d_sram[L1_BYTES];

    /* Code cannot be written, so L1P needs no data. */
    uint32_t l1p_size, l1p_tags[L1_BYTES / L1P_LINE];

    uint64_t drained_at[WRITE_ENTRIES];
    uint32_t newest_entry, newest_tag;

    uint32_t l2_cache_size;
    uint64_t l2_uses;
    struct l2_line l2_lines[L2_MOST_CACHE / L2_LINE];
    uint8_t l2_sram[L2_BYTES];

    struct stream streams[STREAMS];
    uint64_t ddr_free_at;

    uint8_t attributes[1 << (32 - ATTRIBUTE_SHIFT)];
    uint32_t size_modes[3];
    uint32_t operation_address;
    struct cache_operation operation;
};

static inline uint32_t line_tag(uint32_t address, uint32_t line_size)
{
    return address | (line_size - 1);
}

static inline uint32_t line_start(uint32_t address, uint32_t line_size)
{
    return address & ~(line_size - 1);
}
