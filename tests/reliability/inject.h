/*
 * libinject.so makes a program's allocations, descriptors and disk calls fail. Load it with
 * LD_PRELOAD, and name in TIDLD_FAULTS a file that holds a struct fault_plan. The test changes the
 * plan through that file while the program runs; tests/system/faults.py mirrors the layout. A
 * program's children follow the same plan, and their calls are counted with its own.
 */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

enum fault_call {
    FAULT_ALLOCATE = 1 << 0, /* memory, or a process */
    FAULT_CREATE = 1 << 1,   /* a file or a folder */
    FAULT_WRITE = 1 << 2,
    FAULT_SYNC = 1 << 3,
    FAULT_RENAME = 1 << 4,
    FAULT_REMOVE = 1 << 5,
    FAULT_READ = 1 << 6,
    FAULT_DESCRIPTOR = 1 << 7, /* opening any file, folder or socket */
};

struct fault_plan {
    /* From the test. */
    _Atomic int32_t calls;   /* the kinds of call that count, or 0 for none */
    _Atomic int32_t passes;  /* how many of them succeed first */
    _Atomic int32_t lasting; /* whether all that follow fail too */
    _Atomic int32_t error;   /* their errno, or 0 to die of SIGKILL instead */

    /* From the program. */
    _Atomic int32_t strikes; /* calls that were made to fail */
    _Atomic int32_t blocks;  /* allocated and not yet freed */
    char culprit[256];       /* the program or library whose call failed first, or that aborted */

    /* From the test. */
    char spared[256];            /* a library with this in its name lacks no memory or descriptor */
    char prefix[1024];           /* disk calls count only on paths that begin so */
    char journal[1024];          /* a file that gets a line for each such call, or empty */
    char programs[64];           /* only those whose name begins so follow the plan */
    _Atomic int32_t counted_pid; /* the one process whose blocks are counted, or 0 for all */
};

__attribute__((visibility("default"))) struct fault_plan *fault_plan(void);
