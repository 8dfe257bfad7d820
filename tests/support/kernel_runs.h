/* Running a network on each instruction set, to compare it with the reference byte for byte. */
#pragma once

#include "engine/run/runner.h"

/* The sets of the processor from 1 on, then the one for processors without VBMI, then NULL. */
const struct isa *kernels_isa(int index);

/* By seed: noise, or only the extremes, where sums of 16 bits come nearest to overflowing. */
uint8_t *kernels_frame(struct pool *pool, const struct net *net, int seed);

/* Keeps every tensor. Some variants get a helper thread, and some runs get guard pages. */
const struct runner *kernels_run(struct pool *pool, const struct net *net, const uint8_t *frame,
                                 enum range_mode range, const struct isa *isa);

/* Fails the test at the first tensor that differs, of those that layers compute. `what` names the
 * run. */
void kernels_compare_runs(const struct net *net, const struct run *expected, const struct run *got,
                          const char *what);
void kernels_compare(const struct runner *expected, const struct runner *got, const struct isa *isa,
                     int seed);

extern int kernels_shared_layers; /* that helpers have taken part in */
