/* One core: its worker, and the group that it holds. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "board/ti_opencl/group.h"

#define TI_CORE_FORMAT "%s%d"
#define TI_CORE_ARGS(core) core_kind_name((core)->claim.kind), (core)->claim.index

struct ti_core {
    const struct ti_opencl_options *options;
    struct ti_claim claim;

    /* A caller holds the lock throughout a load or a run. */
    pthread_mutex_t lock;
    struct ti_process process;
    uint64_t held; /* the serial of the loaded group; 0 for none */
    bool held_with_trace;

    _Atomic(enum core_state) state; /* only the supervisor makes it ready again */
    atomic_bool needs_reset;        /* a task may still run on it, or it has crashed */
    atomic_uint restarts;
};

/* ERR_TOO_LARGE means that CMEM has no room for the heaps. */
bool ti_core_open(struct ti_core *core, const struct ti_opencl_options *options,
                  const struct ti_launcher *launcher, struct ti_claim claim, struct error *err);

void ti_core_close(struct ti_core *core);

/*
 * Both fail with ERR_UNAVAILABLE if the core is down, or goes down and needs the supervisor. A run
 * loads the group first if need be.
 */
bool ti_core_load(struct ti_core *core, const struct ti_group *group, struct ti_history history,
                  struct error *err);
bool ti_core_run(struct ti_core *core, const struct ti_group *group, struct ti_history history,
                 struct group_job *job, struct error *err);

/* Has the next run load its group anew. */
void ti_core_forget(struct ti_core *core);

/* Takes the core down if its worker has ended while idle. Does not block. */
void ti_core_check_worker(struct ti_core *core);

/* The rest is for a core that is down. This waits for a request in progress to end. */
void ti_core_remove_worker(struct ti_core *core, uint64_t grace_ns);

/* ERR_DEADLINE_EXCEEDED means that some core hangs, not necessarily this one. */
bool ti_core_start_worker(struct ti_core *core, struct error *err);

/* Loads a small network, since a new worker does not touch its core until then. */
bool ti_core_answers(struct ti_core *core, struct error *err);
