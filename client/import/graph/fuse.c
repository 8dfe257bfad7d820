#include "client/import/graph/fuse.h"

enum { MAX_CHAIN = 12 };

struct fuser {
    struct graph *graph;
    bool all;
    int *producers, *readers; /* of each tensor: the node, and how many, outputs included */
};

static bool all_are(struct floats floats, float value)
{
    for (size_t i = 0; i < floats.count; i++)
        if (floats.data[i] != value)
            return false;
    return true;
}

static int add_with(struct formula *formula, enum tail_op op, int term, struct floats constant)
{
    return formula_add(formula, op, term,
                       formula_add_constant(formula, constant.data, constant.count));
}

static int add_host_operation(const struct host_operation *host, const int *arguments,
                              struct formula *formula)
{
    struct term term = {host->operation.op};
    for (int i = 0; i < host->count; i++)
        term.operands[i] = host->operands[i].values
                               ? formula_add_constant(formula, host->operands[i].values, 1)
                               : *arguments++;
    return formula_add_term(formula, term);
}

int node_add_to_formula(const struct node *node, const int *arguments, struct formula *formula)
{
    int term = arguments[0];
    if (node->host)
        return add_host_operation(node->host, arguments, formula);
    if (node->type == NODE_TABLE)
        term = formula_add_formula(formula, node->formula, term);
    if (!all_are(node->weights, 1))
        term = add_with(formula, TAIL_MUL, term, node->weights);
    if (!all_are(node->biases, 0))
        term = add_with(formula, TAIL_ADD, term, node->biases);
    for (int i = 1; i < node->input_count; i++)
        term = formula_add(formula, graph_eltwise_operator(node->op), term, arguments[i]);
    if (node->activation == ACT_PRELU)
        return add_with(formula, TAIL_PRELU, term, node->slopes);
    if (node->activation != ACT_NONE)
        term = add_with(formula, TAIL_MAX, term, (struct floats){&(float){0}, 1});
    if (node->activation == ACT_RELU6)
        term = add_with(formula, TAIL_MIN, term, (struct floats){&(float){6}, 1});
    return term;
}

static bool is_pointwise_operation(const struct host_operation *host)
{
    bool fits = tail_op_is_elementwise(host->operation.op);
    for (int i = 0; fits && i < host->count; i++)
        fits = dims_count(host->operands[i].dims) ==
               (host->operands[i].values ? 1 : dims_count(host->operation.dims));
    return fits;
}

/* Trained values stay in nodes of their own, where they fold into a convolution. */
static bool is_pointwise(const struct graph *graph, const struct node *node)
{
    if (node->host)
        return is_pointwise_operation(node->host) &&
               shape_equal(node_input_shape(graph, node, 0), node_output_shape(graph, node, 0));
    return !node->learned && node->input_count > 0 &&
           (node->type == NODE_AFFINE || node->type == NODE_ACTIVATION ||
            node->type == NODE_TABLE || node->type == NODE_ELTWISE) &&
           shape_count(node_output_shape(graph, node, 0)) > 0;
}

/* The node that makes a tensor as a function of one other, or NULL. */
static const struct node *function_giving(const struct fuser *fuser, int tensor)
{
    const struct node *node = &fuser->graph->nodes[fuser->producers[tensor]];
    return node->input_count == 1 && is_pointwise(fuser->graph, node) ? node : NULL;
}

static bool is_function_of(const struct fuser *fuser, int tensor, int root)
{
    for (int i = 0; i < MAX_CHAIN && tensor != root && function_giving(fuser, tensor); i++)
        tensor = function_giving(fuser, tensor)->inputs[0];
    return tensor == root;
}

/* The last tensor that all of a node's inputs are functions of, or -1. */
static int common_root(const struct fuser *fuser, const struct node *node)
{
    for (int root = node->inputs[0], i = 0; i < MAX_CHAIN; i++) {
        bool common = true;
        for (int j = 1; j < node->input_count; j++)
            common &= is_function_of(fuser, node->inputs[j], root);
        if (common)
            return root;
        if (!function_giving(fuser, root))
            break;
        root = function_giving(fuser, root)->inputs[0];
    }
    return -1;
}

/* The input of the table or the scaled clip that a node of one input carries on from, or -1. */
static int chain_root(const struct fuser *fuser, const struct node *node)
{
    const struct node *before = function_giving(fuser, node->inputs[0]);
    if (!before || fuser->readers[node->inputs[0]] > 1)
        return -1;
    if (before->type == NODE_TABLE)
        return before->inputs[0];
    const struct node *first = function_giving(fuser, before->inputs[0]);
    bool scaled_clip = node->type == NODE_AFFINE && before->type == NODE_ACTIVATION && first &&
                       first->type == NODE_AFFINE && fuser->readers[before->inputs[0]] == 1;
    return scaled_clip ? first->inputs[0] : -1;
}

/* Adds a node and those between it and the root. Sets `*needed` if TI's layers lack one of them. */
static int add_chain(const struct fuser *fuser, const struct node *last, int root,
                     struct formula *formula, bool *needed)
{
    int arguments[NODE_MAX_TENSORS] = {0};
    for (int i = 0; i < last->input_count; i++) {
        const struct node *chain[MAX_CHAIN];
        int length = 0;
        for (int tensor = last->inputs[i]; tensor != root; tensor = chain[length++]->inputs[0])
            chain[length] = function_giving(fuser, tensor);
        while (length-- > 0) {
            arguments[i] = node_add_to_formula(chain[length], &arguments[i], formula);
            *needed |= chain[length]->type == NODE_TABLE || chain[length]->host;
        }
    }
    *needed |= last->type == NODE_TABLE || last->host;
    return node_add_to_formula(last, arguments, formula);
}

static bool fuse_into(struct fuser *fuser, struct node *node, struct error *err)
{
    struct graph *graph = fuser->graph;
    int root = node->input_count > 1 ? common_root(fuser, node) : chain_root(fuser, node);
    if (root < 0)
        return true;
    struct term terms[FORMULA_MAX_TERMS];
    struct formula formula = formula_start(terms);
    bool needed = fuser->all;
    int result = add_chain(fuser, node, root, &formula, &needed);
    if (!needed || result == 0 || formula.count > FORMULA_MAX_TERMS)
        return true;
    *node = (struct node){NODE_TABLE,
                          node->name,
                          node->source_type,
                          .input_count = 1,
                          .output_count = 1,
                          .inputs = {root},
                          .outputs = {node->outputs[0]},
                          .formula = formula};
    return formula_keep(&graph->pool, &node->formula, (size_t)graph->tensors[root].shape.c, err);
}

bool graph_fuse_tables(struct graph *graph, bool all, struct error *err)
{
    struct fuser fuser = {graph, all,
                          POOL_NEW(&graph->pool, int, 2 * (uint64_t)graph->tensor_count, err)};
    if (!fuser.producers)
        return false;
    fuser.readers = fuser.producers + graph->tensor_count;
    for (int i = 0; i < graph->node_count; i++) {
        const struct node *node = &graph->nodes[i];
        for (int j = 0; j < node->input_count; j++)
            fuser.readers[node->inputs[j]]++;
        for (int j = 0; j < node->output_count; j++)
            fuser.producers[node->outputs[j]] = i;
    }
    for (int i = 0; i < graph->output_count; i++)
        fuser.readers[graph->outputs[i]]++;
    for (int i = 0; i < graph->node_count; i++)
        if (is_pointwise(graph, &graph->nodes[i]) && !fuse_into(&fuser, &graph->nodes[i], err))
            return false;
    return graph_tidy(graph, err);
}
