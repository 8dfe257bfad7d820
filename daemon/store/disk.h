/*
 * The store's folder:
 *
 *     format                  the number of this layout
 *     models/NAME/state       the active, previous and shadow versions, and the latest changes
 *     models/NAME/N/          version N: a package, and `record` with its options and fingerprint
 *     models/NAME/N.gone      version N was deleted, and its number stays taken
 *     damaged/                what failed its checks, for a person to look at
 *
 * Each change takes effect with one rename, of something that is on the disk already. What an
 * interrupted one leaves behind has a hidden name, and goes at the next start.
 *
 * Everything here blocks, and one thread at a time may call it. Reading fails with
 * ERR_INVALID_MODEL for what is damaged, and with another code if a later try could succeed.
 */
#pragma once

#include <stdatomic.h>

#include "daemon/store/change_log.h"
#include "daemon/store/content.h"

enum { DISK_FORMAT = 1 };

struct disk {
    const char *root;
    int lock;
    atomic_int damaged; /* things in damaged/, or that could not be moved there */
};

/* Creates the folder if need be, and keeps other daemons out until disk_close. */
bool disk_open(struct disk *disk, const char *root, struct error *err);
void disk_close(struct disk *disk);

struct version_id {
    const char *name;
    int number;
};

struct disk_model {
    const char *name;
    int *numbers; /* ascending */
    int count;
    int last; /* the highest number ever given */
};

/* Lists every model, and tidies up after interrupted changes. */
bool disk_scan(struct disk *disk, struct pool *pool, struct disk_model **models, size_t *count,
               struct error *err);

/* Version numbers, or 0 for none. */
struct disk_state {
    int active, previous, shadow;
    double shadow_share;
    struct change_log changes;
};

/* A damaged state is set aside, and reads as none. */
bool disk_read_state(struct disk *disk, const char *name, struct disk_state *state,
                     struct error *err);
bool disk_write_state(struct disk *disk, const char *name, const struct disk_state *state,
                      struct error *err);

/*
 * The active version in the state file, or -1 if it cannot be read. It differs from the daemon's
 * when a write failed past its rename, and the disk then refused to take the change back.
 */
int disk_active_number(struct disk *disk, const char *name);

struct disk_record {
    struct fingerprint fingerprint;
    size_t bytes;
};

/* Quick: it does not look at the package. */
bool disk_read_record(struct disk *disk, struct version_id id, struct disk_record *record,
                      struct error *err);

/* Checks the package against its record. */
bool disk_read_version(struct disk *disk, struct pool *pool, struct version_id id,
                       struct content *content, struct error *err);

/* A folder that is in its way is set aside. */
bool disk_write_version(struct disk *disk, struct version_id id, const struct content *content,
                        const struct fingerprint *print, struct error *err);

/* The first number from this one on that no refused load has left a folder under. */
int disk_unused_number(const struct disk *disk, struct version_id first);

/* Takes back a version whose number no client has heard of. */
void disk_withdraw_version(struct disk *disk, struct version_id id);

bool disk_delete_version(struct disk *disk, struct version_id id, struct error *err);

/* Removes the mark that a refused delete may have left. */
bool disk_keep_version(struct disk *disk, struct version_id id, struct error *err);

/* Moves a damaged version to damaged/, and logs why. */
void disk_retire_version(struct disk *disk, struct version_id id, const struct error *why);
