#include "daemon/methods/arguments.h"

bool optional_bool(struct call *call, const char *key, bool *value)
{
    return !map_find(call->arguments, key) || read_bool(call->arguments, key, value, &call->error);
}

bool optional_version(struct call *call, const char *key, int *number)
{
    *number = 0;
    return !map_find(call->arguments, key) ||
           read_int32(call->arguments, key, 1, INT32_MAX, number, &call->error);
}

struct model *named_model(struct call *call, const char *key)
{
    const char *name = read_text(&call->pool, call->arguments, key, &call->error);
    return name ? store_find(call->service->store, name, &call->error) : NULL;
}

struct version *named_version(struct call *call, const char *key)
{
    int number;
    const struct model *model =
        optional_version(call, "version", &number) ? named_model(call, key) : NULL;
    return model ? model_version(model, number, &call->error) : NULL;
}

struct preparation {
    struct change change;
    struct call *call;
    void (*then)(struct call *call);
    char name[MODEL_NAME_MAX + 1]; /* a copy, as the version may be deleted meanwhile */
};

static void prepared(struct change *change)
{
    struct preparation *preparation = CONTAINER_OF(change, struct preparation, change);
    struct call *call = preparation->call;
    call->service->preparing_count--;
    if (!change->ok) {
        call->error = change->error;
        call_finish(call, false);
        return;
    }
    call->instance = store_acquire(call->service->store, change->version);
    preparation->then(call);
}

static bool prepare(struct call *call, const struct version *version,
                    void (*then)(struct call *call))
{
    struct service *service = call->service;
    if (service->preparing_count >= service->limits->max_queue)
        return fail(&call->error, ERR_BUSY,
                    "%d calls wait for versions to be prepared; try again, or raise --max-queue",
                    service->preparing_count);
    struct preparation *preparation = CALL_STATE(call, struct preparation);
    if (!preparation)
        return false;
    *preparation = (struct preparation){
        {CHANGE_PREPARE, preparation->name, version->number, .done = prepared}, call, then};
    snprintf(preparation->name, sizeof preparation->name, "%s", version->name);
    service->preparing_count++;
    store_submit(service->store, &preparation->change);
    return true;
}

void with_instance(struct call *call, struct version *version, void (*then)(struct call *call))
{
    if (version && version->instance) {
        call->instance = store_acquire(call->service->store, version);
        then(call);
    } else if (!version || !prepare(call, version, then)) {
        call_finish(call, false);
    }
}
