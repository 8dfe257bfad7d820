/* Starting and ending child processes, for the daemon and for its launchers. */
#pragma once

#include <sys/types.h>

#include "base/clock.h"
#include "base/error.h"

#define KILL_TIMEOUT_NS (5 * NS_PER_S)
#define RECLAIM_TIMEOUT_NS (30 * NS_PER_S)

/*
 * Returns 0 or an errno. `input` becomes the child's standard input unless it is -1. The child
 * prints to the daemon's log, and has a process group of its own so that Ctrl-C misses it.
 */
int ti_child_spawn(pid_t *pid, const char *const words[], int input);

/*
 * Waits for a child, kills it after `grace_ns`, and returns its wait status. One that is stuck
 * inside a driver cannot even be killed, and is left behind.
 */
int ti_child_finish(pid_t pid, uint64_t grace_ns);

/*
 * Frees the CMEM that dead processes hold, with the program or if that is NULL with TI's. TI's
 * takes any process that it may not signal for dead, so it is run only with the right to signal
 * all.
 */
void ti_child_reclaim(const char *program);
