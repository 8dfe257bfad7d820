/* Loading a model. */
#include <string.h>

#include "base/file.h"
#include "client/lib/errors.h"
#include "client/lib/rollout.h"

struct load {
    struct tidld_source source;
    struct bytes net, param, meta;
};

static bool read_package(struct pool *pool, struct load *load, struct error *err)
{
    const char *folder = load->source.package;
    const char *net = pool_printf(pool, err, "%s/net.bin", folder);
    const char *param = pool_printf(pool, err, "%s/param.bin", folder);
    const char *meta = pool_printf(pool, err, "%s/model.json", folder);
    if (!net || !param || !meta || !file_read(pool, net, &load->net, err) ||
        !file_read(pool, param, &load->param, err))
        return false;
    return load->meta.data || !file_exists(meta) || file_read(pool, meta, &load->meta, err);
}

static bool gather(struct pool *pool, struct load *load, struct error *err)
{
    const struct tidld_source *source = &load->source;
    if (!source->name || !source->package == !source->net)
        return fail(err, ERR_INVALID_ARGUMENT,
                    "a load needs a name, and either a package or net and param");
    load->net = (struct bytes){source->net, source->net_size};
    load->param = (struct bytes){source->param, source->param ? source->param_size : 0};
    if (source->meta)
        load->meta = (struct bytes){(const uint8_t *)source->meta, strlen(source->meta)};
    return !source->package || read_package(pool, load, err);
}

static void *send_load(struct tidld *client, const struct rollout *rollout,
                       struct tidld_error *error)
{
    const struct load *load = rollout->arguments;
    struct client_call call;
    client_begin(client, &call, "model.load");
    struct writer *request = &call.request;
    writer_text(request, "name", load->source.name);
    writer_text(request, "range", load->source.range);
    writer_text(request, "groups", load->source.groups);
    writer_text(request, "change_id", rollout->change_id);
    if (load->source.no_activate)
        writer_bool(request, "activate", false);
    if (load->source.force)
        writer_bool(request, "force", true);
    if (load->source.shadow != 0)
        writer_real(request, "shadow", load->source.shadow);
    if (load->meta.data)
        writer_bin_lent(request, "meta", load->meta);
    writer_bin_lent(request, "net", load->net);
    writer_bin_lent(request, "param", load->param);
    return client_ask(client, &call, &record_of_model, error);
}

const struct tidld_model *tidld_load_sized(struct tidld *client, const struct tidld_source *source,
                                           size_t size, struct tidld_error *error)
{
    struct pool pool = {0};
    struct load load = {0};
    struct error err;
    bool ready = client_adopt(&load.source, sizeof load.source, source, size, &err) &&
                 gather(&pool, &load, &err);
    const struct tidld_model *model =
        ready ? rollout_run(client, &(struct rollout){send_load, &load}, error)
              : errors_export(&err, error);
    pool_free(&pool);
    return model;
}
