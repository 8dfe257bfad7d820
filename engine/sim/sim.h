/* The simulator: cores that are the host running the engine's kernels. */
#pragma once

#include "engine/backend.h"

struct sim_options {
    int cores[CORE_KIND_COUNT]; /* beside a board's backend, only `cpu` cores */
    const struct isa *isa;
    bool pace;      /* EVEs and DSPs take no less than their estimated time on a board */
    int processors; /* of the host. With several, a `cpu` core borrows one that is idle */
};

struct backend *sim_open(const struct sim_options *options, struct error *err);
