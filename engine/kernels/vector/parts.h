/* A layer's work in parts, which a run's helper can share. */
#pragma once

#include "engine/kernels/kernel.h"

enum { WORKERS = 2 };

typedef void part_fn(void *context, int worker, int32_t part);

/*
 * Runs each of `count` parts once. Worker 0 takes them in order, or from the last if `backwards`.
 * Worker 1, if there is one, starts at the other end, so neighbours mostly go to the same worker.
 */
void parts_run(const struct layer_call *call, int32_t count, bool backwards, part_fn *run,
               void *context);
