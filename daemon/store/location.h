/* Where models are kept if --store does not say. */
#pragma once

#include "base/pool.h"
#include "daemon/system/sockets.h"

/*
 * Turns the value of --store, which may be NULL, into a folder, or NULL for memory. The default is
 * a private folder for this address under $XDG_STATE_HOME/tidld.
 */
bool store_locate(struct pool *pool, const char **store, const struct listening_socket *first,
                  struct error *err);
