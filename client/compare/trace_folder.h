/* Folders of layer dumps, as TI's API, TI's import tool and `tidlctl infer --trace` write them. */
#pragma once

#include "engine/model/net.h"

enum { TRACE_NPY_HEADER = 128 }; /* bytes */

/* NumPy's name for the type, such as "|u1". */
const char *trace_npy_type(enum dtype dtype);

/*
 * Writes trace_dump_<id>_<W>x<H> as .bin, .info and .npy, creating the folder if need be. The .info
 * has TI's lines and then the type and channel count, which TI's dumps leave out.
 */
bool trace_folder_write(const char *folder, const struct tensor *tensor, const uint8_t *data,
                        struct error *err);
