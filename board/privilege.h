/* The one capability that the service is started with. */
#pragma once

#include "base/error.h"

/*
 * Gives up CAP_SYS_RAWIO, which opens /dev/mem, for good. Capabilities belong to threads, so call
 * it before starting any.
 */
bool privilege_drop_raw_io(struct error *err);
