/* Inside the ONNX front end. */
#pragma once

#include "client/import/frontend/frontend.h"
#include "onnx.pb-c.h"

/* The node being read. */
struct onnx_node {
    struct builder *b;
    const struct frontend_input *file;
    int64_t opset;
    int64_t batch; /* that the model was saved with; 0 if open */
    struct name_table external_files;
    struct name_table measured; /* constants that start with what Shape gave, for a batch of one */
    const Onnx__Node *proto;
    struct value_list inputs; /* NULL where an optional one is left out */
    const struct value *x;    /* the first */
    const struct onnx_operator *op;
    uint64_t attributes_read; /* a bit for each */
};

/* What an operator's function returns when it has bound several outputs itself. */
extern const struct value onnx_outputs_bound;

enum { ALL_INPUTS = -1 };

struct onnx_operator {
    const char *name;
    const struct value *(*build)(struct onnx_node *node);
    enum node_type nominal;     /* what it would be, were the shapes of its inputs known */
    int required;               /* inputs; ALL_INPUTS for one or more, with none left out */
    int computed;               /* inputs after this many must be constants */
    const char *without_effect; /* attributes that cannot change what it is accepted with */
    enum tail_op tail_op;       /* for a function that serves several */
};

/* Each table ends with a zeroed row. */
extern const struct onnx_operator onnx_layers[], onnx_arithmetic[], onnx_shaping[],
    onnx_reductions[], onnx_quantised[], onnx_integer[];

/* NULL if there is none. */
const struct onnx_operator *onnx_operator_named(const struct onnx_operator *table,
                                                const char *name);
const struct onnx_operator *onnx_float_operator(const char *name);

/* An operator that is not read. Its result is of `dims`, unless its type tells better. */
const struct value *onnx_lacking(struct onnx_node *node, struct dims dims);

/* metadata.c */
bool onnx_describe(struct builder *b, const Onnx__Model *model);

/* candidates.c. Sets `*ended` if it has given a detector other outputs than the graph's. */
bool onnx_end_at_candidates(struct builder *b, const Onnx__Graph *graph, bool *ended);

/* quantised.c. `axis` is the one that has a scale for each index, if there are several. */
const struct value *onnx_to_integers(struct builder *b, struct quantised q, int64_t axis,
                                     struct number_type type);
const struct value *onnx_to_reals(struct builder *b, const struct value *x,
                                  const struct value *scale, const struct value *zero,
                                  int64_t axis);

/* An operator that only moves a QuantizeLinear's integers moves the reals too. */
bool onnx_moves_integers(const struct onnx_node *node);
const struct value *onnx_build_with_reals(struct onnx_node *node);

/* resize.c */
const struct value *onnx_resize(struct onnx_node *node);

/* node.c */

static inline const struct value *onnx_input(const struct onnx_node *node, int index)
{
    return index < node->inputs.count ? node->inputs.items[index] : NULL;
}

/* AttributeProto's types. */
enum attribute_type {
    ATTRIBUTE_FLOAT = 1,
    ATTRIBUTE_INT,
    ATTRIBUTE_TEXT,
    ATTRIBUTE_TENSOR,
    ATTRIBUTE_FLOATS = 6,
    ATTRIBUTE_INTS,
};

/* These note the attribute as read. Integers are held to 31 bits. */
const Onnx__Attribute *onnx_attribute(struct onnx_node *node, const char *name,
                                      enum attribute_type type);
int64_t onnx_int(struct onnx_node *node, const char *name, int64_t otherwise);
float onnx_real(struct onnx_node *node, const char *name, float otherwise);

/* The index of a text among choices, which start with the default and end with NULL; or -1. */
int onnx_choice(struct onnx_node *node, const char *name, const char *const *choices);

/* An attribute that was not read may change what the operator means, so it is an error. */
bool onnx_check_attributes(const struct onnx_node *node);

/* A value from a list of keys and values. */
const char *onnx_entry(Onnx__Entry *const *entries, size_t count, const char *key,
                       const char *otherwise);

/* Whether a word is one of those that spaces separate. */
bool onnx_is_listed(const char *words, const char *word);

enum { ONNX_MAX_INTS = 64, NO_INPUT = -1 };

struct ints {
    int count; /* 0 if absent */
    int64_t at[ONNX_MAX_INTS];
};

/* A list that early opsets have as an attribute and later ones as a constant input. */
bool onnx_ints(struct onnx_node *node, const char *attribute, int input, struct ints *ints);

/* The same for a number. */
float onnx_number(struct onnx_node *node, const char *attribute, int input, float otherwise);

/* A list of axes, as a bit for each. */
bool onnx_axes(struct onnx_node *node, int rank, unsigned *axes);

/* tensors.c */

const struct value *onnx_tensor(struct onnx_node *node, const Onnx__Tensor *tensor);

/* By TensorProto.DataType. Its size is 0 if it is not read. */
struct number_type onnx_number_type(int64_t type);
