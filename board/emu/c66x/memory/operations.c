#include "board/emu/c66x/memory/operations.h"

#include <string.h>

#include "board/emu/c66x/memory/l2.h"

enum {
    SIZE_REGISTERS = 0x01840000, /* L2, L1P and L1D */
    SIZE_REGISTER_STEP = 0x20,
    ATTRIBUTE_REGISTERS = 0x01848000,
    FIRST_OUTER_ATTRIBUTE = 16, /* those of the core's own addresses cannot be changed */
    PREFETCH_COMMAND = 0x08000300,
};

enum { SIZE_L2, SIZE_L1P, SIZE_L1D };
enum { L1P = 1, L1D = 2, L2 = 4, WRITE_BACK = 8, INVALIDATE = 16, WHOLE = 32 };

/* The register that starts each. Unless it is for the whole cache, an address goes before it. */
static const struct cache_command {
    uint32_t trigger;
    int does;
} commands[] = {
    {0x01844004, L1D | L2 | WRITE_BACK},
    {0x01844014, L1P | L1D | L2 | WRITE_BACK | INVALIDATE},
    {0x0184401c, L1P | L1D | L2 | INVALIDATE},
    {0x01844024, L1P | INVALIDATE},
    {0x01844034, L1D | WRITE_BACK | INVALIDATE},
    {0x01844044, L1D | WRITE_BACK},
    {0x0184404c, L1D | INVALIDATE},
    {0x01845000, WHOLE | L1D | L2 | WRITE_BACK},
    {0x01845004, WHOLE | L1P | L1D | L2 | WRITE_BACK | INVALIDATE},
    {0x01845008, WHOLE | L1P | L1D | L2 | INVALIDATE},
    {0x01845028, WHOLE | L1P | INVALIDATE},
    {0x01845040, WHOLE | L1D | WRITE_BACK},
    {0x01845044, WHOLE | L1D | WRITE_BACK | INVALIDATE},
    {0x01845048, WHOLE | L1D | INVALIDATE},
};

#define EVERYTHING (UINT64_C(1) << 32)

static bool covers(uint32_t address, uint64_t size, uint32_t tag, uint32_t line_size)
{
    return tag && tag >= address && line_start(tag, line_size) < address + size;
}

static void operate_on_l1d(struct c66x *core, int does, uint32_t address, uint64_t size)
{
    struct caches *caches = &core->caches;
    for (uint32_t index = 0; index <= caches->l1d_set_mask; index++)
        for (int way = 0; way < L1D_WAYS; way++) {
            struct l1d_set *set = &caches->l1d_sets[index];
            if (!covers(address, size, set->tags[way], L1D_LINE))
                continue;
            if (does & WRITE_BACK && set->dirty[way])
                c66x_l2_take_victim(core, line_start(set->tags[way], L1D_LINE),
                                    caches->l1d_lines[index][way]);
            set->dirty[way] = false;
            if (does & INVALIDATE) {
                set->tags[way] = 0;
                set->last_used = !way;
            }
        }
}

static void operate(struct c66x *core, int does, uint32_t address, uint64_t size)
{
    struct caches *caches = &core->caches;
    for (size_t i = 0; does & L1P && i < COUNT_OF(caches->l1p_tags); i++)
        if (covers(address, size, caches->l1p_tags[i], L1P_LINE))
            caches->l1p_tags[i] = 0;
    if (does & L1D)
        operate_on_l1d(core, does, address, size);
    for (size_t i = 0; does & L2 && i < caches->l2_cache_size / L2_LINE; i++) {
        struct l2_line *line = &caches->l2_lines[i];
        if (!covers(address, size, line->tag, L2_LINE))
            continue;
        if (does & WRITE_BACK)
            c66x_l2_write_back(core, line);
        if (does & INVALIDATE)
            *line = (struct l2_line){0};
    }
}

static void forget_streams(struct caches *caches)
{
    memset(caches->streams, 0, sizeof caches->streams);
}

void c66x_flush(struct c66x *core)
{
    uint64_t ddr_free_at = core->caches.ddr_free_at;
    operate(core, L1D | L2 | WRITE_BACK | INVALIDATE, 0, EVERYTHING);
    forget_streams(&core->caches);
    core->caches.ddr_free_at = ddr_free_at;
}

void c66x_memory_fence(struct c66x *core)
{
    struct caches *caches = &core->caches;
    struct cache_operation *operation = &caches->operation;
    c66x_stall_until(core, STALL_STORE, caches->drained_at[caches->newest_entry]);
    if (!operation->command)
        return;
    int does = operation->command->does;
    uint64_t bytes = does & WHOLE ? (does & L2 ? L2_MOST_CACHE : L1_BYTES) : operation->size;
    operate(core, does, operation->address, operation->size);
    operation->command = NULL;
    c66x_stall(core, STALL_UNCACHED, DIVIDE_UP(bytes, L2_LINE) * COST_LINE_LOOKUP);
    c66x_stall_until(core, STALL_UNCACHED, caches->ddr_free_at);
}

/* Mode 0 is no cache, and each further one doubles it, up to mode 4. */
static void set_size(struct caches *caches, int which, uint32_t mode)
{
    uint32_t most = which == SIZE_L2 ? L2_MOST_CACHE : L1_BYTES;
    uint32_t size = mode ? most >> (4 - MIN(mode, 4)) : 0;
    caches->size_modes[which] = mode;
    if (which == SIZE_L2) {
        caches->l2_cache_size = size;
    } else if (which == SIZE_L1P) {
        caches->l1p_size = size;
    } else {
        caches->l1d_sram_size = L1_BYTES - size;
        caches->l1d_set_mask = size ? size / L1D_LINE / L1D_WAYS - 1 : 0;
    }
}

void c66x_caches_reset(struct caches *caches)
{
    set_size(caches, SIZE_L1P, 7);
    set_size(caches, SIZE_L1D, 7);
}

/* Which of `count` registers from `first` the address is, or -1. */
static int register_index(uint32_t address, uint32_t first, uint32_t step, uint32_t count)
{
    uint32_t offset = address - first;
    return offset % step == 0 && offset / step < count ? (int)(offset / step) : -1;
}

static int size_index(uint32_t address)
{
    return register_index(address, SIZE_REGISTERS, SIZE_REGISTER_STEP, 3);
}

static int attribute_index(uint32_t address)
{
    return register_index(address, ATTRIBUTE_REGISTERS, 4, 1 << (32 - ATTRIBUTE_SHIFT));
}

static const struct cache_command *command_at(uint32_t trigger)
{
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (commands[i].trigger == trigger)
            return &commands[i];
    return NULL;
}

bool c66x_cache_register_read(struct c66x *core, uint32_t address, uint32_t *value)
{
    struct caches *caches = &core->caches;
    const struct cache_command *command = command_at(address);
    *value = 0;
    if (size_index(address) >= 0)
        *value = caches->size_modes[size_index(address)];
    else if (attribute_index(address) >= 0)
        *value = caches->attributes[attribute_index(address)];
    else if (!command)
        return false;
    else if (command == caches->operation.command)
        c66x_memory_fence(core);
    return true;
}

static bool write_command(struct c66x *core, const struct op *op, uint32_t address, uint32_t value)
{
    struct caches *caches = &core->caches;
    const struct cache_command *command = command_at(address), *next = command_at(address + 4);
    if (!command && (!next || next->does & WHOLE))
        return false;
    if (caches->operation.command)
        c66x_stop(core, op->address, "a cache operation starts before the last was waited for");
    if (!command)
        caches->operation_address = value;
    else if (command->does & WHOLE)
        caches->operation = (struct cache_operation){value & 1 ? command : NULL, 0, EVERYTHING};
    else if (value > 0xffe0)
        c66x_stop(core, op->address, "a cache operation cannot cover %u words", value);
    else if (value)
        caches->operation = (struct cache_operation){command, caches->operation_address, value * 4};
    return true;
}

bool c66x_cache_register_write(struct c66x *core, const struct op *op, uint32_t address,
                               uint32_t value)
{
    static const int levels[] = {[SIZE_L2] = L2, [SIZE_L1P] = L1P, [SIZE_L1D] = L1D};
    struct caches *caches = &core->caches;
    int which = size_index(address);
    if (which >= 0) {
        if (value > 7)
            c66x_stop(core, op->address, "the cache mode 0x%x is not simulated", value);
        operate(core, levels[which] | WRITE_BACK | INVALIDATE, 0, EVERYTHING);
        set_size(caches, which, value);
    } else if (attribute_index(address) >= FIRST_OUTER_ATTRIBUTE) {
        if (value & ~(uint32_t)(ATTRIBUTE_CACHED | ATTRIBUTE_PREFETCHED))
            c66x_stop(core, op->address, "the memory attributes 0x%x are not simulated", value);
        caches->attributes[attribute_index(address)] = (uint8_t)value;
    } else if (address == PREFETCH_COMMAND) {
        if (value & 1)
            forget_streams(caches);
    } else {
        return write_command(core, op, address, value);
    }
    return true;
}
