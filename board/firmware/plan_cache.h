/*
 * The groups that a core has planned. Every request describes its group in full, so a plan can be
 * dropped whenever there is no room and made again later, and the host never has to unload one.
 */
#pragma once

#include "board/protocol.h"
#include "engine/run/plan.h"

enum { PLAN_CACHE_ENTRIES = 32 };

struct planned_group {
    uint32_t id;
    uint64_t last_used; /* 0 for a free entry */
    struct pool pool;
    const struct net *net;
    struct layer_set layers;
    const struct plan *plan;
    struct tensor_slot *slots;
    struct layer_sample *samples;
};

/* A zeroed cache with an `isa` is empty and ready. */
struct plan_cache {
    const struct isa *isa;
    uint64_t uses;
    struct planned_group entries[PLAN_CACHE_ENTRIES];
};

/* Finds the group or plans it. What `*planned` points to lasts until the next call. */
enum wire_status plan_cache_get(struct plan_cache *cache, const struct wire_group *group,
                                struct planned_group **planned, struct error *err);

void plan_cache_clear(struct plan_cache *cache);
