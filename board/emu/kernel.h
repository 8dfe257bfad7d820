/* The emulator's first process, which plays Linux: it acts on writes to sysfs and carries the
 * messages. */
#pragma once

#include "board/emu/machine.h"

/* Runs until SIGINT, SIGTERM or SIGHUP, and leaves no process behind. */
bool emu_kernel_run(struct machine *machine, struct error *err);
