/*
 * A run against its float model. The float model runs twice: once undisturbed, as the reference,
 * and once with each tensor replaced by the tested run's as soon as it has been measured.
 */
#include <math.h>
#include <string.h>

#include "client/compare/measure.h"

#define LEAST_LIKENESS 0.5 /* the cosine below which two unnamed tensors are not paired */
#define ALWAYS_FAULT 0.15  /* added beyond rounding, however much the other layers add */
#define TOO_COARSE 0.3     /* added by rounding alone */

void float_feed(struct float_runner *runner, const struct graph *graph, const float *input)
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
        float_feed(runner, graph, input);
        float_runner_run(runner);
    }
    return runner;
}

bool trace_run_float(struct pool *pool, const struct graph *graph, const float *input,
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

struct likeness {
    double cosine, steps_per_unit;
};

static struct likeness likeness_of(const struct traced *traced, enum dtype dtype,
                                   const float *values)
{
    uint8_t flip = traced->untyped && traced->plus_128 && dtype == DTYPE_S8 ? 0x80 : 0;
    double both = 0, own = 0, other = 0;
    for (size_t i = 0; i < shape_count(traced->tensor.shape); i++) {
        double element = dtype == DTYPE_F32 ? traced_element(traced, i)
                                            : (double)element_value(dtype, traced->data[i] ^ flip);
        both += element * values[i];
        own += element * element;
        other += (double)values[i] * values[i];
    }
    /* Real values must agree in size as well as in direction. */
    double norm = dtype == DTYPE_F32 ? (own + other) / 2 : sqrt(own * other);
    return own * other > 0 ? (struct likeness){both / norm, both / other} : (struct likeness){0};
}

/* Pairs a tensor with the most alike of its size. That also tells a dump's type and Q. */
static int pair_by_values(const struct graph *graph, const struct float_runner *runner,
                          const bool *taken, struct traced *traced)
{
    struct likeness best = {LEAST_LIKENESS};
    enum dtype best_type = traced->tensor.dtype;
    int found = -1;
    for (int n = 0; n < graph->node_count; n++) {
        for (int o = 0; o < graph->nodes[n].output_count; o++) {
            int t = graph->nodes[n].outputs[o];
            if (taken[t] ||
                shape_count(graph->tensors[t].shape) != shape_count(traced->tensor.shape))
                continue;
            for (enum dtype dtype = DTYPE_U8; dtype <= DTYPE_F32; dtype++) {
                if (traced->untyped ? dtype == DTYPE_F32 : dtype != traced->tensor.dtype)
                    continue;
                struct likeness likeness =
                    likeness_of(traced, dtype, float_runner_tensor(runner, t));
                if (likeness.cosine > best.cosine + 1e-9) {
                    best = likeness;
                    best_type = dtype;
                    found = t;
                }
            }
        }
    }
    traced_set_type(traced, best_type);
    if (found >= 0 && !traced->tensor.q && best_type != DTYPE_F32)
        traced->tensor.q = (int32_t)fmin(fmax(round(256 * best.steps_per_unit), 1), NET_MAX_Q);
    return found;
}

/* For each traced tensor, the graph's tensor or -1. */
static int *pair_tensors(struct pool *pool, const struct graph *graph,
                         const struct float_runner *runner, struct trace *tested, struct error *err)
{
    int *pairs = POOL_NEW(pool, int, tested->count, err), named = 0;
    bool *taken = POOL_NEW(pool, bool, graph->tensor_count, err);
    if (!pairs || !taken)
        return NULL;
    for (int i = 0; i < tested->count; i++) {
        const struct traced *traced = &tested->items[i];
        int t = traced->described.source ? graph_find_tensor(graph, traced->described.source) : -1;
        bool fits =
            t >= 0 && shape_count(graph->tensors[t].shape) == shape_count(traced->tensor.shape);
        pairs[i] = fits ? t : -1;
        named += fits;
    }
    for (int i = 0; named <= graph->input_count && i < tested->count; i++) {
        if (pairs[i] < 0 && !tested->items[i].partial)
            pairs[i] = pair_by_values(graph, runner, taken, &tested->items[i]);
        if (pairs[i] >= 0)
            taken[pairs[i]] = true;
    }
    return pairs;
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

/* Measures one tensor, and puts the tested run's values in its place in `disturbed`. */
static bool compare_tensor(struct pool *pool, const struct graph *graph, const struct node *node,
                           const float *reference, float *disturbed, struct compared_layer *layer,
                           struct error *err)
{
    const struct traced *traced = layer->traced;
    size_t count = shape_count(traced->tensor.shape);
    struct pool scratch = {0};
    float *steps = POOL_NEW(&scratch, float, 3 * (uint64_t)count, err);
    if (!steps)
        return false;
    float least = is_rectified_early(graph, node, traced) ? 0 : -INFINITY;
    for (size_t i = 0; i < count; i++) {
        steps[i] = (float)traced_from_source(traced, i, MAX(least, reference[i]));
        steps[count + i] = (float)traced_from_source(traced, i, MAX(least, disturbed[i]));
        steps[2 * count + i] = traced_element(traced, i);
        disturbed[i] = (float)traced_to_source(traced, i, steps[2 * count + i]);
    }
    layer->name = traced->name ? traced->name : node->name;
    layer->is_input = node->type == NODE_INPUT;
    layer->is_softmax = node->type == NODE_SOFTMAX;
    struct versions versions = {steps, steps + count, steps + 2 * count, node->type == NODE_ARGMAX};
    bool ok = measure_layer(pool, layer, versions, err);
    pool_free(&scratch);
    return ok;
}

static double beyond_rounding(const struct compared_layer *layer)
{
    return layer->added * sqrt(fmax(1 - layer->evidence.rounding, 0));
}

/* Corrected biases undo error that came in, and what does that is no harm. */
static double growth_of_error(const struct compared_layer *layer)
{
    return sqrt(fmax(layer->error * layer->error - layer->inherited * layer->inherited, 0));
}

/* A fault adds much more than rounding does, and either stands out or is large in itself. */
static void find_faults(struct comparison *comparison)
{
    enum { STANDS_OUT = 5, SOFTMAX_STEPS = 3 };
    for (int i = 0; i < comparison->count; i++) {
        struct compared_layer *layer = &comparison->layers[i];
        bool exact = layer->traced->tensor.dtype == DTYPE_F32;
        double added = exact ? layer->added : MIN(beyond_rounding(layer), growth_of_error(layer));
        int much_less = 0;
        for (int other = 0; other < comparison->count; other++)
            much_less += comparison->layers[other].added * STANDS_OUT < added;
        bool stands_out = added > FLOAT_TOLERANCE && 4 * much_less >= 3 * (comparison->count - 1);
        /* Calibration gives up a few outliers on purpose. */
        stands_out &= layer->evidence.clipping <= 0.5;
        bool fault = exact ? !(added <= 1e-4)
                           : stands_out || added > ALWAYS_FAULT || layer->added > TOO_COARSE;
        if (layer->is_softmax && !exact) /* it rounds down, and small shares vanish */
            fault &= layer->evidence.farthest > SOFTMAX_STEPS;
        if (fault)
            layer->verdict = VERDICT_FAULT;
    }
}

static bool compare_nodes(struct pool *pool, const struct graph *graph,
                          const struct float_runner *reference, struct float_runner *disturbed,
                          struct trace *tested, struct comparison *comparison, struct error *err)
{
    const int *pairs = pair_tensors(pool, graph, reference, tested, err);
    struct compared_layer *layers = POOL_NEW(pool, struct compared_layer, tested->count, err);
    if (!pairs || !layers)
        return false;
    for (int n = 0; n < graph->node_count; n++) {
        const struct node *node = &graph->nodes[n];
        float_runner_step(disturbed, n);
        /* Boxes change places with the slightest error, so their rows cannot be compared. */
        for (int o = 0; o < node->output_count && node->type != NODE_DETECTION; o++) {
            int t = node->outputs[o];
            for (int i = 0; i < tested->count; i++) {
                if (pairs[i] != t)
                    continue;
                layers[i].traced = &tested->items[i];
                if (!compare_tensor(pool, graph, node, float_runner_tensor(reference, t),
                                    float_runner_tensor(disturbed, t), &layers[i], err))
                    return false;
            }
        }
    }
    *comparison = (struct comparison){layers, .wired = true};
    for (int i = 0; i < tested->count; i++)
        if (layers[i].traced)
            layers[comparison->count++] = layers[i];
    comparison->unmatched = tested->count - comparison->count;
    return true;
}

bool compare_with_float(struct pool *pool, const struct graph *graph, const float *input,
                        struct trace *tested, const struct net *net, struct comparison *comparison,
                        struct error *err)
{
    struct float_runner *reference = run_float(graph, input, err);
    struct float_runner *disturbed = reference ? run_float(graph, input, err) : NULL;
    bool ok =
        disturbed && compare_nodes(pool, graph, reference, disturbed, tested, comparison, err);
    if (disturbed)
        float_runner_destroy(disturbed);
    if (reference)
        float_runner_destroy(reference);
    if (!ok)
        return false;
    find_faults(comparison);
    struct suspects suspects = {net, .against_float = true, .maybe_on_board = !tested->net};
    return diagnose(pool, comparison, suspects, err);
}
