/* The instruction sets that tests cover. */
#pragma once

#include "engine/kernels/isa.h"

/*
 * As isa_available, and then, on an x86 processor without AVX-512 VNNI, those microkernels' source
 * over SIMDe's plain C versions of the instructions.
 */
const struct isa *test_isa(int index);

bool test_isa_is_emulated(const struct isa *isa);
