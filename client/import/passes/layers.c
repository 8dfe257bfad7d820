/*
 * A layer for each node. The graph has every vector as Nx1x1. TIDL wants 1x1xN into InnerProduct
 * and SoftMax but planes into the rest, so vectors are written flat unless a reader needs planes.
 */
#include "client/import/passes/lower.h"

#include <math.h>
#include <string.h>

#include "engine/model/table.h"

enum { NO_TENSOR = -1 };

/* What is known of a tensor of the graph. */
struct wire {
    int tensor, flattened; /* indexes into net.tensors, or NO_TENSOR */
    bool wants_planes;
};

struct writer {
    struct lowered *lowered;
    const struct graph *graph;
    struct net *net;
    struct wire *wires;
    const struct input_format *input; /* of the next input to be written */
};

static bool is_flat(struct shape shape)
{
    return shape.c == 1 && shape.h == 1;
}

static struct shape flat(struct shape shape)
{
    return (struct shape){1, 1, (int32_t)shape_count(shape)};
}

static bool reads_planes(const struct writer *writer, const struct node *node)
{
    switch (node->type) {
    case NODE_CONVOLUTION:
    case NODE_DECONVOLUTION:
    case NODE_POOLING:
    case NODE_SLICE:
    case NODE_CROP:
    case NODE_ARGMAX:
    case NODE_RESIZE:
    case NODE_STRIDED_SLICE:
    case NODE_NORMALIZE:
    case NODE_CHANNEL_PRODUCT:
        return true;
    case NODE_TABLE:
    case NODE_AFFINE:
    case NODE_ELTWISE:
    case NODE_CONCAT:
    case NODE_INNER_PRODUCT:
        return writer->wires[node->outputs[0]].wants_planes;
    default:
        return false;
    }
}

static void mark_planes(struct writer *writer)
{
    for (int i = writer->graph->node_count - 1; i >= 0; i--) {
        const struct node *node = &writer->graph->nodes[i];
        /* A channel product takes its factors in either form. */
        for (int j = 0; j < (node->type == NODE_CHANNEL_PRODUCT ? 1 : node->input_count); j++)
            writer->wires[node->inputs[j]].wants_planes |= reads_planes(writer, node);
    }
}

static struct layer *append(struct writer *writer, const struct layer *layer,
                            const struct tensor *outputs, const char *name, struct error *err)
{
    if (writer->net->layer_count == NET_MAX_LAYERS) {
        error_set(
            err, ERR_TOO_LARGE,
            "a network holds %d layers, and they are used up at %s; import the network in parts "
            "with --outputs",
            NET_MAX_LAYERS, name);
        return NULL;
    }
    writer->lowered->names[writer->net->layer_count] = name;
    return net_add_layer(writer->net, layer, outputs, err);
}

/* Finds the net's tensor that holds one of the graph's as 1x1xN, or adds a Flatten to make it. */
static bool flat_tensor(struct writer *writer, int tensor, int *index, struct error *err)
{
    struct wire *wire = &writer->wires[tensor];
    const struct tensor *planes = &writer->net->tensors[wire->tensor];
    if (is_flat(planes->shape))
        wire->flattened = wire->tensor;
    if (wire->flattened == NO_TENSOR) {
        const char *name = pool_printf(&writer->lowered->graph.pool, err, "%s/flatten",
                                       writer->graph->tensors[tensor].name);
        struct layer flatten = {
            .type = LAYER_FLATTEN, .input_count = 1, .output_count = 1, .inputs = {wire->tensor}};
        struct tensor output = {.dtype = planes->dtype, .shape = flat(planes->shape)};
        const struct layer *added = name ? append(writer, &flatten, &output, name, err) : NULL;
        if (!added)
            return false;
        wire->flattened = added->outputs[0];
        writer->lowered->graph_tensors[wire->flattened] = tensor;
    }
    *index = wire->flattened;
    return true;
}

/* Whether the node's layer takes vectors as 1x1xN. */
static bool reads_flat(const struct writer *writer, const struct node *node)
{
    if (reads_planes(writer, node) || node->type == NODE_FLATTEN)
        return false;
    if (node->type == NODE_INNER_PRODUCT || node->type == NODE_SOFTMAX ||
        node->type == NODE_DETECTION)
        return true;
    for (int i = 0; i < node->input_count; i++) {
        struct shape held = writer->net->tensors[writer->wires[node->inputs[i]].tensor].shape;
        if (!shape_equal(held, node_input_shape(writer->graph, node, i)))
            return true;
    }
    return false;
}

static bool writes_flat(const struct writer *writer, const struct node *node)
{
    int output = node->outputs[0];
    if (writer->wires[output].wants_planes)
        return false;
    if (node_is_global_pooling(node))
        return graph_next_reader(writer->graph, output, -1) >= 0;
    return node->type == NODE_FLATTEN || (node->type != NODE_DETECTION && reads_flat(writer, node));
}

/* Whether a table ends in a sigmoid, or clips at zero as a hard sigmoid does. */
static bool is_never_negative(const struct graph *graph, const struct node *node)
{
    enum { SAMPLES = 257 };
    float arguments[SAMPLES], values[SAMPLES];
    for (int i = 0; i < SAMPLES; i++) /* densest near zero, and out to half a million */
        arguments[i] = sinhf((float)(i - 128) * 0.108f);
    bool differs = formula_differs_by_channel(node->formula);
    for (int c = 0; c < (differs ? node_output_shape(graph, node, 0).c : 1); c++) {
        formula_run(node->formula, (size_t)c, arguments, values, SAMPLES);
        for (int i = 0; i < SAMPLES; i++)
            if (values[i] < 0)
                return false;
    }
    return true;
}

/* Of any layer but an input. */
static enum dtype output_dtype(const struct lowered *lowered, const struct node *node,
                               const struct layer *layer)
{
    if (node->type == NODE_DETECTION)
        return DTYPE_F32;
    if (node->activation == ACT_RELU || node->activation == ACT_RELU6 ||
        node->type == NODE_SOFTMAX || node->type == NODE_ARGMAX)
        return DTYPE_U8;
    if (node->type == NODE_TABLE)
        return is_never_negative(&lowered->graph, node) ? DTYPE_U8 : DTYPE_S8;
    bool is_signed = node_has_weights(node);
    for (size_t c = 0; c < node->scales.count; c++)
        is_signed |= node->scales.data[c] < 0;
    for (int i = 0; i < layer->input_count; i++)
        is_signed |= layer_input(&lowered->net, layer, i)->dtype == DTYPE_S8;
    return is_signed ? DTYPE_S8 : DTYPE_U8;
}

void lower_set_type(struct lowered *lowered, int index, bool is_lifted)
{
    const struct layer *layer = &lowered->net.layers[index];
    const struct node *node = lowered->nodes[index];
    for (int i = 0; layer->type != LAYER_DATA && i < layer->output_count; i++)
        lowered->net.tensors[layer->outputs[i]].dtype =
            is_lifted ? DTYPE_U8
            : node    ? output_dtype(lowered, node, layer)
                      : layer_input(&lowered->net, layer, 0)->dtype;
}

/* The max pooling that a convolution can do itself. TI rounds odd sizes down there. */
static const struct node *fused_pooling(const struct graph *graph, const struct node *node)
{
    int reader = node->type == NODE_CONVOLUTION ? graph_sole_reader(graph, node->outputs[0]) : -1;
    if (reader < 0)
        return NULL;
    const struct node *pooling = &graph->nodes[reader];
    const struct node_window *w = &pooling->window;
    struct shape in = node_output_shape(graph, node, 0), out = node_output_shape(graph, pooling, 0);
    bool depthwise = node->groups > 1 && node->groups == in.c;
    bool halves = w->kh == 2 && w->kw == 2 && w->sh == 2 && w->sw == 2 && w->top == 0 &&
                  w->left == 0 && in.h == 2 * out.h && in.w == 2 * out.w;
    return pooling->pooling == POOLING_MAX && halves && !depthwise ? pooling : NULL;
}

static struct layer layer_of_node(const struct writer *writer, const struct node *node)
{
    static const enum layer_type types[NODE_TYPE_COUNT] = {
        [NODE_INPUT] = LAYER_DATA,
        [NODE_CONVOLUTION] = LAYER_CONVOLUTION,
        [NODE_DECONVOLUTION] = LAYER_DECONVOLUTION,
        [NODE_INNER_PRODUCT] = LAYER_INNER_PRODUCT,
        [NODE_AFFINE] = LAYER_BATCH_NORM,
        [NODE_POOLING] = LAYER_POOLING,
        [NODE_ELTWISE] = LAYER_ELTWISE,
        [NODE_CONCAT] = LAYER_CONCAT,
        [NODE_SLICE] = LAYER_SLICE,
        [NODE_CROP] = LAYER_CROP,
        [NODE_FLATTEN] = LAYER_FLATTEN,
        [NODE_SOFTMAX] = LAYER_SOFTMAX,
        [NODE_ARGMAX] = LAYER_ARGMAX,
        [NODE_DETECTION] = LAYER_DETECTION_OUTPUT,
        [NODE_TABLE] = LAYER_TABLE,
        [NODE_CHANNEL_PRODUCT] = LAYER_CHANNEL_PRODUCT,
        [NODE_RESIZE] = LAYER_RESIZE,
        [NODE_STRIDED_SLICE] = LAYER_STRIDED_SLICE,
        [NODE_NORMALIZE] = LAYER_NORMALIZE,
    };
    struct layer layer = {
        .type = types[node->type],
        .group = node->type != NODE_INPUT,
        .input_count = node->input_count,
        .output_count = node->output_count,
        .activation = node->activation,
        .channel_groups = node->groups,
        .pooling = node->pooling,
        .op = node->op,
        .flat_concat = node->type == NODE_CONCAT && reads_flat(writer, node),
        .crop_x = node->crop_x,
        .crop_y = node->crop_y,
        .detection = node->detection,
        .bilinear = node->bilinear,
        .across_pixels = node->across_pixels,
    };
    if (node->type == NODE_RESIZE || node->type == NODE_STRIDED_SLICE)
        memcpy(layer.axes, node->axes, sizeof layer.axes);
    if (node_has_weights(node)) {
        layer.weights = (struct params){.count = node->weights.count, .width = 1, .q = 1};
        layer.biases = (struct params){.count = node->biases.count, .width = 2, .q = 1};
    }
    if (node->activation == ACT_PRELU)
        layer.slopes = (struct params){.count = node->slopes.count, .width = 1, .q = 1};
    if (node->type == NODE_CONVOLUTION || node->type == NODE_DECONVOLUTION ||
        node->type == NODE_POOLING)
        pass_layer_window(writer->graph, node, &layer.window);
    if (node->type == NODE_INNER_PRODUCT && reads_planes(writer, node)) {
        struct shape in = node_input_shape(writer->graph, node, 0);
        layer.type = LAYER_CONVOLUTION;
        layer.channel_groups = 1;
        layer.window = (struct window){in.w, in.h, 1, 1, 1, 1};
    }
    return layer;
}

/* The quantiser chooses how many knots a table really gets. */
static bool count_floats(const struct writer *writer, const struct node *node, struct layer *layer,
                         struct error *err)
{
    struct pool *pool = &writer->lowered->graph.pool;
    size_t channels = (size_t)node_output_shape(writer->graph, node, 0).c;
    struct table_spec spec = {
        0, 1, .knot_count = 2, .function_count = 1, .mapping_count = channels, .reach = 1};
    if (node->type == NODE_NORMALIZE)
        return normalize_encode(pool, layer, NULL, channels, err);
    return node->type != NODE_TABLE || table_encode(pool, layer, &spec, err);
}

static bool write_node(struct writer *writer, const struct node *node, struct error *err)
{
    struct layer layer = layer_of_node(writer, node);
    if (!count_floats(writer, node, &layer, err))
        return false;
    bool flat_inputs = reads_flat(writer, node);
    for (int i = 0; i < node->input_count; i++) {
        layer.inputs[i] = writer->wires[node->inputs[i]].tensor;
        if (flat_inputs && !flat_tensor(writer, node->inputs[i], &layer.inputs[i], err))
            return false;
    }
    const struct node *pooling = fused_pooling(writer->graph, node);
    if (pooling)
        layer.pooling = POOLING_MAX;
    const int *results = pooling ? pooling->outputs : node->outputs;
    struct tensor outputs[LAYER_MAX_TENSORS];
    for (int i = 0; i < node->output_count; i++) {
        struct shape shape = writer->graph->tensors[results[i]].shape;
        outputs[i] = (struct tensor){.dtype = node->type == NODE_INPUT
                                                  ? writer->input->dtype
                                                  : output_dtype(writer->lowered, node, &layer),
                                     .shape = writes_flat(writer, node) ? flat(shape) : shape,
                                     .q = node->type == NODE_INPUT ? writer->input->q : 0};
    }
    const struct layer *added = append(writer, &layer, outputs, node->name, err);
    if (!added)
        return false;
    writer->input += node->type == NODE_INPUT;
    writer->lowered->nodes[writer->net->layer_count - 1] = node;
    for (int i = 0; i < node->output_count; i++) {
        writer->wires[results[i]].tensor = added->outputs[i];
        writer->lowered->graph_tensors[added->outputs[i]] = results[i];
    }
    return true;
}

static bool write_output(struct writer *writer, int tensor, struct error *err)
{
    const char *name = pool_printf(&writer->lowered->graph.pool, err, "%s/output",
                                   writer->graph->tensors[tensor].name);
    struct layer data = {
        .type = LAYER_DATA, .input_count = 1, .inputs = {writer->wires[tensor].tensor}};
    return name && append(writer, &data, NULL, name, err);
}

bool lower_to_layers(struct lowered *lowered, struct error *err)
{
    const struct graph *graph = &lowered->graph;
    struct writer writer = {
        lowered, graph, &lowered->net,
        POOL_NEW(&lowered->graph.pool, struct wire, (uint64_t)graph->tensor_count, err),
        lowered->inputs};
    if (!writer.wires)
        return false;
    for (int i = 0; i < graph->tensor_count; i++)
        writer.wires[i] = (struct wire){NO_TENSOR, NO_TENSOR};
    mark_planes(&writer);
    for (int i = 0; i < graph->node_count; i++) {
        bool was_fused = writer.wires[graph->nodes[i].outputs[0]].tensor != NO_TENSOR;
        if (!was_fused && !write_node(&writer, &graph->nodes[i], err))
            return false;
    }
    for (int i = 0; i < graph->output_count; i++)
        if (!write_output(&writer, graph->outputs[i], err))
            return false;
    lowered->net.has_params = false;
    return net_validate(&lowered->net, err);
}
