/* The methods that take no more than a name and a version. */
#include <string.h>

#include "client/lib/client.h"

/* An argument that is NULL or 0 is left out, and the daemon says if it was needed. */
static void begin_named(struct tidld *client, struct call *call, const char *method,
                        const char *name_key, const char *name, int version)
{
    client_begin(client, call, method);
    write_text(&call->request, name_key, name);
    if (version)
        write_int(&call->request, "version", version);
}

const struct tidld_info *tidld_get_info(struct tidld *client, struct tidld_error *error)
{
    struct call call;
    client_begin(client, &call, "info");
    return client_ask(client, &call, &info_record, error);
}

const struct tidld_list *tidld_list_models(struct tidld *client, struct tidld_error *error)
{
    struct call call;
    client_begin(client, &call, "model.list");
    return client_ask(client, &call, &list_record, error);
}

const struct tidld_model *tidld_get_model(struct tidld *client, const char *name, int version,
                                          struct tidld_error *error)
{
    struct call call;
    begin_named(client, &call, "model.get", "name", name, version);
    return client_ask(client, &call, &model_record, error);
}

struct named_call {
    const char *method, *name;
    int version;
    unsigned flags;
};

static void *read_stats(struct tidld *client, const void *arguments, struct tidld_error *error)
{
    const struct named_call *named = arguments;
    struct call call;
    begin_named(client, &call, named->method, "model", named->name, named->version);
    if (named->flags & TIDLD_STATS_RESET)
        write_bool(&call.request, "reset", true);
    if (named->flags & TIDLD_STATS_TIMELINE)
        write_bool(&call.request, "timeline", true);
    return client_ask(client, &call, &stats_record, error);
}

const struct tidld_stats *tidld_get_stats(struct tidld *client, const char *model, int version,
                                          unsigned flags, struct tidld_error *error)
{
    struct named_call named = {"stats", model, version, flags};
    return flags & TIDLD_STATS_RESET ? client_change(client, read_stats, &named, error)
                                     : read_stats(client, &named, error);
}

static void *switch_version(struct tidld *client, const void *arguments, struct tidld_error *error)
{
    const struct named_call *named = arguments;
    struct call call;
    begin_named(client, &call, named->method, "name", named->name, named->version);
    return client_ask(client, &call, &change_record, error);
}

const struct tidld_change *tidld_activate(struct tidld *client, const char *name, int version,
                                          struct tidld_error *error)
{
    struct named_call named = {"model.activate", name, version};
    return client_change(client, switch_version, &named, error);
}

const struct tidld_change *tidld_unload(struct tidld *client, const char *name,
                                        struct tidld_error *error)
{
    struct named_call named = {"model.unload", name};
    return client_change(client, switch_version, &named, error);
}

const struct tidld_change *tidld_delete(struct tidld *client, const char *name, int version,
                                        struct tidld_error *error)
{
    struct named_call named = {"model.delete", name, version};
    return client_change(client, switch_version, &named, error);
}

/* A bare rollback that arrived twice would undo itself, so the call says where it starts or ends.
 */
static void *roll_back(struct tidld *client, const void *arguments, struct tidld_error *error)
{
    const char *name = arguments;
    const struct tidld_list *list = tidld_list_models(client, error);
    if (!list)
        return NULL;
    int active = 0, previous = 0;
    for (size_t i = 0; name && i < list->model_count; i++) {
        if (strcmp(list->models[i]->name, name) == 0) {
            active = list->models[i]->active;
            previous = list->models[i]->previous;
        }
    }
    tidld_free(list);
    if (!active && previous)
        return switch_version(client, &(struct named_call){"model.activate", name, previous},
                              error);

    struct call call;
    begin_named(client, &call, "model.rollback", "name", name, 0);
    if (active)
        write_int(&call.request, "from", active);
    return client_ask(client, &call, &change_record, error);
}

const struct tidld_change *tidld_rollback(struct tidld *client, const char *name,
                                          struct tidld_error *error)
{
    return client_change(client, roll_back, name, error);
}
