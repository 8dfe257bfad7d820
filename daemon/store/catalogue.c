#include "daemon/store/catalogue.h"
#include "base/heap.h"

#include <stdlib.h>
#include <string.h>

struct model *catalogue_new_model(const char *name)
{
    struct model *model = HEAP_NEW(struct model);
    snprintf(model->name, sizeof model->name, "%s", name);
    return model;
}

struct version *catalogue_new_version(const char *name, int number)
{
    struct version *version = HEAP_NEW(struct version);
    snprintf(version->name, sizeof version->name, "%s", name);
    version->number = number;
    version->references = 1;
    return version;
}

void store_release_version(struct store *store, struct version *version)
{
    if (--version->references > 0)
        return;
    budget_give_model(store->options.budget, version->charged);
    description_free(version->description);
    free(version->problem);
    pool_free(&version->pool);
    free(version);
}

struct model *catalogue_find(const struct store *store, const char *name)
{
    struct model *model = store->models;
    while (model && strcmp(model->name, name) != 0)
        model = model->next;
    return model;
}

struct model *store_find(const struct store *store, const char *name, struct error *err)
{
    struct model *found = catalogue_find(store, name);
    if (found && found->versions)
        return found;
    struct buffer names = {0};
    for (const struct model *model = store->models; model && names.size < 400; model = model->next)
        if (model->versions)
            buffer_printf(&names, "%s%s", names.size ? ", " : ", or use one of: ", model->name);
    error_set(err, ERR_NOT_FOUND, "there is no model \"%.80s\"; load it%s", name,
              buffer_text(&names));
    buffer_free(&names);
    return NULL;
}

static bool is_chosen(const struct version *version, struct version_choice choice)
{
    return choice.identity ? strncmp(version->record.fingerprint.identity, choice.identity,
                                     strlen(choice.identity)) == 0
                           : version->number == choice.number;
}

struct version *store_model_version(const struct model *model, struct version_choice choice,
                                    struct error *err)
{
    struct version *found = version_is_chosen(choice) ? model->versions : model->active;
    while (version_is_chosen(choice) && found && !is_chosen(found, choice))
        found = found->next;
    if (found)
        return found;

    struct buffer numbers = {0};
    for (const struct version *version = model->versions; version; version = version->next)
        buffer_printf(&numbers, "%s%d", numbers.size ? ", " : "", version->number);
    const char *listed = numbers.size ? buffer_text(&numbers) : "none";
    if (choice.identity)
        error_set(err, ERR_NOT_FOUND,
                  "model \"%s\" has no version with the identity %.12s; load it first", model->name,
                  choice.identity);
    else if (choice.number)
        error_set(err, ERR_NOT_FOUND, "model \"%s\" has no version %d; its versions: %s",
                  model->name, choice.number, listed);
    else
        error_set(err, ERR_NOT_FOUND, "model \"%s\" has no active version; activate one of: %s",
                  model->name, listed);
    buffer_free(&numbers);
    return NULL;
}

struct version *store_version(const struct store *store, const char *name,
                              struct version_choice choice, struct error *err)
{
    const struct model *model = store_find(store, name, err);
    return model ? store_model_version(model, choice, err) : NULL;
}

struct version *store_newest_version(const struct model *model)
{
    struct version *version = model->versions;
    while (version->next)
        version = version->next;
    return version;
}

struct instance *store_acquire(struct store *store, struct version *version)
{
    version->last_use = ++store->uses;
    version->instance->references++;
    return version->instance;
}

static void dispose(struct job *job)
{
    struct instance *instance = CONTAINER_OF(job, struct instance, disposal);
    instance_clear(instance);
    budget_give_model(instance->store->options.budget, instance->charged);
    heap_trim();
}

static void disposed(struct job *job)
{
    struct instance *instance = CONTAINER_OF(job, struct instance, disposal);
    store_release_version(instance->store, instance->version);
    free(instance);
}

void store_release(struct instance *instance)
{
    if (--instance->references > 0)
        return;
    instance->disposal = (struct job){dispose, disposed};
    worker_submit(&instance->store->loader, &instance->disposal);
}

void catalogue_add_model(struct store *store, struct model *model)
{
    struct model **place = &store->models;
    while (*place && strcmp((*place)->name, model->name) < 0)
        place = &(*place)->next;
    model->next = *place;
    *place = model;
}

void catalogue_add_version(struct store *store, struct model *model, struct version *version)
{
    struct version **end = &model->versions;
    while (*end)
        end = &(*end)->next;
    *end = version;
    version->model = model;
    model->last_number = MAX(model->last_number, version->number);
    store->stored_bytes += version->record.bytes;
}

static void drop_instance(struct version *version)
{
    struct instance *instance = version->instance;
    version->instance = NULL;
    if (instance)
        store_release(instance);
}

void catalogue_remove_version(struct store *store, struct model *model, struct version *version)
{
    struct version **place = &model->versions;
    while (*place != version)
        place = &(*place)->next;
    *place = version->next;
    if (model->active == version)
        model->active = NULL;
    if (model->previous == version)
        model->previous = NULL;
    if (model->shadow == version)
        model->shadow = NULL;
    store->stored_bytes -= version->record.bytes;
    drop_instance(version);
    store_release_version(store, version);
}

void catalogue_attach(struct store *store, struct version *version, struct instance *instance,
                      struct description *description)
{
    instance->store = store;
    instance->version = version;
    instance->references = 1;
    version->references++;
    version->instance = instance;
    free(version->problem);
    version->problem = NULL;
    if (description) {
        version->description = description;
        version->charged += description->bytes;
        budget_add_model(store->options.budget, description->bytes);
    }
}

bool catalogue_evict(struct model *model, int keep, uint64_t busy_since_ns)
{
    for (bool evicted = false;; evicted = true) {
        struct version *oldest = NULL;
        int standby = 0;
        for (struct version *version = model->versions; version; version = version->next) {
            if (!version->instance || version == model->active || version == model->shadow ||
                version->last_frame_ns > busy_since_ns)
                continue;
            standby++;
            if (!oldest || version->last_use < oldest->last_use)
                oldest = version;
        }
        if (!oldest || standby <= keep)
            return evicted;
        drop_instance(oldest);
    }
}
