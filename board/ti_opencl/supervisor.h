/*
 * The thread that brings failed cores back.
 *
 * A worker that ends while its core is idle is simply replaced. When a core hangs or crashes, TI's
 * runtime allows nothing so narrow: a new worker waits for every core to answer, the DSPs can only
 * boot together, the EVEs only with their IPU, and any reboot cuts off every process. So all
 * workers end, the processors of that kind are reset, and all start anew.
 */
#pragma once

#include "board/ti_opencl/core.h"

struct ti_supervisor {
    const struct ti_opencl_options *options;
    struct ti_core *cores;
    int core_count;
    pthread_t thread;

    pthread_mutex_t lock;
    pthread_cond_t wake;
    bool closing;
    uint64_t repair_at_ns; /* the earliest time to restart a core that failed in service */
    atomic_int failures;   /* of requests, since the last good frame */

    /* The thread's own. */
    int failed_repairs;                   /* in a row */
    int failed_starts[BACKEND_MAX_CORES]; /* of each core, in a row */
    uint64_t retry_at_ns;                 /* the earliest time to try those cores again */
};

bool ti_supervisor_start(struct ti_supervisor *supervisor, struct ti_core *cores, int core_count,
                         struct error *err);

void ti_supervisor_stop(struct ti_supervisor *supervisor);

/* After a request has failed on the core, and before its frame may be tried on another. */
void ti_supervisor_note_failure(struct ti_supervisor *supervisor, struct ti_core *core);
