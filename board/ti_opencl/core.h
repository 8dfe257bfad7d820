/* One core: its worker, the group that it holds, and a thread that replaces a failed worker. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "board/ti_opencl/group.h"

struct ti_core {
    const struct ti_opencl_options *options;
    struct ti_claim claim;

    /* A caller holds the lock throughout a load or a run. */
    uint64_t held; /* the serial of the loaded group; 0 for none */
    bool held_with_trace;

    /* These are guarded by the lock while the core is ready, and are its keeper's otherwise. */
    struct ti_process process;
    int failures; /* since the last good frame */

    _Atomic(enum core_state) state;
    atomic_uint restarts;

    pthread_t keeper;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    bool closing;
};

/* ERR_TOO_LARGE means that CMEM has no room for the heaps. */
bool ti_core_open(struct ti_core *core, const struct ti_opencl_options *options,
                  const struct ti_launcher *launcher, struct ti_claim claim, struct error *err);

void ti_core_close(struct ti_core *core);

/*
 * Both fail with ERR_UNAVAILABLE if the core is down, or goes down and is being restarted. A run
 * loads the group first if need be.
 */
bool ti_core_load(struct ti_core *core, const struct ti_group *group, struct ti_history history,
                  struct error *err);
bool ti_core_run(struct ti_core *core, const struct ti_group *group, struct ti_history history,
                 struct group_job *job, struct error *err);

/* Has the next run load its group anew. */
void ti_core_forget(struct ti_core *core);
