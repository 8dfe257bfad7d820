/*
 * The operators that frameworks have in common, by the file that holds them. Each becomes the best
 * nodes that there are for its operands, or a constant if they all are. builder.h has the rules.
 */
#pragma once

#include "client/import/frontend/builder.h"
#include "engine/model/resize.h"

/* input.c */

/* A size of 0 or less is open: the batch becomes 1, and others need builder.width and height. */
const struct value *emit_input(struct builder *b, struct dims dims, bool channels_last);

/* constants.c */

/* A constant of zeros, which the caller fills in with constant_set, or through `numbers`. */
struct value *emit_typed(struct builder *b, struct dims dims, struct number_type type);
struct value *emit_constant(struct builder *b, struct dims dims, float **numbers);
void constant_set(struct value *constant, int64_t index, long double number);

struct value *emit_scalar(struct builder *b, float number);
struct value *emit_integers(struct builder *b, struct dims dims, const int64_t *integers);

/* From as many little-endian numbers as the dims have. */
struct value *emit_stored(struct builder *b, struct dims dims, struct number_type type,
                          const uint8_t *bytes);

static inline long double constant_number(const struct value *constant, int64_t index)
{
    return constant->exact ? constant->exact[index] : constant->numbers[index];
}

/* A size, an axis or an index, held to 31 bits. */
int64_t constant_whole(const struct value *constant, int64_t index);

const struct value *constant_cast(struct builder *b, const struct value *x,
                                  struct number_type type);
struct value *constant_fold(struct builder *b, const struct tail_operation *operation,
                            struct value_list operands, struct dims dims, struct number_type type);

/* host.c: the tail's operators, which are computed at once if all operands are constants */

/* `x` with other dims of as many elements, only to be an operand. */
const struct value *value_as(struct builder *b, const struct value *x, struct dims dims);

bool values_constant(struct value_list values);

/* The result takes `dims`. `reason` is reported if a layer that the tail cannot take follows. */
struct value *emit_operation(struct builder *b, struct tail_operation operation,
                             struct value_list operands, struct dims dims, struct reason reason);

const struct value *emit_gather(struct builder *b, const struct value *x, int axis,
                                const struct value *indexes, struct dims dims);

/* host_arithmetic.c */

/* An elementwise operator. */
const struct value *emit_on_host(struct builder *b, enum tail_op op, struct value_list operands);

/* `y` is not used by an operator of one operand. */
const struct value *emit_host_pair(struct builder *b, enum tail_op op, const struct value *x,
                                   const struct value *y);

/* Drops the repeats of a constant that broadcasting against `other` brings back. */
const struct value *constant_shrink(struct builder *b, const struct value *constant,
                                    struct dims other);

/* `axes` has a bit for each. */
const struct value *emit_reduction(struct builder *b, enum tail_op op, const struct value *x,
                                   unsigned axes, struct dims dims);

/* As NumPy's matmul. */
const struct value *emit_matmul(struct builder *b, const struct value *left,
                                const struct value *right);

/* layout.c: operators that only move elements. They work on constants too. */

const struct value *emit_identity(struct builder *b, const struct value *x);
const struct value *emit_reshape(struct builder *b, const struct value *x, struct dims dims);
const struct value *emit_transpose(struct builder *b, const struct value *x, struct dims order);

/* Element i of the result is element picks[i] of `x`. */
const struct value *emit_pick(struct builder *b, const struct value *x, struct dims dims,
                              const int32_t *picks);
const struct value *emit_walk(struct builder *b, const struct value *x, const struct walk *walk);

/* The elements of a walk, in other dims. */
const struct value *emit_walk_as(struct builder *b, const struct value *x, const struct walk *walk,
                                 struct dims dims);

/* The same rearrangement as the stand-in `like`, of a tensor in the shape of its origin. */
const struct value *emit_rearranged(struct builder *b, const struct value *origin,
                                    const struct value *like);

/* views.c. The tensor for `x`, which is `picks` of `source`, or its reshape if they are NULL. */
const struct value *emit_stand_in(struct builder *b, const struct value *source,
                                  const int32_t *picks, const struct value *x);

/* origin.c */

/* Whether the elements are all of the origin's, in HWC order. */
bool value_is_channels_last(const struct builder *b, const struct value *x);

/* Whether `x` is whole planes of its origin. Channel c is then plane order[c * area] / area. */
bool value_picks_channels(const struct builder *b, const struct value *x);

/* The origin of `x` as a value of its own, 1xCxHxW. */
const struct value *value_origin(struct builder *b, const struct value *x);

/* picks.c: more rearrangements */

/* Drops axes of size 1, each a bit; all of them if there is none. */
const struct value *emit_squeeze(struct builder *b, const struct value *x, unsigned axes);

/* Adds axes of size 1, each a bit by its place in the result. */
const struct value *emit_unsqueeze(struct builder *b, const struct value *x, unsigned axes);

const struct value *emit_expand(struct builder *b, const struct value *x, struct dims dims);
const struct value *emit_tile(struct builder *b, const struct value *x, struct dims repeats);

/* Narrows an axis of a walk as Python's start:end:step does. The step is not 0. */
void walk_slice(struct walk *walk, int axis, int64_t start, int64_t end, int64_t step);

/* Replaces an axis by those of the indexes into it. Negative ones count from its end. */
const struct value *emit_take(struct builder *b, const struct value *x, int axis,
                              const struct value *indexes);

/* The same where each row of `positions` has an index for each of the first axes. */
const struct value *emit_take_positions(struct builder *b, const struct value *x,
                                        const struct value *positions);

/* `x` with element targets[i] replaced by element i of `updates`, which are not empty. */
const struct value *emit_assigned(struct builder *b, const struct value *x, const int32_t *targets,
                                  const struct value *updates);

/* Moves square blocks between channels and pixels. `block_first`: a channel is (row, column, c). */
const struct value *emit_blocks(struct builder *b, const struct value *x, int64_t side,
                                bool to_pixels, bool block_first);

enum pad_mode { PAD_EDGE, PAD_REFLECT, PAD_WRAP, PAD_SYMMETRIC };
const struct value *emit_pad_from_inside(struct builder *b, const struct value *x,
                                         const int64_t *before, const int64_t *after,
                                         enum pad_mode mode);

/* joins.c */

const struct value *emit_concat(struct builder *b, struct value_list inputs, int64_t axis);

/* The elements of a walk as a layer's result, which may be empty as long as nothing needs it. */
const struct value *emit_slice(struct builder *b, const struct value *x, const struct walk *walk);

/* Cuts `x` along an axis, and fills in the pieces. */
bool emit_pieces(struct builder *b, const struct value *x, int axis, const int64_t *sizes,
                 const char *const *names, struct value_list pieces);

/* The same, and binds each piece to its name. */
bool emit_split(struct builder *b, const struct value *x, int axis, const int64_t *sizes,
                const char *const *names, int count);

/* Adds to each axis `before` and `after` elements of `value`. Negative numbers remove some. */
const struct value *emit_pad(struct builder *b, const struct value *x, const int64_t *before,
                             const int64_t *after, float value);

/* pointwise.c. Constants are broadcast as in NumPy, and either may be NULL. */

const struct value *emit_affine(struct builder *b, const struct value *x,
                                const struct value *factor, const struct value *offset,
                                bool learned);
const struct value *emit_prelu(struct builder *b, const struct value *x, const struct value *slopes,
                               bool learned);
const struct value *emit_leaky_relu(struct builder *b, const struct value *x, float slope);
const struct value *emit_clip(struct builder *b, const struct value *x, float low, float high);
const struct value *emit_eltwise(struct builder *b, enum eltwise_op op, struct value_list inputs);

/* A function in formula_add_postfix's notation, with its two parameters. */
const struct value *emit_function(struct builder *b, const struct value *x, const char *postfix,
                                  float first, float second);

/* A table for an operator whose operands are `x` and constants, if those go by channel. */
const struct value *emit_table(struct builder *b, enum tail_op op, const struct value *x,
                               struct value_list inputs);

/* factor * x + offset, as a step on the way to the layer's result, or with no suffix as that. */
const struct value *emit_scaled(struct builder *b, const struct value *x, float factor,
                                float offset, const char *suffix);

/* norms.c */

/* Arrays of one number for each index of axis 1. Gamma and beta may be NULL. */
struct batch_norm {
    const float *mean, *variance, *gamma, *beta;
    double divisor; /* of mean and variance */
    double epsilon;
};
const struct value *emit_batch_norm(struct builder *b, const struct value *x,
                                    const struct batch_norm *norm);

/* Gives each run of `length` elements a mean of 0 and a variance of 1, as LayerNorm does. */
const struct value *emit_standardised(struct builder *b, const struct value *x, int64_t length,
                                      float epsilon);

/* LRN: x * (bias + alpha * the mean square of `size` channels, or size x size pixels) ^ -beta. */
struct local_response {
    int32_t size;
    float alpha, beta, bias;
    bool within_channel;
};
const struct value *emit_local_response(struct builder *b, const struct value *x,
                                        const struct local_response *norm);

/* arithmetic.c: elementwise operators of any operands */

const struct value *emit_elementwise(struct builder *b, enum tail_op op,
                                     struct value_list operands);
const struct value *emit_binary(struct builder *b, enum tail_op op, const struct value *left,
                                const struct value *right);

const struct value *emit_cast(struct builder *b, const struct value *x, struct number_type type);

const struct value *emit_hard_sigmoid(struct builder *b, const struct value *x, float slope,
                                      float middle);
const struct value *emit_hard_swish(struct builder *b, const struct value *x);
const struct value *emit_gelu(struct builder *b, const struct value *x, bool by_tanh);

/* (x - zero) * scale. `zero` may be NULL. */
const struct value *emit_dequantised(struct builder *b, const struct value *x,
                                     const struct value *scale, const struct value *zero);

/*
 * Notes the range that a quantised source stores for a value, which stays real. A range from 0,
 * or with round ends, after a linear layer is that layer's ReLU or Clip, which quantisers remove.
 */
const struct value *emit_stored_range(struct builder *b, const struct value *x, float low,
                                      float high);

/* layers.c: operators over windows and channels. Their inputs are 1xCxHxW or 1xCxL. */

enum { WINDOW_MAX = 1 << 14 }; /* of every number in a window */

/* Checks the input's rank and the window's numbers. Call it before computing with them. */
bool window_check(struct builder *b, const struct value *x, const struct node_window *window);

/* How much padding in all gives an axis one output for each stride, as TensorFlow's SAME does. */
int64_t window_same_padding(int64_t size, int64_t kernel, int64_t stride, int64_t dilation);

/* Appends a node that reads `x` as planes. */
struct value *emit_on_planes(struct builder *b, struct node *node, const struct value *x,
                             struct dims dims);

struct convolution {
    bool transposed; /* a deconvolution, with weights [in][out / groups][kh][kw] */
    int32_t channels, groups;
    struct node_window window;
    const float *weights, *biases; /* the second may be NULL */
    bool learned;
};

/* Checks the channels and groups, and counts the weights that emit_convolution will read. */
bool convolution_weight_dims(struct builder *b, const struct value *x,
                             const struct convolution *conv, struct dims *dims);
const struct value *emit_convolution(struct builder *b, const struct value *x,
                                     const struct convolution *conv);

enum rounding {
    ROUND_DOWN,
    ROUND_UP_INSIDE, /* up, unless the last window would then start beyond the input */
    ROUND_UP_ALWAYS,
};

struct pooling_spec {
    enum pooling pooling;
    struct node_window window; /* a kernel of 0 for a global one */
    enum rounding rounding;
    bool counts_padding;
};
const struct value *emit_pooling(struct builder *b, const struct value *x,
                                 const struct pooling_spec *spec);

struct inner_product {
    struct dims dims;              /* of the result, whose count is the number of outputs */
    const float *weights, *biases; /* the second may be NULL */
    bool transposed;               /* the weights are [in][out] */
    float gain;                    /* multiplies the weights */
};
const struct value *emit_inner_product(struct builder *b, const struct value *x,
                                       const struct inner_product *product);

/* Multiplies the last axis by a matrix, which the product's `dims` and `transposed` describe. */
const struct value *emit_dense(struct builder *b, const struct value *x,
                               const struct inner_product *product);

/* reductions.c */

/* The mean or the maximum over axes, each a bit. Over rows and columns that is a pooling. */
const struct value *emit_pooled(struct builder *b, enum pooling pooling, const struct value *x,
                                unsigned axes, struct dims dims);

/* Divides by the length along an axis. */
const struct value *emit_unit_length(struct builder *b, const struct value *x, int axis);

/* Over axes `first` up to but not including `end`, together. */
struct value *emit_softmax(struct builder *b, const struct value *x, int first, int end);
const struct value *emit_log_softmax(struct builder *b, const struct value *x, int first, int end);

/* `last` says which of equals wins. */
const struct value *emit_argmax(struct builder *b, const struct value *x, int axis, bool keep_axis,
                                bool last);

/* Each pixel's channels, or the whole tensor, to a length of 1. `scales` may be NULL, or one. */
const struct value *emit_normalize(struct builder *b, const struct value *x,
                                   const struct value *scales, float epsilon, bool across_pixels);

/* resize.c, of four axes */

struct resize_spec {
    int64_t height, width;
    struct axis_map rows, columns;
    bool bilinear;
};
const struct value *emit_resize(struct builder *b, const struct value *x,
                                const struct resize_spec *spec);

/* Where the scale is the ratio of the sizes. */
const struct value *emit_resize_to(struct builder *b, const struct value *x, int64_t height,
                                   int64_t width, enum resize_coordinates coordinates,
                                   enum resize_rounding rounding, bool bilinear);
