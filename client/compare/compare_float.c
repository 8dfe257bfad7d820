/*
 * A run against its float model. The float model runs twice: once undisturbed, as the reference,
 * and once with each tensor replaced by the tested run's as soon as it has been measured.
 */
#include <math.h>
#include <string.h>

#include "client/compare/float_faults.h"
#include "client/compare/measure.h"
#include "client/compare/pairing.h"

#define FLAT_SLOPE 0.02

/* A source's value times `steps`, plus `zero`, is an element of a traced tensor's channel. */
struct channel_scale {
    double steps, zero;
};

void compare_feed_float(struct float_runner *runner, const struct graph *graph, const float *input)
{
    for (int i = 0; i < graph->input_count; i++) {
        size_t count = shape_count(graph->tensors[graph->inputs[i]].shape);
        memcpy(float_runner_tensor(runner, graph->inputs[i]), input, count * sizeof *input);
        input += count;
    }
}

static struct float_runner *run_float(const struct graph *graph, const float *input,
                                      struct error *err)
{
    struct float_runner *runner = float_runner_create(graph, FLOAT_KEEP_ALL, err);
    if (runner) {
        compare_feed_float(runner, graph, input);
        float_runner_run(runner);
    }
    return runner;
}

bool compare_trace_float(struct pool *pool, const struct graph *graph, const float *input,
                         struct trace *trace, struct error *err)
{
    *trace = (struct trace){POOL_NEW(pool, struct traced, graph->tensor_count, err)};
    struct float_runner *runner = trace->items ? run_float(graph, input, err) : NULL;
    if (!runner)
        return false;
    bool ok = true;
    for (int n = 0; ok && n < graph->node_count; n++) {
        const struct node *node = &graph->nodes[n];
        for (int o = 0; ok && o < node->output_count; o++) {
            int t = node->outputs[o], reader = graph_sole_reader(graph, t);
            struct tensor tensor = {t, n, DTYPE_F32, graph->tensors[t].shape};
            uint8_t *data =
                pool_copy(pool, float_runner_tensor(runner, t), tensor_bytes(&tensor), err);
            trace->items[trace->count++] =
                (struct traced){tensor,
                                data,
                                .name = node->name,
                                .type = node_type_name(node->type),
                                .described.source = graph->tensors[t].name,
                                .partial = node->input_count && reader >= 0 &&
                                           graph->nodes[reader].type == NODE_AFFINE};
            ok = data != NULL;
        }
    }
    float_runner_destroy(runner);
    return ok;
}

/* A ReLU after a max pooling may as well come before it, as part of the convolution. */
static bool is_rectified_early(const struct graph *graph, const struct node *node,
                               const struct traced *traced)
{
    int reader = graph_sole_reader(graph, node->outputs[0]);
    if (reader < 0 || traced->tensor.dtype != DTYPE_U8 || node->type == NODE_INPUT ||
        !node_is_max_pooling(&graph->nodes[reader]))
        return false;
    reader = graph_sole_reader(graph, graph->nodes[reader].outputs[0]);
    return reader >= 0 && graph->nodes[reader].activation == ACT_RELU;
}

/* A table's input is cut off on purpose where the function is flat, which loses nothing. */
static void forgive_flat_ends(const struct node *table, int channel, struct channel_scale scale,
                              enum dtype dtype, const float *source, float *steps, size_t count)
{
    enum { RUN = 256 };
    float ends[] = {(float)dtype_lowest(dtype), (float)dtype_highest(dtype)}, at_ends[2];
    for (int i = 0; i < 2; i++)
        at_ends[i] = node_function(table, channel, (float)((ends[i] - scale.zero) / scale.steps));
    for (size_t first = 0; first < count; first += RUN) {
        float values[RUN];
        size_t length = MIN(RUN, count - first);
        formula_run(table->formula, (size_t)channel, source + first, values, length);
        for (size_t i = 0; i < length; i++) {
            float *step = &steps[first + i];
            int end = *step > ends[1];
            if ((end || *step < ends[0]) && fabs((values[i] - at_ends[end]) * scale.steps) <
                                                FLAT_SLOPE * fabsf(*step - ends[end]) + 1)
                *step = ends[end];
        }
    }
}

/* So is an output, where it is too large for the tail to tell. */
static void forgive_beyond(float limit, struct channel_scale scale, enum dtype dtype, float *steps,
                           size_t count)
{
    float low = fminf((float)dtype_lowest(dtype), (float)(scale.zero - limit * fabs(scale.steps)));
    float high =
        fmaxf((float)dtype_highest(dtype), (float)(scale.zero + limit * fabs(scale.steps)));
    for (size_t i = 0; i < count; i++)
        steps[i] = CLAMP(steps[i], low, high);
}

static struct channel_scale scale_of(const struct traced *traced, size_t element)
{
    double zero = traced_from_source(traced, element, 0);
    return (struct channel_scale){traced_from_source(traced, element, 1) - zero, zero};
}

static void to_steps(const struct graph *graph, const struct node *node, int tensor,
                     const struct traced *traced, const float *source, float *steps)
{
    float least = is_rectified_early(graph, node, traced) ? 0 : -INFINITY;
    int reader = graph_sole_reader(graph, tensor);
    bool feeds_table =
        reader >= 0 && graph->nodes[reader].type == NODE_TABLE && traced->tensor.dtype != DTYPE_F32;
    struct shape shape = graph->tensors[tensor].shape;
    size_t area = shape_area(shape);
    for (int c = 0; c < shape.c; c++, source += area, steps += area) {
        struct channel_scale scale = scale_of(traced, (size_t)c * area);
        for (size_t i = 0; i < area; i++)
            steps[i] = (float)(MAX(least, source[i]) * scale.steps + scale.zero);
        if (graph->tensors[tensor].limit > 0 && traced->tensor.dtype != DTYPE_F32)
            forgive_beyond(graph->tensors[tensor].limit, scale, traced->tensor.dtype, steps, area);
        if (feeds_table && scale.steps != 0)
            forgive_flat_ends(&graph->nodes[reader], c, scale, traced->tensor.dtype, source, steps,
                              area);
    }
}

/* Gives the source's values that a traced tensor stands for, and its steps if they are wanted. */
static void to_source(const struct traced *traced, struct shape shape, float *source, float *steps)
{
    size_t area = shape_area(shape);
    for (size_t first = 0; first < shape_count(shape); first += area) {
        struct channel_scale scale = scale_of(traced, first);
        double step = scale.steps != 0 ? 1 / scale.steps : 0;
        for (size_t i = first; i < first + area; i++) {
            float element = traced_element(traced, i);
            source[i] = (float)((element - scale.zero) * step);
            if (steps)
                steps[i] = element;
        }
    }
}

/* Measures one tensor, and puts the tested run's values in its place in `disturbed`. */
static bool compare_tensor(const struct graph *graph, const struct node *node,
                           const struct traced *traced, const float *reference, float *disturbed,
                           struct compared_layer *layer, struct error *err)
{
    size_t count = shape_count(traced->tensor.shape);
    struct pool scratch = {0};
    float *steps = POOL_NEW(&scratch, float, 3 * (uint64_t)count, err);
    if (!steps)
        return false;
    to_steps(graph, node, layer->source, traced, reference, steps);
    to_steps(graph, node, layer->source, traced, disturbed, steps + count);
    to_source(traced, graph->tensors[layer->source].shape, disturbed, steps + 2 * count);
    measure_frame(layer, (struct versions){steps, steps + count, steps + 2 * count,
                                           node->type == NODE_ARGMAX});
    pool_free(&scratch);
    return true;
}

static bool is_result(const struct graph *graph, const struct node *node, int tensor)
{
    int reader = graph_sole_reader(graph, tensor);
    enum node_type next = reader < 0 ? NODE_INPUT : graph->nodes[reader].type;
    return next == NODE_SOFTMAX || next == NODE_ARGMAX || next == NODE_DETECTION ||
           (graph_is_output(graph, tensor) && node->type != NODE_SOFTMAX &&
            node->type != NODE_ARGMAX);
}

/* The first frame settles which tensors are compared. */
static bool list_layers(struct pool *pool, const struct graph *graph,
                        const struct float_runner *reference, struct trace *tested,
                        struct comparison *comparison, struct error *err)
{
    const int *pairs = pairing_find(pool, graph, reference, tested, err);
    if (!pairs || !(comparison->layers = POOL_NEW(pool, struct compared_layer, tested->count, err)))
        return false;
    for (int i = 0; i < tested->count; i++) {
        const struct traced *traced = &tested->items[i];
        const struct node *node =
            pairs[i] < 0 ? NULL : &graph->nodes[graph_producer(graph, pairs[i])];
        /* Boxes change places with the slightest error, so their rows cannot be compared. */
        if (!node || node->type == NODE_DETECTION)
            continue;
        struct compared_layer *layer = &comparison->layers[comparison->count++];
        *layer = (struct compared_layer){.name = traced->name ? traced->name : node->name,
                                         .is_input = node->type == NODE_INPUT,
                                         .is_softmax = node->type == NODE_SOFTMAX,
                                         .is_table = node->type == NODE_TABLE,
                                         .is_result = is_result(graph, node, pairs[i]),
                                         .item = i,
                                         .source = pairs[i]};
        /* A layer that only normalises the input stands for the source's input too. */
        for (const struct compared_layer *other = comparison->layers; other < layer; other++)
            layer->is_input &= other->source != layer->source;
        if (!measure_start(pool, layer, traced, err))
            return false;
    }
    comparison->unmatched = tested->count - comparison->count;
    comparison->wired = true;
    return true;
}

static bool compare_nodes(const struct graph *graph, const struct float_runner *reference,
                          struct float_runner *disturbed, const struct trace *tested,
                          const struct comparison *comparison, struct error *err)
{
    for (const struct node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
        float_runner_step(disturbed, (int)(node - graph->nodes));
        for (int o = 0; o < node->output_count; o++)
            for (struct compared_layer *layer = comparison->layers;
                 layer < comparison->layers + comparison->count; layer++)
                if (layer->source == node->outputs[o] &&
                    !compare_tensor(graph, node, &tested->items[layer->item],
                                    float_runner_tensor(reference, layer->source),
                                    float_runner_tensor(disturbed, layer->source), layer, err))
                    return false;
    }
    return true;
}

/* The layer's output in the run under test, had its input been zeros. */
static bool run_on_zeros(struct pool *pool, const struct net *net, const struct traced *input,
                         struct traced *output, struct error *err)
{
    struct run run = {POOL_NEW(pool, struct tensor_slot, net->tensor_count, err)};
    if (!run.tensors)
        return false;
    run.tensors[net->layers[output->tensor.producer].inputs[0]] =
        (struct tensor_slot){input->data, input->tensor.q};
    return trace_run_layer(pool, net, RANGE_STORED, &run, output, err);
}

/* The same in float, in steps of `output`. The nodes between the two tensors are all that count. */
static float *run_float_on_zeros(struct pool *pool, const struct graph *graph,
                                 const struct compared_layer *from, const struct traced *input,
                                 const struct compared_layer *to, const struct traced *output,
                                 struct error *err)
{
    float *steps = POOL_NEW(pool, float, shape_count(output->tensor.shape), err);
    struct float_runner *runner = steps ? float_runner_create(graph, FLOAT_KEEP_ALL, err) : NULL;
    if (!runner)
        return NULL;
    to_source(input, graph->tensors[from->source].shape, float_runner_tensor(runner, from->source),
              NULL);
    int last = graph_producer(graph, to->source);
    for (int n = graph_producer(graph, from->source) + 1; n <= last; n++)
        float_runner_step(runner, n);
    to_steps(graph, &graph->nodes[last], to->source, output,
             float_runner_tensor(runner, to->source), steps);
    float_runner_destroy(runner);
    return steps;
}

/* Tells wrong biases from wrong weights, which a few values, or a ReLU6's, cannot do. */
static bool try_on_zeros(const struct graph *graph, const struct net *net,
                         const struct comparison *comparison, struct compared_layer *layer,
                         struct error *err)
{
    int index = layer->traced->tensor.producer;
    const struct layer *stored =
        index >= 0 && index < net->layer_count ? &net->layers[index] : NULL;
    if (!stored || !stored->biases.count || !net->has_params)
        return true;
    const struct compared_layer *from = comparison->layers;
    while (from < layer && from->traced->tensor.id != layer_input(net, stored, 0)->id)
        from++;
    if (from == layer || from->source == layer->source || from->traced->tensor.q <= 0)
        return true;
    struct pool pool = {0};
    struct traced input = *from->traced, output = *layer->traced;
    const float *wanted = NULL;
    if ((input.data = pool_alloc(&pool, tensor_bytes(&input.tensor), 1, err)) &&
        run_on_zeros(&pool, net, &input, &output, err))
        wanted = run_float_on_zeros(&pool, graph, from, &input, layer, &output, err);
    size_t count = shape_count(output.tensor.shape);
    float low = (float)dtype_lowest(output.tensor.dtype),
          high = (float)dtype_highest(output.tensor.dtype);
    double squares = 0;
    for (size_t i = 0; wanted && i < count; i++)
        squares += pow(traced_element(&output, i) - CLAMP(wanted[i], low, high), 2);
    layer->evidence.on_zeros = sqrt(squares / (double)count);
    pool_free(&pool);
    return wanted != NULL;
}

static const float *inputs_of_run(struct pool *pool, const struct graph *graph,
                                  const struct trace *tested, struct error *err)
{
    uint64_t count = 0;
    for (int i = 0; i < graph->input_count; i++)
        count += shape_count(graph->tensors[graph->inputs[i]].shape);
    float *input = POOL_NEW(pool, float, count, err), *at = input;
    for (int i = 0; input && i < graph->input_count; i++) {
        const struct graph_tensor *tensor = &graph->tensors[graph->inputs[i]];
        const struct traced *traced = tested->items, *end = traced + tested->count;
        while (traced < end &&
               !(traced->described.source && strcmp(traced->described.source, tensor->name) == 0 &&
                 shape_count(traced->tensor.shape) == shape_count(tensor->shape)))
            traced++;
        if (traced == end) {
            error_set(err, ERR_INVALID_ARGUMENT,
                      "no input stands for the source's %s; compare the same network",
                      tensor->name);
            return NULL;
        }
        to_source(traced, tensor->shape, at, NULL);
        at += shape_count(tensor->shape);
    }
    return input;
}

bool compare_with_float(struct pool *pool, const struct graph *graph, const float *input,
                        struct trace *tested, const struct net *net, struct comparison *comparison,
                        struct error *err)
{
    struct pool scratch = {0};
    input = input ? input : inputs_of_run(&scratch, graph, tested, err);
    struct float_runner *reference = input ? run_float(graph, input, err) : NULL;
    struct float_runner *disturbed =
        reference ? float_runner_create(graph, FLOAT_KEEP_OUTPUTS, err) : NULL;
    if (disturbed)
        compare_feed_float(disturbed, graph, input);
    bool ok = disturbed &&
              (comparison->frames++ > 0 ||
               list_layers(pool, graph, reference, tested, comparison, err)) &&
              compare_nodes(graph, reference, disturbed, tested, comparison, err);
    float_runner_destroy(disturbed);
    float_runner_destroy(reference);
    pool_free(&scratch);
    if (!ok)
        return false;
    float_faults_find(comparison);
    for (struct compared_layer *layer = comparison->layers;
         net && layer < comparison->layers + comparison->count; layer++)
        if (layer->verdict == VERDICT_FAULT && isnan(layer->evidence.on_zeros) &&
            layer->evidence.clipping + layer->evidence.rounding < 0.5 &&
            !try_on_zeros(graph, net, comparison, layer, err))
            return false;
    struct suspects suspects = {net, .against_float = true, .maybe_on_board = !tested->net};
    return compare_diagnose(pool, comparison, suspects, err);
}
