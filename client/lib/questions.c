/* The calls that only ask. */
#include "client/lib/rollout.h"

/* An argument that is NULL or 0 is left out, and the daemon says if it was needed. */
static void begin_named(struct tidld *client, struct client_call *call, const char *method,
                        const char *name_key, const char *name, int version)
{
    client_begin(client, call, method);
    write_text(&call->request, name_key, name);
    if (version)
        write_int(&call->request, "version", version);
}

const struct tidld_info *tidld_get_info(struct tidld *client, struct tidld_error *error)
{
    struct client_call call;
    client_begin(client, &call, "info");
    return client_ask(client, &call, &info_record, error);
}

const struct tidld_list *tidld_list_models(struct tidld *client, struct tidld_error *error)
{
    struct client_call call;
    client_begin(client, &call, "model.list");
    return client_ask(client, &call, &list_record, error);
}

const struct tidld_model *tidld_get_model(struct tidld *client, const char *name, int version,
                                          struct tidld_error *error)
{
    struct client_call call;
    begin_named(client, &call, "model.get", "name", name, version);
    return client_ask(client, &call, &model_record, error);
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
        write_bool(&call.request, "reset", true);
    if (named->flags & TIDLD_STATS_TIMELINE)
        write_bool(&call.request, "timeline", true);
    return client_ask(client, &call, &stats_record, error);
}

const struct tidld_stats *tidld_get_stats(struct tidld *client, const char *model, int version,
                                          unsigned flags, struct tidld_error *error)
{
    struct rollout rollout = {read_stats, &(struct stats_call){model, version, flags}};
    return flags & TIDLD_STATS_RESET ? rollout_run(client, &rollout, error)
                                     : read_stats(client, &rollout, error);
}
