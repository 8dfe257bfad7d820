/* Which of a float model's tensors each tensor of a run stands for. */
#pragma once

#include "client/compare/trace.h"
#include "client/import/float/float_runner.h"

/*
 * For each traced tensor, the graph's tensor or -1: by the meta's names, or else by the values in
 * `runner`, which also tell a dump's type and Q.
 */
int *pairing_find(struct pool *pool, const struct graph *graph, const struct float_runner *runner,
                  struct trace *tested, struct error *err);
