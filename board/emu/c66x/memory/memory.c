#include "board/emu/c66x/memory/memory.h"

#include "base/endian.h"
#include "board/emu/c66x/memory/l2.h"
#include "board/emu/c66x/memory/operations.h"

uint8_t *c66x_memory_raw(struct c66x *core, uint32_t address, uint32_t size)
{
    uint8_t *sram = c66x_l2_sram(&core->caches, address, size);
    return sram ? sram : core->bus->memory(core->bus->context, address, size);
}

static bool is_cached(const struct caches *caches, uint32_t address)
{
    return caches->attributes[address >> ATTRIBUTE_SHIFT] & ATTRIBUTE_CACHED;
}

static _Noreturn void stray(struct c66x *core, const struct op *op, uint32_t address)
{
    c66x_stop(core, op->address, "`%s` reaches 0x%08x, where nothing answers", op->text, address);
}

/* Registers take whole words only. */
static void read_uncached(struct c66x *core, const struct op *op, uint32_t address, void *value,
                          uint32_t size)
{
    const struct c66x_bus *bus = core->bus;
    const uint8_t *data = bus->memory(bus->context, address, size);
    uint32_t word;
    c66x_stall(core, STALL_UNCACHED, COST_DDR);
    if (!data && (size != sizeof word || address % sizeof word ||
                  !(c66x_cache_register_read(core, address, &word) ||
                    bus->read(bus->context, address, &word))))
        stray(core, op, address);
    memcpy(value, data ? data : (const uint8_t *)&word, size);
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
}

static void write_uncached(struct c66x *core, const struct op *op, uint32_t address,
                           const void *value, uint32_t size)
{
    const struct c66x_bus *bus = core->bus;
    uint8_t *data = bus->memory(bus->context, address, size);
    c66x_stall(core, STALL_UNCACHED, COST_DDR);
    __atomic_thread_fence(__ATOMIC_RELEASE);
    /* Another processor may be reading a ring's index, and must not see half of it. */
    if (data && size == 2)
        memcpy(data, value, 2);
    else if (data)
        memcpy(data, value, size);
    else if (size != 4 || address % 4 ||
             !(c66x_cache_register_write(core, op, address, load_le32(value)) ||
               bus->write(bus->context, address, load_le32(value))))
        stray(core, op, address);
}

/* Makes room in L1D for the line of this address. */
static uint8_t *allocate_line(struct c66x *core, uint32_t address)
{
    struct caches *caches = &core->caches;
    uint32_t index = address / L1D_LINE & caches->l1d_set_mask;
    struct l1d_set *set = &caches->l1d_sets[index];
    int way = set->last_used ^= 1;
    if (set->dirty[way])
        c66x_l2_take_victim(core, line_start(set->tags[way], L1D_LINE),
                            caches->l1d_lines[index][way]);
    set->tags[way] = line_tag(address, L1D_LINE);
    set->dirty[way] = false;
    return caches->l1d_lines[index][way];
}

void c66x_memory_read_miss(struct c66x *core, const struct op *op, uint32_t address, void *value,
                           uint32_t size)
{
    struct caches *caches = &core->caches;
    uint32_t start = line_start(address, L1D_LINE);
    /* It may want what an earlier store wrote. */
    c66x_stall_until(core, STALL_STORE, caches->drained_at[caches->newest_entry]);

    struct l2_access l2 = {c66x_l2_sram(caches, start, L1D_LINE)};
    int cost = l2.data ? COST_L2_SRAM : COST_L2_CACHE;
    if (!l2.data && !is_cached(caches, address)) {
        read_uncached(core, op, address, value, size);
        return;
    }
    if (!l2.data)
        l2 = c66x_l2_access(core, start, false, c66x_now(core));
    if (!l2.data)
        stray(core, op, address);

    if (l2.ready_at)
        c66x_stall_until(core, STALL_DDR, l2.ready_at);
    else
        c66x_stall(core, STALL_L1D, core->issued < caches->next_miss_until ? COST_NEXT_MISS : cost);
    caches->next_miss_until = core->issued + 2;
    memcpy(value, l2.data + address % L1D_LINE, size);
    if (caches->l1d_sram_size < L1_BYTES)
        memcpy(allocate_line(core, address), l2.data, L1D_LINE);
}

/* L1D allocates on reads only, so the store goes through the write buffer to L2. */
void c66x_memory_write_miss(struct c66x *core, const struct op *op, uint32_t address,
                            const void *value, uint32_t size)
{
    struct caches *caches = &core->caches;
    if (c66x_program_is_code(core->program, address))
        c66x_stop(core, op->address, "`%s` writes over the code at 0x%08x", op->text, address);
    uint64_t drained_at = caches->drained_at[caches->newest_entry];
    struct l2_access l2 = {c66x_l2_sram(caches, address, size)};
    if (!l2.data && !is_cached(caches, address)) {
        c66x_stall_until(core, STALL_STORE, drained_at);
        write_uncached(core, op, address, value, size);
        return;
    }

    uint32_t first = line_tag(address, WRITE_ENTRY_BYTES);
    uint32_t last = line_tag(address + size - 1, WRITE_ENTRY_BYTES);
    for (uint32_t tag = first; tag - first <= last - first; tag += WRITE_ENTRY_BYTES) {
        if (tag == caches->newest_tag && drained_at > c66x_now(core))
            continue;
        caches->newest_entry = (caches->newest_entry + 1) % WRITE_ENTRIES;
        caches->newest_tag = tag;
        c66x_stall_until(core, STALL_STORE, caches->drained_at[caches->newest_entry]);
        drained_at = MAX(drained_at, c66x_now(core)) + COST_DRAIN;
        caches->drained_at[caches->newest_entry] = drained_at;
    }
    if (!l2.data)
        l2 = c66x_l2_access(core, address, true, drained_at - COST_DRAIN);
    if (!l2.data)
        stray(core, op, address);
    caches->drained_at[caches->newest_entry] = MAX(drained_at, l2.ready_at);
    memcpy(l2.data, value, size);
}

/* Code is cached in L1P whatever its attributes are, but in L2 only as they say. */
void c66x_memory_fetch_miss(struct c66x *core, uint32_t address)
{
    struct caches *caches = &core->caches;
    uint64_t ready_at = 0;
    if (!c66x_l2_sram(caches, address, 1))
        ready_at = is_cached(caches, address)
                       ? c66x_l2_access(core, address, false, c66x_now(core)).ready_at
                       : c66x_now(core) + COST_DDR;
    c66x_stall(core, STALL_L1P, COST_L1P_MISS);
    c66x_stall_until(core, STALL_DDR, ready_at);
    if (caches->l1p_size)
        *c66x_l1p_tag(caches, address) = line_tag(address, L1P_LINE);
}
