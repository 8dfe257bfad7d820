/*
 * How far long work has come, on standard error. On a terminal it is one line that is redrawn;
 * elsewhere it is a line every ten seconds, so short work prints nothing.
 */
#pragma once

#include "base/util.h"

struct progress {
    const char *unit; /* "frames" */
    uint64_t total;   /* 0 if unknown */
    uint64_t start_ns, next_ns;
    int columns; /* of the terminal; 0 for none */
    bool visible;
};

struct progress progress_start(const char *unit, uint64_t total);

/* Cheap enough to call for every item. */
void progress_update(struct progress *progress, uint64_t done);

/* Erases the line. Call it before printing anything else, and at the end. */
void progress_clear(struct progress *progress);
