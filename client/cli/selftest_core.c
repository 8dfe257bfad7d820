#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "client/cli/selftest.h"
#include "client/lib/errors.h"

/* Its versions are never activated. One name for every run lets a later one remove leftovers. */
#define MODEL_NAME "tidlctl-selftest"

/* TI's running average changes its weight after ten frames. */
enum { DARK_FRAMES = 12, RESTART_WAIT_S = 40 };

/* A specimen loaded for one core. */
struct trial {
    struct selftest *test;
    const struct tidld_core *core;
    const struct specimen *specimen;
    const struct tidld_model *model;
    struct tidld_error error; /* of the last call that failed */
};

static bool delete_versions(struct tidld *client, const struct tidld_name *name, struct error *err)
{
    for (size_t i = 0; i < name->version_count; i++) {
        struct tidld_error error;
        const void *change = tidld_delete(client, name->name, name->versions[i], &error);
        if (!change)
            return import_error(&error, err);
        tidld_free(change);
    }
    return true;
}

bool selftest_clean_up(struct tidld *client, struct error *err)
{
    struct tidld_error error;
    const struct tidld_list *list = tidld_list_models(client, &error);
    if (!list)
        return import_error(&error, err);
    bool ok = true;
    for (size_t i = 0; ok && i < list->model_count; i++) {
        if (strcmp(list->models[i]->name, MODEL_NAME) == 0)
            ok = delete_versions(client, list->models[i], err);
    }
    tidld_free(list);
    return ok;
}

/* With groups from the file, the daemon moves the layers that this kind cannot run. */
static bool load(struct trial *trial)
{
    struct net *net = trial->specimen->net;
    int first = NET_MAX_LAYERS, last = 0;
    struct layer_set all = net_all_layers(net);
    FOR_EACH_LAYER (layer, &all) {
        net->layers[layer].group = strcmp(trial->core->kind, "dsp") == 0 ? 2 : 1;
        first = MIN(first, layer);
        last = layer;
    }
    char on_cpu[32];
    snprintf(on_cpu, sizeof on_cpu, "%d-%d:cpu", first, last);

    struct pool pool = {0};
    struct net_files files;
    struct error err;
    if (!net_write(&pool, net, NET_LAYOUT_NEW, &files, &err)) {
        export_error(&err, &trial->error);
    } else {
        struct tidld_source source = {
            .name = MODEL_NAME,
            .net = files.net.data,
            .net_size = files.net.size,
            .param = files.param.data,
            .param_size = files.param.size,
            .no_activate = true,
            .groups = strcmp(trial->core->kind, "cpu") == 0 ? on_cpu : NULL,
        };
        trial->model = tidld_load(trial->test->client, &source, &trial->error);
    }
    pool_free(&pool);
    return trial->model != NULL;
}

static bool runs_here(const struct trial *trial, int layer)
{
    for (size_t i = 0; i < trial->model->layer_count; i++) {
        if (trial->model->layers[i]->index == layer)
            return strcmp(trial->model->layers[i]->core, trial->core->kind) == 0;
    }
    return false;
}

static const struct tidld_result *run(struct trial *trial, const uint8_t *frame, bool trace)
{
    struct tidld_frame request = {
        .model = MODEL_NAME,
        .version = trial->model->version,
        .format = "raw",
        .data = frame,
        .size = net_frame_bytes(trial->specimen->net),
        .trace = trace,
        .core = &trial->core->id,
    };
    return tidld_infer(trial->test->client, &request, &trial->error);
}

/* Whether the last failure says nothing about the core, so that there is no use in going on. */
static bool is_fatal(const struct trial *trial)
{
    return !trial->error.from_daemon || trial->error.code == TIDLD_UNAUTHORIZED;
}

static const char *keep(struct selftest *test, const char *text)
{
    struct error ignored;
    const char *copy = pool_copy(test->pool, text, strlen(text), &ignored);
    return copy ? copy : "out of memory";
}

/* Layer `index` of the trial's network stands for `layer` of the whole one. */
static void judge(const struct trial *trial, int index, const struct tidld_result *traced,
                  struct core_findings *findings, int layer)
{
    struct error difference;
    if (!runs_here(trial, index)) {
        findings->outcomes[layer] = OUTCOME_ELSEWHERE;
    } else if (specimen_check_layer(trial->specimen, index, traced, &difference)) {
        findings->outcomes[layer] = OUTCOME_EXACT;
    } else {
        findings->outcomes[layer] = OUTCOME_WRONG;
        findings->details[layer] = keep(trial->test, difference.message);
    }
}

/* Ranges drift if a layer that was exact no longer is once the core has seen darker frames. */
static bool look_for_drift(struct trial *trial, struct core_findings *findings)
{
    const struct net *net = trial->specimen->net;
    struct error err;
    uint8_t *dark = pool_alloc(trial->test->pool, net_frame_bytes(net), 1, &err);
    if (!dark)
        return export_error(&err, &trial->error);
    for (size_t i = 0; i < net_frame_bytes(net); i++)
        dark[i] = trial->specimen->frame[i] / 8;
    for (int i = 0; i < DARK_FRAMES; i++) {
        const struct tidld_result *result = run(trial, dark, false);
        if (!result)
            return false;
        tidld_free(result);
    }
    const struct tidld_result *traced = run(trial, trial->specimen->frame, true);
    for (int layer = 0; traced && layer < net->layer_count; layer++) {
        if (findings->outcomes[layer] == OUTCOME_EXACT && findings->ranges != RANGES_DRIFT)
            findings->ranges = specimen_check_layer(trial->specimen, layer, traced, &err)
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
        load(trial) ? run(trial, trial->specimen->frame, false) : NULL;
    const struct tidld_result *traced = plain ? run(trial, trial->specimen->frame, true) : NULL;
    if (traced) {
        bool all_exact = true;
        struct layer_set all = net_all_layers(trial->specimen->net);
        struct error difference;
        FOR_EACH_LAYER (layer, &all) {
            judge(trial, layer, traced, findings, layer);
            all_exact =
                all_exact && specimen_check_layer(trial->specimen, layer, traced, &difference);
        }
        findings->run_us = plain->run_us;
        if (all_exact && !specimen_check_outputs(trial->specimen, plain, &difference)) {
            error_prefix(&difference, "wrong without a trace, though right with one");
            findings->fault = keep(trial->test, difference.message);
        }
    }
    tidld_free(plain);
    tidld_free(traced);
    return traced && look_for_drift(trial, findings);
}

static bool wait_until_ready(struct selftest *test, int id)
{
    uint64_t deadline = clock_ns() + RESTART_WAIT_S * NS_PER_S;
    for (;;) {
        const struct tidld_info *info = tidld_get_info(test->client, NULL);
        const char *state = info && (size_t)id < info->core_count ? info->cores[id]->state : "";
        bool ready = strcmp(state, "ready") == 0, coming = strcmp(state, "restarting") == 0;
        tidld_free(info);
        if (!coming || clock_ns() > deadline || *test->interrupted)
            return ready;
        clock_sleep_until(clock_ns() + 50 * NS_PER_MS);
    }
}

static bool test_alone(struct selftest *test, int layer, struct core_findings *findings,
                       struct error *err)
{
    struct pool pool = {0};
    struct specimen specimen;
    int index;
    struct trial trial = {test, findings->core, &specimen};
    bool ok = specimen_of_one_layer(&pool, &test->specimen, layer, &specimen, &index, err);
    const struct tidld_result *traced =
        ok && load(&trial) ? run(&trial, specimen.frame, true) : NULL;
    if (traced) {
        judge(&trial, index, traced, findings, layer);
    } else if (ok) {
        bool refused = trial.error.code == TIDLD_UNSUPPORTED;
        findings->outcomes[layer] = refused ? OUTCOME_REFUSED : OUTCOME_FAILED;
        findings->details[layer] = keep(test, trial.error.message);
        ok = !is_fatal(&trial) || import_error(&trial.error, err);
    }
    tidld_free(traced);
    tidld_free(trial.model);
    pool_free(&pool);
    return ok && selftest_clean_up(test->client, err);
}

/* Finds the layers that kept the whole network from running. */
static bool test_each_alone(struct selftest *test, struct core_findings *findings,
                            struct error *err)
{
    struct layer_set all = net_all_layers(test->specimen.net);
    FOR_EACH_LAYER (layer, &all) {
        if (*test->interrupted || !wait_until_ready(test, findings->core->id)) {
            findings->outcomes[layer] = OUTCOME_FAILED;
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
    if (!wait_until_ready(test, findings->core->id)) {
        findings->fault = "it is not ready; the daemon's log says why";
        return true;
    }
    struct trial trial = {test, findings->core, &test->specimen};
    bool ran = test_whole(&trial, findings);
    tidld_free(trial.model);
    if (!ran && is_fatal(&trial))
        return import_error(&trial.error, err);
    if (!selftest_clean_up(test->client, err))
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
