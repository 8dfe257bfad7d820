/* What the doctor's checks share: the board's files, and the list of findings. */
#pragma once

#include <sys/types.h>

#include "board/doctor/doctor.h"
#include "board/remoteproc/device_tree.h"

#define FIX_PERMISSIONS                                                                         \
    "install 70-tidld.rules and run 'udevadm control --reload && udevadm trigger', then start " \
    "tidld as its service, whose unit must allow it"

enum doctor_verdict { VERDICT_OK, VERDICT_WARNING, VERDICT_PROBLEM };

/* Whose rights are judged, and how. */
enum judged {
    JUDGED_CALLER,       /* by trying */
    JUDGED_SERVICE,      /* by trying, inside the service's sandbox */
    JUDGED_SERVICE_USER, /* by the owners and modes of files */
};

struct identity {
    enum judged judged;
    uid_t uid;
    gid_t groups[2];
};

struct doctor {
    const struct doctor_options *options;
    const char *root;  /* "" on a board */
    bool emulated;     /* the root is tidld-emu's, which has no kernel */
    char release[64];  /* the kernel's */
    int linux_release; /* as LINUX_RELEASE gives it */
    struct identity identity;
    struct pool pool;
    FILE *out;
    int problems; /* in the present section */
};

/* As in an error's message, the fix follows the first semicolon. It may have several lines. */
void doctor_report(struct doctor *doctor, enum doctor_verdict verdict, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* A path on the board, such as "/dev/mem", as a path here. */
struct sysfs_path doctor_board_path(const struct doctor *doctor, const char *format, ...)
    PRINTF_LIKE(2, 3);

/* Whether the kernel has it built in, loaded, or installed for loading. */
bool doctor_has_module(struct doctor *doctor, const char *name);

bool doctor_is_running(const struct doctor *doctor, const char *program);

void doctor_find_identity(struct doctor *doctor);

/* Also true of one that a sandbox denies, which `access` takes for missing. */
bool doctor_has_device(const char *path);

/* Whether the identity may read and write the file. */
bool doctor_may_use(const struct doctor *doctor, const char *path);

/* The same, and reports a problem if not. */
bool doctor_check_access(struct doctor *doctor, const char *path);

/* /dev/mem, and all that it takes to open it. */
void doctor_check_memory_device(struct doctor *doctor);

/* All that it takes to stop and start a processor, and to keep it awake. */
bool doctor_check_control(struct doctor *doctor, const struct rproc *rproc);

void doctor_check_remoteproc(struct doctor *doctor);
void doctor_check_ti_opencl(struct doctor *doctor);
