/* Whole networks to time. */
#pragma once

#include "tests/c66x/kernels/simulate.h"

/* The names of those with random weights; NULL past the last. */
const char *built_network_name(int index);

/* One of those, one of TI's by its name in tidl/expected/index.tsv, or a folder that holds a
 * net.bin and a param.bin. Sets all but the range. */
struct trial network_named(struct pool *pool, const char *name);
