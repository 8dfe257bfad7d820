#include "daemon/service/versions.h"

#include <ctype.h>
#include <string.h>

bool field_as_version(const struct field_input *in, struct error *err)
{
    struct version_choice *choice = in->target;
    if (!value_is(in->value, MSGPACK_OBJECT_STR)) {
        const struct field number = {in->field->name, .min = 1, .max = INT32_MAX};
        return field_as_int(&(struct field_input){&number, in->value, in->pool, &choice->number},
                            err);
    }
    char *text;
    struct field_input as_text = field_into(in, &text);
    if (!field_as_text(&as_text, err))
        return false;
    size_t digits = 0;
    for (; isxdigit((uint8_t)text[digits]); digits++)
        text[digits] = (char)tolower(text[digits]);
    choice->identity = text;
    return (digits >= IDENTITY_LEAST_DIGITS && !text[digits]) ||
           fail(err, ERR_INVALID_ARGUMENT,
                "\"%s\" must be an integer, or a string of at least %d hex digits of an identity",
                in->field->name, IDENTITY_LEAST_DIGITS);
}

static void prepared(struct change *change)
{
    struct instance_wait *wait = CONTAINER_OF(change, struct instance_wait, change);
    wait->service->preparing_count--;
    wait->done(wait, change->ok ? store_acquire(wait->service->store, change->version) : NULL);
}

void instance_wait_start(struct instance_wait *wait, struct service *service, const char *model,
                         struct version_choice choice)
{
    struct error *err = &wait->change.error;
    struct version *version = store_version(service->store, model, choice, err);
    if (!version || version->instance) {
        wait->done(wait, version ? store_acquire(service->store, version) : NULL);
    } else if (service->preparing_count >= service->limits->max_queue) {
        error_set(err, ERR_BUSY,
                  "%d calls wait for versions to be prepared; try again, or raise --max-queue",
                  service->preparing_count);
        wait->done(wait, NULL);
    } else {
        wait->service = service;
        wait->change =
            (struct change){CHANGE_PREPARE, wait->name, {version->number}, .done = prepared};
        memcpy(wait->name, version->name, sizeof wait->name);
        service->preparing_count++;
        store_submit(service->store, &wait->change);
    }
}

struct waiting_call {
    struct instance_wait wait;
    struct call *call;
    bool (*answer)(struct call *call, struct instance *instance);
};

static void finish_waiting_call(struct instance_wait *wait, struct instance *instance)
{
    const struct waiting_call *waiting = CONTAINER_OF(wait, struct waiting_call, wait);
    bool ok = instance && waiting->answer(waiting->call, instance);
    if (instance)
        store_release(instance);
    else
        waiting->call->error = wait->change.error;
    call_finish(waiting->call, ok);
}

void instance_wait_answer(struct call *call, const char *model, struct version_choice choice,
                          bool (*answer)(struct call *call, struct instance *instance))
{
    struct waiting_call *waiting = CALL_NEW(call, struct waiting_call, 1);
    if (!waiting) {
        call_finish(call, false);
        return;
    }
    *waiting = (struct waiting_call){{finish_waiting_call}, call, answer};
    instance_wait_start(&waiting->wait, call->service, model, choice);
}
