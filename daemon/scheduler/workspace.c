#include "daemon/scheduler/workspace.h"

#include "engine/run/runner.h"

void workspace_plan(struct workspace_plan *plan, const struct net *net,
                    const struct placement *placement)
{
    *plan = (struct workspace_plan){.net = net, .group_count = placement->group_count};
    for (int tensor = 0; tensor < net->tensor_count; tensor++) {
        int group = placement->group_of[net->tensors[tensor].producer];
        plan->kept[tensor] =
            group != NO_GROUP && layer_set_gives(net, &placement->groups[group].layers, tensor);
        plan->bytes += sizeof(struct tensor_slot);
        plan->bytes += plan->kept[tensor] ? tensor_bytes(&net->tensors[tensor]) : 0;
    }
}

static bool allocate_slots(struct workspace *workspace, struct error *err)
{
    const struct workspace_plan *plan = workspace->plan;
    struct pool *pool = &workspace->pool;
    workspace->slots = POOL_NEW(pool, struct tensor_slot, plan->net->tensor_count, err);
    workspace->timings = POOL_NEW(pool, struct group_timing, plan->group_count, err);
    if (!workspace->slots || !workspace->timings)
        return false;
    for (int tensor = 0; tensor < plan->net->tensor_count; tensor++) {
        if (!plan->kept[tensor])
            continue;
        size_t bytes = tensor_bytes(&plan->net->tensors[tensor]);
        workspace->slots[tensor].data = POOL_NEW(pool, uint8_t, bytes, err);
        if (!workspace->slots[tensor].data)
            return false;
    }
    return true;
}

struct workspace *workspace_create(const struct workspace_plan *plan, struct error *err)
{
    struct pool pool = {0};
    struct workspace *workspace = POOL_NEW(&pool, struct workspace, 1, err);
    if (!workspace)
        return NULL;
    *workspace = (struct workspace){.pool = pool, .plan = plan};
    if (allocate_slots(workspace, err))
        return workspace;
    workspace_destroy(workspace);
    return NULL;
}

void workspace_destroy(struct workspace *workspace)
{
    struct pool pool = workspace->pool;
    pool_free(&pool);
}

static bool is_traced(const struct net *net, const struct layer_set *trace, int tensor)
{
    return layer_set_has(trace, net->tensors[tensor].producer);
}

uint64_t frame_trace_bytes(const struct net *net, const struct layer_set *trace)
{
    uint64_t bytes = 0;
    for (int tensor = 0; tensor < net->tensor_count; tensor++)
        bytes += is_traced(net, trace, tensor) ? tensor_bytes(&net->tensors[tensor]) : 0;
    return bytes;
}

bool workspace_begin(struct workspace *workspace, const struct frame *frame, struct error *err)
{
    const struct net *net = workspace->plan->net;
    runner_bind_frame(net, workspace->slots, frame->input);
    for (int tensor = 0; tensor < net->tensor_count; tensor++) {
        struct tensor_slot *slot = &workspace->slots[tensor];
        if (slot->data || !is_traced(net, &frame->trace, tensor))
            continue;
        size_t bytes = tensor_bytes(&net->tensors[tensor]);
        slot->data = POOL_NEW(&workspace->trace_pool, uint8_t, bytes, err);
        if (!slot->data)
            return false;
    }
    return true;
}

void workspace_end(struct workspace *workspace)
{
    pool_free(&workspace->trace_pool);
    for (int tensor = 0; tensor < workspace->plan->net->tensor_count; tensor++) {
        if (!workspace->plan->kept[tensor])
            workspace->slots[tensor] = (struct tensor_slot){0};
    }
}
