/*
 * The backend for TI's stock firmware, the only way to the EVEs.
 *
 * TI's OpenCL runtime exits on some errors and waits for ever on others, so the daemon never loads
 * it. Each core has a process of its own, tidld-ti-worker, which does; supervisor.h says what
 * follows when one dies or misses a deadline.
 */
#pragma once

#include "base/options.h"
#include "engine/backend.h"

struct ti_opencl_options {
    /* These two come from options that other backends share. */
    const char *root; /* stands before /sys; NULL on a board */
    const int *cores; /* the most to use of each kind; NULL for all */

    const char *library; /* NULL to try the usual names */
    const char *worker;  /* NULL for the one beside this program */
    const char *reclaim; /* frees a dead process's CMEM when run with -c; NULL for TI's */
    size_t param_heap;
    size_t network_heap; /* 0 for as much of TI's 64 MB as fits for all cores */
    const char *history; /* "auto", "fresh" or two percentages */
    int margin;
    int timeout_ms;
};

#define TI_OPENCL_DEFAULTS                                           \
    {                                                                \
        .param_heap = 9 << 20, .history = "auto", .timeout_ms = 5000 \
    }

struct option_set ti_opencl_option_set(struct ti_opencl_options *options);

/*
 * Gives up the capabilities, so call it before starting any thread. The options' texts must outlive
 * the backend.
 */
struct backend *ti_opencl_open(const struct ti_opencl_options *options, struct error *err);

/* What TI's runtime reports. */
struct ti_inventory {
    char library[128];
    char version[16]; /* such as 01.01.19.00 */
    int32_t cores[CORE_KIND_COUNT];
    uint32_t mhz[CORE_KIND_COUNT];
};

/*
 * Asks a worker that claims no core. Fails if the runtime is missing or too old, or does not start.
 * `blames_core` tells whether a reset of the cores may help.
 */
bool ti_opencl_query(const struct ti_opencl_options *options, struct ti_inventory *inventory,
                     bool *blames_core, struct error *err);
