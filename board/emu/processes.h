/* The processes that play processors. Each has its id in ROOT/cores/LABEL/pid while it lives. */
#pragma once

#include <sys/types.h>

#include "board/emu/processor.h"

/* What a processor runs. It does not return. */
typedef void processor_main(const struct emulated *processor);

/*
 * Starts a DSP, an IPU, or without a pool an EVE. The first two lead a process group. Gives the id
 * and a socket to it, or -1. The process dies with its parent.
 */
pid_t processes_start(const struct emulated *processor, processor_main *run, int *socket,
                      struct error *err);

void processes_unlist(const struct machine *machine, struct core_label label);
