/* The slow part of each change. It runs on the loader's thread, and only reads the catalogue. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/heap.h"
#include "base/text.h"
#include "daemon/store/catalogue.h"

static struct disk_state state_of(const struct model *model)
{
    return (struct disk_state){version_number(model->active), version_number(model->previous),
                               version_number(model->shadow), model->shadow_share, model->changes};
}

/* Stores what `own` says of the model, with this change's id, in one step. */
static bool store_state(struct change *change, struct error *err)
{
    const struct model *model = change->model;
    struct version *active = change->own.active;
    if (change->id)
        change_log_add(
            &change->own.changes,
            (struct logged_change){change_log_id(change->id, change->kind),
                                   change->kind == CHANGE_LOAD ? change->version->number : 0});
    struct disk *disk = change_disk(change);
    if (!disk)
        return true;
    struct disk_state state = {version_number(active), version_number(change->own.previous),
                               version_number(change->own.shadow), change->own.shadow_share,
                               change->own.changes};
    struct error ignored;
    if (active == model->active && change->own.shadow == model->shadow &&
        change->own.shadow_share == model->shadow_share &&
        disk_active_number(disk, model->name) == state.active) {
        /* Only the id is new, which is no reason to fail on a full disk. */
        if (change->id)
            disk_write_state(disk, model->name, &state, &ignored);
        return true;
    }
    if (active && !disk_keep_version(disk, version_id(active), err))
        return false;
    if (disk_write_state(disk, model->name, &state, err))
        return true;
    /* It may have failed after the rename. */
    state = state_of(model);
    disk_write_state(disk, model->name, &state, &ignored);
    return false;
}

/* Makes `version` the active one, or none if it is NULL. */
static bool switch_to(struct change *change, struct version *version, struct error *err)
{
    const struct model *model = change->model;
    if (version != model->active) {
        change->own.active = version;
        change->own.previous = model->active                ? model->active
                               : model->previous == version ? NULL
                                                            : model->previous;
    }
    if (!version || version == model->shadow)
        change->own.shadow = NULL;
    return store_state(change, err);
}

/*
 * A program that expects boxes would read a classifier's answer as having none. After an unload,
 * programs still expect what the last active version gave.
 */
static bool check_kind(struct change *change, struct error *err)
{
    const struct model *model = change->model;
    const struct version *old = model->active ? model->active : model->previous;
    const struct description *new =
        change->own.description ? change->own.description : change->version->description;
    bool serves = !change->keeps_active || change->shadow_share > 0;
    enum prediction_kind kind;
    if (change->force || !serves || !old || old == change->version ||
        !change_find_kind(change, old, &kind) || kind == new->kind)
        return true;
    change->changes_kind = true;
    return fail(
        err, ERR_INVALID_ARGUMENT,
        "version %d of \"%s\" gives %s, and this one gives %s, which its clients may not expect; "
        "use another name, or force the change (--force)",
        old->number, old->name, prediction_kind_name(kind), prediction_kind_name(new->kind));
}

static bool start_shadow(struct change *change, struct error *err)
{
    const struct model *model = change->model;
    if (!model->active)
        return fail(err, ERR_INVALID_ARGUMENT,
                    "\"%s\" has no active version for a shadow to run beside; activate one first",
                    model->name);
    if (change->version == model->active)
        return fail(err, ERR_INVALID_ARGUMENT,
                    "this is version %d of \"%s\", which is active, and cannot be its own shadow; "
                    "give another",
                    model->active->number, model->name);
    change->own.shadow = change->version;
    change->own.shadow_share = change->shadow_share;
    return store_state(change, err);
}

/* Gives a prepared version the part that the change asks for. */
static bool put_to_use(struct change *change, struct error *err)
{
    if (change->shadow_share > 0)
        return start_shadow(change, err);
    return change->keeps_active ? store_state(change, err)
                                : switch_to(change, change->version, err);
}

/* Also finds out whether the change has been made before. */
static void choose_model(struct change *change, struct model *model)
{
    change->model = model;
    change->was_active = change->own.active = model->active;
    change->own.previous = model->previous;
    change->own.shadow = model->shadow;
    change->own.shadow_share = model->shadow_share;
    change->own.changes = model->changes;
    const struct logged_change *earlier =
        change->id ? change_log_find(&model->changes, change_log_id(change->id, change->kind))
                   : NULL;
    change->repeated = earlier;
    if (earlier)
        change->choice = (struct version_choice){earlier->loaded};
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
    struct disk *disk = change_disk(change);
    size_t bytes = content_bytes(content);
    int number = MIN(change->model->last_number, INT_MAX - 1) + 1;
    if (disk)
        number = disk_unused_number(disk, (struct version_id){change->name, number});
    if (number == INT_MAX)
        return fail(err, ERR_TOO_LARGE, "the name has used up its version numbers; choose another");
    struct version *version = catalogue_new_version(change->name, number);
    change->version = change->own.new_version = version;
    if (!check_store_size(store, bytes, err))
        return false;
    version->record = (struct disk_record){*print, bytes};
    if (!disk && !(change_check_room(change, bytes, err) &&
                   content_copy(&version->pool, content, &version->content, err)))
        return false;
    version->charged = sizeof *version + version->pool.size;
    budget_add_model(store->options.budget, version->charged);
    if (!change_prepare(change, content, err) || !check_kind(change, err))
        return false;

    if ((!disk || disk_write_version(disk, version_id(version), content, print, err)) &&
        put_to_use(change, err))
        return true;
    if (disk && disk_active_number(disk, version->name) != number)
        disk_withdraw_version(disk, version_id(version));
    return false;
}

/* Loading a version again repairs its copy on the disk. */
static bool repair(struct change *change, const struct content *content, struct error *err)
{
    const struct version *version = change->version;
    if (!disk_keep_version(change_disk(change), version_id(version), err))
        return false;
    struct pool pool = {0};
    struct content stored;
    bool intact = disk_read_version(change_disk(change), &pool, version_id(version), &stored, err);
    pool_free(&pool);
    return intact || (err->code == ERR_INVALID_MODEL &&
                      disk_write_version(change_disk(change), version_id(version), content,
                                         &version->record.fingerprint, err));
}

static void discard_instance(struct change *change)
{
    struct instance *instance = change->own.instance;
    change->own.instance = NULL;
    if (!instance)
        return;
    instance_clear(instance);
    budget_give_model(change->own.store->options.budget, instance->charged);
    free(instance);
}

static bool load_content(struct change *change, const struct content *content, struct error *err)
{
    struct fingerprint print = content_fingerprint(content);
    struct version *same = change->model->versions;
    while (same && strcmp(same->record.fingerprint.identity, print.identity) != 0)
        same = same->next;
    if (!same)
        return load_new(change, content, &print, err);
    change->version = same;
    if (same->instance)
        discard_instance(change);
    return (!change_disk(change) || repair(change, content, err)) &&
           change_prepare(change, content, err) && check_kind(change, err) &&
           put_to_use(change, err);
}

static bool load(struct change *change, struct error *err)
{
    struct store *store = change->own.store;
    if (!model_name_check(change->name, err))
        return false;
    struct model *model = catalogue_find(store, change->name);
    if (!model)
        model = change->own.new_model = catalogue_new_model(change->name);
    choose_model(change, model);
    if (change->repeated) {
        change->version = store_model_version(model, change->choice, err);
        if (!change->version)
            return fail_within(err,
                               "this load was done before, and its version has been deleted since");
        return change->version->description || change_prepare(change, NULL, err);
    }
    struct pool scratch = {0};
    struct content content;
    change->own.instance = HEAP_NEW(struct instance);
    bool ok = upload_read(change, &scratch, &content, err) && load_content(change, &content, err);
    pool_free(&scratch);
    return ok;
}

static bool roll_back(struct change *change, struct error *err)
{
    const struct model *model = change->model;
    const struct version *from = store_model_version(model, change->choice, err);
    if (version_is_chosen(change->choice) && (!from || from != model->active)) {
        if (from && model->active && from == model->previous)
            return store_state(change, err); /* it has happened already */
        return from &&
               fail(err, ERR_INVALID_ARGUMENT,
                    "version %d of \"%s\" is not the active one; list the models and try again",
                    from->number, model->name);
    }
    change->version = model->previous;
    if (!change->version)
        return fail(err, ERR_NOT_FOUND,
                    "model \"%s\" has no earlier active version to go back to; activate one by its "
                    "number",
                    model->name);
    return change_prepare(change, NULL, err) && switch_to(change, change->version, err);
}

static bool delete_version(struct change *change, struct error *err)
{
    struct version *version = store_model_version(change->model, change->choice, err);
    if (!version) /* a number is never used again, so this is a resent call */
        return change->choice.number && change->choice.number <= change->model->last_number;
    if (version == change->model->active)
        return fail(err, ERR_INVALID_ARGUMENT,
                    "version %d of \"%s\" is active; activate another or unload the model first",
                    version->number, version->name);
    struct disk *disk = change_disk(change);
    const char *id = change->id;
    change->id = NULL; /* it is logged only once the version is gone */
    if (disk && !((disk_active_number(disk, version->name) != version->number ||
                   store_state(change, err)) &&
                  disk_delete_version(disk, version_id(version), err)))
        return false;
    change->own.dropped = version;
    change->id = id;
    store_state(change, err);
    return true;
}

static bool work(struct change *change, struct error *err)
{
    if (change->kind == CHANGE_LOAD)
        return load(change, err);
    struct store *store = change->own.store;
    struct model *model = catalogue_find(store, change->name);
    if (model)
        choose_model(change, model);
    if (change->repeated)
        return true;
    if (!model || change->kind != CHANGE_DELETE)
        model = store_find(store, change->name, err);
    if (!model)
        return false;

    if (change->kind == CHANGE_ROLLBACK)
        return roll_back(change, err);
    if (change->kind == CHANGE_UNLOAD)
        return switch_to(change, NULL, err);
    if (change->kind == CHANGE_DELETE)
        return delete_version(change, err);
    if (change->kind == CHANGE_SHADOW && !version_is_chosen(change->choice)) {
        change->own.shadow = NULL;
        return store_state(change, err);
    }
    change->version = store_model_version(model, change->choice, err);
    return change->version && change_prepare(change, NULL, err) &&
           (change->kind == CHANGE_PREPARE || (check_kind(change, err) && put_to_use(change, err)));
}

static void discard(struct change *change)
{
    struct store *store = change->own.store;
    description_free(change->own.description);
    discard_instance(change);
    if (change->own.new_version)
        store_release_version(store, change->own.new_version);
    free(change->own.new_model);
    change->own.description = NULL;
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
