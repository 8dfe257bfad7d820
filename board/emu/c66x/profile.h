/* Where the simulated cycles went. */
#pragma once

#include <stdio.h>

#include "board/emu/c66x/program.h"

enum c66x_stall {
    STALL_CROSS_PATH,
    STALL_BANK,
    STALL_L1D,      /* a read that missed L1D and was served by L2 */
    STALL_L1P,      /* the same for code */
    STALL_STORE,    /* the write buffer was full, or had to drain */
    STALL_DDR,      /* a read that missed L2 */
    STALL_UNCACHED, /* devices, uncached memory and cache operations */
    STALL_KINDS,
};

struct c66x_counts {
    uint64_t issued;
    uint64_t stalls[STALL_KINDS];
};

/* A table of the symbols that ran, the dearest first. `counts` is as c66x_counts gives it. */
void c66x_profile_print(FILE *out, const struct c66x_program *program,
                        const struct c66x_counts *counts);
