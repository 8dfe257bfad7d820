/*
 * The float network between the front ends and the quantiser. Its nodes are the engine's layers
 * with real weights; whatever else a source says is a NODE_UNSUPPORTED, unless the float tail can
 * take it. Front ends have already absorbed padding layers, layout changes and shape arithmetic.
 *
 * Tensors are planar CHW with a batch of one. A vector is Nx1x1, so that "per channel" means the
 * same everywhere. Each tensor has one producer, and nodes are in the order in which they run.
 */
#pragma once

#include <math.h>

#include "client/import/graph/formula.h"
#include "engine/model/net.h"

enum {
    GRAPH_MAX_NODES = 16384,
    GRAPH_MAX_ELEMENTS = DIMS_MAX_ELEMENTS, /* of a tensor, or of one node's weights */
    NODE_MAX_TENSORS = LAYER_MAX_TENSORS,
};

enum node_type {
    NODE_INPUT,
    NODE_CONVOLUTION,   /* weights [out][in / groups][kh][kw] */
    NODE_DECONVOLUTION, /* weights in the same order, which is TIDL's; no dilation */
    NODE_INNER_PRODUCT, /* weights [out][in], over an input of any shape in CHW order */
    NODE_AFFINE,        /* weights[c] * x + biases[c]: BatchNorm, Scale, Bias, constant operands */
    NODE_ACTIVATION,    /* nothing but its `activation` */
    NODE_POOLING,
    NODE_ELTWISE,   /* two or more inputs of one shape; exactly two for a product */
    NODE_CONCAT,    /* the inputs end to end: channels, or vectors */
    NODE_SLICE,     /* deals all channels out to its outputs, some of which may go unread */
    NODE_CROP,      /* the output's shape, from channel 0, row crop_y and column crop_x */
    NODE_FLATTEN,   /* to Nx1x1 */
    NODE_SOFTMAX,   /* over a vector */
    NODE_ARGMAX,    /* over channels; 1xHxW */
    NODE_DETECTION, /* offsets and raw scores in TIDL's order, to 1 x keep_top_k x 7 */

    /* Layers that TI's library lacks. */
    NODE_TABLE,           /* `formula` of each element */
    NODE_CHANNEL_PRODUCT, /* CxHxW times Cx1x1 */
    NODE_RESIZE,          /* by `axes` */
    NODE_STRIDED_SLICE,   /* by `axes`; zero outside the input */
    NODE_NORMALIZE,       /* each pixel's channels to a length of 1, then times `scales` */

    NODE_HOST,     /* for the tail, until that is split off */
    NODE_IDENTITY, /* only between an edit and graph_tidy */
    NODE_UNSUPPORTED,
    NODE_TYPE_COUNT
};

/*
 * Output (y, x) and tap (i, j) meet input (y * sh + i * dh - top, x * sw + j * dw - left); in a
 * deconvolution input and output change places. The output's shape is given, not derived: a pooling
 * that rounds up overhangs `bottom` and `right`, and a deconvolution's may be negative.
 */
struct node_window {
    int32_t kh, kw; /* both 0 in a global pooling */
    int32_t sh, sw;
    int32_t dh, dw;
    int32_t top, left, bottom, right;
};

/* No two nodes share an array, so a pass may change the values in place. */
struct floats {
    float *data;
    size_t count;
};

/* A node as one operator of the tail. Operands without values are its inputs, in order. */
struct host_operation {
    struct tail_operation operation;
    int count;
    struct tail_operand operands[TAIL_MAX_OPERANDS];
};

/* Fields that a type does not use are zero. */
struct node {
    enum node_type type;
    const char *name;        /* the source's; made unique */
    const char *source_type; /* "BatchNorm", "Gemm" */
    int input_count, output_count;
    int inputs[NODE_MAX_TENSORS], outputs[NODE_MAX_TENSORS]; /* indexes into graph.tensors */

    /* A node with weights always has a bias for each output channel, if only zeros. */
    struct floats weights, biases;
    bool learned; /* its values come from training, not from the network's structure */
    /* Applied to the output of any node. Front ends set it in NODE_ACTIVATION alone. */
    enum activation activation;
    struct floats slopes; /* of ACT_PRELU, one for each channel */

    struct node_window window; /* convolution, deconvolution, pooling */
    int32_t groups;            /* convolution, deconvolution */
    enum pooling pooling;
    /* An average divides by the window's area inside the input, or with this inside the padded
     * input. An overhang never counts, whereas TIDL always divides by kh * kw. */
    bool counts_padding;
    enum eltwise_op op;
    int32_t crop_x, crop_y;
    struct detection detection; /* complete, with its table of priors, as a layer takes it */
    bool last_wins;             /* among equals in an ArgMax, as always in TIDL's */
    struct formula formula;
    struct axis_map axes[AXIS_COUNT]; /* also of a deconvolution that only repeats pixels */
    bool bilinear;
    struct floats scales;              /* one for each channel */
    float epsilon;                     /* added to the square of the length */
    bool across_pixels;                /* one length for the whole tensor */
    const struct host_operation *host; /* NODE_HOST; NODE_UNSUPPORTED if it could be one */
    const char *reason;                /* NODE_UNSUPPORTED: why TIDL cannot do it */
    const void *reason_key;            /* shared by nodes that are refused for one cause */
};

struct graph_tensor {
    const char *name;   /* made unique: of a blob rewritten in place, the last keeps the name */
    struct shape shape; /* all zero if unknown, which happens only after an unsupported node */
    struct dims dims;   /* the same elements as the source has them; not set in added tensors */
    float low, high;    /* the range that a quantised source stores, to be checked; else both 0 */
    float limit;        /* of an output: beyond this size the tail gives the same; else 0 */
    bool left_over;     /* channels that a Slice had to give, and the source has not asked for */
    bool is_mean_score; /* an output that the tail adds to all scores */
};

static inline float graph_tensor_limit(const struct graph_tensor *tensor)
{
    return tensor->limit > 0 ? tensor->limit : INFINITY;
}

/* A zeroed graph is empty. Names, weights and the arrays themselves live in its pool. */
struct graph {
    struct pool pool;
    struct node *nodes;
    struct graph_tensor *tensors;
    int node_count, tensor_count;
    int node_capacity, tensor_capacity;
    int input_count, output_count;
    int inputs[NET_MAX_PORTS], outputs[NET_MAX_PORTS]; /* tensors */
};

void graph_free(struct graph *graph);

/* A copy that shares nothing, of a graph whose tail is split off. Nodes and tensors keep their
 * indexes. */
bool graph_copy(struct graph *copy, const struct graph *graph, struct error *err);

/* Looking */

const char *node_type_name(enum node_type type);

static inline struct shape node_input_shape(const struct graph *graph, const struct node *node,
                                            int i)
{
    return graph->tensors[node->inputs[i]].shape;
}

static inline struct shape node_output_shape(const struct graph *graph, const struct node *node,
                                             int i)
{
    return graph->tensors[node->outputs[i]].shape;
}

static inline bool node_is_max_pooling(const struct node *node)
{
    return node->type == NODE_POOLING && node->pooling == POOLING_MAX;
}

static inline bool node_is_extended(const struct node *node)
{
    return node->type >= NODE_TABLE && node->type <= NODE_NORMALIZE;
}

static inline bool node_repeats_pixels(const struct node *node)
{
    return node->type == NODE_DECONVOLUTION && node->axes[AXIS_Y].divisor > 0;
}

/* Multiply-accumulates of a convolution, deconvolution or inner product; 0 for the others. */
uint64_t node_macs(const struct graph *graph, const struct node *node);

/* Whether its weights, biases and slopes hold no infinity and no NaN. */
bool node_is_finite(const struct node *node);

/* The node that writes a tensor, or -1. */
int graph_producer(const struct graph *graph, int tensor);

/* The first node after `after` that reads a tensor, or -1. Start with -1. */
int graph_next_reader(const struct graph *graph, int tensor, int after);

/* The node that reads a tensor, if nothing else does and it is no output; otherwise -1. */
int graph_sole_reader(const struct graph *graph, int tensor);

bool graph_is_output(const struct graph *graph, int tensor);

/* The tensor of that name, else the first output of the node of that name, else -1. */
int graph_find_tensor(const struct graph *graph, const char *name);

/* A set of tensors is a mark for each of the graph's. */
bool tensors_any_marked(const bool *marks, const int *tensors, int count);
void tensors_mark(bool *marks, const int *tensors, int count);

/* operations.c: nodes in the tail's terms */

enum tail_op graph_eltwise_operator(enum eltwise_op op);
struct tail_operation graph_view_operation(const struct walk *walk);
struct tail_operation node_bilinear_operation(const struct node *node, struct dims dims);

/* The input, of `size`, that a resize which is not bilinear takes for an output. */
int64_t graph_nearest_position(struct axis_map map, int64_t output, int64_t size);

/* Of a host node, a softmax or an ArgMax. */
void node_as_operation(const struct graph *graph, const struct node *node,
                       struct host_operation *host);

/* A table's value. For many at once, formula_run is faster. */
float node_function(const struct node *node, int channel, float x);

/* Editing. Tensor indexes never change. Node indexes and pointers into the graph may. */

/* Returns the new tensor's index, or -1. The name is copied. */
int graph_add_tensor(struct graph *graph, const char *name, struct shape shape, struct error *err);

/* Puts a copy of `node` before node `at`, which is node_count to append. Returns the copy. */
struct node *graph_insert_node(struct graph *graph, int at, const struct node *node,
                               struct error *err);

void graph_remove_node(struct graph *graph, int at);

/* `count` values of `value` in the graph's pool. */
bool graph_new_floats(struct graph *graph, uint64_t count, float value, struct floats *floats,
                      struct error *err);

/* Makes every reader of `from`, and the list of outputs, take `to`. */
void graph_redirect(struct graph *graph, int from, int to);

/* Removes identities, and nodes that no output depends on. Outputs keep their names. */
bool graph_tidy(struct graph *graph, struct error *err);

/* Makes the named tensors the outputs, and tidies. An unknown name is told its nearest. */
bool graph_cut(struct graph *graph, const char *const *names, int count, struct error *err);

/* unsupported.c */

int graph_count_unsupported(const struct graph *graph);

/* Marks the tensors after an unsupported node; before the tail is chosen, one that it lacks too. */
bool *graph_find_lost(const struct graph *graph, bool tail_is_chosen, struct pool *pool,
                      struct error *err);

/*
 * The outputs that keep all that can be computed without an unsupported node: the last tensors
 * before such nodes, and the outputs that need none. Returns how many, in the order of the nodes;
 * 0 if nothing is left; -1 on failure. `*tensors` is in `pool`.
 */
int graph_advise_cut(const struct graph *graph, struct pool *pool, int **tensors,
                     struct error *err);

/*
 * Appends a line for each type of unsupported node and reason, and then the --outputs that
 * would import the rest. It can be longer than an error's message.
 */
struct buffer;
void graph_describe_unsupported(const struct graph *graph, struct buffer *out);

/* Fails with ERR_UNSUPPORTED and as much of that description as fits. */
bool graph_check_supported(const struct graph *graph, struct error *err);
