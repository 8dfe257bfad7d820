/* Random graphs with every awkward window: lowering and gradients are exact, and 8 bits stay near
 * float. */
#include <string.h>

#include "client/import/float/gradient.h"
#include "engine/model/resize.h"
#include "tests/unit/client/quantise/graphs.h"

enum { STEPS = 5 };
#define TRIALS ((uint64_t)test_trials(400))

static int pick(struct net_builder *b, int low, int high)
{
    return rng_between(&b->rng, low, high);
}

/* No larger than the input, with any padding short of the kernel on each side. */
static struct node_window random_window(struct net_builder *b, struct shape in, int most_dilation)
{
    struct node_window w;
    w.dh = in.h >= 7 ? pick(b, 1, most_dilation) : 1;
    w.dw = in.w >= 7 ? pick(b, 1, most_dilation) : 1;
    w.kh = pick(b, 1, MIN(in.h, 4));
    w.kw = pick(b, 1, MIN(in.w, 4));
    w.sh = pick(b, 1, 2);
    w.sw = pick(b, 1, 2);
    w.top = pick(b, 0, w.kh - 1);
    w.bottom = pick(b, 0, w.kh - 1);
    w.left = pick(b, 0, w.kw - 1);
    w.right = pick(b, 0, w.kw - 1);
    return w;
}

static int add_random_pooling(struct net_builder *b, int x)
{
    enum pooling pooling = pick(b, POOLING_MAX, POOLING_AVERAGE);
    struct node_window w = random_window(b, shape_of(b, x), 1);
    x = add_pooling(b, x, pooling, w, rng_chance(&b->rng, 50));
    last_node(b)->counts_padding = rng_chance(&b->rng, 50);
    return x;
}

static int add_random_deconvolution(struct net_builder *b, int x)
{
    struct node_window w = square(pick(b, 3, 4), 2, 0);
    w.top = pick(b, -1, 1);
    w.bottom = pick(b, -2, 1);
    w.left = pick(b, 0, 1);
    w.right = pick(b, -1, 1);
    return add_deconvolution(b, x, w);
}

static int add_branch(struct net_builder *b, int x)
{
    int channels = shape_of(b, x).c;
    int branch =
        add_convolution(b, x, channels, rng_chance(&b->rng, 50) ? channels : 1, square(3, 1, 1));
    struct node join = {NODE_ELTWISE, .op = pick(b, ELTWISE_PRODUCT, ELTWISE_MAX)};
    return add_pair(b, rng_chance(&b->rng, 30) ? (struct node){NODE_CONCAT} : join, x, branch);
}

static int add_slice(struct net_builder *b, int x)
{
    struct shape rest = shape_of(b, x), first = {1, rest.h, rest.w};
    if (rest.c-- == 1)
        return x;
    add_node(b, (struct node){NODE_SLICE}, x, first);
    int second = graph_add_tensor(b->graph, "rest", rest, &b->err);
    last_node(b)->outputs[last_node(b)->output_count++] = second;
    return second;
}

static int add_random_step(struct net_builder *b, int x)
{
    struct shape in = shape_of(b, x);
    switch (pick(b, 0, 11)) {
    case 0:
    case 1:
        return add_convolution(b, x, 6, 1, random_window(b, in, 2));
    case 2:
    case 3:
        return add_random_pooling(b, x);
    case 4:
        return add_affine(b, x, rng_chance(&b->rng, 50) ? 0.5 : -1.5);
    case 5:
    case 6:
        return add_activation(b, x, pick(b, ACT_RELU, ACT_RELU6));
    case 7:
        return in.h > 16 || in.w > 16 ? x : add_random_deconvolution(b, x);
    case 8:
        return add_branch(b, x);
    case 9:
        return add_slice(b, x);
    case 10:
        return add_node(b, (struct node){NODE_FLATTEN},
                        add_convolution(b, x, 1, 1, square(1, 2, 0)),
                        (struct shape){DIVIDE_UP(in.h, 2) * DIVIDE_UP(in.w, 2), 1, 1});
    default:
        return add_inner_product(b, x, 16);
    }
}

static int add_random_resize(struct net_builder *b, int x)
{
    struct shape in = shape_of(b, x), out = {in.c, pick(b, 4, 14), pick(b, 4, 14)};
    struct node node = {NODE_RESIZE, .bilinear = rng_chance(&b->rng, 70)};
    node.axes[AXIS_Y] = resize_axis(RESIZE_HALF_PIXEL, RESIZE_FLOOR, in.h, out.h);
    node.axes[AXIS_X] = resize_axis(RESIZE_ALIGN_CORNERS, RESIZE_FLOOR, in.w, out.w);
    return add_node(b, node, x, out);
}

/* Layers that TI's library lacks, and the ways in which their centres travel. */
static int add_extended_step(struct net_builder *b, int x)
{
    struct shape in = shape_of(b, x);
    struct node pad = {NODE_STRIDED_SLICE, .axes = {{0, 1}, {-1, 1}, {1, 1}}};
    struct node join = {rng_chance(&b->rng, 50) ? NODE_CONCAT : NODE_ELTWISE, .op = ELTWISE_SUM};
    switch (pick(b, 0, 6)) {
    case 0:
        return add_squeeze_and_excite(b, x);
    case 1:
        return add_random_resize(b, x);
    case 2:
        return add_node(b, pad, x, (struct shape){in.c, in.h + 1, in.w});
    case 3:
        return add_pair(b, join, x, add_silu(b, add_convolution(b, x, in.c, 1, square(1, 1, 0))));
    case 4:
        return add_activation(b, x, ACT_PRELU);
    default:
        return add_silu(b, x);
    }
}

static struct net_builder *random_graph(uint64_t seed)
{
    struct net_builder *b =
        start_graph(seed, (struct shape){3, 10 + (int)(seed % 3), 12 - (int)(seed % 2)});
    int x = rng_chance(&b->rng, 50) ? add_convolution(b, 0, 4, 1, square(3, 1, 1))
                                    : add_affine(b, 0, 0.5);
    for (int step = 0; step < STEPS; step++)
        x = seed % 3 == 0 && step < STEPS - 1 && rng_chance(&b->rng, 70) ? add_extended_step(b, x)
                                                                         : add_random_step(b, x);
    lower_graph(b, x, seed % 4 ? 120 : 0);
    return b;
}

static void lowering_keeps_the_function(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < TRIALS; seed++) {
        struct net_builder *b = random_graph(seed);
        double error = output_error(b, LOWERED_FLOAT);
        if (!(error < 1e-4))
            fail_test("graph %d is off by %g", (int)seed, error);
        drop_graph(b);
    }
}

/* An output of a few values can be small by chance. A misplaced tap is far worse than these. */
static void eight_bits_stay_near_float(void **state)
{
    (void)state;
    int near = 0;
    for (uint64_t seed = 0; seed < TRIALS; seed++) {
        struct net_builder *b = random_graph(seed);
        quantise_graph(b, seed % 5 ? 8 : 12);
        double error = output_error(b, QUANTISED);
        if (!(error < 0.25) && shape_count(shape_of(b, b->graph->outputs[0])) >= 16)
            fail_test("graph %d is off by %g", (int)seed, error);
        near += error < 0.07;
        drop_graph(b);
    }
    assert_in_range(near, TRIALS * 9 / 10, TRIALS);
}

/* The output times `probe`, with the input at `start` + `distance` * `direction`. */
static double probed_output(const struct graph *graph, struct float_runner *runner,
                            const struct floats vectors[3], float distance)
{
    const struct floats *start = &vectors[0], *direction = &vectors[1], *probe = &vectors[2];
    for (size_t i = 0; i < start->count; i++)
        float_runner_tensor(runner, graph->inputs[0])[i] =
            start->data[i] + distance * direction->data[i];
    float_runner_run(runner);
    double sum = 0;
    for (size_t i = 0; i < probe->count; i++)
        sum += (double)float_runner_tensor(runner, graph->outputs[0])[i] * probe->data[i];
    return sum;
}

/* How far the gradient is from a central difference, along a random direction. */
static double gradient_error(struct net_builder *b)
{
    const struct graph *graph = &b->import.lowered->graph;
    size_t in = shape_count(graph->tensors[graph->inputs[0]].shape);
    size_t out = shape_count(graph->tensors[graph->outputs[0]].shape);
    const struct floats vectors[] = {random_floats(b, in, 0, 4), random_floats(b, in, -1, 1),
                                     random_floats(b, out, -1, 1)};
    struct gradient_plan plan;
    assert_ok(gradient_plan_make(&b->import.pool, graph, &plan, &b->err), &b->err);
    void *scratch = pool_alloc(&b->import.pool, plan.scratch_bytes, 1, &b->err);
    struct float_runner *values = float_runner_create(graph, FLOAT_KEEP_ALL, &b->err);
    struct float_runner *gradients = float_runner_create(graph, FLOAT_KEEP_ALL, &b->err);
    assert_ok(scratch && values && gradients, &b->err);

    const float distance = 0.002f;
    double wanted = (probed_output(graph, values, vectors, distance) -
                     probed_output(graph, values, vectors, -distance)) /
                    (2 * distance);
    probed_output(graph, values, vectors, 0);
    memcpy(float_runner_tensor(gradients, graph->outputs[0]), vectors[2].data, out * sizeof(float));
    for (int i = graph->node_count - 1; i >= 0; i--) {
        const struct node *node = &graph->nodes[i];
        gradient_through_activation(graph, node, values,
                                    float_runner_tensor(gradients, node->outputs[0]));
        gradient_through_node(&plan, i, values, gradients, scratch);
    }
    double got = 0, squares = 1e-4;
    for (size_t i = 0; i < in; i++) {
        double term = float_runner_tensor(gradients, graph->inputs[0])[i] * vectors[1].data[i];
        got += term;
        squares += term * term;
    }
    float_runner_destroy(values);
    float_runner_destroy(gradients);
    return fabs(got - wanted) / sqrt(squares);
}

/* A difference that crosses a ReLU's corner is off. A wrong gradient is off by about 1. */
static void gradients_follow_the_function(void **state)
{
    (void)state;
    int near = 0;
    for (uint64_t seed = 0; seed < TRIALS; seed++) {
        struct net_builder *b = random_graph(seed);
        double error = gradient_error(b);
        if (!(error < 0.6))
            fail_test("graph %d is off by %g", (int)seed, error);
        near += error < 0.05;
        drop_graph(b);
    }
    assert_in_range(near, TRIALS * 9 / 10, TRIALS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lowering_keeps_the_function),
        cmocka_unit_test(gradients_follow_the_function),
        cmocka_unit_test(eight_bits_stay_near_float),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
