/*
 * libinject.so makes a program's disk calls fail. Load it with
 * LD_PRELOAD, and name in TIDLD_FAULTS a file that holds a struct fault_plan. The test changes the
 * plan through that file while the program runs; tests/system/faults.py mirrors the layout. A
 * program's children follow the same plan, and their calls are counted with its own.
 */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

enum fault_call {
    FAULT_CREATE = 1 << 0, /* a file or a folder */
    FAULT_WRITE = 1 << 1,
    FAULT_SYNC = 1 << 2,
    FAULT_RENAME = 1 << 3,
    FAULT_REMOVE = 1 << 4,
    FAULT_READ = 1 << 5,
};

struct fault_plan {
    /* From the test. */
    _Atomic int32_t calls;   /* the kinds of call that count, or 0 for none */
    _Atomic int32_t passes;  /* how many of them succeed first */
    _Atomic int32_t lasting; /* whether all that follow fail too */
    _Atomic int32_t error;   /* their errno, or 0 to die of SIGKILL instead */

    /* From the program. */
    _Atomic int32_t failures; /* calls that were made to fail */

    /* From the test. */
    char prefix[1024];  /* disk calls count only on paths that begin so */
    char journal[1024]; /* a file that gets a line for each such call, or empty */
};
