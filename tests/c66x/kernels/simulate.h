/* Running a network on the C66x kernels. Each call ends the program if a result is not the
 * engine's. */
#pragma once

#include "engine/run/plan.h"
#include "tests/c66x/kernels/job.h"

struct trial {
    const char *name;
    const struct net *net;
    const uint8_t *frame;
    enum range_mode range;
};

/* The drivers over the plain twins of their loops, against the reference. */
void check_twins(struct pool *pool, const struct trial *trial);

/* The machine code. With `keep_all` every tensor is held to the reference; without, the outputs and
 * all ranges are held to the host's fastest kernels. For `profiled_layer`, see job.h. */
const struct job_report *simulate(struct pool *pool, const struct trial *trial, bool keep_all,
                                  int profiled_layer);
