/* The model.* methods. */
#include "daemon/methods/models.h"

#include <string.h>

#include "daemon/methods/methods.h"
#include "daemon/service/versions.h"

enum { CHANGE_ID_MAX = 64 };

static bool summarise(struct call *call, const struct model *model, struct model_summary *summary)
{
    int count = 0;
    for (const struct version *version = model->versions; version; version = version->next)
        count++;
    *summary = (struct model_summary){
        "", version_number(model->active), version_number(model->previous),
        version_number(model->shadow), .versions = CALL_NEW(call, struct version_summary, count)};
    if (!summary->versions)
        return false;
    memcpy(summary->name, model->name, sizeof summary->name);
    for (const struct version *version = model->versions; version; version = version->next)
        summary->versions[summary->version_count++] = (struct version_summary){
            version->number, version->record.fingerprint, version->instance};
    const char *problem = model->active ? model->active->problem : NULL;
    return !problem || (summary->problem = pool_printf(&call->pool, &call->error, "%s", problem));
}

static void start_list(struct call *call)
{
    struct model_list_result *result = call->result;
    const struct model *first = call->service->store->models;
    int count = 0;
    for (const struct model *model = first; model; model = model->next)
        count++;
    bool ok = (result->models = CALL_NEW(call, struct model_summary, count));
    for (const struct model *model = first; ok && model; model = model->next)
        ok = !model->versions || summarise(call, model, &result->models[result->count++]);
    call_finish(call, ok);
}

static struct version *hold(struct version *version)
{
    if (version)
        version->references++;
    return version;
}

static void release_versions(struct call *call)
{
    const struct model_result *result = call->result;
    if (result->version)
        store_release_version(call->service->store, result->version);
    if (result->was_active)
        store_release_version(call->service->store, result->was_active);
}

static bool describe(struct call *call, struct version *version)
{
    struct model_result *result = call->result;
    result->version = hold(version);
    call->cleanup = release_versions;
    call->result_bytes = version->description->bytes;
    return summarise(call, version->model, &result->model);
}

static bool describe_prepared(struct call *call, struct instance *instance)
{
    return describe(call, instance->version);
}

static struct version *version_to_get(struct call *call)
{
    const struct model_arguments *arguments = call->arguments;
    const struct model *model = store_find(call->service->store, arguments->name, &call->error);
    if (!model)
        return NULL;
    if (!version_is_chosen(arguments->version) && !model->active && !arguments->only_if_prepared)
        return store_newest_version(model);
    struct version *version = store_model_version(model, arguments->version, &call->error);
    if (!version || version->instance || !arguments->only_if_prepared)
        return version;
    error_set(&call->error, ERR_UNAVAILABLE, "version %d of \"%s\" is not prepared; %s",
              version->number, version->name,
              version->problem ? version->problem : "activate it, or send it a frame");
    return NULL;
}

static void start_get(struct call *call)
{
    struct version *version = version_to_get(call);
    if (!version || version->description)
        call_finish(call, version && describe(call, version));
    else
        instance_wait_answer(call, version->name, (struct version_choice){version->number},
                             describe_prepared);
}

struct change_call {
    struct change change;
    struct call *call;
};

static void changed(struct change *change)
{
    struct call *call = CONTAINER_OF(change, struct change_call, change)->call;
    struct model_result *result = call->result;
    if (!change->ok) {
        call->error = change->error;
        call->reason = change->changes_kind ? REASON_RESULT_KIND : REASON_NONE;
        call_finish(call, false);
        return;
    }
    result->is_change = true;
    result->repeated = change->repeated;
    if (change->kind == CHANGE_LOAD) {
        result->version = hold(change->version);
        result->was_active =
            change->was_active && change->was_active->description ? hold(change->was_active) : NULL;
        call->cleanup = release_versions;
    }
    call_finish(call, summarise(call, change->model, &result->model));
}

static bool check_change(const struct model_arguments *arguments, struct error *err)
{
    if (arguments->change_id &&
        (!*arguments->change_id || strlen(arguments->change_id) > CHANGE_ID_MAX))
        return fail(err, ERR_INVALID_ARGUMENT, "\"change_id\" must have from 1 to %d bytes",
                    CHANGE_ID_MAX);
    return !arguments->share.given || arguments->share.value > 0 ||
           fail(err, ERR_INVALID_ARGUMENT, "a shadow's share of the frames must be above 0");
}

/* It goes on even if the client leaves, which can then send it again to learn what came of it. */
static void start_change(struct call *call, enum change_kind kind)
{
    struct model_arguments *arguments = call->arguments;
    struct change_call *state =
        check_change(arguments, &call->error) ? CALL_NEW(call, struct change_call, 1) : NULL;
    if (!state) {
        call_finish(call, false);
        return;
    }
    state->call = call;
    state->change = (struct change){
        .kind = kind,
        .name = arguments->name,
        .choice = arguments->version,
        .id = arguments->change_id,
        .upload = &arguments->upload,
        .keeps_active = arguments->keeps_active || arguments->share.given || kind == CHANGE_SHADOW,
        .shadow_share = arguments->share.given ? arguments->share.value : kind == CHANGE_SHADOW,
        .force = arguments->force,
        .done = changed,
    };
    store_submit(call->service->store, &state->change);
}

static void start_load(struct call *call)
{
    load_arguments_complete(call->arguments, call->service->limits);
    start_change(call, CHANGE_LOAD);
}

static void start_activate(struct call *call)
{
    start_change(call, CHANGE_ACTIVATE);
}

static void start_rollback(struct call *call)
{
    start_change(call, CHANGE_ROLLBACK);
}

static void start_shadow(struct call *call)
{
    start_change(call, CHANGE_SHADOW);
}

static void start_unload(struct call *call)
{
    start_change(call, CHANGE_UNLOAD);
}

static void start_delete(struct call *call)
{
    start_change(call, CHANGE_DELETE);
}

// clang-format off
#define AT(member) offsetof(struct model_arguments, member)
#define NAME {"name", AT(name), field_as_text, .required = true}
#define VERSION(name, needed) {name, AT(version), field_as_version, .required = (needed)}
#define CHANGE_ID {"change_id", AT(change_id), field_as_text}
#define FORCE {"force", AT(force), field_as_bool}
#define SHARE {"share", AT(share), field_as_optional_real, 0, 1}
#define FIELDS(...) (const struct field[]){__VA_ARGS__, {0}}
#define METHOD(name, role, fields, start) \
    {name, role, fields, sizeof(struct model_arguments), sizeof(struct model_result), start, \
     model_encode_result}
// clang-format on

const struct method method_model_list = {"model.list", ROLE_INFER,
                                         .result_size = sizeof(struct model_list_result),
                                         start_list, model_encode_list};
const struct method method_model_get =
    METHOD("model.get", ROLE_INFER, FIELDS(NAME, VERSION("version", false)), start_get);
const struct method method_model_load =
    METHOD("model.load", ROLE_ADMIN, load_arguments_fields, start_load);
const struct method method_model_activate =
    METHOD("model.activate", ROLE_ADMIN, FIELDS(NAME, VERSION("version", true), FORCE, CHANGE_ID),
           start_activate);
const struct method method_model_rollback = METHOD(
    "model.rollback", ROLE_ADMIN, FIELDS(NAME, VERSION("from", false), CHANGE_ID), start_rollback);
const struct method method_model_shadow =
    METHOD("model.shadow", ROLE_ADMIN,
           FIELDS(NAME, VERSION("version", false), SHARE, FORCE, CHANGE_ID), start_shadow);
const struct method method_model_unload =
    METHOD("model.unload", ROLE_ADMIN, FIELDS(NAME, CHANGE_ID), start_unload);
const struct method method_model_delete = METHOD(
    "model.delete", ROLE_ADMIN, FIELDS(NAME, VERSION("version", true), CHANGE_ID), start_delete);
