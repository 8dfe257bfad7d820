/* Every vector kernel against the reference, byte for byte, on seeded random networks. */
#include <string.h>

#include "base/endian.h"
#include "engine/model/table.h"
#include "engine/sample/builder.h"
#include "tests/support/kernel_runs.h"
#include "tests/support/random_net.h"
#include "tests/support/test.h"

/* Each instruction set runs it in so many of its variants. */
static void check_net(struct pool *pool, const struct net *net, int seed, int turns)
{
    const uint8_t *frame = kernels_frame(pool, net, seed);
    for (enum range_mode range = RANGE_STORED; range <= RANGE_FRAME; range++) {
        const struct runner *expected = kernels_run(pool, net, frame, range, &isa_reference);

        for (int i = 1; kernels_isa(i); i++) {
            struct isa isa = *kernels_isa(i);
            for (int k = 0; k < turns; k++) {
                isa.variant = (seed / 3 + k + 5 * (int)range) % (ISA_VARIANTS + 1);
                kernels_compare(expected, kernels_run(pool, net, frame, range, &isa), &isa, seed);
                if (k > 1 && strcmp(isa.name, "avx512") != 0)
                    break; /* the others have three at most */
            }
        }
    }
}

static void check_random_nets(struct random_net_options options, int usual_count)
{
    if (!isa_available(1))
        skip();
    /* Never fewer: for NEON, emulation is the only test there is. */
    int count = MAX(usual_count, test_trials(usual_count));
    for (int seed = 0; seed < count; seed++) {
        struct pool pool = {0};
        check_net(&pool, random_net(&pool, (uint64_t)seed, options), seed, 3);
        pool_free(&pool);
    }
}

static void ordinary_networks(void **state)
{
    (void)state;
    check_random_nets((struct random_net_options){.layers = 10}, 30);
}

static void odd_geometry_and_extreme_weights(void **state)
{
    (void)state;
    check_random_nets((struct random_net_options){.layers = 5, .extreme = true}, 250);
}

static void extended_layers(void **state)
{
    (void)state;
    check_random_nets((struct random_net_options){.layers = 5, .extreme = true, .extended = true},
                      100);
}

static void check_on_every_kernel(struct net_builder *builder, int seed)
{
    const struct net *net = builder_finish(builder);
    assert_ok(net, builder->err);
    check_net(builder->pool, net, seed, ISA_VARIANTS + 1);
    pool_free(builder->pool);
}

struct conv_case {
    struct shape in;
    struct conv_spec spec;
    struct weight_style style; /* if not the builder's */
    struct shape out;          /* likewise; validation allows more than one */
};

static void check_convolution(const struct conv_case *layer, enum dtype dtype, int seed)
{
    struct pool pool = {0};
    struct error err;
    struct net_builder builder;
    builder_start(&builder, &pool, (uint64_t)seed, &err);
    if (layer->style.width)
        builder.style = layer->style;
    int output = build_convolution(&builder, build_input(&builder, layer->in, dtype), layer->spec);
    if (layer->out.c)
        builder.net->tensors[output].shape = layer->out;
    check_on_every_kernel(&builder, seed);
}

static void check_convolutions(const struct conv_case *cases, int count)
{
    if (!isa_available(1))
        skip();
    for (int i = 0; i < count; i++)
        check_convolution(&cases[i], i % 2 ? DTYPE_S8 : DTYPE_U8, i);
}

/* Random networks are small. These need several bands, slabs and batches. */
static void layers_larger_than_the_caches(void **state)
{
    (void)state;
    const struct window plain = builder_window(3, 1, 1);
    const struct conv_case cases[] = {
        {{3, 75, 301}, {5, 1, builder_window(5, 2, 1), ACT_RELU, POOLING_MAX}},
        {{2, 37, 333}, {3, 1, plain, ACT_NONE, POOLING_AVERAGE}},
        {{2, 41, 257}, {2, 2, builder_window(4, 2, 1), ACT_NONE, .transposed = true}},
        {{2, 41, 257}, {3, 1, builder_window(3, 2, 1), ACT_NONE, .transposed = true}},
        {{300, 5, 6}, {7, 1, builder_window(3, 2, 1), ACT_NONE}},
        {{301, 9, 23}, {3, 1, plain, ACT_RELU}},
        {{150, 9, 23}, {5, 1, plain, ACT_NONE}, {2, 900, 2000, 50}},
        {{20, 7, 7}, {12, 1, plain, ACT_NONE}, {1, 100, 100, 0, 5}},
        {{8, 7, 7}, {262, 2, plain, ACT_RELU6}},
        {{9, 67, 131}, {3, 1, builder_window(1, 1, 1), ACT_RELU}},
        {{24, 21, 700}, {1, 1, builder_window(3, 1, 4), ACT_NONE}},
        {{2, 150, 160}, {12, 1, plain, ACT_RELU}},
        {{1, 3, 40000}, {1, 1, plain, ACT_NONE}},
        {{5, 26, 150}, {6, 1, plain, ACT_NONE, POOLING_MAX}, {1, 100, 100, 70, 5}},
        {{78, 6, 10}, {4, 2, plain, ACT_RELU, POOLING_MAX}, {1, 100, 100, 70, 5}},
        {{12, 10, 18}, {6, 6, {3, 3, 1, 1, 1, 1}, ACT_RELU, POOLING_MAX}},
        {{3, 40, 70}, {8, 1, builder_window(7, 2, 1), ACT_RELU}, {1, 100, 100, 50, 5}},
        {{19, 45, 131}, {19, 19, plain, ACT_RELU6}},
        {{40, 47, 67}, {40, 40, builder_window(5, 2, 1), ACT_NONE}, {1, 255, 100}},
        {{8, 30, 33}, {8, 8, builder_window(3, 1, 12), ACT_RELU}, {2, 3000, 30000}},
    };
    check_convolutions(cases, COUNT_OF(cases));
    assert_true(kernels_shared_layers > 0);
}

/* Maps of several vectors, with windows that differ along each axis. */
static void random_layers_on_wide_maps(void **state)
{
    (void)state;
    if (!isa_available(1))
        skip();
    for (int seed = 0; seed < test_trials(20); seed++) {
        struct pool pool = {0};
        struct error err;
        struct net_builder builder;
        builder_start(&builder, &pool, (uint64_t)seed, &err);
        struct rng *rng = &builder.rng;
        struct window w = {rng_between(rng, 1, 5),
                           rng_between(rng, 1, 5),
                           rng_between(rng, 1, 3),
                           rng_between(rng, 1, 3),
                           1,
                           1};
        w.pw = rng_between(rng, 0, w.kw - 1);
        w.ph = rng_between(rng, 0, w.kh - 1);
        int32_t groups = rng_chance(rng, 50) ? 1 : rng_between(rng, 2, 11),
                most = groups > 3 ? 2 : 9;
        struct shape in = {groups * rng_between(rng, 1, most), rng_between(rng, 17, 40),
                           rng_between(rng, 30, 290)};
        int x = build_input(&builder, in, seed % 2 ? DTYPE_S8 : DTYPE_U8);
        build_pooling(&builder, x, rng_chance(rng, 50) ? POOLING_MAX : POOLING_AVERAGE, w);
        if (w.sw * w.sh == 1) {
            w.dw = rng_between(rng, 1, 4);
            w.dh = rng_between(rng, 1, 4);
        }
        struct conv_spec spec = {groups * rng_between(rng, 1, most), groups, w,
                                 rng_chance(rng, 50) ? ACT_RELU : ACT_NONE,
                                 rng_chance(rng, 25) ? POOLING_MAX : POOLING_NONE};
        if (rng_chance(rng, 50))
            builder.style = (struct weight_style){1, 200, 100, 85, 5};
        build_convolution(&builder, x, spec);
        const struct net *net = builder_finish(&builder);
        assert_ok(net, &err);
        check_net(&pool, net, seed, 4);
        pool_free(&pool);
    }
}

static enum activation random_activation(struct rng *rng)
{
    return (const enum activation[]){ACT_NONE, ACT_RELU, ACT_RELU6}[rng_between(rng, 0, 2)];
}

static void depthwise_layers(void **state)
{
    (void)state;
    if (!isa_available(1))
        skip();
    for (int seed = 0; seed < test_trials(100); seed++) {
        struct pool pool = {0};
        struct error err;
        struct net_builder builder;
        builder_start(&builder, &pool, (uint64_t)seed, &err);
        struct rng *rng = &builder.rng;
        struct window w = builder_window(3, rng_between(rng, 1, 2), 1);
        if (rng_chance(rng, 40)) {
            w = (struct window){3, 3, rng_between(rng, 1, 2), rng_between(rng, 1, 3), 1, 1};
            w.pw = rng_between(rng, 0, 2);
            w.ph = rng_between(rng, 0, 2);
        }
        if (w.sw * w.sh == 1 && rng_chance(rng, 40))
            w.dw = w.dh = w.pw = w.ph = rng_between(rng, 2, 9);
        w.centred = rng_chance(rng, 30);
        bool transposed = seed % 5 == 4;
        if (transposed) {
            w = (struct window){rng_between(rng, 2, 4), rng_between(rng, 2, 4), 2, 2, 1, 1};
            w.pw = rng_between(rng, 0, w.kw - 2);
            w.ph = rng_between(rng, 0, w.kh - 2);
        }
        struct shape in = {4 * rng_between(rng, 1, 3), rng_between(rng, 3, 20),
                           rng_between(rng, 3, seed % 3 ? 30 : 150)};
        builder.style = (struct weight_style){1, 100, rng_between(rng, 60, 190), 0, seed % 4 * 3};
        build_convolution(
            &builder, build_input(&builder, in, seed % 2 ? DTYPE_S8 : DTYPE_U8),
            (struct conv_spec){in.c, in.c, w, random_activation(rng), .transposed = transposed});
        const struct net *net = builder_finish(&builder);
        assert_ok(net, &err);
        check_net(&pool, net, seed, 3);
        pool_free(&pool);
    }
}

/* Maps of up to one vector are staged and emitted in ways of their own. */
static void tiny_maps(void **state)
{
    (void)state;
    if (!isa_available(1))
        skip();
    struct rng rng = {1};
    for (int seed = 0; seed < 24; seed++) {
        int32_t groups = rng_between(&rng, 1, 3);
        const struct conv_case layer = {
            {4 * groups * rng_between(&rng, 1, 3), rng_between(&rng, 2, 8),
             rng_between(&rng, 2, 8)},
            {groups * (seed % 2 ? 8 : rng_between(&rng, 1, 20)), groups,
             builder_window(seed % 3 ? 3 : 1, rng_between(&rng, 1, 2), 1),
             random_activation(&rng)}};
        check_convolution(&layer, seed % 4 ? DTYPE_U8 : DTYPE_S8, seed);
    }
}

/* Sums within 16 bits take a way of their own. These have from none to all beyond that. */
static void accumulators_of_every_size(void **state)
{
    (void)state;
    if (!isa_available(1))
        skip();
    struct rng rng = {1};
    int seed = 0;
    for (int32_t spread = 1; spread < 30000; spread += 1 + spread / 2, seed++) {
        const struct conv_case layer = {
            {4, 10, 30},
            {12, 1, builder_window(seed % 3 ? 3 : 1, 1, 1), random_activation(&rng),
             rng_chance(&rng, 25) ? POOLING_MAX : POOLING_NONE, .without_bias = seed < 4},
            {2, spread, 32768}};
        check_convolution(&layer, rng_chance(&rng, 50) ? DTYPE_S8 : DTYPE_U8, seed);
    }
}

/* The first has more slots than a panel holds, the second more entries than a chunk can count. */
static void very_large_windows(void **state)
{
    (void)state;
    const struct conv_case cases[] = {
        {{2, 14, 20}, {4, 1, builder_window(13, 1, 1)}},
        /* Pooled, so that it is no inner product. */
        {{4, 256, 256}, {1, 1, {256, 256, 1, 1, 1, 1}, .pooling = POOLING_MAX}, {1, 1, -2}},
    };
    check_convolutions(cases, COUNT_OF(cases));
}

/*
 * Sums are also computed just past the output's edges, and must not count for its range. With equal
 * weights on a bright frame they would be the least, as they have the fewest terms.
 */
static void sums_past_the_edges(void **state)
{
    (void)state;
    enum { BRIGHT_SEED = 2 };
    const struct weight_style equal = {1, 1, -50};
    const struct conv_spec doubling = {1, 1, builder_window(5, 2, 1), .transposed = true};
    const struct conv_case cases[] = {
        {{8, 5, 7}, doubling, equal},
        {{8, 41, 103}, doubling, equal},
        {{8, 5, 7}, doubling, equal, {1, 10, 14}},
        {{8, 5, 7}, {1, 1, builder_window(7, 3, 1), .transposed = true}, equal, {1, 14, 20}},
        {{8, 41, 103}, {1, 1, builder_window(3, 1, 1)}, equal},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        check_convolution(&cases[i], DTYPE_U8, BRIGHT_SEED);
}

/* A centred layer may keep its input's size without padding. Its last windows then overhang. */
static void windows_that_overhang_without_padding(void **state)
{
    (void)state;
    const struct conv_case cases[] = {
        {{1, 9, 11}, {8, 1, {2, 2, 1, 1, 1, 1, .centred = true}}, .out = {8, 9, 11}},
        {{6, 9, 11}, {8, 1, {3, 1, 1, 1, 2, 1, .centred = true}}, .out = {8, 9, 11}},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        check_convolution(&cases[i], DTYPE_U8, 0);

    struct rng rng = {1};
    for (int seed = 0; seed < test_trials(20); seed++) {
        const struct shape in = {rng_between(&rng, 1, 9), rng_between(&rng, 5, 12),
                                 rng_between(&rng, 5, 40)};
        const struct window w = {rng_between(&rng, 1, 5),
                                 rng_between(&rng, 1, 5),
                                 rng_between(&rng, 1, 2),
                                 rng_between(&rng, 1, 2),
                                 1,
                                 1,
                                 .centred = true};
        const struct conv_case layer = {
            in,
            {in.c, seed % 3 ? 1 : in.c, w, random_activation(&rng)},
            .out = {in.c, DIVIDE_UP(in.h, w.sh), DIVIDE_UP(in.w, w.sw)}};
        check_convolution(&layer, seed % 4 ? DTYPE_U8 : DTYPE_S8, seed);
    }
}

/* The dense AVX2 kernel adds a pixel to a weight, in 16 bits. */
static void weights_at_the_ends_of_16_bits(void **state)
{
    (void)state;
    const int32_t extremes[] = {32512, 32513, 32767, -32512, -32768};
    for (int i = 0; i < (int)COUNT_OF(extremes); i++) {
        struct pool pool = {0};
        struct error err;
        struct net_builder builder;
        builder_start(&builder, &pool, (uint64_t)i, &err);
        builder.style = (struct weight_style){2, 3000, 32768};
        int input = build_input(&builder, (struct shape){6, 7, 7}, DTYPE_U8);
        build_convolution(&builder, input, (struct conv_spec){8, 1, builder_window(1, 1, 1)});
        const struct params *weights = &builder.net->layers[1].weights;
        for (size_t k = 0; k < weights->count; k += 5)
            store_le16((uint8_t *)weights->data + 2 * k, (uint16_t)(extremes[i] + weights->zero));
        check_on_every_kernel(&builder, 1);
    }
}

static void pooling_of_any_window(void **state)
{
    (void)state;
    const struct window windows[] = {{0},
                                     builder_window(3, 1, 1),
                                     builder_window(5, 1, 1),
                                     {2, 2, 2, 2, 1, 1},
                                     {4, 4, 4, 4, 1, 1},
                                     {5, 2, 16, 1, 1, 1, 2, 1},
                                     {2, 2, 17, 3, 1, 1},
                                     {16, 9, 2, 2, 1, 1, 7, 3}};
    for (int i = 0; i < 2 * (int)COUNT_OF(windows); i++) {
        struct pool pool = {0};
        struct error err;
        struct net_builder builder;
        builder_start(&builder, &pool, (uint64_t)i, &err);
        struct shape in = windows[i / 2].kw ? (struct shape){5, 9, 301} : (struct shape){9, 5, 7};
        int input = build_input(&builder, in, i % 2 ? DTYPE_S8 : DTYPE_U8);
        build_pooling(&builder, input, POOLING_MAX, windows[i / 2]);
        build_pooling(&builder, input, POOLING_AVERAGE, windows[i / 2]);
        check_on_every_kernel(&builder, 0);
    }
}

/* The first three run as an inner product. Each of the rest differs in one thing, and must not. */
static void convolutions_with_one_window(void **state)
{
    (void)state;
    const struct shape in = {14, 2, 3};
    const struct window whole = {3, 2, 1, 1, 1, 1};
    const struct conv_case cases[] = {
        {in, {10, 1, whole, ACT_RELU}},
        {in, {10, 1, whole, .without_bias = true}, {2, 900, 2000}},
        {in, {10, 1, {3, 2, 3, 2, 1, 1, .centred = true}, ACT_RELU6}},
        {in, {10, 2, whole}},
        {in, {10, 1, whole, .pooling = POOLING_AVERAGE}},
        {in, {10, 1, {2, 2, 2, 1, 1, 1}}},
        {in, {10, 1, {3, 2, 3, 1, 1, 1, .pw = 1}}},
        {in, {10, 1, {3, 2, 1, 1, 1, 1, .centred = true}}, .out = {10, 2, 3}},
        {in, {10, 1, {3, 2, 3, 2, 1, 2, .centred = true}}, .out = {10, 1, 1}},
    };
    check_convolutions(cases, COUNT_OF(cases));
}

/* A plan makes a Table's bytes ahead, for the ranges of that time. */
static void tables_follow_ranges_that_change(void **state)
{
    (void)state;
    for (int i = 1; isa_available(i / 2); i++) {
        struct pool pool = {0};
        struct error err;
        struct net_builder builder;
        builder_start(&builder, &pool, 1, &err);
        int x = build_bias(&builder, build_input(&builder, (struct shape){3, 20, 20}, DTYPE_S8));
        int y = build_table(&builder, x, true, false, DTYPE_S8);
        struct net *net = builder_finish(&builder);
        assert_ok(net, &err);
        const struct isa *isa = isa_available(i / 2);
        struct runner *early =
            runner_create(&pool, net, (struct runner_options){RANGE_STORED, isa, true}, &err);
        assert_ok(early, &err);
        net->tensors[i % 2 ? x : y].max *= 3;
        const uint8_t *frame = random_frame(&pool, net, 1);
        runner_run(early, frame);
        kernels_compare(kernels_run(&pool, net, frame, RANGE_STORED, &isa_reference), early, isa,
                        i);
        pool_free(&pool);
    }
}

/* Knots close enough for one load and too far apart, taken upwards and downwards. */
static void tables_of_any_slope(void **state)
{
    (void)state;
    const float factors[] = {0, 0.01F, -0.3F, 1, -2, 4, -7, 15, -40, 300};
    for (int i = 0; i < 2 * (int)COUNT_OF(factors); i++) {
        struct pool pool = {0};
        struct error err;
        struct net_builder builder;
        builder_start(&builder, &pool, (uint64_t)i, &err);
        int x = build_input(&builder, (struct shape){5, 3, 3 + 2 * i}, i % 2 ? DTYPE_S8 : DTYPE_U8);
        build_table(&builder, x, true, true, DTYPE_S8);
        const struct layer *layer = &builder.net->layers[1];
        for (size_t c = 0; c < table_channels(layer); c++)
            store_le_float((uint8_t *)layer->factors.data +
                               c * TABLE_MAPPING_FIELDS * sizeof(float),
                           factors[i / 2] * (float)builder.net->tensors[x].q / 256);
        check_on_every_kernel(&builder, 0);
    }
}

/* Negative elements become 0. The Concat passes all others on as they are, yet it is no copy. */
static void signed_inputs_to_unsigned_outputs(void **state)
{
    (void)state;
    struct pool pool = {0};
    struct error err;
    struct net_builder builder;
    builder_start(&builder, &pool, 0, &err);
    const struct shape shape = {1, 65, 65};
    int inputs[2] = {build_input(&builder, shape, DTYPE_S8)};
    inputs[1] = build_input(&builder, shape, DTYPE_U8);
    int first = build_concat(&builder, inputs, 2, false);
    build_pooling(&builder, inputs[0], POOLING_MAX, builder_window(2, 2, 1));
    int last = build_pooling(&builder, inputs[0], POOLING_AVERAGE, builder_window(2, 2, 1));
    for (int i = first; i <= last; i++)
        builder.net->tensors[i].dtype = DTYPE_U8;
    check_on_every_kernel(&builder, 0);
}

/* Only planned, and with weights that are all zero, as a run would take too long. */
static void plan_deconvolution(struct shape in, int32_t outputs, struct window window)
{
    struct pool pool = {0};
    struct error err;
    struct net_builder builder;
    builder_start(&builder, &pool, 0, &err);
    int input = build_input(&builder, (struct shape){1, in.h, in.w}, DTYPE_U8);
    int output = build_convolution(
        &builder, input,
        (struct conv_spec){1, 1, window, .transposed = true, .without_bias = true});
    struct net *net = builder_finish(&builder);
    assert_ok(net, &err);
    net->tensors[input].shape.c = in.c;
    net->tensors[output].shape.c = outputs;
    size_t count = net->layers[1].weights.count * (size_t)in.c * (size_t)outputs;
    net->layers[1].weights = (struct params){pool_alloc(&pool, count, 1, &err), count, 1, 1};
    assert_ok(net->layers[1].weights.data && net_validate(net, &err), &err);
    pool.limit = pool.size + (1 << 20);
    for (int i = 0; isa_available(i); i++)
        assert_ok(plan_create(&pool, net, (struct plan_options){.isa = isa_available(i)}, &err),
                  &err);
    pool_free(&pool);
}

/* With 64 phases, the first would have 2^32 rows and the second a gigabyte's map of slots. */
static void deconvolutions_with_very_many_channels(void **state)
{
    (void)state;
    plan_deconvolution((struct shape){1, 1, 1}, 1 << 26, builder_window(1, 8, 1));
    plan_deconvolution((struct shape){1 << 20, 2, 2}, 1, (struct window){2, 2, 8, 8, 1, 1, 1, 1});
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ordinary_networks),
        cmocka_unit_test(odd_geometry_and_extreme_weights),
        cmocka_unit_test(extended_layers),
        cmocka_unit_test(layers_larger_than_the_caches),
        cmocka_unit_test(random_layers_on_wide_maps),
        cmocka_unit_test(depthwise_layers),
        cmocka_unit_test(tiny_maps),
        cmocka_unit_test(accumulators_of_every_size),
        cmocka_unit_test(very_large_windows),
        cmocka_unit_test(sums_past_the_edges),
        cmocka_unit_test(windows_that_overhang_without_padding),
        cmocka_unit_test(weights_at_the_ends_of_16_bits),
        cmocka_unit_test(pooling_of_any_window),
        cmocka_unit_test(convolutions_with_one_window),
        cmocka_unit_test(tables_follow_ranges_that_change),
        cmocka_unit_test(tables_of_any_slope),
        cmocka_unit_test(signed_inputs_to_unsigned_outputs),
        cmocka_unit_test(deconvolutions_with_very_many_channels),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
