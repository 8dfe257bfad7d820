/* Small networks that between them take every path of the C66x kernels. */
#pragma once

#include "tests/c66x/kernels/simulate.h"

/* So many cases are made by hand. Those from there on are small random networks. */
int fixed_case_count(void);

/* From here on, each is one random convolution that is large enough to be cut into tiles. */
enum { FIRST_LARGE_CASE = 1000000 };

/* Sets all but the range. */
struct trial case_at(struct pool *pool, int index);

/* Ends the program unless the fixed cases use each kind of tiling. */
void check_case_coverage(void);
