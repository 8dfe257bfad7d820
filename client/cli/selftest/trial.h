/* A test case loaded into a daemon and run on one of its cores. */
#pragma once

#include <signal.h>

#include "client/cli/selftest/cases.h"

struct selftest {
    struct pool *pool;
    struct tidld *client;
    struct test_case test_case; /* that of every layer */
    bool independent_frames;    /* as the daemon declares */
    const volatile sig_atomic_t *interrupted;
};

struct trial {
    struct selftest *test;
    const struct tidld_core *core;
    const struct test_case *test_case;
    const struct tidld_model *model;
    struct tidld_error error; /* of the last call that failed */
};

/* `range` is as for a load. The daemon moves the layers that this kind of core cannot run. */
bool trial_load(struct trial *trial, const char *range);

bool trial_runs_here(const struct trial *trial, int layer);

const struct tidld_result *trial_run(struct trial *trial, const uint8_t *frame, bool trace);

/* Deletes its model. Fails if that does, or if `ran` is false for a reason that is fatal. */
bool trial_finish(struct trial *trial, bool ran, struct error *err);

/* False if the core is offline, or takes too long to restart. */
bool selftest_wait_until_ready(struct selftest *test, int core_id);

/* Deletes the self-test's models, also those that a killed one left. */
bool selftest_clean_up(struct tidld *client, struct error *err);
