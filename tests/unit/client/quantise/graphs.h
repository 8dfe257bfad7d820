/* Building float graphs for the tests of lowering and quantising, and importing them. */
#pragma once

#include <math.h>
#include <stdio.h>

#include "base/rng.h"
#include "client/import/quantise/encode.h"
#include "client/import/quantise/quantise.h"
#include "engine/run/runner.h"
#include "tests/support/test.h"

struct net_builder {
    struct import import;
    struct graph *graph;
    struct rng rng;
    struct error err;
};

static inline struct shape shape_of(const struct net_builder *b, int tensor)
{
    return b->graph->tensors[tensor].shape;
}

static inline struct node *last_node(const struct net_builder *b)
{
    return &b->graph->nodes[b->graph->node_count - 1];
}

static inline int add_node(struct net_builder *b, struct node node, int input, struct shape shape)
{
    node.name = pool_printf(&b->graph->pool, &b->err, "n%d", b->graph->node_count);
    node.source_type = "Test";
    node.input_count += input >= 0;
    node.inputs[0] = input;
    node.output_count = 1;
    node.outputs[0] = graph_add_tensor(b->graph, node.name, shape, &b->err);
    assert_ok(graph_insert_node(b->graph, b->graph->node_count, &node, &b->err), &b->err);
    return node.outputs[0];
}

/* Starts a graph, whose input is tensor 0. */
static inline struct net_builder *start_graph(uint64_t seed, struct shape input)
{
    struct net_builder *b = calloc(1, sizeof *b);
    if (!b)
        fail_test("out of memory");
    b->graph = &b->import.source.graph;
    b->rng.state = seed;
    b->graph->inputs[b->graph->input_count++] = add_node(b, (struct node){NODE_INPUT}, -1, input);
    return b;
}

static inline void drop_graph(struct net_builder *b)
{
    import_free(&b->import);
    free(b);
}

static inline struct floats random_floats(struct net_builder *b, size_t count, double low,
                                          double high)
{
    struct floats floats;
    assert_ok(graph_new_floats(b->graph, count, 0, &floats, &b->err), &b->err);
    for (size_t i = 0; i < count; i++)
        floats.data[i] = (float)(low + (high - low) * rng_unit(&b->rng));
    return floats;
}

static inline int add_weighted(struct net_builder *b, struct node node, int input, struct shape out,
                               size_t each)
{
    double limit = sqrt(6.0 / (double)each);
    node.weights = random_floats(b, (size_t)out.c * each, -limit, limit);
    node.biases = random_floats(b, (size_t)out.c, -0.2, 0.2);
    return add_node(b, node, input, out);
}

static inline struct node_window square(int kernel, int stride, int pad)
{
    return (struct node_window){kernel, kernel, stride, stride, 1, 1, pad, pad, pad, pad};
}

static inline struct shape windowed(struct shape in, struct node_window w, bool round_up)
{
    int down = in.h + w.top + w.bottom - (w.kh - 1) * w.dh - 1 + (round_up ? w.sh - 1 : 0);
    int across = in.w + w.left + w.right - (w.kw - 1) * w.dw - 1 + (round_up ? w.sw - 1 : 0);
    struct shape out = {in.c, down / w.sh + 1, across / w.sw + 1};
    /* As in the frameworks, no window starts past the input. */
    out.h -= round_up && (out.h - 1) * w.sh >= in.h + w.top;
    out.w -= round_up && (out.w - 1) * w.sw >= in.w + w.left;
    return out;
}

static inline int add_convolution(struct net_builder *b, int input, int channels, int groups,
                                  struct node_window w)
{
    struct shape in = shape_of(b, input), out = windowed(in, w, false);
    out.c = channels;
    struct node node = {NODE_CONVOLUTION, .window = w, .groups = groups};
    return add_weighted(b, node, input, out, (size_t)(in.c / groups) * (size_t)w.kh * (size_t)w.kw);
}

static inline int add_deconvolution(struct net_builder *b, int input, struct node_window w)
{
    struct shape in = shape_of(b, input);
    struct shape out = {in.c, (in.h - 1) * w.sh + w.kh - w.top - w.bottom,
                        (in.w - 1) * w.sw + w.kw - w.left - w.right};
    struct node node = {NODE_DECONVOLUTION, .window = w, .groups = in.c};
    return add_weighted(b, node, input, out, (size_t)w.kh * (size_t)w.kw);
}

static inline int add_inner_product(struct net_builder *b, int input, int outputs)
{
    return add_weighted(b, (struct node){NODE_INNER_PRODUCT}, input, (struct shape){outputs, 1, 1},
                        shape_count(shape_of(b, input)));
}

static inline int add_affine(struct net_builder *b, int input, double least_weight)
{
    struct shape shape = shape_of(b, input);
    struct node node = {NODE_AFFINE,
                        .weights = random_floats(b, (size_t)shape.c, least_weight, 1.5)};
    node.biases = random_floats(b, (size_t)shape.c, -0.3, 0.3);
    return add_node(b, node, input, shape);
}

static inline int add_activation(struct net_builder *b, int input, enum activation activation)
{
    struct node node = {NODE_ACTIVATION, .activation = activation};
    if (activation == ACT_PRELU)
        node.slopes = random_floats(b, (size_t)shape_of(b, input).c, -0.5, 0.9);
    return add_node(b, node, input, shape_of(b, input));
}

static inline int add_pooling(struct net_builder *b, int input, enum pooling pooling,
                              struct node_window w, bool round_up)
{
    struct shape in = shape_of(b, input);
    struct shape out = w.kw ? windowed(in, w, round_up) : (struct shape){in.c, 1, 1};
    return add_node(b, (struct node){NODE_POOLING, .window = w, .pooling = pooling}, input, out);
}

static inline int add_pair(struct net_builder *b, struct node node, int first, int second)
{
    struct shape shape = shape_of(b, first);
    shape.c += node.type == NODE_CONCAT ? shape_of(b, second).c : 0;
    node.input_count = 1;
    node.inputs[1] = second;
    return add_node(b, node, first, shape);
}

/* `postfix` is as in formula_add_postfix. */
static inline int add_table(struct net_builder *b, int input, const char *postfix)
{
    struct term terms[FORMULA_MAX_TERMS];
    struct node node = {NODE_TABLE, .formula = formula_start(terms)};
    formula_add_postfix(&node.formula, postfix, NULL);
    assert_ok(formula_keep(&b->graph->pool, &node.formula, 1, &b->err), &b->err);
    return add_node(b, node, input, shape_of(b, input));
}

static inline int add_silu(struct net_builder *b, int input)
{
    return add_table(b, input, "x x sigmoid mul");
}

static inline int add_squeeze_and_excite(struct net_builder *b, int input)
{
    int gate = add_pooling(b, input, POOLING_AVERAGE, square(0, 1, 0), false);
    gate = add_convolution(b, gate, shape_of(b, input).c, 1, square(1, 1, 0));
    return add_pair(b, (struct node){NODE_CHANNEL_PRODUCT}, input, add_table(b, gate, "x sigmoid"));
}

/* Ends the graph and lowers it, for a model that sees (pixel - mean) / 64. */
static inline const struct net *lower_graph(struct net_builder *b, int output, double mean)
{
    b->graph->outputs[b->graph->output_count++] = output;
    struct lowered *lowered = POOL_NEW(&b->import.pool, struct lowered, 1, &b->err);
    assert_ok(lowered, &b->err);
    b->import.lowered = lowered;
    b->import.net = &lowered->net;
    lowered->inputs[0] =
        (struct input_format){DTYPE_U8, 256 * 64, {1, 1, 1}, {-mean / 64, -mean / 64, -mean / 64}};
    assert_ok(lower(lowered, b->graph, &b->err), &b->err);
    assert_ok(encode_plainly(&b->import.pool, lowered, 8, &b->err), &b->err);
    return &lowered->net;
}

/* Calibrates on noise. */
static inline void quantise_graph(struct net_builder *b, int weight_bits)
{
    struct quantise_options options = {
        {b->import.net}, .may_add_layers = true, .weight_bits = weight_bits};
    assert_ok(frames_count(&b->import.pool, &options.calibration, &b->err), &b->err);
    assert_ok(quantise(&b->import, &options, &(enum output_need){0}, &b->err), &b->err);
}

enum version { LOWERED_FLOAT, QUANTISED };

/* The first output's error against the source, relative to its size, on a calibration frame. */
static inline double output_error(struct net_builder *b, enum version version)
{
    const struct lowered *lowered = b->import.lowered;
    const struct net *net = &lowered->net;
    struct pool *pool = &b->import.pool;
    uint8_t *frame = pool_alloc(pool, net_frame_bytes(net), 1, &b->err);
    struct float_runner *source = float_runner_create(b->graph, FLOAT_KEEP_OUTPUTS, &b->err);
    struct float_runner *after = float_runner_create(&lowered->graph, FLOAT_KEEP_OUTPUTS, &b->err);
    struct runner *runner = runner_create(pool, net, (struct runner_options){0}, &b->err);
    assert_ok(frame && source && after && runner, &b->err);
    assert_ok(frames_read((struct frame_choice){&(struct frames){net}}, frame, &b->err), &b->err);
    frames_feed_source(lowered, b->graph, source, frame);
    float_runner_run(source);
    frames_feed_lowered(lowered, after, frame);
    float_runner_run(after);
    if (version == QUANTISED)
        runner_run(runner, frame);

    const struct tensor *output = &net->tensors[net->outputs[0]];
    const struct tensor_slot *slot = &runner->run.tensors[net->outputs[0]];
    const float *wanted = float_runner_tensor(source, b->graph->outputs[0]);
    const float *floats = float_runner_tensor(after, lowered->graph.outputs[0]);
    assert_int_equal(shape_count(output->shape), shape_count(shape_of(b, b->graph->outputs[0])));
    double error = 0, size = 1e-12;
    for (size_t i = 0; i < shape_count(output->shape); i++) {
        double got = version == QUANTISED
                         ? element_value(output->dtype, slot->data[i]) * q_scale(slot->q)
                         : floats[i];
        error += (got - wanted[i]) * (got - wanted[i]);
        size += (double)wanted[i] * wanted[i];
    }
    float_runner_destroy(source);
    float_runner_destroy(after);
    return sqrt(error / size);
}

#define assert_below(value, limit)                                                  \
    do {                                                                            \
        double measured = (value);                                                  \
        if (!(measured < (limit)))                                                  \
            fail_test("%s is %g, not below %g", #value, measured, (double)(limit)); \
    } while (0)
