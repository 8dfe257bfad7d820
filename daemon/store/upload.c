/* From what a load brings to a version's content, so that equal requests give equal content. */
#include "daemon/store/catalogue.h"
#include "engine/verify/verify.h"

/* Ranges from TI's tool come from one picture, and cost points of accuracy. Ours are calibrated. */
static enum content_range resolve_auto(const struct store *store, const struct meta *meta)
{
    if (meta_is_calibrated(meta))
        return CONTENT_STORED;
    const struct backend_capabilities *can = store->options.capabilities;
    return can->frame_range ? CONTENT_FRAME : can->range_history ? CONTENT_HISTORY : CONTENT_STORED;
}

/* This may correct the labels, so it comes before the meta is spelled out. */
static bool verify(struct net_files files, struct instance *instance, struct error *err)
{
    struct pool scratch = {0};
    const struct net *net = net_read(&scratch, files, err);
    bool ok = net && verify_model(&instance->pool, files, net, &instance->meta, err);
    pool_free(&scratch);
    return ok;
}

static bool read_files(const struct upload *upload, struct instance *instance, struct pool *pool,
                       struct content *content, struct error *err)
{
    *content = (struct content){upload->files, .groups = "file"};
    struct buffer text = {0};
    if (upload->read_meta(upload, &instance->pool, &instance->meta, err) &&
        verify(upload->files, instance, err) && meta_format(&instance->meta, &text, err))
        content->meta = (struct bytes){pool_copy(pool, text.data, text.size, err), text.size};
    buffer_free(&text);
    return content->meta.data;
}

/* Of the version that was last active, or else the newest. */
static bool read_stored(struct change *change, struct pool *pool, struct content *content,
                        struct error *err)
{
    struct store *store = change->own.store;
    const struct model *model = store_find(store, change->name, err);
    if (!model)
        return false;
    const struct version *version = model->active     ? model->active
                                    : model->previous ? model->previous
                                                      : store_newest_version(model);
    *content = version->content;
    return (!store->options.folder ||
            disk_read_version(&store->disk, pool, version_id(version), content, err)) &&
           instance_read_meta(change->own.instance, content->meta, err);
}

bool upload_read(struct change *change, struct pool *pool, struct content *content,
                 struct error *err)
{
    const struct upload *upload = change->upload;
    struct instance *instance = change->own.instance;
    const char *groups = NULL;
    if (!(upload->files.net.data ? read_files(upload, instance, pool, content, err)
                                 : read_stored(change, pool, content, err)) ||
        !upload->read_groups(upload, pool, &instance->meta, &groups, err))
        return false;
    if (groups)
        content->groups = groups;
    if (upload->has_range)
        content->range = upload->range;
    if (content->range == CONTENT_AUTO)
        content->range = resolve_auto(change->own.store, &instance->meta);
    return true;
}
