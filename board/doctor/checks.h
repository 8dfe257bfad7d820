/* What the doctor's checks share: the board's files, and the list of findings. */
#pragma once

#include <sys/types.h>

#include "board/doctor/doctor.h"
#include "board/remoteproc/region.h"
#include "board/remoteproc/sysfs.h"

#define RESERVED_MEMORY "/sys/firmware/devicetree/base/reserved-memory"
#define FIX_PERMISSIONS                                                                         \
    "install 70-tidld.rules and run 'udevadm control --reload && udevadm trigger', then start " \
    "tidld as its service"

enum verdict { VERDICT_OK, VERDICT_WARNING, VERDICT_PROBLEM };

/* Whose rights are judged: the service's user where there is one, else whoever asks. */
struct identity {
    bool is_service;
    uid_t uid;
    gid_t groups[2];
};

struct doctor {
    const struct doctor_options *options;
    const char *root; /* "" on a board */
    bool emulated;    /* the root is tidld-emu's, which has no kernel */
    char release[64]; /* the kernel's */
    struct identity identity;
    struct pool pool;
    FILE *out;
    int problems; /* in the present section */
};

/* As in an error's message, the fix follows the first semicolon. */
void doctor_report(struct doctor *doctor, enum verdict verdict, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* A path on the board, such as "/dev/mem", as a path here. */
struct sysfs_path doctor_board_path(const struct doctor *doctor, const char *format, ...)
    PRINTF_LIKE(2, 3);

/* Whether the kernel has it built in, loaded, or installed for loading. */
bool doctor_has_module(struct doctor *doctor, const char *name);

bool doctor_is_running(const struct doctor *doctor, const char *program);

void doctor_find_identity(struct doctor *doctor);

/* Reports a problem unless the identity may read and write the file. */
bool doctor_check_access(struct doctor *doctor, const char *path);

/* /dev/mem, and all that it takes to open it. */
void doctor_check_memory_device(struct doctor *doctor);

void doctor_check_remoteproc(struct doctor *doctor);
void doctor_check_ti_opencl(struct doctor *doctor);
