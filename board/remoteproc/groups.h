/*
 * What lies in the shared region: each model's files once, and for each group a frame's room on
 * every core of its kind. So what has loaded can always run.
 */
#pragma once

#include "board/remoteproc/processor.h"
#include "board/remoteproc/region.h"

struct remote_group {
    struct prepared_group prepared; /* its spec is void once the group is released */
    struct wire_group wire;
    uint32_t input_size, result_size, arena_size; /* the parts of a frame's room, in this order */
    uint64_t load_work, frame_work;               /* in multiply-accumulates, or their like */
    bool takes[NET_MAX_TENSORS];

    /* By core id, for whoever has that core's turn. */
    struct block rooms[BACKEND_MAX_CORES];
    uint64_t slowest_ns[BACKEND_MAX_CORES];

    /* Guarded by the store's lock. */
    struct stored_model *model;
    int references; /* the caller's, and those of failed cores and supervisors */
    bool released;
    struct remote_group *next;
};

struct group_store {
    struct region region;
    pthread_mutex_t lock;
    struct allocator allocator;
    struct stored_model *models;
    struct remote_group *groups; /* those prepared and not released, oldest first */
    uint32_t last_id;
};

/* Copies the model into the region and has each of `cores` that is ready plan the group. */
struct remote_group *groups_prepare(struct group_store *store, const struct group_spec *spec,
                                    struct remote_core *const *cores, int core_count,
                                    struct error *err);

void groups_release(struct group_store *store, struct remote_group *group);

/* Generous for this much work at the speed that the core announced. */
uint64_t groups_allowance_ns(const struct remote_core *core, uint64_t work);

/* The rest need the core's turn. */

/* Keeps the group's memory from being reused, since the core failed while it had a request. */
void groups_pin(struct group_store *store, struct remote_group *group, struct remote_core *core);

/* Once the core is stopped. */
void groups_unpin(struct group_store *store, struct remote_core *core);

/* Has a restarted core plan every group of its kind. */
bool groups_reload(struct group_store *store, struct remote_core *core, struct error *err);
