/* Memory as instructions see it, through L1D and L1P. No access here leaves its 64-byte line. */
#pragma once

#include <string.h>

#include "board/emu/c66x/core.h"

void c66x_memory_read_miss(struct c66x *core, const struct op *op, uint32_t address, void *value,
                           uint32_t size);
void c66x_memory_write_miss(struct c66x *core, const struct op *op, uint32_t address,
                            const void *value, uint32_t size);
void c66x_memory_fetch_miss(struct c66x *core, uint32_t address);

/* Local or outer memory as a loader sees it, past the caches. NULL if there is none. */
uint8_t *c66x_memory_raw(struct c66x *core, uint32_t address, uint32_t size);

/* NULL on a miss. */
static inline uint8_t *c66x_l1d_find(struct caches *caches, uint32_t address, bool writing)
{
    if (address - L1D_ADDRESS < caches->l1d_sram_size)
        return caches->l1d_sram + (address - L1D_ADDRESS);
    uint32_t index = address / L1D_LINE & caches->l1d_set_mask, tag = line_tag(address, L1D_LINE);
    struct l1d_set *set = &caches->l1d_sets[index];
    bool way = set->tags[1] == tag;
    if (UNLIKELY(set->tags[way] != tag))
        return NULL;
    set->last_used = way;
    if (writing)
        set->dirty[way] = true;
    return caches->l1d_lines[index][way] + address % L1D_LINE;
}

/* L1D has eight banks of 32 bits. */
static inline void c66x_use_banks(struct c66x *core, uint32_t address, uint32_t size)
{
    uint32_t banks = (size > 4 ? 3u : 1u) << (address / 4 % 8);
    if (core->caches.banks & banks)
        c66x_stall(core, STALL_BANK, 1);
    core->caches.banks = banks;
}

static inline void c66x_memory_read(struct c66x *core, const struct op *op, uint32_t address,
                                    void *value, uint32_t size)
{
    const uint8_t *data = c66x_l1d_find(&core->caches, address, false);
    if (UNLIKELY(!data)) {
        c66x_memory_read_miss(core, op, address, value, size);
        return;
    }
    memcpy(value, data, size);
    c66x_use_banks(core, address, size);
}

static inline void c66x_memory_write(struct c66x *core, const struct op *op, uint32_t address,
                                     const void *value, uint32_t size)
{
    uint8_t *data = c66x_l1d_find(&core->caches, address, true);
    if (!data) {
        c66x_memory_write_miss(core, op, address, value, size);
        return;
    }
    memcpy(data, value, size);
    c66x_use_banks(core, address, size);
}

static inline uint32_t *c66x_l1p_tag(struct caches *caches, uint32_t address)
{
    return &caches->l1p_tags[(address & (caches->l1p_size - 1)) % L1_BYTES / L1P_LINE];
}

/* Charges for the fetch packet at this address. */
static inline void c66x_memory_fetch(struct c66x *core, uint32_t address)
{
    if (UNLIKELY(*c66x_l1p_tag(&core->caches, address) != line_tag(address, L1P_LINE)))
        c66x_memory_fetch_miss(core, address);
}
