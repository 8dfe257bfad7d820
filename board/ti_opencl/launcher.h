/*
 * A small process that makes one core's workers, one after the other.
 *
 * TI's runtime opens /dev/mem in every new worker, so something has to keep CAP_SYS_RAWIO, and
 * freeing a dead one's memory takes CAP_KILL. The launcher keeps both, and the daemon, which faces
 * the network, gives them up. All that the daemon can tell a launcher is to fork a worker on a
 * socket, and how long to wait for its end.
 */
#pragma once

#include <sys/types.h>

#include "board/ti_opencl/ti_opencl.h"

struct ti_launcher {
    pid_t pid;
    int socket;
};

bool ti_launcher_open(struct ti_launcher *launcher, const struct ti_opencl_options *options,
                      struct error *err);

/* Once its worker has been finished. */
void ti_launcher_close(struct ti_launcher *launcher);

/* Returns the socket to a new worker, or -1. */
int ti_launcher_start(const struct ti_launcher *launcher, struct error *err);

/*
 * Once that socket is closed: waits for the worker, kills it after `grace_ns`, and reclaims its
 * CMEM unless it ended cleanly. Returns its wait status.
 */
int ti_launcher_finish(const struct ti_launcher *launcher, uint64_t grace_ns);

/*
 * The launcher itself, which hears the daemon on its standard input. Returns true in each worker,
 * whose standard input is then its own socket, and false once the daemon has gone.
 */
bool ti_launcher_serve(const char *reclaim);
