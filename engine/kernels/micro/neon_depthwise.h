#pragma once

#include "engine/kernels/isa.h"

/* The shared drivers, but with a kernel of its own for depthwise convolutions. */
bool neon_choose_kernel(const struct kernel_request *request, struct kernel *kernel,
                        struct error *err);
