/* A worker process, as the daemon sees it. It belongs to one thread at a time. */
#pragma once

#include "board/ti_opencl/launcher.h"
#include "board/ti_opencl/worker_socket.h"

struct ti_process {
    const struct ti_launcher *launcher;
    bool started;     /* and not yet stopped */
    bool replied;     /* to the last request, so its core is idle */
    bool blames_core; /* its start failed as it does when a core does not answer */
    struct worker_socket connection;
};

/* Starts a worker and has it load TI's runtime. ERR_DEADLINE_EXCEEDED means that a core hangs. */
bool ti_process_start(struct ti_process *process, const struct ti_opencl_options *options,
                      struct ti_inventory *inventory, struct error *err);

/* Sends a request and sets the connection's deadline, which holds for what follows it too. */
bool ti_process_ask(struct ti_process *process, struct ti_request request, uint64_t timeout_ns,
                    struct error *err);

/* False also if the reply is an error. */
bool ti_process_reply(struct ti_process *process, struct ti_reply *reply, struct error *err);

/* Between requests. Does not block. */
bool ti_process_has_ended(const struct ti_process *process);

/*
 * Lets the worker give back what it holds, or kills it if it takes over `grace_ns`. The CMEM of one
 * that did not end cleanly is reclaimed. Returns its wait status; does nothing if there is none.
 */
int ti_process_stop(struct ti_process *process, uint64_t grace_ns);

/* The time allowed for all but frames: a start, a load, or giving everything back. */
uint64_t ti_process_timeout_ns(const struct ti_opencl_options *options);

/* The time in which a worker ends by itself: short if it did not reply, as it is dead or hangs. */
uint64_t ti_process_grace_ns(const struct ti_process *process,
                             const struct ti_opencl_options *options);
