/* Choosing and opening the cores: the only place that knows which backends there are. */
#pragma once

#include "board/remoteproc/remoteproc.h"
#include "board/ti_opencl/ti_opencl.h"

enum { BACKEND_OPTION_SETS = 3 };

struct backend_settings {
    int backend; /* a row of the table in backends.c */
    int isa;     /* among the names there */
    const char *cores, *root;
    bool pace;
    struct remoteproc_options remoteproc;
    struct ti_opencl_options ti_opencl;
};

struct backend_settings backend_settings_default(void);

void backend_option_sets(struct backend_settings *settings,
                         struct option_set sets[BACKEND_OPTION_SETS]);

/* Prints whether this board is ready for its backends. True if one can work. */
bool backends_examine(const struct backend_settings *settings, FILE *out);

bool backends_fit_firmware(const struct backend_settings *settings, FILE *out, struct error *err);

/* Those that this process may run on. */
int backends_host_processors(void);

struct backends {
    struct backend *chosen;
    struct backend *host; /* the `cpu` cores beside a board's; else NULL */
    const struct isa *isa;
};

/* Call it before any thread starts, and backends_close even after a failure. */
bool backends_open(struct backends *backends, const struct backend_settings *settings,
                   struct error *err);
void backends_close(struct backends *backends);
