/*
 * Named models and their versions.
 *
 * The catalogue belongs to the loop, which reads it without locks. Changes take turns: the loader
 * thread does the slow part of one, reading the catalogue but touching nothing in it, and the loop
 * then commits the result in a step that cannot fail. So a failed change changes nothing, and no
 * frame ever waits for a load.
 *
 * A version is a record and its content, on disk or else in memory. Its instance is a cache, kept
 * for the active version and a few recent ones. Calls hold references to instances, so whatever
 * happens to a name, a frame finishes on the version that it began with.
 */
#pragma once

#include "daemon/limits/budget.h"
#include "daemon/store/disk.h"
#include "daemon/store/instance.h"

struct version {
    struct version *next; /* in ascending order */
    char name[MODEL_NAME_MAX + 1];
    int number;
    struct disk_record record;
    struct pool pool; /* holds `content`, which is used only without a disk */
    struct content content;
    struct instance *instance; /* NULL unless it is prepared */
    struct writer description; /* an open map from instance_describe; empty until first prepared */
    uint64_t last_use;
    int references;
    size_t charged; /* to the budget */
};

/* It stays when its last version is deleted, to remember the numbers given. */
struct model {
    struct model *next; /* by name */
    char name[MODEL_NAME_MAX + 1];
    struct version *versions, *active, *previous;
    int last_number;
};

/* Everything here outlives the store. */
struct store_options {
    const char *folder; /* NULL to keep models in memory only */
    const struct limits *limits;
    struct budget *budget;
    struct scheduler *scheduler;
    struct mailbox *mailbox;
};

struct store {
    struct store_options options;
    struct disk disk;
    struct model *models;
    uint64_t stored_bytes;
    uint64_t uses; /* a clock for `last_use` */
    struct worker loader;
    struct job_queue changes; /* that wait for their turn */
    bool changing;
};

/* Blocks: reads the folder and prepares the active versions. */
struct store *store_open(const struct store_options *options, struct error *err);

/* Blocks. Every change must be done, and every reference to an instance released. */
void store_close(struct store *store);

/* Fails with ERR_NOT_FOUND unless the model has a version. */
struct model *store_find(const struct store *store, const char *name, struct error *err);

/* The version with this number, or the active one for 0. Fails with ERR_NOT_FOUND. */
struct version *model_version(const struct model *model, int number, struct error *err);

/* The model must have a version. */
int model_newest_number(const struct model *model);

static inline int version_number(const struct version *version)
{
    return version ? version->number : 0;
}

/* A reference to the instance of a prepared version. */
struct instance *store_acquire(struct store *store, struct version *version);
void store_release(struct instance *instance);

enum change_kind {
    CHANGE_LOAD,
    CHANGE_PREPARE, /* makes version `number` ready without activating it */
    CHANGE_ACTIVATE,
    CHANGE_ROLLBACK, /* from version `number`, or from any for 0 */
    CHANGE_UNLOAD,
    CHANGE_DELETE,
};

/* The caller zeroes it, and lends it with all that it points to until `done`. */
struct change {
    enum change_kind kind;
    const char *name;
    int number;
    bool activate; /* after a load */
    /* Gives a load its content, on the loader's thread, as that can take time. It may run twice. */
    bool (*read_content)(struct change *change, struct content *content, struct error *err);
    void (*done)(struct change *change);

    /* Results, valid within `done`. A version that was loaded or activated is prepared. */
    bool ok;
    struct error error;
    struct model *model;
    struct version *version;

    /* The store's own: what the loader hands to the loop. */
    struct {
        struct job job;
        struct store *store;
        struct model *new_model;
        struct version *new_version, *dropped;
        struct instance *instance;
        struct writer description;
        struct version *active, *previous;
        bool wants_room;
    } own;
};

void store_submit(struct store *store, struct change *change);
