/*
 * What the process could still get. Some libraries abort where they should fail, so their callers
 * look first. Another thread may take the same room a moment later.
 */
#pragma once

#include "base/error.h"

bool spare_descriptors(int count, struct error *err);

/* The C library keeps the stacks of the threads that this tries, for the next ones. */
bool spare_threads(int count, struct error *err);

/* Whether this many blocks of this size could be mapped. One is, briefly and untouched. */
bool spare_memory(size_t count, size_t size);
