/*
 * The vector kernels: drivers shared by every instruction set, over its microkernels. On x86 all of
 * this folder is compiled for AVX2, so the only way in is through a set that isa_available gave.
 */
#pragma once

#include "engine/kernels/isa.h"
#include "engine/kernels/micro/micro.h"

/* Each leaves the reference kernel in place where it cannot take the layer. */
bool vector_choose_kernel(const struct kernel_request *request, struct kernel *kernel,
                          struct error *err);
bool vector_convolution(const struct kernel_request *request, struct kernel *kernel,
                        struct error *err);
void vector_inner_product(const struct kernel_request *request, struct kernel *kernel);
void vector_elementwise(const struct kernel_request *request, struct kernel *kernel);
void vector_pooling(const struct kernel_request *request, struct kernel *kernel);
void vector_strided_slice(const struct kernel_request *request, struct kernel *kernel);
bool vector_table(const struct kernel_request *request, struct kernel *kernel, struct error *err);
bool vector_resize(const struct kernel_request *request, struct kernel *kernel, struct error *err);

/* The least and greatest of some elements. */
struct range vector_range_of_elements(const uint8_t *bytes, size_t count, enum dtype dtype);

void vector_run_normalize(struct layer_call *call);
void vector_run_relu(struct layer_call *call);
void vector_run_argmax(struct layer_call *call);

/* A layer's way from accumulators to bytes. */
struct narrower {
    const struct microkernels *micro;
    const struct requant *requant;
    struct narrowing narrowing; /* with a factor of 0 where 32 bits will not do */
};

struct narrower narrower_for(const struct layer_call *call);

/* Writes exactly `count` bytes, from accumulators that fill their last block. */
void narrow_pixels(const struct narrower *narrower, const int32_t *accumulators, size_t count,
                   uint8_t *bytes);

/* These take accumulators in the order of their pixels, not in the microkernels'. */
void narrow_in_order(const struct narrower *narrower, const int32_t *restrict accumulators,
                     size_t count, uint8_t *restrict bytes);
struct range vector_range_of_accumulators(const int32_t *accumulators, size_t count);

/* Requantises a layer from all its accumulators, in the order of their pixels. */
void vector_requantise_all(struct layer_call *call, const int32_t *accumulators);
