/* A layer's output as TI's API dumps it, and as NumPy reads it. */
#pragma once

#include "base/pool.h"
#include "client/lib/include/tidld.h"

/* Writes trace_dump_ID_WxH with the extensions .bin, .info and .npy. */
bool trace_dump_write(struct pool *scratch, const char *folder, const struct tidld_tensor *tensor,
                      struct error *err);
