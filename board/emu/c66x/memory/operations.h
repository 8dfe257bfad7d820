/* The registers that size the caches, choose what they hold, and write back or invalidate it. */
#pragma once

#include "board/emu/c66x/core.h"

/* L1P and L1D are all cache, L2 is all memory, and nothing outside is cacheable. */
void c66x_caches_reset(struct caches *caches);

/* False if the address is none of these registers. */
bool c66x_cache_register_read(struct c66x *core, uint32_t address, uint32_t *value);
bool c66x_cache_register_write(struct c66x *core, const struct op *op, uint32_t address,
                               uint32_t value);

/* Waits for the write buffer and for a cache operation. */
void c66x_memory_fence(struct c66x *core);
