/* What the store's files share. The rest of the daemon uses store.h. */
#pragma once

#include "daemon/store/store.h"

/* These make records that are not in the catalogue yet, on any thread. */
struct model *catalogue_new_model(const char *name);
struct version *catalogue_new_version(const char *name, int number);

static inline struct version_id version_id(const struct version *version)
{
    return (struct version_id){version->name, version->number};
}

/* Even one without versions; NULL if there is none. */
struct model *catalogue_find(const struct store *store, const char *name);

/* The rest change the catalogue, on the loop and between the loader's turns. */
void catalogue_add_model(struct store *store, struct model *model);
void catalogue_add_version(struct store *store, struct model *model, struct version *version);
void catalogue_remove_version(struct store *store, struct model *model, struct version *version);
void catalogue_attach(struct store *store, struct version *version, struct instance *instance,
                      struct description *description);

/*
 * Drops the instances of a model's standby versions, but for the `keep` used last, and those that
 * have had a frame since `busy_since_ns`.
 */
bool catalogue_evict(struct model *model, int keep, uint64_t busy_since_ns);

/* Whether models have taken some of the memory that they should leave to frames. */
bool store_is_overfull(const struct store *store);

/* NULL if models are kept in memory. */
static inline struct disk *change_disk(const struct change *change)
{
    return change->own.store->options.folder ? &change->own.store->disk : NULL;
}

/* Refuses files that cannot fit, before they are copied or read. */
bool change_check_room(struct change *change, size_t bytes, struct error *err);

/*
 * Makes an instance of change->version, unless it has one. `loaded` may be NULL. A load has begun
 * the instance already, to hold the meta that it parsed.
 */
bool change_prepare(struct change *change, const struct content *loaded, struct error *err);

/* Reads the version's files if it was never prepared. False if they cannot be read. */
bool change_find_kind(const struct change *change, const struct version *version,
                      enum prediction_kind *kind);

/* Makes a load's content, in `pool`. Its meta goes, parsed, into the change's new instance. */
bool upload_read(struct change *change, struct pool *pool, struct content *content,
                 struct error *err);

/* The loader's part of a change, which fills in its results and `own`. */
void change_work(struct change *change);
