/* The processes that play processors. Each has its id in ROOT/cores/LABEL/pid while it lives. */
#pragma once

#include <sys/types.h>

#include "board/emu/c66x/program.h"
#include "board/emu/machine.h"
#include "board/firmware/resource_table.h"

/* What a processor sees. */
struct emulated {
    const struct machine *machine;
    enum core_kind kind;
    struct core_label label;
    struct resource_table table;
    uint8_t *pool, *trace; /* NULL in an EVE, which only its IPU talks to */

    int index;                   /* among the DSPs */
    struct c66x_program program; /* of a simulated one */
};

/* In a child, its socket to its parent: a processor's mailbox, or an EVE's requests. */
enum { PARENT_FD = 3 };

/*
 * Starts a DSP, an IPU, or without a pool an EVE. The first two lead a process group. Gives the id
 * and a socket to it, or -1. The process dies with its parent.
 */
pid_t process_start(const struct emulated *processor, int *socket, struct error *err);

void process_unlist(const struct machine *machine, struct core_label label);

/* platform.c: makes platform.h speak for this processor. */
void platform_become(const struct emulated *processor);

/* relay.c */
_Noreturn void relay_main(const struct emulated *ipu);
