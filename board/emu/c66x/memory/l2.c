#include "board/emu/c66x/memory/l2.h"

#include <string.h>

uint8_t *c66x_l2_sram(struct caches *caches, uint32_t address, uint32_t size)
{
    uint32_t offset = address - L2_ADDRESS, all = L2_BYTES - caches->l2_cache_size;
    return offset < all && size <= all - offset ? caches->l2_sram + offset : NULL;
}

static struct l2_line *set_of(struct caches *caches, uint32_t address)
{
    uint32_t sets = caches->l2_cache_size / L2_LINE / L2_WAYS;
    return &caches->l2_lines[(address / L2_LINE & (sets - 1)) * L2_WAYS];
}

/* NULL on a miss. */
static struct l2_line *find_line(struct caches *caches, uint32_t address)
{
    if (!caches->l2_cache_size)
        return NULL;
    struct l2_line *set = set_of(caches, address);
    for (int way = 0; way < L2_WAYS; way++)
        if (set[way].tag == line_tag(address, L2_LINE))
            return &set[way];
    return NULL;
}

static uint8_t *ddr_line(struct c66x *core, uint32_t address)
{
    return core->bus->memory(core->bus->context, line_start(address, L2_LINE), L2_LINE);
}

/* Books DDR for a transfer that can start at `time`, and returns when it ends. */
static uint64_t use_ddr(struct caches *caches, uint64_t time, uint32_t bytes)
{
    caches->ddr_free_at = MAX(caches->ddr_free_at, time) + COST_DDR_LINE * bytes / L2_LINE;
    return caches->ddr_free_at;
}

/* The prefetcher forgets a line that this core writes. It knows nothing of others' writes. */
static void forget_prefetched(struct caches *caches, uint32_t address)
{
    for (int i = 0; i < STREAMS; i++)
        if (caches->streams[i].tag == line_tag(address, L2_LINE))
            caches->streams[i].tag = 0;
}

static void write_to_ddr(struct c66x *core, uint32_t address, const uint8_t *data, uint32_t size)
{
    memcpy(ddr_line(core, address) + address % L2_LINE, data, size);
    forget_prefetched(&core->caches, address);
    use_ddr(&core->caches, c66x_now(core), size);
}

void c66x_l2_write_back(struct c66x *core, struct l2_line *line)
{
    if (line->dirty)
        write_to_ddr(core, line_start(line->tag, L2_LINE), line->data, L2_LINE);
    line->dirty = false;
}

void c66x_l2_take_victim(struct c66x *core, uint32_t address, const uint8_t data[L1D_LINE])
{
    uint8_t *sram = c66x_l2_sram(&core->caches, address, L1D_LINE);
    struct l2_line *line = sram ? NULL : find_line(&core->caches, address);
    if (line)
        line->dirty = true;
    if (sram || line)
        memcpy(sram ? sram : line->data + address % L2_LINE, data, L1D_LINE);
    else
        write_to_ddr(core, address, data, L1D_LINE);
}

/* The stream that holds this line, or else the one that has been still for longest. */
static struct stream *stream_for(struct caches *caches, uint32_t tag)
{
    struct stream *oldest = caches->streams;
    for (struct stream *stream = caches->streams; stream < caches->streams + STREAMS; stream++) {
        if (stream->tag == tag)
            return stream;
        if (stream->last_at < oldest->last_at)
            oldest = stream;
    }
    return oldest;
}

/* Reads a line from DDR or from the prefetcher, and returns when it arrives. */
static uint64_t fill(struct c66x *core, struct l2_line *line, const uint8_t *ddr, uint64_t time)
{
    struct caches *caches = &core->caches;
    struct stream *stream = stream_for(caches, line->tag);
    bool prefetched = stream->tag == line->tag;
    memcpy(line->data, prefetched ? stream->data : ddr, L2_LINE);
    uint64_t moved_at = use_ddr(caches, prefetched ? stream->last_at : time, L2_LINE);
    uint64_t ready_at = MAX(moved_at, time + (prefetched ? COST_PREFETCHED : COST_DDR));

    if (caches->attributes[line->tag >> ATTRIBUTE_SHIFT] & ATTRIBUTE_PREFETCHED) {
        const uint8_t *next = ddr_line(core, line->tag + 1);
        stream->tag = next ? line->tag + L2_LINE : 0;
        stream->last_at = ready_at;
        if (next)
            memcpy(stream->data, next, L2_LINE);
    }
    return ready_at;
}

struct l2_access c66x_l2_access(struct c66x *core, uint32_t address, bool writing, uint64_t time)
{
    struct caches *caches = &core->caches;
    struct l2_line *line = find_line(caches, address);
    uint64_t ready_at = 0;
    if (!line) {
        uint8_t *ddr = ddr_line(core, address);
        if (!ddr)
            return (struct l2_access){0};
        if (!caches->l2_cache_size)
            return (struct l2_access){ddr + address % L2_LINE, time + COST_DDR};

        struct l2_line *set = line = set_of(caches, address);
        for (int way = 1; way < L2_WAYS; way++)
            if (set[way].used_at < line->used_at)
                line = &set[way];
        struct l2_line victim = *line;
        line->tag = line_tag(address, L2_LINE);
        line->dirty = false;
        ready_at = fill(core, line, ddr, time);
        c66x_l2_write_back(core, &victim);
    }
    line->used_at = ++caches->l2_uses;
    line->dirty |= writing;
    return (struct l2_access){line->data + address % L2_LINE, ready_at};
}
