/* Networks on which TIDL's arithmetic goes wrong unless the importer works around it. */
#include "engine/kernels/arithmetic.h"
#include "tests/unit/client/quantise/graphs.h"

enum { CHANNELS = 16 };

static const struct shape input = {3, 14, 14};

/* Multiplies output channel c of the last node by factors[c]. */
static void scale_outputs(struct net_builder *b, const float *factors)
{
    struct node *node = last_node(b);
    size_t each = node->weights.count / node->biases.count;
    for (size_t i = 0; i < node->weights.count; i++)
        node->weights.data[i] *= factors[i / each];
    for (size_t c = 0; c < node->biases.count; c++)
        node->biases.data[c] *= factors[c];
}

static void scale_all(struct net_builder *b, float factor)
{
    float factors[CHANNELS];
    for (int c = 0; c < CHANNELS; c++)
        factors[c] = factor;
    scale_outputs(b, factors);
}

static void assert_close(struct net_builder *b, int output, int bits, double limit)
{
    lower_graph(b, output, 0);
    quantise_graph(b, bits);
    assert_below(output_error(b, QUANTISED), limit);
    drop_graph(b);
}

/* As in a MobileNet, but more so: with one scale, half of these channels would round to zero. */
static void channels_a_thousand_times_apart_are_equalised(void **state)
{
    (void)state;
    for (enum activation activation = ACT_RELU; activation <= ACT_RELU6; activation++) {
        struct net_builder *b = start_graph(1, input);
        float factors[CHANNELS];
        for (int c = 0; c < CHANNELS; c++)
            factors[c] = c % 2 ? 1 : 0.001f;
        int x = add_convolution(b, 0, CHANNELS, 1, square(3, 1, 1));
        scale_outputs(b, factors);
        x = add_activation(b, x, activation);
        int branch = add_convolution(b, x, CHANNELS, CHANNELS, square(3, 1, 1));
        for (int c = 0; c < CHANNELS; c++)
            last_node(b)->biases.data[c] *= factors[c];
        x = add_pair(b, (struct node){NODE_ELTWISE, .op = ELTWISE_SUM}, x, branch);
        x = add_convolution(b, x, 8, 1, square(1, 1, 0));
        for (size_t i = 0; i < last_node(b)->weights.count; i++)
            last_node(b)->weights.data[i] /= factors[i % CHANNELS];
        assert_close(b, x, 8, 0.06);
    }
}

/* At 14x14 the truncated reciprocal alone would be 4.3%. */
static void a_global_average_keeps_its_size(void **state)
{
    (void)state;
    struct net_builder *b = start_graph(1, input);
    int x = add_activation(b, add_convolution(b, 0, CHANNELS, 1, square(3, 1, 1)), ACT_RELU);
    assert_close(b, add_pooling(b, x, POOLING_AVERAGE, square(0, 1, 0), false), 8, 0.012);
}

static void huge_and_tiny_values_keep_their_precision(void **state)
{
    (void)state;
    static const float sizes[] = {1e-6f, 3e3f, 1e6f};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        struct net_builder *b = start_graph(1, input);
        int left = add_convolution(b, 0, CHANNELS, 1, square(3, 1, 1));
        scale_all(b, sizes[i]);
        int right = add_convolution(b, 0, CHANNELS, 1, square(1, 1, 0));
        scale_all(b, sizes[i]);
        int x = add_pair(b, (struct node){NODE_ELTWISE, .op = ELTWISE_SUM}, left, right);
        x = add_convolution(b, x, CHANNELS, 1, square(1, 1, 0));
        scale_all(b, 1 / sizes[i]);
        for (int c = 0; c < CHANNELS; c++)
            last_node(b)->biases.data[c] = 1;
        assert_close(b, x, 8, 0.04);
    }
}

/* TI's own rule for biasQ gives a ratio of 0 here, which drops the bias. */
static void biases_survive_and_factors_are_known_to_work(void **state)
{
    (void)state;
    for (int bits = 8; bits <= 12; bits += 4) {
        struct net_builder *b = start_graph(1, input);
        int x = add_convolution(b, 0, CHANNELS, 1, square(7, 1, 3));
        scale_all(b, 300);
        for (int c = 0; c < CHANNELS; c++)
            last_node(b)->biases.data[c] = 40;
        const struct net *net = lower_graph(b, x, 0);
        quantise_graph(b, bits);
        const struct layer *layer = &net->layers[1];
        const struct tensor *output = layer_output(net, layer, 0);
        int64_t acc_q = arith_accumulator_q(net, layer, &net->tensors[0].q);
        struct requant requant =
            arith_requant_for(net, layer, acc_q, (struct range){output->min, output->max});
        assert_int_equal(requant.shift, 16);
        assert_true(arith_bias_ratio(layer, acc_q) >= 256);
        assert_int_equal(layer->weights.width, bits > 8 ? 2 : 1);
        assert_below(output_error(b, QUANTISED), 0.02);
        drop_graph(b);
    }
}

static void a_layer_of_zeros_gives_its_biases(void **state)
{
    (void)state;
    struct net_builder *b = start_graph(1, input);
    int x = add_convolution(b, 0, CHANNELS, 1, square(3, 1, 1));
    scale_all(b, 0);
    assert_close(b, add_convolution(b, x, 4, 1, square(3, 1, 0)), 8, 0.03);
}

static void silu_stays_lifted_through_padding_and_products(void **state)
{
    (void)state;
    struct net_builder *b = start_graph(1, input);
    int x = add_silu(b, add_convolution(b, 0, CHANNELS, 1, square(3, 1, 1)));
    x = add_silu(b, add_convolution(b, x, CHANNELS, CHANNELS, square(3, 1, 1)));
    x = add_convolution(b, add_squeeze_and_excite(b, x), 4, 1, square(1, 1, 0));
    const struct net *net = lower_graph(b, x, 0);
    quantise_graph(b, 8);
    int with_offsets = 0;
    for (const struct layer *layer = net->layers; layer < net->layers + net->layer_count; layer++)
        if (layer->factors.count) {
            assert_int_equal(layer_output(net, layer, 0)->dtype, DTYPE_U8);
            with_offsets += layer->type != LAYER_TABLE;
        }
    assert_int_equal(with_offsets, 2);
    assert_below(output_error(b, QUANTISED), 0.05);
    drop_graph(b);
}

/* Two residual blocks. The second makes the odd channels `growth` times larger. */
static int add_growing_blocks(struct net_builder *b, float growth)
{
    float factors[CHANNELS];
    for (int c = 0; c < CHANNELS; c++)
        factors[c] = c % 2 ? growth : 1;
    int x = add_convolution(b, 0, CHANNELS, 1, square(3, 1, 1));
    for (int block = 0; block < 2; block++) {
        int branch = add_convolution(b, x, CHANNELS, 1, square(3, 1, 1));
        if (block == 1)
            scale_outputs(b, factors);
        x = add_pair(b, (struct node){NODE_ELTWISE, .op = ELTWISE_SUM}, x, branch);
    }
    x = add_convolution(b, x, 4, 1, square(1, 1, 0));
    for (size_t i = 0; i < last_node(b)->weights.count; i++)
        last_node(b)->weights.data[i] /= factors[i % CHANNELS];
    return x;
}

/* With shared gains, half of the channels would have a level or two before the sum or after it. */
static void only_a_sum_that_changes_sizes_gets_a_scaled_skip(void **state)
{
    (void)state;
    for (int grows = 0; grows <= 1; grows++) {
        struct net_builder *b = start_graph(1, input);
        const struct net *net = lower_graph(b, add_growing_blocks(b, grows ? 300 : 1), 0);
        int layers = net->layer_count;
        quantise_graph(b, 8);
        assert_int_equal(net->layer_count, layers + grows);
        assert_false(net_is_extended(net));
        assert_below(output_error(b, QUANTISED), 0.04);
        drop_graph(b);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(channels_a_thousand_times_apart_are_equalised),
        cmocka_unit_test(a_global_average_keeps_its_size),
        cmocka_unit_test(huge_and_tiny_values_keep_their_precision),
        cmocka_unit_test(biases_survive_and_factors_are_known_to_work),
        cmocka_unit_test(a_layer_of_zeros_gives_its_biases),
        cmocka_unit_test(silu_stays_lifted_through_padding_and_products),
        cmocka_unit_test(only_a_sum_that_changes_sizes_gets_a_scaled_skip),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
