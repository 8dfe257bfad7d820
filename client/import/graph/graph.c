#include "client/import/graph/graph.h"

#include <math.h>
#include <string.h>

const char *node_type_name(enum node_type type)
{
    static const char *const names[NODE_TYPE_COUNT] = {
        [NODE_INPUT] = "Input",
        [NODE_CONVOLUTION] = "Convolution",
        [NODE_DECONVOLUTION] = "Deconvolution",
        [NODE_INNER_PRODUCT] = "InnerProduct",
        [NODE_AFFINE] = "Affine",
        [NODE_ACTIVATION] = "Activation",
        [NODE_POOLING] = "Pooling",
        [NODE_ELTWISE] = "Eltwise",
        [NODE_CONCAT] = "Concat",
        [NODE_SLICE] = "Slice",
        [NODE_CROP] = "Crop",
        [NODE_FLATTEN] = "Flatten",
        [NODE_SOFTMAX] = "Softmax",
        [NODE_ARGMAX] = "ArgMax",
        [NODE_DETECTION] = "Detection",
        [NODE_TABLE] = "Table",
        [NODE_CHANNEL_PRODUCT] = "ChannelProduct",
        [NODE_RESIZE] = "Resize",
        [NODE_STRIDED_SLICE] = "StridedSlice",
        [NODE_NORMALIZE] = "Normalize",
        [NODE_HOST] = "Host",
        [NODE_IDENTITY] = "Identity",
        [NODE_UNSUPPORTED] = "Unsupported",
    };
    return names[type];
}

static bool all_finite(struct floats floats)
{
    for (size_t i = 0; i < floats.count; i++)
        if (!isfinite(floats.data[i]))
            return false;
    return true;
}

bool node_is_finite(const struct node *node)
{
    return all_finite(node->weights) && all_finite(node->biases) && all_finite(node->slopes) &&
           all_finite(node->scales);
}

uint64_t node_macs(const struct graph *graph, const struct node *node)
{
    switch (node->type) {
    case NODE_CONVOLUTION:
        return (uint64_t)node->weights.count * shape_area(node_output_shape(graph, node, 0));
    case NODE_DECONVOLUTION:
        return (uint64_t)node->weights.count * shape_area(node_input_shape(graph, node, 0));
    case NODE_INNER_PRODUCT:
        return node->weights.count;
    default:
        return 0;
    }
}

static bool contains(const int *tensors, int count, int tensor)
{
    for (int i = 0; i < count; i++)
        if (tensors[i] == tensor)
            return true;
    return false;
}

int graph_producer(const struct graph *graph, int tensor)
{
    for (int i = graph->node_count - 1; i >= 0; i--)
        if (contains(graph->nodes[i].outputs, graph->nodes[i].output_count, tensor))
            return i;
    return -1;
}

int graph_next_reader(const struct graph *graph, int tensor, int after)
{
    for (int i = after + 1; i < graph->node_count; i++)
        if (contains(graph->nodes[i].inputs, graph->nodes[i].input_count, tensor))
            return i;
    return -1;
}

int graph_sole_reader(const struct graph *graph, int tensor)
{
    int reader = graph_next_reader(graph, tensor, -1);
    if (reader < 0 || graph_is_output(graph, tensor))
        return -1;
    return graph_next_reader(graph, tensor, reader) < 0 ? reader : -1;
}

bool graph_is_output(const struct graph *graph, int tensor)
{
    return contains(graph->outputs, graph->output_count, tensor);
}

int graph_find_tensor(const struct graph *graph, const char *name)
{
    for (int i = graph->node_count - 1; i >= 0; i--) {
        const struct node *node = &graph->nodes[i];
        for (int j = 0; j < node->output_count; j++)
            if (strcmp(graph->tensors[node->outputs[j]].name, name) == 0)
                return node->outputs[j];
    }
    for (int i = graph->node_count - 1; i >= 0; i--)
        if (graph->nodes[i].output_count && strcmp(graph->nodes[i].name, name) == 0)
            return graph->nodes[i].outputs[0];
    return -1;
}

/* The array itself if it has room for one more item, else a larger copy. */
static void *with_room(struct pool *pool, void *items, int count, int *capacity, size_t size,
                       struct error *err)
{
    if (count < *capacity)
        return items;
    int larger = MAX(2 * count, 64);
    void *copy = pool_alloc(pool, (uint64_t)larger, size, err);
    if (!copy)
        return NULL;
    if (count)
        memcpy(copy, items, (size_t)count * size);
    *capacity = larger;
    return copy;
}

int graph_add_tensor(struct graph *graph, const char *name, struct shape shape, struct error *err)
{
    struct graph_tensor *tensors = with_room(&graph->pool, graph->tensors, graph->tensor_count,
                                             &graph->tensor_capacity, sizeof *tensors, err);
    if (!tensors)
        return -1;
    graph->tensors = tensors;
    const char *copy = pool_copy(&graph->pool, name, strlen(name), err);
    if (!copy)
        return -1;
    tensors[graph->tensor_count] = (struct graph_tensor){copy, shape};
    return graph->tensor_count++;
}

struct node *graph_insert_node(struct graph *graph, int at, const struct node *node,
                               struct error *err)
{
    if (graph->node_count == GRAPH_MAX_NODES) {
        error_set(err, ERR_TOO_LARGE, "the network has more than %d layers", GRAPH_MAX_NODES);
        return NULL;
    }
    struct node copy = *node; /* which may be one of those about to move */
    struct node *nodes = with_room(&graph->pool, graph->nodes, graph->node_count,
                                   &graph->node_capacity, sizeof *nodes, err);
    if (!nodes)
        return NULL;
    graph->nodes = nodes;
    memmove(nodes + at + 1, nodes + at, (size_t)(graph->node_count++ - at) * sizeof *nodes);
    nodes[at] = copy;
    return &nodes[at];
}

void graph_remove_node(struct graph *graph, int at)
{
    struct node *node = &graph->nodes[at];
    memmove(node, node + 1, (size_t)(--graph->node_count - at) * sizeof *node);
}

bool graph_new_floats(struct graph *graph, uint64_t count, float value, struct floats *floats,
                      struct error *err)
{
    if (count > GRAPH_MAX_ELEMENTS)
        return fail(err, ERR_TOO_LARGE, "%llu weights are more than the limit of %d",
                    (unsigned long long)count, GRAPH_MAX_ELEMENTS);
    float *data = POOL_NEW(&graph->pool, float, count, err);
    if (!data)
        return false;
    for (size_t i = 0; value != 0 && i < count; i++)
        data[i] = value;
    *floats = (struct floats){data, (size_t)count};
    return true;
}

static void replace(int *tensors, int count, int from, int to)
{
    for (int i = 0; i < count; i++)
        if (tensors[i] == from)
            tensors[i] = to;
}

void graph_redirect(struct graph *graph, int from, int to)
{
    for (int i = 0; i < graph->node_count; i++)
        replace(graph->nodes[i].inputs, graph->nodes[i].input_count, from, to);
    replace(graph->outputs, graph->output_count, from, to);
}

static bool own_text(struct pool *pool, const char **text, struct error *err)
{
    return !*text || (*text = pool_copy(pool, *text, strlen(*text), err));
}

static bool own_floats(struct pool *pool, struct floats *floats, struct error *err)
{
    return !floats->data ||
           (floats->data = pool_copy(pool, floats->data, floats->count * sizeof(float), err));
}

static bool own_node(struct pool *pool, struct node *node, struct error *err)
{
    struct params *priors = &node->detection.priors;
    if (priors->data &&
        !(priors->data = pool_copy(pool, priors->data, priors->count * sizeof(float), err)))
        return false;
    return own_text(pool, &node->name, err) && own_text(pool, &node->source_type, err) &&
           own_text(pool, &node->reason, err) && own_floats(pool, &node->weights, err) &&
           own_floats(pool, &node->biases, err) && own_floats(pool, &node->slopes, err) &&
           own_floats(pool, &node->scales, err);
}

bool graph_copy(struct graph *copy, const struct graph *graph, struct error *err)
{
    *copy = (struct graph){.input_count = graph->input_count, .output_count = graph->output_count};
    copy->pool.limit = graph->pool.limit;
    memcpy(copy->inputs, graph->inputs, sizeof copy->inputs);
    memcpy(copy->outputs, graph->outputs, sizeof copy->outputs);
    bool ok = true;
    for (int i = 0; ok && i < graph->tensor_count; i++) {
        struct graph_tensor tensor = graph->tensors[i];
        if ((ok = graph_add_tensor(copy, tensor.name, tensor.shape, err) >= 0)) {
            tensor.name = copy->tensors[i].name;
            copy->tensors[i] = tensor;
        }
    }
    for (int i = 0; ok && i < graph->node_count; i++) {
        struct node *node = graph_insert_node(copy, i, &graph->nodes[i], err);
        ok = node && own_node(&copy->pool, node, err) &&
             formula_keep(&copy->pool, &node->formula, (size_t)node_output_shape(graph, node, 0).c,
                          err);
    }
    if (!ok)
        graph_free(copy);
    return ok;
}

void graph_free(struct graph *graph)
{
    pool_free(&graph->pool);
    *graph = (struct graph){0};
}
