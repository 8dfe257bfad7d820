/* L2, as memory and as a cache, with the prefetcher and DDR behind it. */
#pragma once

#include "board/emu/c66x/core.h"

/* NULL unless all the bytes are in the part of L2 that is not cache. */
uint8_t *c66x_l2_sram(struct caches *caches, uint32_t address, uint32_t size);

struct l2_access {
    uint8_t *data;     /* at the address; NULL if there is no such memory */
    uint64_t ready_at; /* 0 if it was in L2 */
};

/* Reaches cacheable memory at `time`, bringing its line in on a miss. */
struct l2_access c66x_l2_access(struct c66x *core, uint32_t address, bool writing, uint64_t time);

/* Takes a dirty line from L1D. One that misses goes on to DDR. */
void c66x_l2_take_victim(struct c66x *core, uint32_t address, const uint8_t data[L1D_LINE]);

void c66x_l2_write_back(struct c66x *core, struct l2_line *line);
