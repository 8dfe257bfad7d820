/* Loading a model. */
#include <string.h>

#include "base/file.h"
#include "base/json.h"
#include "base/text.h"
#include "client/lib/client.h"
#include "client/lib/errors.h"
#include "proto/json/json.h"

struct load {
    struct tidld_source source;
    struct bytes net, param;
    json_t *meta;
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
    if (load->source.meta || !file_exists(meta))
        return true;
    load->source.meta = text_read_file(pool, meta, err);
    return load->source.meta;
}

static bool gather(struct pool *pool, struct load *load, struct error *err)
{
    const struct tidld_source *source = &load->source;
    if (!source->name || !source->package == !source->net)
        return fail(err, ERR_INVALID_ARGUMENT,
                    "a load needs a name, and either a package or net and param");
    load->net = (struct bytes){source->net, source->net_size};
    load->param = (struct bytes){source->param, source->param ? source->param_size : 0};
    if (source->package && !read_package(pool, load, err))
        return false;
    if (!source->meta)
        return true;
    json_error_t fault;
    load->meta = json_loads(source->meta, 0, &fault);
    return load->meta ||
           fail(err, ERR_INVALID_MODEL, "model.json, line %d: %s", fault.line, fault.text);
}

static void *send_load(struct tidld *client, const void *arguments, struct tidld_error *error)
{
    const struct load *load = arguments;
    struct call call;
    client_begin(client, &call, "model.load");
    struct writer *request = &call.request;
    write_text(request, "name", load->source.name);
    write_text(request, "range", load->source.range);
    write_text(request, "groups", load->source.groups);
    write_bool(request, "activate", !load->source.no_activate);
    if (load->meta)
        write_json(request, "meta", load->meta, false);
    write_bin_lent(request, "net", load->net);
    write_bin_lent(request, "param", load->param);
    return client_ask(client, &call, &model_record, error);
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
        ready ? client_change(client, send_load, &load, error) : export_error(&err, error);
    json_decref(load.meta);
    pool_free(&pool);
    return model;
}
