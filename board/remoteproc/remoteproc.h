/* The backend for cores that run our own firmware under Linux's remoteproc. */
#pragma once

#include "base/options.h"
#include "engine/backend.h"

enum rpmsg_interface { RPMSG_AUTO, RPMSG_CHAR, RPMSG_SOCKET };

struct remoteproc_options {
    /* These two come from options that other backends share. */
    const char *root; /* stands before /sys, /dev and /lib/firmware; NULL on a board */
    const int *cores; /* the most to use of each kind; NULL for all */

    /* NAME or NAME=FIRMWARE. With none: each processor whose FIRMWARE_FILE_FORMAT is installed. */
    struct text_list processors;
    const char *shared_region; /* ADDRESS:SIZE; NULL to ask the device tree */
    int rpmsg;                 /* enum rpmsg_interface */
    int rpmsg_family;          /* 0 to go by the kernel's release */
    int core_timeout_ms; /* allowed to any request, on top of the time that its work should take */
    int boot_timeout_ms;
};

#define REMOTEPROC_DEFAULTS                               \
    {                                                     \
        .core_timeout_ms = 2000, .boot_timeout_ms = 10000 \
    }

struct option_set remoteproc_option_set(struct remoteproc_options *options);

/*
 * Maps the shared region, gives up CAP_SYS_RAWIO and starts the cores. Capabilities belong to
 * threads, so call it before starting any. It handles SIGURG, with which it ends blocked reads.
 */
struct backend *remoteproc_open(const struct remoteproc_options *options, struct error *err);
