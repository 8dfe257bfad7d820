#pragma once

#include <pthread.h>

#include "base/error.h"

/* Starts a named thread with a stack of 1 MB, since address space is short on the board. */
bool thread_start(pthread_t *thread, const char *name, void *(*body)(void *), void *argument,
                  struct error *err);
