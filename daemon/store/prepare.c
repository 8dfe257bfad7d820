/* Making a version's instance within the memory that models may take. On the loader's thread. */
#include "base/heap.h"
#include "base/text.h"
#include "daemon/store/catalogue.h"
#include "engine/postprocess/model_outputs.h"

/* Models leave this share of the budget to frames. */
enum { FRAME_RESERVE_DIVISOR = 8 };

bool store_is_overfull(const struct store *store)
{
    const struct budget *budget = store->options.budget;
    return budget->models > budget->limit - budget->limit / FRAME_RESERVE_DIVISOR;
}

/*
 * A version that was once loaded must run again after a restart, in whatever order models are
 * prepared, and after a rollback. So it may use half of the frames' reserve, and the memory of the
 * version whose place it takes.
 */
static size_t room_for_model(const struct change *change)
{
    const struct budget *budget = change->own.store->options.budget;
    uint64_t reserve = budget->limit / FRAME_RESERVE_DIVISOR, most = budget->limit - reserve;
    if (change->own.new_version)
        return (size_t)(most - MIN(budget->used, most));
    const struct version *active = change->model->active;
    bool switches = change->kind == CHANGE_ROLLBACK || change->kind == CHANGE_ACTIVATE ||
                    (change->kind == CHANGE_LOAD && !change->keeps_active);
    if (switches || change->version == active)
        most += reserve / 2;
    if (switches && active && active->instance)
        most += active->instance->charged;
    return (size_t)MIN(most - MIN(budget->models, most), budget->limit);
}

/* Puts the limit that a model ran into after the cause, which is in `err`. */
static bool fail_for_memory(struct change *change, size_t room, struct error *err)
{
    const struct limits *limits = change->own.store->options.limits;
    if (limits->max_model_memory <= room)
        return fail(
            err, ERR_TOO_LARGE,
            "the model does not fit the %s that one may take (%s); raise --max-model-memory",
            text_of_size(limits->max_model_memory).text, err->message);
    change->own.wants_room = true;
    return fail(err, ERR_TOO_LARGE,
                "the model does not fit the %s left for models of the daemon's %s (%s); unload or "
                "delete another, or raise --max-memory",
                text_of_size(room).text, text_of_size(limits->max_memory).text, err->message);
}

bool change_check_room(struct change *change, size_t bytes, struct error *err)
{
    const struct store_options *options = &change->own.store->options;
    size_t room = room_for_model(change);
    if (bytes < MIN(room, options->limits->max_model_memory))
        return true;
    error_set(err, ERR_TOO_LARGE, "its files alone take %s", text_of_size(bytes).text);
    return fail_for_memory(change, room, err);
}

/* Gives the new instance its content: from the version, else from the load, else from the disk. */
static bool fetch_content(struct change *change, const struct content *loaded, struct error *err)
{
    struct instance *instance = change->own.instance;
    struct version *version = change->version;
    if (!change_disk(change)) {
        instance->content = version->content;
        return true;
    }
    if (!change_check_room(change, version->record.bytes, err))
        return false;
    if (loaded)
        return content_copy(&instance->pool, loaded, &instance->content, err);
    if (disk_read_version(change_disk(change), &instance->pool, version_id(version),
                          &instance->content, err))
        return true;
    if (err->code != ERR_INVALID_MODEL)
        return false;
    disk_retire_version(change_disk(change), version_id(version), err);
    change->own.dropped = version;
    return fail(
        err, ERR_INVALID_MODEL,
        "version %d of \"%s\" is damaged in the store and was set aside (%s); load it again",
        version->number, version->name, err->message);
}

bool change_prepare(struct change *change, const struct content *loaded, struct error *err)
{
    const struct store_options *options = &change->own.store->options;
    if (change->version->instance)
        return true;
    if (!change->own.instance)
        change->own.instance = HEAP_NEW(struct instance);
    struct instance *instance = change->own.instance;
    if (!fetch_content(change, loaded, err) ||
        (!loaded && !instance_read_meta(instance, instance->content.meta, err)))
        return false;

    size_t room = room_for_model(change);
    bool out_of_room;
    if (!instance_prepare(instance, options->scheduler, options->limits,
                          MIN(room, options->limits->max_model_memory), &out_of_room, err))
        return out_of_room && fail_for_memory(change, room, err);
    instance->charged = instance_bytes(instance);
    budget_add_model(options->budget, instance->charged);

    if (!change->version->description)
        change->own.description = description_create(instance, err);
    return change->version->description || change->own.description;
}

static bool read_kind(struct pool *pool, const struct content *content, enum prediction_kind *kind,
                      struct error *err)
{
    struct meta meta;
    struct net *net = net_read_graph(pool, content->files.net, err);
    if (!net || !meta_parse_stored(pool, content->meta, &meta, err) || !meta_check(&meta, net, err))
        return false;
    struct frame_output items[NET_MAX_PORTS];
    struct frame_outputs outputs = model_outputs_describe(net, &meta, items);
    return instance_find_kind(pool, outputs, &meta, kind, err);
}

bool change_find_kind(const struct change *change, const struct version *version,
                      enum prediction_kind *kind)
{
    if (version->description) {
        *kind = version->description->kind;
        return true;
    }
    struct pool pool = {0};
    struct content content = version->content;
    struct disk *disk = change_disk(change);
    struct error ignored;
    bool ok = (!disk || disk_read_version(disk, &pool, version_id(version), &content, &ignored)) &&
              read_kind(&pool, &content, kind, &ignored);
    pool_free(&pool);
    return ok;
}
