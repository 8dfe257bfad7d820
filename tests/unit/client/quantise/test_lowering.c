/* Which layers a graph becomes. */
#include "base/buffer.h"
#include "tests/unit/client/quantise/graphs.h"

/* Also checks that the function is unchanged, and drops the graph. */
static void assert_layers(struct net_builder *b, int output, double mean, const char *wanted)
{
    const struct net *net = lower_graph(b, output, mean);
    struct buffer got = {0};
    for (int i = 1; i < net->layer_count - 1; i++) {
        const struct layer *layer = &net->layers[i];
        bool pools = layer->type == LAYER_CONVOLUTION && layer->pooling;
        buffer_printf(&got, "%s%s%s%s", i > 1 ? " " : "", layer_type_name(layer->type),
                      pools ? "+pool" : "", layer->window.centred ? "+centred" : "");
    }
    assert_string_equal(buffer_text(&got), wanted);
    assert_below(output_error(b, LOWERED_FLOAT), 1e-5);
    buffer_free(&got);
    drop_graph(b);
}

static void a_mean_folds_unless_there_is_padding(void **state)
{
    (void)state;
    struct net_builder *b = start_graph(1, (struct shape){3, 8, 8});
    assert_layers(b, add_convolution(b, 0, 4, 1, square(3, 1, 0)), 128, "Convolution");
    b = start_graph(1, (struct shape){3, 8, 8});
    assert_layers(b, add_convolution(b, 0, 4, 1, square(3, 1, 1)), 0, "Convolution");
    b = start_graph(1, (struct shape){3, 8, 8});
    assert_layers(b, add_convolution(b, 0, 4, 1, square(3, 1, 1)), 128, "BatchNorm Convolution");
}

static void batch_norm_scale_and_relu_join_a_deconvolution(void **state)
{
    (void)state;
    struct net_builder *b = start_graph(1, (struct shape){3, 8, 8});
    int x = add_affine(b, add_affine(b, add_deconvolution(b, 0, square(4, 2, 1)), -1), -1);
    assert_layers(b, add_activation(b, x, ACT_RELU), 0, "Deconv2D");
}

static void prelu_is_a_batch_norm(void **state)
{
    (void)state;
    struct net_builder *b = start_graph(1, (struct shape){3, 8, 8});
    int x = add_affine(b, add_convolution(b, 0, 4, 1, square(1, 1, 0)), -1);
    assert_layers(b, add_activation(b, x, ACT_PRELU), 0, "Convolution BatchNorm");
}

static void pooling_is_fused_only_at_even_sizes(void **state)
{
    (void)state;
    for (int height = 12; height <= 13; height++) {
        struct net_builder *b = start_graph(1, (struct shape){3, height, 8});
        int x = add_convolution(b, 0, 4, 1, square(3, 1, 1));
        x = add_activation(b, add_pooling(b, x, POOLING_MAX, square(2, 2, 0), true), ACT_RELU);
        assert_layers(b, x, 0, height == 12 ? "Convolution+pool" : "Convolution Pooling");
    }
}

static void same_padding_is_centred(void **state)
{
    (void)state;
    struct net_builder *b = start_graph(1, (struct shape){3, 8, 8});
    struct node_window same = {3, 3, 2, 2, 1, 1, .bottom = 1, .right = 1};
    assert_layers(b, add_convolution(b, 0, 4, 1, same), 0, "Convolution+centred");
}

static void only_planes_are_flattened(void **state)
{
    (void)state;
    struct net_builder *b = start_graph(1, (struct shape){3, 4, 4});
    assert_layers(b, add_inner_product(b, 0, 5), 128, "Flatten InnerProduct");
    b = start_graph(1, (struct shape){3, 4, 4});
    int x = add_pooling(b, 0, POOLING_AVERAGE, square(4, 1, 0), false);
    assert_layers(b, add_inner_product(b, x, 5), 0, "Pooling InnerProduct");
}

static void the_edges_of_an_average_cost_layers_only_without_an_inner_product(void **state)
{
    (void)state;
    struct net_builder *b = start_graph(1, (struct shape){3, 8, 8});
    int x = add_pooling(b, 0, POOLING_AVERAGE, square(3, 2, 0), true);
    assert_layers(b, add_inner_product(b, x, 5), 0, "Pooling Flatten InnerProduct");
    b = start_graph(1, (struct shape){3, 8, 8});
    x = add_pooling(b, 0, POOLING_AVERAGE, square(3, 2, 0), true);
    assert_layers(b, x, 0, "Pooling BatchNorm Convolution EltWise");
}

static void a_small_average_is_a_convolution(void **state)
{
    (void)state;
    const struct {
        int channels, kernel, stride, pad;
        const char *layer;
    } cases[] = {{4, 2, 2, 0, "Convolution"}, {11, 3, 1, 1, "Convolution"},
                 {9, 5, 2, 2, "Convolution"}, {11, 2, 2, 0, "Pooling"},
                 {4, 3, 3, 0, "Pooling"},     {4, 8, 1, 0, "Pooling"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct net_builder *b = start_graph(1, (struct shape){cases[i].channels, 12, 12});
        int x = add_pooling(b, 0, POOLING_AVERAGE,
                            square(cases[i].kernel, cases[i].stride, cases[i].pad), false);
        last_node(b)->counts_padding = true;
        assert_layers(b, x, 0, cases[i].layer);
    }
}

static void a_shuffle_joins_the_next_convolution_unless_its_relu_matters(void **state)
{
    (void)state;
    for (int nonnegative = 0; nonnegative <= 1; nonnegative++) {
        struct net_builder *b = start_graph(1, (struct shape){3, 4, 4});
        int x = add_convolution(b, 0, 4, 1, square(3, 1, 0));
        x = add_activation(b, x, nonnegative ? ACT_RELU : ACT_PRELU);
        x = add_convolution(b, x, 2, 1, square(1, 1, 0));
        for (size_t i = 0; i < 8; i++) {
            last_node(b)->weights.data[i] = i == 3 || i == 5;
            last_node(b)->biases.data[i / 4] = 0;
        }
        x = add_convolution(b, add_activation(b, x, ACT_RELU), 5, 1, square(1, 1, 0));
        assert_layers(b, x, 128,
                      nonnegative ? "Convolution Convolution"
                                  : "Convolution BatchNorm Convolution Convolution");
    }
}

static void a_linear_convolution_joins_the_next_if_that_saves_work(void **state)
{
    (void)state;
    const struct {
        int between, groups;
        const char *layers;
    } cases[] = {{8, 1, "Convolution"}, {12, 2, "Convolution"}, {2, 1, "Convolution Convolution"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct net_builder *b = start_graph(1, (struct shape){2, 8, 8});
        int x = add_convolution(b, 0, cases[i].between, cases[i].groups, square(3, 2, 1));
        assert_layers(b, add_convolution(b, x, 6, 2, square(1, 1, 0)), 0, cases[i].layers);
    }
}

static void refusal_of(struct net_builder *b, int output, enum error_code code, const char *words)
{
    b->graph->outputs[b->graph->output_count++] = output;
    b->import.lowered = POOL_NEW(&b->import.pool, struct lowered, 1, &b->err);
    assert_ok(b->import.lowered, &b->err);
    b->import.lowered->inputs[0] = (struct input_format){DTYPE_U8, 256, {1, 1, 1}};
    assert_fails(lower(b->import.lowered, b->graph, &b->err), &b->err, code, words);
    drop_graph(b);
}

static void what_cannot_be_held_is_refused_by_name(void **state)
{
    (void)state;
    struct net_builder *b = start_graph(1, (struct shape){3, 4, 4});
    int x = add_inner_product(b, 0, 5);
    last_node(b)->weights.data[7] = NAN;
    refusal_of(b, x, ERR_INVALID_MODEL, "layer n1 has weights that are infinite or not a number");

    b = start_graph(1, (struct shape){1, 1, 1});
    x = 0;
    for (int i = 0; i < NET_MAX_LAYERS; i++)
        x = add_convolution(b, x, 1, 1, square(3, 1, 1));
    refusal_of(b, x, ERR_TOO_LARGE, "used up at n512");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_mean_folds_unless_there_is_padding),
        cmocka_unit_test(batch_norm_scale_and_relu_join_a_deconvolution),
        cmocka_unit_test(prelu_is_a_batch_norm),
        cmocka_unit_test(pooling_is_fused_only_at_even_sizes),
        cmocka_unit_test(same_padding_is_centred),
        cmocka_unit_test(only_planes_are_flattened),
        cmocka_unit_test(the_edges_of_an_average_cost_layers_only_without_an_inner_product),
        cmocka_unit_test(a_small_average_is_a_convolution),
        cmocka_unit_test(a_shuffle_joins_the_next_convolution_unless_its_relu_matters),
        cmocka_unit_test(a_linear_convolution_joins_the_next_if_that_saves_work),
        cmocka_unit_test(what_cannot_be_held_is_refused_by_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
