/* Boots a processor, watches it from a thread of its own and restarts whatever fails. */
#pragma once

#include "board/remoteproc/groups.h"

struct supervisor {
    struct processor processor;
    struct group_store *store;
    struct rproc_settings before;
    pthread_t thread;
    bool watching;
};

/*
 * Takes the processor from whatever runs on it, boots our firmware and learns its cores. The
 * caller has set the store, and the processor's rproc, firmware and options. After a failure there
 * is nothing to close.
 */
bool supervisor_open(struct supervisor *supervisor, struct pool *pool, struct error *err);

/* Declares ready the cores that have been given an id, and starts the thread. */
bool supervisor_watch(struct supervisor *supervisor, struct error *err);

/* Leaves the processor offline, with the settings that it had. */
void supervisor_close(struct supervisor *supervisor);
