/* The processes that play processors. Each has its id in ROOT/cores/LABEL/pid while it lives. */
#pragma once

#include <sys/types.h>

#include "board/emu/processor.h"

/*
 * Starts a DSP, an IPU, or without a pool an EVE. The first two lead a process group. Gives the id
 * and a socket to it, or -1. The process dies with its parent.
 */
pid_t process_start(const struct emulated *processor, int *socket, struct error *err);

void process_unlist(const struct machine *machine, struct core_label label);

/* An IPU, which starts the processes of its EVEs. It is in relay.c. */
_Noreturn void relay_main(const struct emulated *ipu);
