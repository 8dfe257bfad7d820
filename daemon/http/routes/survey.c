#include "daemon/http/routes/survey.h"

#include <string.h>

#include "daemon/http/routes/routes.h"
#include "daemon/methods/arguments.h"

static void release_instances(struct call *call)
{
    const struct survey *survey = call->state;
    for (int i = 0; i < survey->version_count; i++)
        if (survey->versions[i].instance)
            store_release(survey->versions[i].instance);
}

static void add_version(struct survey *survey, const struct model *model,
                        const struct version *version)
{
    struct surveyed_version *added = &survey->versions[survey->version_count++];
    *added =
        (struct surveyed_version){"", version->number, version == model->active, version->instance};
    memcpy(added->name, version->name, sizeof added->name);
    /* Not store_acquire, as being looked at must not keep a standby version prepared. */
    if (added->instance)
        added->instance->references++;
}

static bool survey_versions(struct call *call, struct survey *survey)
{
    const struct model *models = call->service->store->models;
    const struct version *only = request_of(call)->name ? named_version(call, "model") : NULL;
    if (request_of(call)->name && !only)
        return false;
    size_t count = 0;
    for (const struct model *model = models; model; model = model->next)
        for (const struct version *version = model->versions; version; version = version->next)
            count++;
    survey->versions = POOL_NEW(&call->pool, struct surveyed_version, count, &call->error);
    if (!survey->versions)
        return false;
    call->cleanup = release_instances;
    for (const struct model *model = models; model; model = model->next)
        for (const struct version *version = model->versions; version; version = version->next)
            if (!only || version == only)
                add_version(survey, model, version);
    return true;
}

void survey_start(struct call *call)
{
    const struct service *service = call->service;
    struct survey *survey = CALL_STATE(call, struct survey);
    if (survey)
        *survey = (struct survey){.connections = service->peer_count,
                                  .damaged = service->store->disk.damaged,
                                  .stored_bytes = service->store->stored_bytes,
                                  .calls = service->calls_ended};
    if (survey && uv_resident_set_memory(&survey->resident_bytes) != 0)
        survey->resident_bytes = 0;
    call_finish(call, survey && survey_versions(call, survey));
}

bool survey_read_stats(struct http_request *request, struct error *err)
{
    const struct survey *survey = request->call.state;
    for (int i = 0; i < survey->version_count; i++) {
        struct surveyed_version *version = &survey->versions[i];
        if (!version->instance)
            continue;
        struct stats *stats = pipeline_stats(version->instance->pipeline);
        version->stats = stats_snapshot(&request->call.pool, stats, false, err);
        if (!version->stats)
            return false;
    }
    return true;
}
