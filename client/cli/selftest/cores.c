#include "client/cli/selftest/cores.h"

#include <math.h>
#include <string.h>

#include "client/lib/errors.h"

/* TI's running average changes its weight after ten frames. */
enum { DIM_FRAMES = 12 };

const char *layer_result_name(enum layer_result result)
{
    static const char *const names[] = {"elsewhere", "exact", "refused", "wrong", "failed"};
    return names[result];
}

static const char *keep(struct selftest *test, const char *text)
{
    struct error ignored;
    const char *copy = pool_copy(test->pool, text, strlen(text), &ignored);
    return copy ? copy : "out of memory";
}

enum layer_result selftest_judge_layer(const struct trial *trial, int layer,
                                       const struct tidld_result *traced, const char **detail)
{
    struct error difference;
    if (trial->model && !trial_runs_here(trial, layer))
        return RESULT_ELSEWHERE;
    if (!traced) {
        *detail = keep(trial->test, trial->error.message);
        return trial->error.code == TIDLD_UNSUPPORTED ? RESULT_REFUSED : RESULT_FAILED;
    }
    if (case_check_layer(trial->test_case, layer, traced, &difference))
        return RESULT_EXACT;
    *detail = keep(trial->test, difference.message);
    return RESULT_WRONG;
}

/* Ranges drift if a layer that was exact no longer is once the core has seen dimmer frames. */
static bool look_for_drift(struct trial *trial, struct core_findings *findings)
{
    const struct net *net = trial->test_case->net;
    struct error err;
    uint8_t *dim = case_dim_frame(trial->test->pool, trial->test_case, &err);
    if (!dim)
        return errors_export(&err, &trial->error);
    for (int i = 0; i < DIM_FRAMES; i++) {
        const struct tidld_result *result = trial_run(trial, dim, false);
        if (!result)
            return false;
        tidld_free(result);
    }
    const struct tidld_result *traced = trial_run(trial, trial->test_case->frame, true);
    for (int layer = 0; traced && layer < net->layer_count; layer++) {
        if (findings->results[layer] == RESULT_EXACT && findings->ranges != RANGES_DRIFT)
            findings->ranges = case_check_layer(trial->test_case, layer, traced, &err)
                                   ? RANGES_STEADY
                                   : RANGES_DRIFT;
    }
    tidld_free(traced);
    return traced != NULL;
}

/* A core lays its memory out differently without a trace, so that is tried too, and first. */
static bool test_whole(struct trial *trial, struct core_findings *findings)
{
    const struct tidld_result *plain =
        trial_load(trial, "stored") ? trial_run(trial, trial->test_case->frame, false) : NULL;
    const struct tidld_result *traced =
        plain ? trial_run(trial, trial->test_case->frame, true) : NULL;
    if (traced) {
        bool all_exact = true;
        struct layer_set all = net_all_layers(trial->test_case->net);
        struct error difference;
        FOR_EACH_LAYER (layer, &all) {
            findings->results[layer] =
                selftest_judge_layer(trial, layer, traced, &findings->details[layer]);
            all_exact = all_exact && case_check_layer(trial->test_case, layer, traced, &difference);
        }
        findings->run_us = plain->run_us;
        if (all_exact && !case_check_outputs(trial->test_case, plain, &difference)) {
            error_prefix(&difference, "wrong without a trace, though right with one");
            findings->fault = keep(trial->test, difference.message);
        }
    }
    tidld_free(plain);
    tidld_free(traced);
    return traced && look_for_drift(trial, findings);
}

static bool test_alone(struct selftest *test, int layer, struct core_findings *findings,
                       struct error *err)
{
    struct pool pool = {0};
    struct test_case test_case;
    int index;
    struct trial trial = {test, findings->core, &test_case};
    bool ok = case_of_one_layer(&pool, &test->test_case, layer, &test_case, &index, err);
    if (ok) {
        const struct tidld_result *traced =
            trial_load(&trial, "stored") ? trial_run(&trial, test_case.frame, true) : NULL;
        findings->results[layer] =
            selftest_judge_layer(&trial, index, traced, &findings->details[layer]);
        ok = trial_finish(&trial, traced != NULL, err);
        tidld_free(traced);
    }
    pool_free(&pool);
    return ok;
}

/* Finds the layers that kept the whole network from running. */
static bool test_each_alone(struct selftest *test, struct core_findings *findings,
                            struct error *err)
{
    struct layer_set all = net_all_layers(test->test_case.net);
    FOR_EACH_LAYER (layer, &all) {
        if (*test->interrupted || !selftest_wait_until_ready(test, findings->core->id)) {
            findings->results[layer] = RESULT_FAILED;
            findings->details[layer] = "the core did not come back, so the test ended here";
            break;
        }
        if (!test_alone(test, layer, findings, err))
            return false;
    }
    return true;
}

bool selftest_core(struct selftest *test, struct core_findings *findings, struct error *err)
{
    findings->run_us = NAN;
    if (!selftest_wait_until_ready(test, findings->core->id)) {
        findings->fault = "it is not ready; the daemon's log says why";
        return true;
    }
    struct trial trial = {test, findings->core, &test->test_case};
    bool ran = test_whole(&trial, findings);
    if (!trial_finish(&trial, ran, err))
        return false;
    if (findings->ranges == RANGES_DRIFT && test->independent_frames)
        findings->fault =
            "its results depend on earlier frames, though the backend says they do not";
    if (ran)
        return true;
    if (trial.error.code != TIDLD_UNSUPPORTED)
        findings->fault = keep(test, trial.error.message);
    return test_each_alone(test, findings, err);
}
