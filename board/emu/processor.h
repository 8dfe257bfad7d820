/* What the process that plays a processor sees. */
#pragma once

#include "board/emu/c66x/program.h"
#include "board/emu/machine.h"
#include "board/firmware/resource_table.h"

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

/* Makes platform.h speak for this processor. */
void platform_attach(const struct emulated *processor);
