/* The turns that changes take, and the store's start and end. */
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/heap.h"
#include "base/log.h"
#include "daemon/store/catalogue.h"

/* A version that has had a frame this recently stays prepared, whatever --max-standby says. */
static const uint64_t IN_USE_NS = 5 * NS_PER_S;

static void evict_unused(const struct store *store, struct model *model)
{
    uint64_t now_ns = clock_ns();
    catalogue_evict(model, store->options.limits->max_standby, now_ns - MIN(now_ns, IN_USE_NS));
}

void store_tick(struct store *store)
{
    for (struct model *model = store->models; model && !store->changing; model = model->next)
        evict_unused(store, model);
}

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
    if (model->active != change->own.active || model->shadow != change->own.shadow)
        model->shadow_totals = (struct shadow_totals){0};
    if (change->own.shadow && model->shadow != change->own.shadow)
        log_info("model %s: version %d is the shadow", model->name, change->own.shadow->number);
    model->shadow = change->own.shadow;
    model->shadow_share = change->own.shadow_share;
    model->changes = change->own.changes;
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
                 change->version->record.fingerprint.digest);
    }
    if (change->own.instance)
        catalogue_attach(store, change->version, change->own.instance, change->own.description);
    apply_switch(store, change);
    if (change->version)
        change->version->last_use = ++store->uses;
    if (change->kind == CHANGE_UNLOAD && !change->repeated)
        catalogue_evict(change->model, 0, UINT64_MAX);
    if (change->own.dropped)
        log_info("model %s: deleted version %d", change->name, change->own.dropped->number);
}

static void finish(struct job *job)
{
    struct change *change = change_of(job);
    struct store *store = change->own.store;
    struct model *model = change->ok ? change->model : NULL;
    change->done(change);
    /* Only now, so that the caller could take a reference to the version that it asked for. */
    if (model)
        evict_unused(store, model);
    /* A switch may have counted on the memory of the version that it left. */
    if (model && model->previous && store_is_overfull(store))
        catalogue_evict(model, 0, UINT64_MAX);
    start_next(store);
}

static bool make_room(struct store *store)
{
    bool evicted = false;
    for (struct model *model = store->models; model; model = model->next)
        evicted |= catalogue_evict(model, 0, UINT64_MAX);
    return evicted;
}

static void trim(struct job *job)
{
    (void)job;
    heap_trim();
}

static void note_problem(struct version *version, const struct error *error)
{
    free(version->problem);
    version->problem = strdup(error->message);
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
    else if (change->kind == CHANGE_PREPARE && change->version)
        note_problem(change->version, &change->error);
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
                            const struct disk_state *state, struct error *err)
{
    struct version *version = catalogue_new_version(model->name, number);
    if (!disk_read_record(&store->disk, version_id(version), &version->record, err)) {
        if (err->code == ERR_INVALID_MODEL)
            disk_retire_version(&store->disk, version_id(version), err);
        store_release_version(store, version);
        return err->code == ERR_INVALID_MODEL;
    }
    catalogue_add_version(store, model, version);
    if (number == state->active)
        model->active = version;
    else if (number == state->previous)
        model->previous = version;
    if (number == state->shadow && number != state->active)
        model->shadow = version;
    return true;
}

static void report_restored(struct change *change)
{
    if (!change->ok)
        log_error("model %s: version %d cannot run: %s", change->name, change->choice.number,
                  change->error.message);
    else if (change->version == change->model->active)
        log_info("model %s: version %d is active", change->name, change->choice.number);
}

/* The loader has no thread yet, so this is over when it returns. */
static void prepare_restored(struct store *store, const struct model *model, int number)
{
    struct change change = {CHANGE_PREPARE, model->name, {number}, .done = report_restored};
    if (number)
        store_submit(store, &change);
}

static bool restore_model(struct store *store, const struct disk_model *found, struct error *err)
{
    struct model *model = catalogue_new_model(found->name);
    catalogue_add_model(store, model);
    model->last_number = found->last;
    struct disk_state state;
    if (!disk_read_state(&store->disk, model->name, &state, err))
        return false;
    model->last_number = MAX(model->last_number, MAX(state.active, state.previous));
    for (int i = 0; i < found->count; i++)
        if (!restore_version(store, model, found->numbers[i], &state, err))
            return false;
    model->shadow_share = state.shadow_share;
    model->changes = state.changes;
    prepare_restored(store, model, state.active);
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
    /* Last, so that no shadow takes the memory of an active version. */
    for (const struct model *model = store->models; ok && model; model = model->next)
        prepare_restored(store, model, version_number(model->shadow));
    pool_free(&pool);
    return ok;
}

struct store *store_open(const struct store_options *options, struct error *err)
{
    struct store *store = HEAP_NEW(struct store);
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
