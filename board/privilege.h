/*
 * The capabilities that the service is started with: CAP_SYS_RAWIO, which opens /dev/mem, and for
 * ti-opencl CAP_KILL. They belong to threads, so give them up before starting any.
 */
#pragma once

#include <linux/capability.h>

#include "base/error.h"

bool privilege_is_held(int capability);

/* Gives one up for good. */
bool privilege_drop(int capability, struct error *err);

bool privilege_drop_all(struct error *err);
