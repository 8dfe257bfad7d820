/* The refusal of a call because of a stop. call_finish gives it the reason `stopping`. */
#pragma once

#include "base/error.h"

/* The protocol promises that such a message begins with these words. */
#define STOPPING "the daemon is stopping"

static inline bool fail_stopping(struct error *err)
{
    return fail(err, ERR_UNAVAILABLE, STOPPING "; try again once it is back");
}
