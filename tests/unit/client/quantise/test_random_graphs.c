/* Random graphs with every awkward window: lowering is exact, and 8 bits stay near float. */
#include "tests/unit/client/quantise/graphs.h"

enum { STEPS = 5 };
#define TRIALS ((uint64_t)test_trials(400))

static int pick(struct builder *b, int low, int high)
{
    return rng_between(&b->rng, low, high);
}

/* No larger than the input, with any padding short of the kernel on each side. */
static struct node_window random_window(struct builder *b, struct shape in, int most_dilation)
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

static int add_random_pooling(struct builder *b, int x)
{
    enum pooling pooling = pick(b, POOLING_MAX, POOLING_AVERAGE);
    struct node_window w = random_window(b, shape_of(b, x), 1);
    x = add_pooling(b, x, pooling, w, rng_chance(&b->rng, 50));
    last_node(b)->counts_padding = rng_chance(&b->rng, 50);
    return x;
}

static int add_random_deconvolution(struct builder *b, int x)
{
    struct node_window w = square(pick(b, 3, 4), 2, 0);
    w.top = pick(b, -1, 1);
    w.bottom = pick(b, -2, 1);
    w.left = pick(b, 0, 1);
    w.right = pick(b, -1, 1);
    return add_deconvolution(b, x, w);
}

static int add_branch(struct builder *b, int x)
{
    int channels = shape_of(b, x).c;
    int branch =
        add_convolution(b, x, channels, rng_chance(&b->rng, 50) ? channels : 1, square(3, 1, 1));
    struct node join = {NODE_ELTWISE, .op = pick(b, ELTWISE_PRODUCT, ELTWISE_MAX)};
    return add_pair(b, rng_chance(&b->rng, 30) ? (struct node){NODE_CONCAT} : join, x, branch);
}

static int add_slice(struct builder *b, int x)
{
    struct shape rest = shape_of(b, x), first = {1, rest.h, rest.w};
    if (rest.c-- == 1)
        return x;
    add_node(b, (struct node){NODE_SLICE}, x, first);
    int second = graph_add_tensor(b->graph, "rest", rest, &b->err);
    last_node(b)->outputs[last_node(b)->output_count++] = second;
    return second;
}

static int add_random_step(struct builder *b, int x)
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

static struct builder *random_graph(uint64_t seed)
{
    struct builder *b =
        start_graph(seed, (struct shape){3, 10 + (int)(seed % 3), 12 - (int)(seed % 2)});
    int x = rng_chance(&b->rng, 50) ? add_convolution(b, 0, 4, 1, square(3, 1, 1))
                                    : add_affine(b, 0, 0.5);
    for (int step = 0; step < STEPS; step++)
        x = add_random_step(b, x);
    lower_graph(b, x, seed % 4 ? 120 : 0);
    return b;
}

static void lowering_keeps_the_function(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < TRIALS; seed++) {
        struct builder *b = random_graph(seed);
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
        struct builder *b = random_graph(seed);
        quantise_graph(b, seed % 5 ? 8 : 12);
        double error = output_error(b, QUANTISED);
        if (!(error < 0.2) && shape_count(shape_of(b, b->graph->outputs[0])) >= 16)
            fail_test("graph %d is off by %g", (int)seed, error);
        near += error < 0.07;
        drop_graph(b);
    }
    assert_in_range(near, TRIALS * 9 / 10, TRIALS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lowering_keeps_the_function),
        cmocka_unit_test(eight_bits_stay_near_float),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
