/* The slow part of each change. It runs on the loader's thread, and only reads the catalogue. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "daemon/store/catalogue.h"

/* Models leave this share of the budget to frames. */
enum { FRAME_RESERVE_DIVISOR = 8 };

static struct disk *disk_of(const struct change *change)
{
    return change->own.store->options.folder ? &change->own.store->disk : NULL;
}

static size_t room_for_models(const struct budget *budget)
{
    size_t left = budget_left(budget), reserve = budget->limit / FRAME_RESERVE_DIVISOR;
    return left - MIN(left, reserve);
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

/* Refuses files that cannot fit, before they are copied or read. */
static bool check_room_for_files(struct change *change, size_t bytes, struct error *err)
{
    const struct store_options *options = &change->own.store->options;
    size_t room = room_for_models(options->budget);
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
    if (!disk_of(change)) {
        instance->content = version->content;
        return true;
    }
    if (!check_room_for_files(change, version->record.bytes, err))
        return false;
    if (loaded)
        return content_copy(&instance->pool, loaded, &instance->content, err);
    if (disk_read_version(disk_of(change), &instance->pool, version_id(version), &instance->content,
                          err))
        return true;
    if (err->code != ERR_INVALID_MODEL)
        return false;
    disk_retire_version(disk_of(change), version_id(version), err);
    change->own.dropped = version;
    return fail(
        err, ERR_INVALID_MODEL,
        "version %d of \"%s\" is damaged in the store and was set aside (%s); load it again",
        version->number, version->name, err->message);
}

/* Makes an instance of change->version, unless it has one. `loaded` may be NULL. */
static bool prepare(struct change *change, const struct content *loaded, struct error *err)
{
    const struct store_options *options = &change->own.store->options;
    if (change->version->instance)
        return true;
    struct instance *instance = change->own.instance = instance_create(err);
    if (!instance || !fetch_content(change, loaded, err))
        return false;

    size_t room = room_for_models(options->budget);
    bool out_of_room;
    if (!instance_prepare(instance, options->scheduler, options->limits,
                          MIN(room, options->limits->max_model_memory), &out_of_room, err))
        return out_of_room && fail_for_memory(change, room, err);
    instance->charged = instance_bytes(instance);
    budget_add(options->budget, instance->charged);

    if (change->version->description.out.size)
        return true;
    write_map(&change->own.description, NULL);
    return instance_describe(instance, &change->own.description, err);
}

static struct disk_state state_of(const struct version *active, const struct version *previous)
{
    return (struct disk_state){version_number(active), version_number(previous)};
}

/* Makes `version` the active one, or none if it is NULL. */
static bool switch_to(struct change *change, struct version *version, struct error *err)
{
    const struct model *model = change->model;
    bool same = version == model->active;
    if (!same) {
        change->own.active = version;
        change->own.previous = model->active                ? model->active
                               : model->previous == version ? NULL
                                                            : model->previous;
    }
    struct disk *disk = disk_of(change);
    if (!disk || (same && disk_active_number(disk, model->name) == version_number(version)))
        return true;
    if (version && !disk_keep_version(disk, version_id(version), err))
        return false;
    if (disk_write_state(disk, model->name, state_of(version, change->own.previous), err))
        return true;
    /* It may have failed after the rename. */
    struct error ignored;
    disk_write_state(disk, model->name, state_of(model->active, model->previous), &ignored);
    return false;
}

static void choose_model(struct change *change, struct model *model)
{
    change->model = model;
    change->own.active = model->active;
    change->own.previous = model->previous;
}

static bool check_store_size(const struct store *store, size_t bytes, struct error *err)
{
    size_t limit = store->options.limits->max_store;
    if (store->stored_bytes + bytes <= limit)
        return true;
    return fail(err, ERR_TOO_LARGE,
                "the model has %s, and the store holds %s of at most %s; delete a version or raise "
                "--max-store",
                text_of_size(bytes).text, text_of_size(store->stored_bytes).text,
                text_of_size(limit).text);
}

static bool load_new(struct change *change, const struct content *content,
                     const struct fingerprint *print, struct error *err)
{
    struct store *store = change->own.store;
    struct disk *disk = disk_of(change);
    size_t bytes = content_bytes(content);
    int number = MIN(change->model->last_number, INT_MAX - 1) + 1;
    if (disk)
        number = disk_unused_number(disk, (struct version_id){change->name, number});
    if (number == INT_MAX)
        return fail(err, ERR_TOO_LARGE, "the name has used up its version numbers; choose another");
    struct version *version = version_create(change->name, number, err);
    change->version = change->own.new_version = version;
    if (!version || !check_store_size(store, bytes, err))
        return false;
    version->record = (struct disk_record){*print, bytes};
    if (!disk && !(check_room_for_files(change, bytes, err) &&
                   content_copy(&version->pool, content, &version->content, err)))
        return false;
    version->charged = sizeof *version + version->pool.size;
    budget_add(store->options.budget, version->charged);
    if (!prepare(change, content, err))
        return false;

    if ((!disk || disk_write_version(disk, version_id(version), content, print, err)) &&
        (!change->activate || switch_to(change, version, err)))
        return true;
    if (disk && disk_active_number(disk, version->name) != number)
        disk_withdraw_version(disk, version_id(version));
    return false;
}

/* Loading a version again mends its copy on the disk. */
static bool mend(struct change *change, const struct content *content, struct error *err)
{
    const struct version *version = change->version;
    if (!disk_keep_version(disk_of(change), version_id(version), err))
        return false;
    struct pool pool = {0};
    struct content stored;
    bool intact = disk_read_version(disk_of(change), &pool, version_id(version), &stored, err);
    pool_free(&pool);
    return intact || (err->code == ERR_INVALID_MODEL &&
                      disk_write_version(disk_of(change), version_id(version), content,
                                         &version->record.print, err));
}

static bool load(struct change *change, struct error *err)
{
    struct content content;
    if (!model_name_check(change->name, err) || !change->read_content(change, &content, err))
        return false;
    struct model *model = catalogue_find(change->own.store, change->name);
    if (!model)
        model = change->own.new_model = model_create(change->name, err);
    if (!model)
        return false;
    choose_model(change, model);

    struct fingerprint print = content_fingerprint(&content);
    struct version *same = model->versions;
    while (same && strcmp(same->record.print.identity, print.identity) != 0)
        same = same->next;
    if (!same)
        return load_new(change, &content, &print, err);
    change->version = same;
    return (!disk_of(change) || mend(change, &content, err)) && prepare(change, &content, err) &&
           (!change->activate || switch_to(change, same, err));
}

static bool roll_back(struct change *change, struct error *err)
{
    const struct model *model = change->model;
    int from = change->number;
    if (from && from != version_number(model->active)) {
        if (model->active && from == version_number(model->previous))
            return true; /* a resent call */
        return fail(err, ERR_INVALID_ARGUMENT,
                    "version %d of \"%s\" is not the active one; list the models and try again",
                    from, model->name);
    }
    change->version = model->previous;
    if (!change->version)
        return fail(err, ERR_NOT_FOUND,
                    "model \"%s\" has no earlier active version to go back to; activate one by its "
                    "number",
                    model->name);
    return prepare(change, NULL, err) && switch_to(change, change->version, err);
}

static bool delete_version(struct change *change, struct error *err)
{
    struct version *version = model_version(change->model, change->number, err);
    if (!version)
        return change->number <= change->model->last_number; /* a resent call */
    if (version == change->model->active)
        return fail(err, ERR_INVALID_ARGUMENT,
                    "version %d of \"%s\" is active; activate another or unload the model first",
                    version->number, version->name);
    struct disk *disk = disk_of(change);
    if (disk && disk_active_number(disk, version->name) == version->number &&
        !switch_to(change, change->model->active, err))
        return false;
    if (disk && !disk_delete_version(disk, version_id(version), err))
        return false;
    change->own.dropped = version;
    return true;
}

static bool work(struct change *change, struct error *err)
{
    if (change->kind == CHANGE_LOAD)
        return load(change, err);
    struct store *store = change->own.store;
    struct model *model = catalogue_find(store, change->name);
    if (!model || change->kind != CHANGE_DELETE)
        model = store_find(store, change->name, err);
    if (!model)
        return false;
    choose_model(change, model);

    switch (change->kind) {
    case CHANGE_ROLLBACK:
        return roll_back(change, err);
    case CHANGE_UNLOAD:
        return switch_to(change, NULL, err);
    case CHANGE_DELETE:
        return delete_version(change, err);
    default:
        change->version = model_version(model, change->number, err);
        return change->version && prepare(change, NULL, err) &&
               (change->kind == CHANGE_PREPARE || switch_to(change, change->version, err));
    }
}

static void discard(struct change *change)
{
    struct store *store = change->own.store;
    writer_free(&change->own.description);
    if (change->own.instance) {
        instance_clear(change->own.instance);
        budget_give(store->options.budget, change->own.instance->charged);
        free(change->own.instance);
    }
    if (change->own.new_version)
        version_release(store, change->own.new_version);
    free(change->own.new_model);
    change->own.instance = NULL;
    change->own.new_version = NULL;
    change->own.new_model = NULL;
}

void change_work(struct change *change)
{
    change->own.wants_room = false;
    change->ok = work(change, &change->error);
    if (!change->ok)
        discard(change);
}
