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

/* Erases the line if standard output, which is about to be written, is a terminal too. */
void progress_yield(struct progress *progress);

/* Erases the line. Call it before logging, and at the end. */
void progress_clear(struct progress *progress);
