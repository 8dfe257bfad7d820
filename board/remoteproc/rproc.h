/* A remote processor as Linux shows it in /sys/class/remoteproc. */
#pragma once

#include "base/pool.h"
#include "board/remoteproc/sysfs.h"

struct rproc {
    const char *root; /* "" on a board */
    const char *path; /* ROOT/sys/class/remoteproc/remoteprocN, where N may change with each boot */
    char name[64];
};

struct rproc_list {
    struct rproc *items; /* ordered by name */
    size_t count;
};

enum rproc_state { RPROC_OFFLINE, RPROC_RUNNING, RPROC_CRASHED, RPROC_SUSPENDED, RPROC_UNKNOWN };

/* The list is empty if the kernel has no remoteproc. */
bool rproc_list(struct pool *pool, const char *root, struct rproc_list *list, struct error *err);

/* The first match of a shell pattern below its virtio device. */
bool rproc_find_on_bus(const struct rproc *rproc, const char *pattern, struct sysfs_path *found);

enum rproc_state rproc_state(const struct rproc *rproc);

/* Crashed or not, and however often it was started. Waiting for firmware that is still booting may
 * add 5 s to the deadline. After ERR_DEADLINE_EXCEEDED, trying for longer may help. */
bool rproc_stop(const struct rproc *rproc, uint64_t deadline_ns, struct error *err);

/* Boots an offline processor from a file in /lib/firmware. */
bool rproc_start(const struct rproc *rproc, const char *firmware, uint64_t deadline_ns,
                 struct error *err);

/* What tidld changes. A text is empty where the kernel lacks the setting. */
struct rproc_settings {
    char firmware[256], recovery[16], power[16];
};

/* Its present settings, or the board's defaults if a killed tidld has left its own behind. */
struct rproc_settings rproc_usual_settings(const struct rproc *rproc, const char *our_firmware);

/* Also wakes one that is suspended, which could not be stopped. A failure leaves errno set. */
bool rproc_keep_awake(const struct rproc *rproc);

/* Keeps the processor awake and turns off the kernel's own recovery, which has no back-off. */
void rproc_take(const struct rproc *rproc);

/* Puts back the settings of a processor that is offline. */
void rproc_give_back(const struct rproc *rproc, const struct rproc_settings *before);
