/* The turns that changes take, and the store's start and end. */
#include <stdlib.h>

#include "base/log.h"
#include "daemon/store/catalogue.h"

static struct change *change_of(struct job *job)
{
    return CONTAINER_OF(job, struct change, own.job);
}

static void start_next(struct store *store)
{
    struct job *next = job_queue_pop(&store->changes);
    store->changing = next != NULL;
    if (next)
        worker_submit(&store->loader, next);
}

static void apply_switch(struct store *store, struct change *change)
{
    struct model *model = change->model;
    if (model->active == change->own.active)
        return;
    if (model->active)
        model->active->last_use = ++store->uses; /* so that a rollback finds it prepared */
    model->active = change->own.active;
    model->previous = change->own.previous;
    if (model->active)
        log_info("model %s: version %d is active", model->name, model->active->number);
    else
        log_info("model %s: unloaded", model->name);
}

static void apply(struct store *store, struct change *change)
{
    if (change->own.new_model)
        catalogue_add_model(store, change->model);
    if (change->own.new_version) {
        catalogue_add_version(store, change->model, change->version);
        log_info("model %s: loaded version %d, digest %.12s", change->name, change->version->number,
                 change->version->record.print.digest);
    }
    if (change->own.instance)
        catalogue_attach(store, change->version, change->own.instance, &change->own.description);
    apply_switch(store, change);
    if (change->version)
        change->version->last_use = ++store->uses;
    if (change->kind == CHANGE_UNLOAD)
        catalogue_evict(change->model, 0);
    if (change->own.dropped)
        log_info("model %s: deleted version %d", change->name, change->number);
}

static void finish(struct job *job)
{
    struct change *change = change_of(job);
    struct store *store = change->own.store;
    struct model *model = change->ok ? change->model : NULL;
    change->done(change);
    /* Only now, so that the caller could take a reference to the version that it asked for. */
    if (model)
        catalogue_evict(model, store->options.limits->max_standby);
    start_next(store);
}

static bool make_room(struct store *store)
{
    bool evicted = false;
    for (struct model *model = store->models; model; model = model->next)
        evicted |= catalogue_evict(model, 0);
    return evicted;
}

static void trim(struct job *job)
{
    (void)job;
    memory_trim();
}

static void commit(struct job *job)
{
    struct change *change = change_of(job);
    struct store *store = change->own.store;
    /* The loader takes jobs in order, so it frees what is dropped here before the change's next. */
    if (change->own.wants_room && make_room(store)) {
        worker_submit(&store->loader, job);
        return;
    }
    if (change->ok)
        apply(store, change);
    if (change->own.dropped)
        catalogue_remove_version(store, change->model, change->own.dropped);
    if (change->kind == CHANGE_UNLOAD || change->kind == CHANGE_DELETE) {
        *job = (struct job){trim, finish};
        worker_submit(&store->loader, job);
    } else {
        finish(job);
    }
}

static void work(struct job *job)
{
    change_work(change_of(job));
}

void store_submit(struct store *store, struct change *change)
{
    change->own.store = store;
    change->own.job = (struct job){work, commit};
    job_queue_push(&store->changes, &change->own.job);
    if (!store->changing)
        start_next(store);
}

static bool restore_version(struct store *store, struct model *model, int number,
                            struct disk_state state, struct error *err)
{
    struct version *version = version_create(model->name, number, err);
    if (!version)
        return false;
    if (!disk_read_record(&store->disk, version_id(version), &version->record, err)) {
        if (err->code == ERR_INVALID_MODEL)
            disk_retire_version(&store->disk, version_id(version), err);
        version_release(store, version);
        return err->code == ERR_INVALID_MODEL;
    }
    catalogue_add_version(store, model, version);
    if (number == state.active)
        model->active = version;
    else if (number == state.previous)
        model->previous = version;
    return true;
}

static void report_restored(struct change *change)
{
    if (change->ok)
        log_info("model %s: version %d is active", change->name, change->number);
    else
        log_error("model %s: version %d cannot run: %s", change->name, change->number,
                  change->error.message);
}

static bool restore_model(struct store *store, const struct disk_model *found, struct error *err)
{
    struct model *model = model_create(found->name, err);
    if (!model)
        return false;
    catalogue_add_model(store, model);
    model->last_number = found->last;
    struct disk_state state;
    if (!disk_read_state(&store->disk, model->name, &state, err))
        return false;
    model->last_number = MAX(model->last_number, MAX(state.active, state.previous));
    for (int i = 0; i < found->count; i++)
        if (!restore_version(store, model, found->numbers[i], state, err))
            return false;

    /* The loader has no thread yet, so this is over when it returns. */
    struct change change = {CHANGE_PREPARE, model->name, state.active, .done = report_restored};
    if (state.active)
        store_submit(store, &change);
    return true;
}

static bool restore(struct store *store, struct error *err)
{
    struct pool pool = {0};
    struct disk_model *models;
    size_t count;
    bool ok = disk_scan(&store->disk, &pool, &models, &count, err);
    for (size_t i = 0; ok && i < count; i++)
        ok = restore_model(store, &models[i], err);
    pool_free(&pool);
    return ok;
}

struct store *store_open(const struct store_options *options, struct error *err)
{
    struct store *store = calloc(1, sizeof *store);
    if (!store) {
        error_no_memory(err, sizeof *store);
        return NULL;
    }
    store->options = *options;
    if (options->folder && !disk_open(&store->disk, options->folder, err)) {
        free(store);
        return NULL;
    }
    struct worker_options loader = {"loader", .threads = 1, .background = true};
    if ((!options->folder || restore(store, err)) &&
        worker_start(&store->loader, options->mailbox, loader, err))
        return store;
    store_close(store);
    return NULL;
}

void store_close(struct store *store)
{
    worker_stop(&store->loader);
    while (store->models) {
        struct model *model = store->models;
        while (model->versions)
            catalogue_remove_version(store, model, model->versions);
        store->models = model->next;
        free(model);
    }
    if (store->options.folder)
        disk_close(&store->disk);
    free(store);
}
