/* The parts of `tidlctl selftest`: selftest_layers.c knows the answers, selftest_core.c asks. */
#pragma once

#include <signal.h>

#include "client/lib/include/tidld.h"
#include "engine/backend.h"

/* A network, a frame, and what the reference kernels make of it. */
struct specimen {
    struct net *net;
    const uint8_t *frame;
    const struct tensor_slot *expected; /* every tensor */
};

bool specimen_of_every_layer(struct pool *pool, struct specimen *specimen, struct error *err);

/* One of its layers as a network, with the inputs that it has there. The layer becomes `*index`. */
bool specimen_of_one_layer(struct pool *pool, const struct specimen *whole, int layer,
                           struct specimen *specimen, int *index, struct error *err);

/*
 * Recomputes a layer from the inputs that it has in the trace, so that a fault further up does not
 * count against it. The error says how its output differs.
 */
bool specimen_check_layer(const struct specimen *specimen, int layer,
                          const struct tidld_result *traced, struct error *err);

bool specimen_check_outputs(const struct specimen *specimen, const struct tidld_result *result,
                            struct error *err);

enum outcome {
    OUTCOME_ELSEWHERE, /* beyond this kind of core's limits, so the daemon runs it on another */
    OUTCOME_EXACT,
    OUTCOME_REFUSED,
    OUTCOME_WRONG,
    OUTCOME_FAILED,
    OUTCOME_COUNT
};

enum ranges { RANGES_UNKNOWN, RANGES_STEADY, RANGES_DRIFT };

struct core_findings {
    const struct tidld_core *core;
    const char *fault; /* what is wrong with the core as a whole, or NULL */
    enum outcome outcomes[NET_MAX_LAYERS];
    const char *details[NET_MAX_LAYERS]; /* for OUTCOME_REFUSED and worse */
    enum ranges ranges;
    double run_us; /* of the whole network; NAN if it did not run */
};

struct selftest {
    struct pool *pool;
    struct tidld *client;
    struct specimen specimen;
    bool independent_frames; /* as the daemon declares */
    const volatile sig_atomic_t *interrupted;
};

/* Fails only if the test itself cannot go on; what the core gets wrong is in the findings. */
bool selftest_core(struct selftest *test, struct core_findings *findings, struct error *err);

/* Deletes the self-test's models, also those that a killed one left. */
bool selftest_clean_up(struct tidld *client, struct error *err);
