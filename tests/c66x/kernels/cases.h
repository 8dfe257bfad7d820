/* Small networks that between them take every path of the C66x kernels. */
#pragma once

#include "tests/c66x/kernels/simulate.h"

/* So many cases are made by hand. Those from there on are random networks, without end. */
int fixed_case_count(void);

/* Sets all but the range. */
struct trial case_at(struct pool *pool, int index);

/* Ends the program unless the fixed cases use each kind of tiling. */
void check_case_coverage(void);
