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
    bool is_cut;           /* the user has named the outputs */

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

static inline struct shape value_origin_shape(const struct builder *b, const struct value *x)
{
    return b->graph->tensors[x->origin].shape;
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
struct source_step {
    const char *layer, *output;
};
bool step_begin(struct builder *b, const char *suffix, struct source_step *step);
void step_end(struct builder *b, const struct source_step *step);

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

/* Why a layer cannot run. Reports list layers of one key together, whatever their texts say. */
struct reason {
    const char *text;
    const void *key;
};

/* For a text that is a constant, and so can be its own key. */
static inline struct reason reason_of(const char *constant)
{
    return (struct reason){constant, constant};
}

struct value *emit_refused(struct builder *b, struct value_list inputs, struct dims dims,
                           struct reason reason);

/* The same, with the format as the key. */
struct value *emit_unsupported(struct builder *b, struct value_list inputs, struct dims dims,
                               const char *format, ...) PRINTF_LIKE(4, 5);

/* Whether one of the nodes from `first` on can be run nowhere. */
bool builder_refused_since(const struct builder *b, int first);

/* A layer that TIDL may well have, whose inputs' shapes an unsupported one has left unknown. */
const struct value *emit_unknown(struct builder *b, enum node_type type, struct value_list inputs);

bool values_known(struct value_list values);
