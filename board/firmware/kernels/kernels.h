/* The C66x kernels. engine/dsp chooses their tiles; they run one layer at a time on a core. */
#pragma once

#include "engine/kernels/isa.h"

extern const struct isa isa_c66x;
