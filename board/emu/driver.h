/* One processor as Linux's remoteproc drives it, with the habits that a host must cope with. */
#pragma once

#include <sys/types.h>

#include "board/emu/nodes.h"
#include "board/emu/processes.h"

enum { DRIVER_FD_COUNT = NODE_FD_COUNT + 1 };

struct driver {
    struct emulated processor;
    int number;
    struct sysfs_path folder;
    int starts; /* not yet undone by a stop */
    bool powered, crashed;
    pid_t pid; /* and process group */
    int mailbox;
    struct pool file; /* of a simulated DSP's firmware */
    struct bus bus;
    struct nodes nodes;
};

/* Of kind CORE_EVE it is the IPU in front of all the EVEs. */
void driver_init(struct driver *driver, const struct machine *machine, int number,
                 enum core_kind kind, int index);

/* Carries out what has been written to `state` and `recovery`, if anything. */
void driver_apply_sysfs(struct driver *driver);

/* What to poll, and acting on what poll found. */
void driver_list_fds(const struct driver *driver, struct pollfd fds[DRIVER_FD_COUNT]);
void driver_serve(struct driver *driver, const struct pollfd fds[DRIVER_FD_COUNT]);

void driver_power_off(struct driver *driver);
