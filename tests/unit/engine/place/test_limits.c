/* Each of TI's limits, on a layer just inside it and one just outside. */
#include <stdio.h>
#include <string.h>

#include "engine/place/flow.h"
#include "engine/place/limits.h"
#include "tests/support/test.h"

/* Limits look only at one layer and its shapes, so these networks are neither whole nor valid. */
struct example {
    struct layer layer;
    struct shape in, out;
    const char *on_eve, *on_dsp; /* "severity:rule ..."; on_dsp is NULL if the same */
};

#define WINDOW(k, s, d, p) .window = {k, k, s, s, d, d, p, p}
#define CONV(groups, ...)                                          \
    {                                                              \
        LAYER_CONVOLUTION, .channel_groups = (groups), __VA_ARGS__ \
    }
#define DECONV(groups, ...)                                          \
    {                                                                \
        LAYER_DECONVOLUTION, .channel_groups = (groups), __VA_ARGS__ \
    }
#define MAP        \
    {              \
        64, 16, 16 \
    }
#define DENSE .flow = FLOW_DENSE

/* clang-format off */
static const struct example examples[] = {
    {{LAYER_TABLE}, MAP, MAP, "error:extended-layer"},
    {{LAYER_CHANNEL_PRODUCT}, MAP, MAP, "error:extended-layer"},
    {{LAYER_RESIZE}, MAP, MAP, "error:extended-layer"},
    {{LAYER_STRIDED_SLICE}, MAP, MAP, "error:extended-layer"},
    {{LAYER_NORMALIZE}, MAP, MAP, "error:extended-layer"},
    {{LAYER_DETECTION_OUTPUT, .detection.clips_priors = true}, MAP, MAP, "error:detection-clip"},
    {CONV(1, WINDOW(7, 2, 1, 3)), MAP, MAP, ""},
    {CONV(1, WINDOW(3, 1, 4, 4)), MAP, MAP, ""},
    {CONV(1, WINDOW(3, 3, 1, 1)), MAP, MAP, "error:convolution-stride"},
    {CONV(1, .window = {3, 3, 1, 4, 1, 1}), MAP, MAP, "error:convolution-stride"},
    {CONV(1, WINDOW(3, 1, 3, 3)), MAP, MAP, "error:convolution-dilation"},
    {CONV(1, WINDOW(3, 1, 36, 0)), MAP, MAP, "error:convolution-dilation"},
    {CONV(1, WINDOW(1, 1, 3, 0)), MAP, MAP, ""},
    {CONV(1, WINDOW(9, 1, 1, 4)), MAP, MAP, "warning:convolution-kernel"},
    {CONV(1, WINDOW(7, 1, 2, 5)), MAP, MAP, "error:convolution-padding"},
    {CONV(1, WINDOW(1, 1, 1, 0)), {1024, 4, 4}, {1024, 4, 4}, ""},
    {CONV(1, WINDOW(1, 1, 1, 0)), MAP, {1025, 16, 16}, "warning:convolution-channels"},
    {CONV(1, WINDOW(3, 1, 1, 1), DENSE), MAP, {48, 16, 16}, ""},
    {CONV(1, WINDOW(3, 1, 1, 1), DENSE), MAP, {47, 16, 16}, "note:dense-flow-outputs"},
    {CONV(1, WINDOW(3, 2, 1, 1), DENSE), MAP, MAP, "warning:dense-flow"},
    {CONV(1, WINDOW(3, 1, 2, 2), DENSE), MAP, MAP, "warning:dense-flow"},
    {CONV(1, WINDOW(5, 1, 1, 2), DENSE), MAP, MAP, "warning:dense-flow"},
    {CONV(32, WINDOW(3, 1, 1, 1), DENSE), {32, 8, 8}, {32, 8, 8}, ""},
    {CONV(64, WINDOW(3, 1, 1, 1)), MAP, MAP, "warning:depthwise-flow"},
    {CONV(64, WINDOW(5, 1, 1, 2)), MAP, MAP, "warning:depthwise-flow"},
    {CONV(64, WINDOW(3, 2, 1, 1)), MAP, MAP, "warning:depthwise-stride"},
    {CONV(64, WINDOW(3, 1, 2, 2)), MAP, MAP, "error:depthwise-dilation"},
    {CONV(32, WINDOW(3, 1, 2, 2)), MAP, MAP, ""},
    {CONV(1, WINDOW(3, 1, 2, 2)), {1, 8, 8}, {1, 8, 8}, ""},
    {CONV(1, WINDOW(3, 1, 1, 1), .pooling = POOLING_MAX), MAP, {64, 8, 8}, ""},
    {CONV(1, WINDOW(3, 1, 1, 1), .pooling = POOLING_MAX), {8, 13, 16}, {8, 6, 8}, "warning:fused-pooling"},
    {DECONV(64, WINDOW(4, 2, 1, 1)), MAP, MAP, ""},
    {DECONV(1, WINDOW(4, 2, 1, 1)), MAP, MAP, "error:deconvolution-groups"},
    {DECONV(64, WINDOW(4, 1, 1, 1)), MAP, MAP, "error:deconvolution-stride"},
    {{LAYER_POOLING, WINDOW(4, 4, 1, 0)}, MAP, MAP, ""},
    {{LAYER_POOLING, WINDOW(0, 7, 1, 0)}, MAP, MAP, ""},
    {{LAYER_POOLING, WINDOW(3, 3, 1, 0)}, MAP, MAP, "error:pooling-stride"},
    {{LAYER_INNER_PRODUCT}, {1, 1, 4096}, {1, 1, 4096}, ""},
    {{LAYER_INNER_PRODUCT}, {1, 1, 4104}, {1, 1, 10}, "error:inner-product-size"},
    {{LAYER_INNER_PRODUCT}, {1, 1, 8}, {1, 1, 4097}, "error:inner-product-size"},
    {{LAYER_INNER_PRODUCT}, {128, 1, 1}, {1, 1, 10}, "warning:inner-product-shape"},
    {{LAYER_INNER_PRODUCT}, {8, 1, 2}, {1, 1, 10}, "error:inner-product-shape"},
    {{LAYER_INNER_PRODUCT}, {1, 1, 500}, {1, 1, 10}, "", "error:inner-product-multiple"},
    {{LAYER_SOFTMAX}, {1, 1, 1000}, {1, 1, 1000}, "note:softmax-speed", ""},
    {{LAYER_SOFTMAX}, {10, 1, 1}, {10, 1, 1}, "error:softmax-shape"},
    {{LAYER_ARGMAX}, {6, 8, 8}, {1, 8, 8}, ""},
    {{LAYER_ARGMAX}, {8, 8, 8}, {1, 8, 8}, "", "warning:argmax-channels"},
    {{LAYER_ARGMAX}, {15, 8, 8}, {1, 8, 8}, "", "error:argmax-channels"},
    {{LAYER_ARGMAX}, {16, 8, 8}, {1, 8, 8}, "error:argmax-channels"},
    {{LAYER_CONCAT}, MAP, {128, 16, 16}, ""},
    {{LAYER_CONCAT, .flat_concat = true}, {1, 1, 5}, {1, 1, 10}, ""},
    {{LAYER_CONCAT, .flat_concat = true}, {2, 2, 2}, {1, 1, 16}, "error:channel-axis"},
    {{LAYER_SLICE}, MAP, {32, 16, 16}, ""},
    {{LAYER_SLICE}, MAP, {64, 8, 16}, "error:channel-axis"},
    {{LAYER_CROP}, MAP, {64, 8, 8}, ""},
    {{LAYER_CROP}, MAP, {32, 8, 8}, "error:crop-channels"},
    {{LAYER_BIAS, .biases.count = 64}, MAP, MAP, ""},
    {{LAYER_BIAS, .biases.count = 9}, {1, 1, 9}, {1, 1, 9}, "error:value-per-channel"},
    {{LAYER_SCALE}, MAP, MAP, "warning:unfolded-scale", ""},
};
/* clang-format on */

static struct net *net_of(const struct example *example)
{
    static struct net net;
    net.layer_count = 1;
    net.tensor_count = 2;
    net.tensors[0].shape = example->in;
    net.tensors[1].shape = example->out;
    net.layers[0] = example->layer;
    net.layers[0].input_count = net.layers[0].output_count = net.layers[0].outputs[0] = 1;
    return &net;
}

static void expect(size_t index, enum core_kind kind, const char *expected)
{
    struct pool pool = {0};
    struct error err;
    struct place_target board = place_target_of_board(NULL);
    struct findings findings = {0};
    const struct net *net = net_of(&examples[index]);
    assert_ok(limits_check(&pool, &board, kind, net, 0, &findings, &err), &err);
    char found[200] = "";
    if (findings.count) {
        const struct finding *first = findings.items;
        snprintf(found, sizeof found, "%s:%s", findings_severity_name(first->severity),
                 first->rule);
        assert_true(first->reason[0] && first->way_out[0] && !strchr(first->reason, '%'));
    }
    if (findings.count > 1 || strcmp(found, expected) != 0)
        fail_test("example %zu on %s has %d findings, '%s' and not '%s'", index,
                  core_kind_name(kind), findings.count, found, expected);
    assert_int_equal(limits_allow(&board, kind, net, 0), strncmp(expected, "error", 5) != 0);
    pool_free(&pool);
}

static void each_limit_holds_at_its_edge(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        expect(i, CORE_EVE, examples[i].on_eve);
        expect(i, CORE_DSP, examples[i].on_dsp ? examples[i].on_dsp : examples[i].on_eve);
        expect(i, CORE_CPU, "");
    }
}

static void own_firmware_is_bound_only_by_the_types_it_announces(void **state)
{
    (void)state;
    struct place_target board = place_target_of_board(NULL);
    board.classes[CORE_DSP] = (struct core_class){2, LAYER_TYPE_BIT(LAYER_CONVOLUTION)};
    struct example dilated = {CONV(64, WINDOW(3, 1, 2, 2)), MAP, MAP};
    assert_true(limits_allow(&board, CORE_DSP, net_of(&dilated), 0));
    assert_false(limits_allow(&board, CORE_DSP, net_of(&(struct example){{LAYER_RELU}}), 0));
}

static void the_advised_flow_draws_no_finding_that_the_other_would_avoid(void **state)
{
    (void)state;
    struct pool pool = {0};
    struct error err;
    struct place_target board = place_target_of_board(NULL);
    int tried = 0;
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        if (!flow_applies(&examples[i].layer))
            continue;
        tried++;
        struct net *net = net_of(&examples[i]);
        enum conv_flow advised = flow_advised(net, &net->layers[0]);
        struct findings by_flow[2] = {0};
        for (enum conv_flow flow = FLOW_SPARSE; flow <= FLOW_DENSE; flow++) {
            net->layers[0].flow = flow;
            assert_ok(limits_check(&pool, &board, CORE_EVE, net, 0, &by_flow[flow], &err), &err);
        }
        assert_true(by_flow[advised].count <= by_flow[!advised].count);
    }
    assert_true(tried > 20);
    pool_free(&pool);
}

static void a_request_for_the_dense_flow_says_why_it_is_not_met(void **state)
{
    (void)state;
    struct flow_choice met = flow_of_layer(&(struct layer)CONV(1, WINDOW(3, 1, 1, 1), DENSE));
    assert_true(met.used == FLOW_DENSE && !met.reason);
    struct flow_choice unmet = flow_of_layer(&(struct layer)CONV(1, WINDOW(3, 2, 1, 1), DENSE));
    assert_true(unmet.asked == FLOW_DENSE && unmet.used == FLOW_SPARSE);
    assert_non_null(strstr(unmet.reason, "stride"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_limit_holds_at_its_edge),
        cmocka_unit_test(own_firmware_is_bound_only_by_the_types_it_announces),
        cmocka_unit_test(the_advised_flow_draws_no_finding_that_the_other_would_avoid),
        cmocka_unit_test(a_request_for_the_dense_flow_says_why_it_is_not_met),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
