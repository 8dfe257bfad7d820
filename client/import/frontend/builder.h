/*
 * What every front end shares: it reads a source's layers in order and describes each to a builder,
 * in the terms that frameworks have in common. The builder turns them into nodes that TIDL has.
 *
 * Layout operators are the hard part, as whether one can be imported depends on what reads it. Each
 * leaves a stand-in, and its result remembers where every element came from. A reader that can do
 * without the operator (an inner product, the transpose that undoes it) goes back to that origin.
 * Stand-ins that nothing reads fall away when the graph is tidied. The others go to the float tail,
 * or are exactly the layers to report. Padding and the parts of an SSD head work the same way.
 *
 * Functions that return a pointer return NULL once they have set `err`, and pass on a NULL `x`.
 */
#pragma once

#include "base/options.h"
#include "client/import/frontend/description.h"
#include "client/import/frontend/names.h"
#include "client/import/frontend/numbers.h"
#include "client/import/graph/graph.h"
#include "engine/model/resize.h"
#include "engine/tail/dims.h"

struct value_list {
    const struct value **items;
    int count;
};

/* The real value behind a source's integers, and how it made them. */
struct quantised {
    const struct value *real, *scale, *zero;
};

/* A tensor as the source sees it. */
struct value {
    struct dims dims;
    const char *name, *layer; /* its own, and that of the layer that made it */

    struct number_type type;
    float *numbers;         /* a constant's; NULL for what depends on the input */
    long double *exact;     /* the same, where floats would round them; else NULL */
    int32_t greatest_index; /* of an ArgMax's result */

    int tensor;           /* holds the elements in order */
    bool stand_in;        /* `tensor` comes from a layout operator that TI's layers lack */
    int origin;           /* the tensor that this is a rearrangement of; often `tensor` */
    const int32_t *order; /* each element's index in `origin`; NULL if it is its own */
    bool nonnegative;

    const struct quantised *quantised;

    const struct value *unpadded; /* set if this is another value with a constant border */
    struct node_window border;
    float border_value;

    const struct value *before_softmax; /* set if this is another's softmax over `softmax_axis` */
    int softmax_axis;

    /* For finding SSD heads. These survive reshaping. */
    struct value_list parts;  /* set if this is other values end to end, or the softmax of that */
    const struct value *join; /* the result of the layer that joined them */
    int64_t softmax_width;    /* the length of the rows that a softmax has gone over, or 0 */
    const struct prior_box *priors;
};

struct builder {
    struct graph *graph;
    struct pool scratch; /* values, and whatever else is of no use once the graph stands */
    struct name_table values;
    struct text_list *warnings;
    struct source_description *description; /* what it points to goes in the graph's pool */
    struct error *err;
    int32_t width, height; /* of the input, if the user gave them */
    bool size_changed;     /* and the source has others */

    /* The source layer being built, and the name for what it makes. */
    const char *layer, *type, *output;
};

#define SCRATCH(b, type, count) POOL_NEW(&(b)->scratch, type, (uint64_t)(count), (b)->err)

/* An expression that is NULL, for `return invalid(b, ...)`. */
#define invalid(b, ...) (error_set((b)->err, ERR_INVALID_MODEL, __VA_ARGS__), NULL)

#define TO_PLANES ((struct dims){4, {0, 3, 1, 2}})
#define TO_CHANNELS_LAST ((struct dims){4, {0, 2, 3, 1}})

#define ONLY(value) ((struct value_list){&(value), 1})

static inline struct shape value_shape(const struct builder *b, const struct value *x)
{
    return b->graph->tensors[x->tensor].shape;
}

/* Whether it is computed, and 1xCxHxW or 1xCxL. */
static inline bool value_is_planes(const struct value *x)
{
    return !x->numbers && (x->dims.rank == 3 || x->dims.rank == 4) && x->dims.at[0] == 1;
}

/* builder.c: names and nodes */

/* Gives a value its name in the source, taking that from any earlier one. */
bool builder_bind(struct builder *b, const char *name, const struct value *value);

const struct value *builder_find(struct builder *b, const char *name);

bool builder_warn(struct builder *b, const char *format, ...) PRINTF_LIKE(2, 3);

/* Adds the layer and its type to the error. Returns false. */
bool builder_blame_layer(struct builder *b);

bool builder_add_output(struct builder *b, const struct value *value);

/* Makes names unique, cuts the graph at `outputs` if there are any, tidies it and checks it. */
bool builder_close(struct builder *b, struct text_list outputs);

/*
 * A source layer may need several nodes. Between these calls, nodes and tensors are named after the
 * layer's with "/suffix" added.
 */
struct step {
    const char *layer, *output;
};
bool step_begin(struct builder *b, const char *suffix, struct step *step);
void step_end(struct builder *b, const struct step *step);

struct value *value_copy(struct builder *b, const struct value *x);

/* The result of an operator that keeps the sign and the type of its input `x`. */
const struct value *value_with_sign_of(struct builder *b, const struct value *made,
                                       const struct value *x);

/* A value in a new tensor that no node writes yet. */
struct value *value_new(struct builder *b, const char *name, struct dims dims, struct shape shape);

/* Appends a node under the layer's name. */
bool builder_append(struct builder *b, struct node *node);

/* Appends a node whose inputs are filled in, and gives it one output. */
struct value *emit_node(struct builder *b, struct node *node, struct dims dims, struct shape shape);

/* A size of 0 or less is open: the batch becomes 1, and others need builder.width and height. */
const struct value *emit_input(struct builder *b, struct dims dims, bool channels_last);

struct value *emit_unsupported(struct builder *b, struct value_list inputs, struct dims dims,
                               const char *format, ...) PRINTF_LIKE(4, 5);

/* Whether one of the nodes from `first` on can be run nowhere. */
bool builder_refused_since(const struct builder *b, int first);

/* A layer that TIDL may well have, whose inputs' shapes an unsupported one has left unknown. */
const struct value *emit_unknown(struct builder *b, enum node_type type, struct value_list inputs);

bool values_known(struct value_list values);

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
                             struct value_list operands, struct dims dims, const char *reason);

/* Drops the repeats of a constant that broadcasting against `other` brings back. */
const struct value *constant_shrink(struct builder *b, const struct value *constant,
                                    struct dims other);

/* `axes` has a bit for each. */
const struct value *emit_reduction(struct builder *b, enum tail_op op, const struct value *x,
                                   unsigned axes, struct dims dims);

/* As NumPy's matmul. */
const struct value *emit_matmul(struct builder *b, const struct value *left,
                                const struct value *right);
const struct value *emit_gather(struct builder *b, const struct value *x, int axis,
                                const struct value *indexes, struct dims dims);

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

/* A table of a formula without constants for each channel. */
const struct value *emit_formula(struct builder *b, const struct value *x, struct formula formula);

/* A table for an operator whose operands are `x` and constants, if those go by channel. */
const struct value *emit_table(struct builder *b, enum tail_op op, const struct value *x,
                               struct value_list operands);

/* factor * x + offset, as a step on the way to the layer's result, or with no suffix as that. */
const struct value *emit_scaled(struct builder *b, const struct value *x, float factor,
                                float offset, const char *suffix);

/* Arrays of one number for each index of axis 1. Gamma and beta may be NULL. */
struct batch_norm {
    const float *mean, *variance, *gamma, *beta;
    double divisor; /* of mean and variance */
    double epsilon;
};
const struct value *emit_batch_norm(struct builder *b, const struct value *x,
                                    const struct batch_norm *norm);

/* arithmetic.c: elementwise operators of any operands */

const struct value *emit_elementwise(struct builder *b, enum tail_op op,
                                     struct value_list operands);
const struct value *emit_binary(struct builder *b, enum tail_op op, const struct value *left,
                                const struct value *right);

/* The same, without looking for an 8-bit layer. */
const struct value *emit_on_host(struct builder *b, enum tail_op op, struct value_list operands);

/* `y` is not used by an operator of one operand. */
const struct value *emit_host_pair(struct builder *b, enum tail_op op, const struct value *x,
                                   const struct value *y);

const struct value *emit_cast(struct builder *b, const struct value *x, struct number_type type);

/* Whole numbers as an integer type holds them. */
const struct value *emit_wrapped(struct builder *b, const struct value *x, struct number_type type);

/* A function in formula_add_postfix's notation, with its two parameters. */
const struct value *emit_function(struct builder *b, const struct value *x, const char *postfix,
                                  float first, float second);
const struct value *emit_hard_sigmoid(struct builder *b, const struct value *x, float slope,
                                      float middle);
const struct value *emit_hard_swish(struct builder *b, const struct value *x);
const struct value *emit_gelu(struct builder *b, const struct value *x, bool by_tanh);

/* (x - zero) * scale. `zero` may be NULL. */
const struct value *emit_dequantised(struct builder *b, const struct value *x,
                                     const struct value *scale, const struct value *zero);

/*
 * Notes the range that a quantised source stores for a value, which stays real. A range from 0
 * after a linear layer is that layer's ReLU or ReLU6, which quantisers remove.
 */
const struct value *emit_stored_range(struct builder *b, const struct value *x, float low,
                                      float high);

/* layers.c: operators over windows and channels. Their inputs are 1xCxHxW or 1xCxL. */

enum { WINDOW_MAX = 1 << 14 }; /* of every number in a window */

/* Checks the input's rank and the window's numbers. Call it before computing with them. */
bool window_check(struct builder *b, const struct value *x, const struct node_window *window);

/* How much padding in all gives an axis one output for each stride, as TensorFlow's SAME does. */
int64_t same_padding(int64_t size, int64_t kernel, int64_t stride, int64_t dilation);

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
bool convolution_weights(struct builder *b, const struct value *x, const struct convolution *conv,
                         struct dims *dims);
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
