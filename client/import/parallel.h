/* Independent tasks on every core. */
#pragma once

#include "base/error.h"

enum { PARALLEL_MAX_WORKERS = 32 };

/* The cores that the process may use, but only as many as can each have `bytes` of 768 MB. */
int parallel_workers(uint64_t bytes);

/* `worker` is below the number of workers, and no two tasks run with the same one at once. */
typedef bool parallel_task(void *context, int worker, size_t index, struct error *err);

/*
 * Runs tasks 0 to `count` - 1, and returns when all are done. Worker 0 is the calling thread. After
 * a failure no further task starts, and the error is that of the earliest task that failed.
 */
bool parallel_run(int workers, size_t count, parallel_task *task, void *context, struct error *err);

/*
 * The same, and each task's worker goes on to `collect` its results. Those calls take turns in the
 * order of the tasks, so that sums do not depend on the number of workers.
 */
bool parallel_run_in_order(int workers, size_t count, parallel_task *task, parallel_task *collect,
                           void *context, struct error *err);
