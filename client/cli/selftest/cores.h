/* Every layer type on one core. */
#pragma once

#include "client/cli/selftest/trial.h"

enum layer_result {
    RESULT_ELSEWHERE, /* beyond this kind of core's limits, so the daemon runs it on another */
    RESULT_EXACT,
    RESULT_REFUSED,
    RESULT_WRONG,
    RESULT_FAILED,
};

const char *layer_result_name(enum layer_result result);

enum ranges { RANGES_UNKNOWN, RANGES_STEADY, RANGES_DRIFT };

struct core_findings {
    const struct tidld_core *core;
    const char *fault; /* what is wrong with the core as a whole, or NULL */
    enum layer_result results[NET_MAX_LAYERS];
    const char *details[NET_MAX_LAYERS]; /* for RESULT_REFUSED and worse */
    enum ranges ranges;
    double run_us; /* of the whole network; NAN if it did not run */
};

/* Fails only if the test itself cannot go on; what the core gets wrong is in the findings. */
bool selftest_core(struct selftest *test, struct core_findings *findings, struct error *err);

/* What became of a layer in a trial. `traced` is NULL if the load or the frame failed. */
enum layer_result selftest_judge_layer(const struct trial *trial, int layer,
                                       const struct tidld_result *traced, const char **detail);
