/* Which processors the backend takes, and with which firmware. */
#pragma once

#include "board/remoteproc/remoteproc.h"
#include "board/remoteproc/rproc.h"

struct chosen_processor {
    struct rproc rproc;
    const char *firmware;
};

struct choice {
    struct chosen_processor *items;
    size_t count; /* at least 1 */
};

bool choose_processors(struct pool *pool, const struct remoteproc_options *options,
                       struct choice *choice, struct error *err);
