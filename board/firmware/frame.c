#include "board/firmware/frame.h"

#include <string.h>

#include "base/endian.h"
#include "board/firmware/platform.h"

/* A span that this core can reach. */
struct area {
    struct wire_span span;
    uint8_t *data;
};

struct areas {
    struct area input, result, arena;
};

static bool open_area(struct wire_span span, size_t least, struct area *area)
{
    *area = (struct area){span, platform_address(span.address, span.size)};
    return area->data && span.size >= least && span.address % CACHE_LINE == 0 &&
           span.size % CACHE_LINE == 0;
}

static uint8_t *area_part(const struct area *area, uint32_t address, size_t size)
{
    uint32_t offset = address - area->span.address;
    bool inside = offset <= area->span.size && size <= area->span.size - offset;
    return inside ? area->data + offset : NULL;
}

static bool produces(const struct planned_group *group, int tensor)
{
    return layer_set_has(&group->layers, group->net->tensors[tensor].producer);
}

static bool bind_slots(const struct planned_group *group, const struct areas *areas)
{
    const struct net *net = group->net;
    for (int t = 0; t < net->tensor_count; t++) {
        struct wire_slot slot;
        memcpy(&slot, areas->input.data + (size_t)t * sizeof slot, sizeof slot);
        group->slots[t] = (struct tensor_slot){.q = slot.q};
        if (!slot.address)
            continue;
        const struct area *area = produces(group, t) ? &areas->result : &areas->input;
        group->slots[t].data = area_part(area, slot.address, tensor_bytes(&net->tensors[t]));
        if (!group->slots[t].data)
            return false;
    }
    return true;
}

/* A plan leaves room in its arena only for tensors that stay within the group. */
static bool edges_are_bound(const struct planned_group *group)
{
    const struct net *net = group->net;
    for (int l = 0; l < net->layer_count; l++) {
        for (int i = 0; i < net->layers[l].input_count; i++) {
            int tensor = net->layers[l].inputs[i];
            if (layer_set_has(&group->layers, l) != produces(group, tensor) &&
                !group->slots[tensor].data)
                return false;
        }
    }
    return true;
}

/* Continues a checksum over the tensors that the host gave, or over those that it gets. */
static uint32_t sum_tensors(uint32_t sum, const struct planned_group *group, bool produced)
{
    for (int t = 0; t < group->net->tensor_count; t++)
        if (group->slots[t].data && produces(group, t) == produced)
            sum = wire_checksum(sum, group->slots[t].data, tensor_bytes(&group->net->tensors[t]));
    return sum;
}

static void write_report(const struct planned_group *group, uint8_t *at)
{
    for (int l = 0; l < group->net->layer_count; l++, at += sizeof(struct wire_sample)) {
        const struct layer_sample *seen = &group->samples[l];
        struct wire_sample sample = {wire_cycles_of(seen->ticks), seen->low, seen->high,
                                     seen->saturated, seen->sampled};
        memcpy(at, &sample, sizeof sample);
    }
    for (int t = 0; t < group->net->tensor_count; t++, at += sizeof(int32_t))
        store_le32(at, (uint32_t)group->slots[t].q);
}

static enum wire_status take_input(const struct planned_group *group,
                                   const struct wire_frame *frame, struct areas *areas,
                                   struct error *err)
{
    size_t table_size = (size_t)group->net->tensor_count * sizeof(struct wire_slot);
    if (!open_area(frame->input, table_size, &areas->input) ||
        !open_area(frame->result, wire_report_size(group->net), &areas->result) ||
        !open_area(frame->arena, plan_arena_bytes(group->plan), &areas->arena)) {
        error_set(err, ERR_INVALID_ARGUMENT, "a frame's memory is unmapped, misaligned or short");
        return WIRE_BAD_REQUEST;
    }
    platform_cache_invalidate(areas->input.data, frame->input.size);
    if (!bind_slots(group, areas) || !edges_are_bound(group)) {
        error_set(err, ERR_INVALID_ARGUMENT, "a tensor is missing or outside its frame's memory");
        return WIRE_BAD_REQUEST;
    }
    if (sum_tensors(wire_checksum(0, areas->input.data, table_size), group, false) !=
        frame->checksum) {
        error_set(err, ERR_INVALID_ARGUMENT, "the frame in shared memory fails its checksum");
        return WIRE_DAMAGED;
    }
    return WIRE_OK;
}

enum wire_status frame_run(const struct planned_group *group, const struct wire_frame *frame,
                           struct wire_ran *ran, struct error *err)
{
    struct areas areas;
    enum wire_status status = take_input(group, frame, &areas, err);
    if (status != WIRE_OK)
        return status;

    memset(group->samples, 0, (size_t)group->net->layer_count * sizeof *group->samples);
    struct run run = {group->slots, areas.arena.data, group->samples, platform_cycles,
                      frame->count_saturation != 0};
    uint64_t start = platform_cycles();
    plan_run(group->plan, &run);
    ran->cycles = wire_cycles_of(platform_cycles() - start);

    write_report(group, areas.result.data);
    uint32_t sum = wire_checksum(0, areas.result.data, wire_report_size(group->net));
    ran->checksum = sum_tensors(sum, group, true);
    platform_cache_write_back(areas.result.data, frame->result.size);
    /* Dirty lines of the arena, evicted later, would land on whatever the host put there next. */
    platform_cache_invalidate(areas.arena.data, frame->arena.size);
    return WIRE_OK;
}
