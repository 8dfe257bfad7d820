/* How calls name a version, and get it ready. */
#pragma once

#include "daemon/service/call.h"

/* A field's `read`, for a struct version_choice: a number, or the start of an identity. */
bool field_as_version(const struct field_input *in, struct error *err);

/* Embedded in whatever waits for an instance. */
struct instance_wait {
    /* Gets a reference, or NULL with `change.error` set. It may come within instance_wait_start. */
    void (*done)(struct instance_wait *wait, struct instance *instance);
    struct service *service;
    struct change change;
    char name[MODEL_NAME_MAX + 1]; /* a copy, as the version may be deleted meanwhile */
};

/* Has the version prepared, if it is not. */
void instance_wait_start(struct instance_wait *wait, struct service *service, const char *model,
                         struct version_choice choice);

/* The same for a whole call, which finishes with what `answer` returns, or fails. */
void instance_wait_answer(struct call *call, const char *model, struct version_choice choice,
                          bool (*answer)(struct call *call, struct instance *instance));
