#include "client/cli/selftest/trial.h"

#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "client/lib/errors.h"

/* Its versions are never activated. One name for every run lets a later one remove leftovers. */
#define MODEL_NAME "tidlctl-selftest"

enum { RESTART_WAIT_S = 60 };

static bool delete_versions(struct tidld *client, const struct tidld_name *name, struct error *err)
{
    for (size_t i = 0; i < name->version_count; i++) {
        struct tidld_error error;
        const void *change = tidld_delete(client, name->name, name->versions[i], &error);
        if (!change)
            return errors_import(&error, err);
        tidld_free(change);
    }
    return true;
}

bool selftest_clean_up(struct tidld *client, struct error *err)
{
    struct tidld_error error;
    const struct tidld_list *list = tidld_list_models(client, &error);
    if (!list)
        return errors_import(&error, err);
    bool ok = true;
    for (size_t i = 0; ok && i < list->model_count; i++) {
        if (strcmp(list->models[i]->name, MODEL_NAME) == 0)
            ok = delete_versions(client, list->models[i], err);
    }
    tidld_free(list);
    return ok;
}

bool trial_load(struct trial *trial, const char *range)
{
    struct net *net = trial->test_case->net;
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
        errors_export(&err, &trial->error);
    } else {
        struct tidld_source source = {
            .name = MODEL_NAME,
            .net = files.net.data,
            .net_size = files.net.size,
            .param = files.param.data,
            .param_size = files.param.size,
            .range = range,
            .no_activate = true,
            .groups = strcmp(trial->core->kind, "cpu") == 0 ? on_cpu : NULL,
        };
        trial->model = tidld_load(trial->test->client, &source, &trial->error);
    }
    pool_free(&pool);
    return trial->model != NULL;
}

bool trial_runs_here(const struct trial *trial, int layer)
{
    for (size_t i = 0; i < trial->model->layer_count; i++) {
        if (trial->model->layers[i]->index == layer)
            return strcmp(trial->model->layers[i]->core, trial->core->kind) == 0;
    }
    return false;
}

const struct tidld_result *trial_run(struct trial *trial, const uint8_t *frame, bool trace)
{
    struct tidld_frame request = {
        .model = MODEL_NAME,
        .version = trial->model->version,
        .format = "raw",
        .data = frame,
        .size = net_frame_bytes(trial->test_case->net),
        .trace = trace,
        .core = &trial->core->id,
    };
    return tidld_infer(trial->test->client, &request, &trial->error);
}

/* Whether the last failure says nothing about the core, so that there is no use in going on. */
static bool failed_fatally(const struct trial *trial)
{
    return !trial->error.from_daemon || trial->error.code == TIDLD_UNAUTHORIZED;
}

bool trial_finish(struct trial *trial, bool ran, struct error *err)
{
    tidld_free(trial->model);
    trial->model = NULL;
    return !ran && failed_fatally(trial) ? errors_import(&trial->error, err)
                                         : selftest_clean_up(trial->test->client, err);
}

bool selftest_wait_until_ready(struct selftest *test, int core_id)
{
    uint64_t deadline = clock_ns() + RESTART_WAIT_S * NS_PER_S;
    for (;;) {
        const struct tidld_info *info = tidld_get_info(test->client, NULL);
        const char *state =
            info && (size_t)core_id < info->core_count ? info->cores[core_id]->state : "";
        bool ready = strcmp(state, "ready") == 0, coming = strcmp(state, "restarting") == 0;
        tidld_free(info);
        if (!coming || clock_ns() > deadline || *test->interrupted)
            return ready;
        clock_sleep_until(clock_ns() + 50 * NS_PER_MS);
    }
}
