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
#include "daemon/store/description.h"
#include "daemon/store/disk.h"
#include "engine/postprocess/agreement.h"

struct version {
    struct version *next; /* in ascending order */
    char name[MODEL_NAME_MAX + 1];
    struct model *model; /* once it is in the catalogue */
    int number;
    struct disk_record record;
    struct pool pool; /* holds `content`, which is used only without a disk */
    struct content content;
    struct instance *instance;       /* NULL unless it is prepared */
    struct description *description; /* NULL until it is first prepared, and then immutable */
    char *problem;                   /* from malloc: why it could not be prepared; or NULL */
    uint64_t last_use, last_frame_ns;
    int references;
    size_t charged; /* to the budget */
};

/* Sums over the frames that both the active version and the shadow have run. */
struct shadow_totals {
    uint64_t frames, failed, run_ns, active_run_ns;
    struct agreement agreement;
    double wait; /* falls by the share with each live frame, and the shadow runs one at 0 */
};

/* It stays when its last version is deleted, to remember the numbers given. */
struct model {
    struct model *next; /* by name */
    char name[MODEL_NAME_MAX + 1];
    struct version *versions, *active, *previous, *shadow;
    int last_number;
    double shadow_share;
    struct shadow_totals shadow_totals; /* the loop's alone; zeroed when either version changes */
    struct change_log changes;
};

/* Everything here outlives the store. */
struct store_options {
    const char *folder; /* NULL to keep models in memory only */
    const struct limits *limits;
    struct budget *budget;
    struct scheduler *scheduler;
    struct mailbox *mailbox;
    const struct backend_capabilities *capabilities;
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

/* A version as a caller names it. With neither field it is the active one. */
struct version_choice {
    int number;
    const char *identity; /* its first digits, in lower case */
};

static inline bool version_is_chosen(struct version_choice choice)
{
    return choice.number || choice.identity;
}

/* Fails with ERR_NOT_FOUND. */
struct version *store_model_version(const struct model *model, struct version_choice choice,
                                    struct error *err);

/* The same from a model's name. */
struct version *store_version(const struct store *store, const char *name,
                              struct version_choice choice, struct error *err);

/* The model must have a version. */
struct version *store_newest_version(const struct model *model);

/* Gives up a reference that was taken by counting `references` up. */
void store_release_version(struct store *store, struct version *version);

static inline int version_number(const struct version *version)
{
    return version ? version->number : 0;
}

/* A reference to the instance of a prepared version. */
struct instance *store_acquire(struct store *store, struct version *version);
void store_release(struct instance *instance);

/* Frees the standby versions past --max-standby that frames have stopped coming for. */
void store_tick(struct store *store);

/* Stored change ids depend on these values. */
enum change_kind {
    CHANGE_LOAD,
    CHANGE_PREPARE, /* makes the version ready without activating it */
    CHANGE_ACTIVATE,
    CHANGE_ROLLBACK, /* from the version, or from any if none is chosen */
    CHANGE_UNLOAD,
    CHANGE_DELETE,
    CHANGE_SHADOW, /* ends the shadow if no version is chosen */
};

/* What a load brings. Its functions run on the loader's thread, as they take time, and may run
 * twice. */
struct upload {
    struct net_files files; /* without them, those of the version last active are loaded again */
    enum content_range range;
    bool has_range;
    bool (*read_meta)(const struct upload *upload, struct pool *pool, struct meta *meta,
                      struct error *err);
    /* Gives the groups for groups_parse, spelled in one way; or NULL if the load names none. */
    bool (*read_groups)(const struct upload *upload, struct pool *pool, const struct meta *meta,
                        const char **groups, struct error *err);
};

/* The caller zeroes it, and lends it with all that it points to until `done`. */
struct change {
    enum change_kind kind;
    const char *name;
    struct version_choice choice;
    const char *id; /* the client's, with which the change takes effect once; may be NULL */
    const struct upload *upload;
    bool keeps_active;   /* a load does not activate */
    double shadow_share; /* above 0, the version becomes the shadow */
    bool force;          /* the kind of result may change */
    void (*done)(struct change *change);

    /* Results, valid within `done`. A version that was loaded or activated is prepared. */
    bool ok;
    struct error error;
    struct model *model;
    struct version *version;
    struct version *was_active;
    bool repeated, changes_kind;

    /* The store's own: what the loader hands to the loop. */
    struct {
        struct job job;
        struct store *store;
        struct model *new_model;
        struct version *new_version, *dropped;
        struct instance *instance;
        struct description *description;
        struct version *active, *previous, *shadow;
        double shadow_share;
        struct change_log changes;
        bool wants_room;
    } own;
};

void store_submit(struct store *store, struct change *change);
