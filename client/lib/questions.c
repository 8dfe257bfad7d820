/* The calls that only ask. */
#include "client/lib/rollout.h"

/* An argument that is NULL or 0 is left out, and the daemon says if it was needed. */
static void begin_named(struct tidld *client, struct client_call *call, const char *method,
                        const char *name_key, const char *name, int version)
{
    client_begin(client, call, method);
    writer_text(&call->request, name_key, name);
    if (version)
        writer_int(&call->request, "version", version);
}

const struct tidld_info *tidld_get_info(struct tidld *client, struct tidld_error *error)
{
    struct client_call call;
    client_begin(client, &call, "info");
    return client_ask(client, &call, &record_of_info, error);
}

const struct tidld_list *tidld_list_models(struct tidld *client, struct tidld_error *error)
{
    struct client_call call;
    client_begin(client, &call, "model.list");
    return client_ask(client, &call, &record_of_list, error);
}

const struct tidld_model *tidld_get_model(struct tidld *client, const char *name, int version,
                                          struct tidld_error *error)
{
    struct client_call call;
    begin_named(client, &call, "model.get", "name", name, version);
    return client_ask(client, &call, &record_of_model, error);
}

struct stats_call {
    const char *name;
    int version;
    unsigned flags;
};

static void *read_stats(struct tidld *client, const struct rollout *rollout,
                        struct tidld_error *error)
{
    const struct stats_call *named = rollout->arguments;
    struct client_call call;
    begin_named(client, &call, "stats", "model", named->name, named->version);
    if (named->flags & TIDLD_STATS_RESET)
        writer_bool(&call.request, "reset", true);
    if (named->flags & TIDLD_STATS_TIMELINE)
        writer_bool(&call.request, "timeline", true);
    return client_ask(client, &call, &record_of_stats, error);
}

const struct tidld_stats *tidld_get_stats(struct tidld *client, const char *model, int version,
                                          unsigned flags, struct tidld_error *error)
{
    struct rollout rollout = {read_stats, &(struct stats_call){model, version, flags}};
    return flags & TIDLD_STATS_RESET ? rollout_run(client, &rollout, error)
                                     : read_stats(client, &rollout, error);
}
