#include "client/import/tail/split.h"

#include "client/import/graph/fuse.h"
#include "client/import/tail/writer.h"

/* A tail may have a tenth of the network's multiply-accumulates, within these bounds. */
enum { ALWAYS_LIGHT_MACS = 1 << 20, NEVER_LIGHT_MACS = 1 << 25, MAX_WEIGHTS = 1 << 16 };

static bool *new_marks(struct graph *graph, struct error *err)
{
    return POOL_NEW(&graph->pool, bool, (uint64_t)graph->tensor_count, err);
}

static bool reads_marked(const bool *marks, const struct node *node)
{
    return tensors_any_marked(marks, node->inputs, node->input_count);
}

static bool writes_marked(const bool *marks, const struct node *node)
{
    return tensors_any_marked(marks, node->outputs, node->output_count);
}

bool tail_accept_nodes(struct graph *graph, struct error *err)
{
    bool *on_host = new_marks(graph, err), *for_network = on_host ? new_marks(graph, err) : NULL;
    if (!for_network)
        return false;
    uint64_t macs = 0;
    for (struct node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
        if (node->type == NODE_UNSUPPORTED || reads_marked(on_host, node))
            tensors_mark(on_host, node->outputs, node->output_count);
        if (tail_can_write(graph, node))
            macs += node_macs(graph, node);
    }
    uint64_t allowance = CLAMP(macs / 10, ALWAYS_LIGHT_MACS, NEVER_LIGHT_MACS);
    for (int i = graph->node_count - 1; i >= 0; i--) {
        struct node *node = &graph->nodes[i];
        /* One that neither can run does not count against the nodes before it. */
        if (!writes_marked(on_host, node) || (node->type == NODE_UNSUPPORTED && !node->host))
            continue;
        uint64_t cost = node->type == NODE_DECONVOLUTION ? 0 : node_macs(graph, node);
        if (writes_marked(for_network, node) || !tail_can_write(graph, node) || cost > allowance ||
            node->weights.count > MAX_WEIGHTS) {
            tensors_mark(for_network, node->inputs, node->input_count);
            continue;
        }
        allowance -= cost;
        if (node->type == NODE_UNSUPPORTED) {
            node->type = NODE_HOST;
            node->reason = NULL;
        }
    }
    return true;
}

static bool only_moves(const struct node *node)
{
    return node->type == NODE_CONCAT || node->type == NODE_SLICE || node->type == NODE_CROP ||
           node->type == NODE_FLATTEN;
}

static bool is_light(const struct node *node)
{
    return only_moves(node) || node_is_extended(node) || node_repeats_pixels(node) ||
           node->type == NODE_AFFINE || node->type == NODE_ACTIVATION ||
           node->type == NODE_ELTWISE || node->type == NODE_SOFTMAX || node->type == NODE_ARGMAX;
}

/* Sets of tensors. */
struct split {
    bool *on_host;     /* is written by the tail */
    bool *for_network; /* is read by a layer that cannot go there */
};

static void mark_descendants(const struct graph *graph, struct split *split)
{
    for (const struct node *node = graph->nodes; node < graph->nodes + graph->node_count; node++)
        if (node->type == NODE_HOST || reads_marked(split->on_host, node))
            tensors_mark(split->on_host, node->outputs, node->output_count);
}

/* Marks what the tail would take, and returns whether the network is more than TI's layers. */
static bool choose_nodes(const struct graph *graph, struct split *split)
{
    mark_descendants(graph, split);
    bool beyond_ti = false;
    for (int i = graph->node_count - 1; i >= 0; i--) {
        const struct node *node = &graph->nodes[i];
        beyond_ti |= node->type == NODE_HOST || node_is_extended(node);
        if (writes_marked(split->on_host, node))
            continue;
        if (!is_light(node) || writes_marked(split->for_network, node))
            tensors_mark(split->for_network, node->inputs, node->input_count);
        else if (node_is_extended(node) || node->type == NODE_SOFTMAX)
            tensors_mark(split->on_host, node->outputs, node->output_count);
    }
    mark_descendants(graph, split);
    /* A Concat rounds all its inputs to one range, so the tail does better to read them apart. */
    for (int i = graph->node_count - 1; i >= 0; i--) {
        const struct node *node = &graph->nodes[i];
        if (only_moves(node) && !writes_marked(split->for_network, node))
            tensors_mark(split->on_host, node->outputs, node->output_count);
        if (!writes_marked(split->on_host, node))
            tensors_mark(split->for_network, node->inputs, node->input_count);
    }
    return beyond_ti;
}

/* Boxes and class numbers from TI's own layers are what clients already understand. */
static bool needs_no_tail(const struct graph *graph, const struct split *split)
{
    for (int i = 0; i < graph->output_count; i++) {
        enum node_type type = graph->nodes[graph_producer(graph, graph->outputs[i])].type;
        if (split->on_host[graph->outputs[i]] || (type != NODE_DETECTION && type != NODE_ARGMAX))
            return false;
    }
    return true;
}

/* The network's outputs, which are the tail's inputs. */
struct ports {
    int tensors[NET_MAX_PORTS];
    int count;
};

static bool read_from_network(struct tail_writer *w, const struct split *split, int tensor,
                              struct ports *ports)
{
    if (split->on_host[tensor] || w->steps[tensor] >= 0)
        return true;
    if (ports->count == NET_MAX_PORTS)
        return fail(w->err, ERR_TOO_LARGE, "it reads more than %d tensors", NET_MAX_PORTS);
    struct shape shape = w->graph->tensors[tensor].shape;
    struct tail_operation input = {TAIL_INPUT, {3, {shape.c, shape.h, shape.w}}, {ports->count}};
    ports->tensors[ports->count++] = tensor;
    return (w->steps[tensor] = tail_write(w, input, NULL, 0)) >= 0;
}

static bool write_tail(struct tail_writer *w, const struct split *split, struct ports *ports)
{
    struct graph *graph = w->graph;
    for (int i = 0; i < graph->tensor_count; i++)
        w->steps[i] = -1;
    for (const struct node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
        if (!writes_marked(split->on_host, node))
            continue;
        for (int i = 0; i < node->input_count; i++)
            if (!read_from_network(w, split, node->inputs[i], ports))
                return false;
        if (!tail_write_node(w, node))
            return false;
    }
    for (int i = 0; i < graph->output_count; i++) {
        const struct graph_tensor *output = &graph->tensors[graph->outputs[i]];
        if (!read_from_network(w, split, graph->outputs[i], ports))
            return false;
        int step = tail_write_reshape(w, w->steps[graph->outputs[i]], output->dims);
        if (step < 0)
            return false;
        w->tail->outputs[w->tail->output_count++] = (struct tail_output){output->name, step};
    }
    return tail_prepare(w->tail, w->err);
}

/* An input cannot double as an output, so a Crop of its whole size copies it. */
static bool copy_if_input(struct graph *graph, int *tensor, struct error *err)
{
    if (graph->nodes[graph_producer(graph, *tensor)].type != NODE_INPUT)
        return true;
    struct node copy = {NODE_CROP,
                        pool_printf(&graph->pool, err, "%s/copy", graph->tensors[*tensor].name),
                        "Crop",
                        .input_count = 1,
                        .output_count = 1,
                        .inputs = {*tensor}};
    if (!copy.name)
        return false;
    *tensor = copy.outputs[0] =
        graph_add_tensor(graph, copy.name, graph->tensors[*tensor].shape, err);
    return *tensor >= 0 && graph_insert_node(graph, graph->node_count, &copy, err);
}

static bool move_out(struct graph *graph, const struct split *split, struct tail *tail,
                     struct error *err)
{
    struct tail_writer writer = {graph, tail, .err = err};
    struct ports ports = {0};
    if (!(tail->steps = POOL_NEW(&graph->pool, struct tail_step, TAIL_MAX_STEPS, err)) ||
        !(tail->outputs = POOL_NEW(&graph->pool, struct tail_output, NET_MAX_PORTS, err)) ||
        !(writer.steps = POOL_NEW(&graph->pool, int, (uint64_t)graph->tensor_count, err)))
        return false;
    if (!write_tail(&writer, split, &ports)) {
        struct error cause = *err;
        return fail(err, cause.code,
                    "the float tail cannot be run: %s; end the network earlier with --outputs",
                    cause.message);
    }
    graph->output_count = ports.count;
    for (int i = 0; i < ports.count; i++) {
        graph->outputs[i] = ports.tensors[i];
        if (!copy_if_input(graph, &graph->outputs[i], err))
            return false;
    }
    return graph_tidy(graph, err);
}

/* Once a network is no plain TI file, the layers that stood in for ours can give way to them. */
static bool use_extended_layers(struct graph *graph, struct error *err)
{
    bool extended = false;
    for (int i = 0; i < graph->node_count; i++)
        extended |= node_is_extended(&graph->nodes[i]);
    if (!extended)
        return true;
    for (struct node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
        if (!node_repeats_pixels(node))
            continue;
        node->type = NODE_RESIZE;
        node->weights = node->biases = (struct floats){0};
        node->window = (struct node_window){0};
        node->groups = 0;
    }
    return graph_fuse_tables(graph, true, err);
}

bool tail_split(struct graph *graph, bool always, struct tail *tail, struct error *err)
{
    struct split split = {new_marks(graph, err)};
    if (!split.on_host || !(split.for_network = new_marks(graph, err)))
        return false;
    bool wanted = choose_nodes(graph, &split) && !needs_no_tail(graph, &split);
    return (!(wanted || always) || move_out(graph, &split, tail, err)) &&
           use_extended_layers(graph, err);
}
