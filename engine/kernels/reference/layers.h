/* The reference kernels, among themselves. */
#pragma once

#include "engine/kernels/kernel.h"

/* Writes the accumulators of one part of the output, before the activation. */
typedef void accumulate_fn(const struct layer_call *call, size_t part, int32_t *accumulators);

struct kernel reference_convolution(const struct net *net, const struct layer *layer);
struct kernel reference_pooling(const struct net *net, const struct layer *layer);
struct kernel reference_detection(const struct net *net, const struct layer *layer);
struct kernel reference_resize(const struct net *net, const struct layer *layer);
struct kernel reference_normalize(const struct net *net, const struct layer *layer);

/*
 * Runs a layer that requantises, as `parts` equal parts of its output. To measure the range it
 * computes everything twice, which spares the memory for a whole layer's accumulators.
 */
void reference_run_in_parts(struct layer_call *call, accumulate_fn *accumulate, size_t parts);
uint64_t reference_scratch_for_parts(const struct net *net, const struct layer *layer,
                                     size_t parts);

/* One plane through a maximum or an average over windows. */
struct plane_pooling {
    enum pooling kind;
    struct window window;
    struct shape in, out;
    enum dtype in_type, out_type;
};
void reference_pool_plane(const struct plane_pooling *pooling, const uint8_t *in, uint8_t *out);

/* The 2x2 pooling of a Convolution that has one. */
struct plane_pooling reference_fused_pooling(const struct net *net, const struct layer *layer);

accumulate_fn reference_accumulate_inner_product, reference_accumulate_per_channel,
    reference_accumulate_eltwise;
accumulate_fn reference_accumulate_channel_product;

void reference_run_concat(struct layer_call *call);
void reference_run_relu(struct layer_call *call);
void reference_run_softmax(struct layer_call *call);
void reference_run_argmax(struct layer_call *call);
void reference_run_copy(struct layer_call *call);
void reference_run_crop(struct layer_call *call);
void reference_run_strided_slice(struct layer_call *call);
void reference_run_table(struct layer_call *call);
