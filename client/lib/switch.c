/*
 * Activating, rolling back, unloading and deleting versions. Each daemon numbers its own versions,
 * so with several they go by identity.
 */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/bytes.h"
#include "base/file.h"
#include "client/lib/errors.h"
#include "client/lib/rollout.h"
#include "client/lib/servers.h"

struct plan {
    struct tidld_switch change;
    struct server_models boards; /* before the change */
};

static const char *const methods[] = {
    [TIDLD_ACTIVATE] = "model.activate", [TIDLD_ROLLBACK] = "model.rollback",
    [TIDLD_UNLOAD] = "model.unload",     [TIDLD_DELETE] = "model.delete",
    [TIDLD_SHADOW] = "model.shadow",
};

static void begin_change(struct tidld *client, struct client_call *call, enum tidld_action action,
                         const struct rollout *rollout)
{
    const struct plan *plan = rollout->arguments;
    client_begin(client, call, methods[action]);
    writer_text(&call->request, "name", plan->change.name);
    writer_text(&call->request, "change_id", rollout->change_id);
}

static void *send_change(struct tidld *client, const struct rollout *rollout,
                         struct tidld_error *error)
{
    const struct tidld_switch *change = &((const struct plan *)rollout->arguments)->change;
    struct client_call call;
    begin_change(client, &call, change->action, rollout);
    if (change->identity)
        writer_text(&call.request, "version", change->identity);
    else if (change->version)
        writer_int(&call.request, "version", change->version);
    if (change->force)
        writer_bool(&call.request, "force", true);
    if (change->share != 0)
        writer_real(&call.request, "share", change->share);
    return client_ask(client, &call, &record_of_change, error);
}

/* The identity of the version that a change names, or "". */
static const char *named_identity(const struct tidld_switch *change, const struct tidld_name *model)
{
    if (!change->identity)
        return servers_identity(model, change->version);
    for (size_t i = 0; model && i < model->identity_count; i++)
        if (strncasecmp(model->identities[i], change->identity, strlen(change->identity)) == 0)
            return model->identities[i];
    return "";
}

static bool check_same_version(struct tidld *client, struct plan *plan, struct tidld_error *error)
{
    if (!servers_list(client, plan->change.name, &plan->boards, error))
        return false;
    const char *identities[2] = {named_identity(&plan->change, plan->boards.models[0])};
    for (int i = 1; i < plan->boards.count; i++) {
        identities[1] = named_identity(&plan->change, plan->boards.models[i]);
        if (strcmp(identities[0], identities[1]) != 0)
            return servers_fail_as_different(&plan->boards, "that version", i, identities, error);
    }
    return true;
}

/* ---- Rolling back ---- */

struct rollback_step {
    char text[256];
};

/* A second rollback undoes the first, so a retry must know where an unanswered one was going. */
struct rollback_note {
    const char *name;
    struct rollback_step step; /* as in the note's file, or empty */
    struct rollback_note *next;
};

static const char *active_identity(const struct tidld_name *model)
{
    return servers_identity(model, model ? model->active : 0);
}

static const char *previous_identity(const struct tidld_name *model)
{
    return servers_identity(model, model ? model->previous : 0);
}

static struct rollback_note *find_note(const struct tidld *client, const char *name)
{
    struct rollback_note *note = client->rollback_notes;
    while (note && strcmp(note->name, name) != 0)
        note = note->next;
    return note;
}

/* A rollback of this name, from one identity to another. `from` is "" after an unload. */
static struct rollback_step describe_rollback(const char *name, const char *from, const char *to)
{
    struct rollback_step step;
    snprintf(step.text, sizeof step.text, "%s %s %s\n", name, from, to);
    return step;
}

static bool write_note(struct tidld *client, const struct tidld_switch *change, const char *from,
                       struct tidld_error *error)
{
    struct error err;
    struct rollback_note *note = find_note(client, change->name);
    if (!note) {
        note = POOL_NEW(&client->pool, struct rollback_note, 1, &err);
        const char *name = pool_copy(&client->pool, change->name, strlen(change->name), &err);
        if (!note || !name)
            return errors_export(&err, error);
        *note = (struct rollback_note){name, .next = client->rollback_notes};
        client->rollback_notes = note;
    }
    note->step = describe_rollback(change->name, from, change->identity);
    if (change->rollback_note) /* the rollback goes ahead even if this fails */
        file_write(change->rollback_note, bytes_of_text(note->step.text), &err);
    return true;
}

static void drop_note(struct tidld *client, const struct tidld_switch *change)
{
    struct rollback_note *note = find_note(client, change->name);
    if (note)
        note->step = (struct rollback_step){0};
    if (change->rollback_note)
        unlink(change->rollback_note);
}

static bool is_noted(const struct rollback_step *noted, const char *name, const char *from,
                     const char *to)
{
    return strcmp(noted->text, describe_rollback(name, from, to).text) == 0;
}

/* The noted target, if every server stands just before that rollback or just after it. */
static const char *noted_target(const struct tidld *client, const struct plan *plan)
{
    const char *name = plan->change.name, *target = NULL;
    const struct rollback_note *note = find_note(client, name);
    struct rollback_step noted = {0};
    if (plan->change.rollback_note)
        file_read_start(plan->change.rollback_note, (uint8_t *)noted.text, sizeof noted.text - 1);
    if (note && !*noted.text)
        noted = note->step;
    for (int i = 0; i < plan->boards.count; i++) {
        const char *active = active_identity(plan->boards.models[i]);
        const char *previous = previous_identity(plan->boards.models[i]);
        if (is_noted(&noted, name, active, previous))
            target = previous;
        else if (is_noted(&noted, name, previous, active) || is_noted(&noted, name, "", active))
            target = active;
        else
            return NULL;
    }
    return target && *target ? target : NULL;
}

static bool choose_rollback_target(struct tidld *client, struct plan *plan,
                                   struct tidld_error *error)
{
    const struct server_models *boards = &plan->boards;
    if (!servers_list(client, plan->change.name, &plan->boards, error))
        return false;
    if ((plan->change.identity = noted_target(client, plan)))
        return true;
    const struct tidld_name *first = boards->models[0];
    for (int i = 1; i < boards->count; i++) {
        const char *active[] = {active_identity(first), active_identity(boards->models[i])};
        const char *previous[] = {previous_identity(first), previous_identity(boards->models[i])};
        if (strcmp(active[0], active[1]) != 0)
            return servers_fail_as_different(boards, "the active version", i, active, error);
        if (strcmp(previous[0], previous[1]) != 0)
            return servers_fail_as_different(boards, "the previous version", i, previous, error);
    }
    plan->change.identity = previous_identity(first);
    return write_note(client, &plan->change, active_identity(first), error);
}

static void *send_rollback(struct tidld *client, const struct rollout *rollout,
                           struct tidld_error *error)
{
    const struct plan *plan = rollout->arguments;
    const struct tidld_name *model = plan->boards.models[rollout->server];
    const char *target = plan->change.identity;
    bool is_done = *target && strcmp(active_identity(model), target) == 0;
    int from = !model ? 0 : is_done ? model->previous : model->active;
    bool is_after_unload = *target && !from;
    struct client_call call;
    begin_change(client, &call, is_after_unload ? TIDLD_ACTIVATE : TIDLD_ROLLBACK, rollout);
    if (is_after_unload)
        writer_text(&call.request, "version", target);
    else if (from)
        writer_int(&call.request, "from", from);
    struct tidld_change *change = client_ask(client, &call, &record_of_change, error);
    if (change)
        change->repeated |= is_done;
    return change;
}

static void *roll_back(struct tidld *client, struct plan *plan, struct tidld_error *error)
{
    if (!choose_rollback_target(client, plan, error))
        return NULL;
    struct rollout rollout = {send_rollback, plan};
    struct tidld_error failure;
    void *result = rollout_run(client, &rollout, &failure);
    if (result || (failure.from_daemon && rollout.server == 0))
        drop_note(client, &plan->change);
    if (!result && error)
        *error = failure;
    if (!result && error && !failure.from_daemon && *plan->change.identity)
        snprintf(error->message, sizeof error->message,
                 "%.900s. The rollback may have happened; to be sure, activate version %.12s",
                 failure.message, plan->change.identity);
    return result;
}

const struct tidld_change *tidld_switch_sized(struct tidld *client,
                                              const struct tidld_switch *change, size_t size,
                                              struct tidld_error *error)
{
    struct plan plan = {0};
    struct error err;
    if (!client_adopt(&plan.change, sizeof plan.change, change, size, &err))
        return errors_export(&err, error);
    if (!plan.change.name || !plan.change.action ||
        (size_t)plan.change.action >= COUNT_OF(methods)) {
        error_set(&err, ERR_INVALID_ARGUMENT, "a change needs an action and a name");
        return errors_export(&err, error);
    }
    bool needs_check =
        client->session.url_count > 1 && (plan.change.version || plan.change.identity);
    void *result = NULL;
    if (plan.change.action == TIDLD_ROLLBACK)
        result = roll_back(client, &plan, error);
    else if (!needs_check || check_same_version(client, &plan, error))
        result = rollout_run(client, &(struct rollout){send_change, &plan}, error);
    if (result && (plan.change.action == TIDLD_ACTIVATE || plan.change.action == TIDLD_UNLOAD))
        drop_note(client, &plan.change);
    servers_free_models(&plan.boards);
    return result;
}

const struct tidld_change *tidld_activate(struct tidld *client, const char *name, int version,
                                          struct tidld_error *error)
{
    return tidld_switch_version(client, &(struct tidld_switch){TIDLD_ACTIVATE, name, version},
                                error);
}

const struct tidld_change *tidld_rollback(struct tidld *client, const char *name,
                                          struct tidld_error *error)
{
    return tidld_switch_version(client, &(struct tidld_switch){TIDLD_ROLLBACK, name}, error);
}

const struct tidld_change *tidld_unload(struct tidld *client, const char *name,
                                        struct tidld_error *error)
{
    return tidld_switch_version(client, &(struct tidld_switch){TIDLD_UNLOAD, name}, error);
}

const struct tidld_change *tidld_delete(struct tidld *client, const char *name, int version,
                                        struct tidld_error *error)
{
    return tidld_switch_version(client, &(struct tidld_switch){TIDLD_DELETE, name, version}, error);
}
