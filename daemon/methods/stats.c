/* The stats method. */
#include "daemon/methods/stats.h"

#include <string.h>

#include "daemon/methods/methods.h"
#include "daemon/service/versions.h"

static void release_instances(struct call *call)
{
    const struct stats_result *result = call->result;
    for (int i = 0; i < result->version_count; i++)
        if (result->versions[i].instance)
            store_release(result->versions[i].instance);
}

static bool begin_result(struct call *call, int most_versions)
{
    struct stats_result *result = call->result;
    result->daemon = info_gather(call);
    result->calls = call->service->calls_ended;
    result->versions = CALL_NEW(call, struct version_stats, most_versions);
    call->cleanup = release_instances;
    return result->versions;
}

static const struct version_stats *add_version(struct stats_result *result,
                                               const struct version *version)
{
    const struct model *model = version->model;
    struct version_stats *added = &result->versions[result->version_count++];
    *added = (struct version_stats){"",
                                    version->number,
                                    version == model->active,
                                    version == model->shadow,
                                    model->shadow_totals,
                                    version->instance};
    memcpy(added->name, version->name, sizeof added->name);
    /* Not store_acquire, as being looked at must not keep a standby version prepared. */
    if (added->instance)
        added->instance->references++;
    return added;
}

bool stats_read(struct call *call)
{
    const struct stats_arguments *arguments = call->arguments;
    const struct stats_result *result = call->result;
    for (int i = 0; i < result->version_count; i++) {
        struct version_stats *version = &result->versions[i];
        if (!version->instance)
            continue;
        version->snapshot = stats_snapshot(&call->pool, pipeline_stats(version->instance->pipeline),
                                           arguments->reset && i == 0, &call->error);
        if (!version->snapshot)
            return false;
    }
    return true;
}

static bool gather_overview(struct call *call)
{
    const struct stats_arguments *arguments = call->arguments;
    const struct store *store = call->service->store;
    const struct version *only =
        arguments->model ? store_version(store, arguments->model, arguments->version, &call->error)
                         : NULL;
    int count = 1;
    for (const struct model *model = store->models; model; model = model->next)
        for (const struct version *version = model->versions; version; version = version->next)
            count += version->instance != NULL;
    if ((arguments->model && !only) || !begin_result(call, count))
        return false;
    for (const struct model *model = store->models; model; model = model->next)
        for (const struct version *version = model->versions; version; version = version->next)
            if (only ? version == only : version->instance != NULL)
                add_version(call->result, version);
    return true;
}

static bool gather_one(struct call *call, struct instance *instance)
{
    const struct stats_arguments *arguments = call->arguments;
    struct stats_result *result = call->result;
    struct model *model = instance->version->model;
    if (!begin_result(call, 2))
        return false;
    const struct version_stats *own = add_version(result, instance->version);
    const struct version *other = own->active ? model->shadow : own->shadow ? model->active : NULL;
    if (other && other->instance) {
        const struct version_stats *added = add_version(result, other);
        result->active = own->active ? own : added;
        result->shadow = own->active ? added : own;
        result->shadow_share = model->shadow_share;
        if (arguments->reset)
            model->shadow_totals = (struct shadow_totals){0};
    }
    return (!arguments->timeline || stats_timeline(&call->pool, pipeline_stats(instance->pipeline),
                                                   &result->timeline, &call->error)) &&
           stats_read(call);
}

static void start(struct call *call)
{
    const struct stats_arguments *arguments = call->arguments;
    if (arguments->overview)
        call_finish(call, gather_overview(call));
    else if (arguments->reset && !call_require(call, ROLE_ADMIN, "resetting statistics"))
        call_finish(call, false);
    else
        instance_wait_answer(call, arguments->model, arguments->version, gather_one);
}

static const struct field fields[] = {
    {FIELD_OF(struct stats_arguments, model), field_as_text, .required = true},
    {FIELD_OF(struct stats_arguments, version), field_as_version},
    {FIELD_OF(struct stats_arguments, reset), field_as_bool},
    {FIELD_OF(struct stats_arguments, timeline), field_as_bool},
    {0},
};

const struct method method_stats = {
    "stats", ROLE_INFER,  fields, sizeof(struct stats_arguments), sizeof(struct stats_result),
    start,   stats_encode};
