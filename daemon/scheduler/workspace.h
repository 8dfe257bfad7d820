/* The memory of one frame in flight: the tensors between its groups, its outputs and its trace. */
#pragma once

#include "daemon/scheduler/scheduler.h"

struct workspace_plan {
    const struct net *net;
    int group_count;
    bool kept[NET_MAX_TENSORS]; /* those that some group gives */
    uint64_t bytes;
};

/* A workspace serves frame after frame. Only a trace allocates. */
struct workspace {
    struct pool pool; /* holds the workspace itself */
    struct pool trace_pool;
    const struct workspace_plan *plan;
    struct tensor_slot *slots;
    struct group_timing *timings;
    struct workspace *next;
};

void workspace_plan(struct workspace_plan *plan, const struct net *net,
                    const struct placement *placement);

struct workspace *workspace_create(const struct workspace_plan *plan, struct error *err);
void workspace_destroy(struct workspace *workspace);

/* Points the slots at the frame's input, and gives memory to what it traces. */
bool workspace_begin(struct workspace *workspace, const struct frame *frame, struct error *err);
void workspace_end(struct workspace *workspace);
