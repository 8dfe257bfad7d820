/*
 * Kernels for AVX-512 with VNNI, where masks and byte shuffles call for another design
 * than that of ../vector. Whatever they decline goes to those drivers.
 */
#pragma once

#include "engine/kernels/isa.h"

bool avx512_choose_kernel(const struct kernel_request *request, struct kernel *kernel,
                          struct error *err);

bool avx512_table(const struct kernel_request *request, struct kernel *kernel, struct error *err);

void avx512_run_argmax(struct layer_call *call);

/* Each leaves `kernel` as it is where it cannot take the layer. */
bool avx512_convolution(const struct kernel_request *request, struct kernel *kernel,
                        struct error *err);
bool avx512_depthwise(const struct kernel_request *request, struct kernel *kernel,
                      struct error *err);
bool avx512_upsample(const struct kernel_request *request, struct kernel *kernel,
                     struct error *err);
bool avx512_max_pooling(const struct kernel_request *request, struct kernel *kernel,
                        struct error *err);
