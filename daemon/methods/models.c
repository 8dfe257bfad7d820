/* The model.* methods. */
#include "daemon/methods/arguments.h"
#include "daemon/methods/load_arguments.h"
#include "daemon/methods/methods.h"

static void write_model(const struct model *model, struct writer *out)
{
    write_text(out, "name", model->name);
    write_int_or_nil(out, "active", version_number(model->active));
    write_int_or_nil(out, "previous", version_number(model->previous));
    write_array(out, "versions");
    for (const struct version *version = model->versions; version; version = version->next)
        write_int(out, NULL, version->number);
    write_end(out);
}

static void write_version(const struct model *model, const struct version *version,
                          struct writer *out)
{
    write_model(model, out);
    write_int(out, "version", version->number);
    write_text(out, "digest", version->record.print.digest);
    write_fields_of(out, &version->description);
}

void method_model_list(struct call *call)
{
    struct writer *out = &call->result;
    write_array(out, "models");
    for (const struct model *model = call->service->store->models; model; model = model->next) {
        if (!model->versions)
            continue;
        write_map(out, NULL);
        write_model(model, out);
        write_end(out);
    }
    write_end(out);
    call_finish(call, true);
}

static void describe_prepared(struct call *call)
{
    const struct version *version = call->instance->version;
    const struct model *model = store_find(call->service->store, version->name, &call->error);
    if (model)
        write_version(model, version, &call->result);
    call_finish(call, model);
}

void method_model_get(struct call *call)
{
    int number;
    const struct model *model =
        optional_version(call, "version", &number) ? named_model(call, "name") : NULL;
    if (model && !number && !model->active)
        number = model_newest_number(model);
    struct version *version = model ? model_version(model, number, &call->error) : NULL;
    if (version && version->description.out.size) {
        write_version(model, version, &call->result);
        call_finish(call, true);
    } else {
        with_instance(call, version, describe_prepared);
    }
}

struct change_call {
    struct change change;
    struct call *call;
};

static struct call *call_of(struct change *change)
{
    return CONTAINER_OF(change, struct change_call, change)->call;
}

static bool read_content(struct change *change, struct content *content, struct error *err)
{
    return content_from_arguments(&call_of(change)->pool, call_of(change)->arguments, content, err);
}

static void changed(struct change *change)
{
    struct call *call = call_of(change);
    if (!change->ok)
        call->error = change->error;
    else if (change->kind == CHANGE_LOAD)
        write_version(change->model, change->version, &call->result);
    else
        write_model(change->model, &call->result);
    call_finish(call, change->ok);
}

static bool read_change(struct call *call, struct change *change)
{
    change->name = read_text(&call->pool, call->arguments, "name", &call->error);
    if (!change->name)
        return false;
    switch (change->kind) {
    case CHANGE_LOAD:
        change->activate = true;
        change->read_content = read_content;
        return optional_bool(call, "activate", &change->activate);
    case CHANGE_ROLLBACK:
        return optional_version(call, "from", &change->number);
    case CHANGE_UNLOAD:
        return true;
    default:
        return read_int32(call->arguments, "version", 1, INT32_MAX, &change->number, &call->error);
    }
}

/* It goes on even if the client leaves, which can then ask what came of it. */
static void start_change(struct call *call, enum change_kind kind)
{
    struct change_call *state = CALL_STATE(call, struct change_call);
    if (state)
        *state = (struct change_call){{kind, .done = changed}, call};
    if (state && read_change(call, &state->change))
        store_submit(call->service->store, &state->change);
    else
        call_finish(call, false);
}

void method_model_load(struct call *call)
{
    start_change(call, CHANGE_LOAD);
}

void method_model_activate(struct call *call)
{
    start_change(call, CHANGE_ACTIVATE);
}

void method_model_rollback(struct call *call)
{
    start_change(call, CHANGE_ROLLBACK);
}

void method_model_unload(struct call *call)
{
    start_change(call, CHANGE_UNLOAD);
}

void method_model_delete(struct call *call)
{
    start_change(call, CHANGE_DELETE);
}
