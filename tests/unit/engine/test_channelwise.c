/* Winograd's convolution and the depthwise one against the reference, byte for byte. */
#include <string.h>

#include "base/endian.h"
#include "engine/kernels/channelwise/winograd_layout.h"
#include "engine/run/steps.h"
#include "engine/sample/builder.h"
#include "tests/support/kernel_runs.h"
#include "tests/support/test.h"

/* A network of one convolution, which is layer 1. */
struct trial {
    struct pool pool;
    struct error err;
    struct net_builder builder;
    int seed;
};

static void start(struct trial *trial, int seed)
{
    *trial = (struct trial){.seed = seed};
    builder_start(&trial->builder, &trial->pool, (uint64_t)seed, &trial->err);
}

static void add_layer(struct trial *trial, struct shape in, enum dtype dtype, struct conv_spec spec)
{
    build_convolution(&trial->builder, build_input(&trial->builder, in, dtype), spec);
}

static const struct net *finish(struct trial *trial)
{
    const struct net *net = builder_finish(&trial->builder);
    assert_ok(net, &trial->err);
    return net;
}

/* What AVX-512 declines goes to AVX2, which must not pass for it. */
static bool is_winograd(const struct plan *plan, const struct isa *isa)
{
    const struct kernel *kernel = &plan->steps[0].kernel;
    return kernel->run == winograd_run && kernel->micro == isa->micro;
}

/* In both range modes and on every instruction set, each in two of the variants. */
static void check(struct trial *trial, const struct net *net, const uint8_t *frame, bool taken)
{
    for (enum range_mode range = RANGE_STORED; range <= RANGE_FRAME; range++) {
        const struct runner *expected =
            kernels_run(&trial->pool, net, frame, range, &isa_reference);
        for (int i = 1; kernels_isa(i); i++) {
            struct isa isa = *kernels_isa(i);
            for (int k = 0; k < 2; k++) {
                isa.variant =
                    ISA_VARIANTS + 1 + (trial->seed + (int)range + 2 * k) % WINOGRAD_VARIANTS;
                const struct runner *got = kernels_run(&trial->pool, net, frame, range, &isa);
                if (is_winograd(got->plan, &isa) != taken)
                    fail_test("%s, seed %d: the other kernel was chosen", isa.name, trial->seed);
                kernels_compare(expected, got, &isa, trial->seed);
            }
        }
    }
    pool_free(&trial->pool);
}

static void check_any_frame(struct trial *trial, bool taken)
{
    const struct net *net = finish(trial);
    check(trial, net, kernels_frame(&trial->pool, net, trial->seed), taken);
}

static struct window random_window(struct rng *rng)
{
    struct window w = builder_window(3, 1, 1);
    if (rng_chance(rng, 40)) {
        w.kw = rng_between(rng, 2, 7);
        w.kh = rng_between(rng, 1, 7);
    }
    if (rng_chance(rng, 30)) {
        w.sw = rng_between(rng, 1, 2);
        w.sh = rng_between(rng, 1, 2);
    } else if (rng_chance(rng, 30)) {
        w.dw = rng_between(rng, 1, 3);
        w.dh = rng_between(rng, 1, 3);
    }
    w.pw = rng_between(rng, 0, w.kw - 1);
    w.ph = rng_between(rng, 0, w.kh - 1);
    return w;
}

static void random_layers(void **state)
{
    (void)state;
    for (int seed = 0; seed < MAX(120, test_trials(120)); seed++) {
        struct trial trial;
        start(&trial, seed);
        struct rng *rng = &trial.builder.rng;
        struct window w = random_window(rng);
        int32_t groups = rng_chance(rng, 60) ? 1 : rng_between(rng, 2, 7);
        /* Many channels of a large window would need too much scratch for so small a layer. */
        int32_t most = w.kh * w.kw <= 12 && rng_chance(rng, 35) ? 70 / groups : 9,
                side = most > 9 ? 9 : 22;
        struct shape in = {groups * rng_between(rng, 1, most),
                           (w.kh - 1) * w.dh + rng_between(rng, 2, side),
                           (w.kw - 1) * w.dw + rng_between(rng, 3, side)};
        struct conv_spec spec = {groups * rng_between(rng, 1, most),
                                 groups,
                                 w,
                                 rng_chance(rng, 50)   ? ACT_NONE
                                 : rng_chance(rng, 70) ? ACT_RELU
                                                       : ACT_RELU6,
                                 rng_chance(rng, 30) ? POOLING_MAX : POOLING_NONE,
                                 .without_bias = rng_chance(rng, 10)};
        if (in.c == groups && spec.channels == groups)
            spec.channels *= 2; /* a depthwise kernel would come first */
        if (rng_chance(rng, 40))
            trial.builder.style = (struct weight_style){1, 200, rng_between(rng, 0, 255), 20, 30};
        add_layer(&trial, in, rng_chance(rng, 50) ? DTYPE_S8 : DTYPE_U8, spec);
        check_any_frame(&trial, true);
    }
}

/* Several patches along each axis, several slabs, and maps smaller than a tile. */
static void large_and_tiny_layers(void **state)
{
    (void)state;
    const struct window plain = builder_window(3, 1, 1);
    const struct {
        struct shape in;
        struct conv_spec spec;
    } cases[] = {
        {{3, 23, 601}, {5, 1, builder_window(5, 2, 1), ACT_RELU, POOLING_MAX}},
        {{2, 19, 333}, {9, 1, plain}},
        {{2, 301, 5}, {9, 1, plain, ACT_NONE, POOLING_MAX}},
        {{2, 70, 90}, {3, 1, builder_window(3, 1, 8)}},
        {{203, 7, 7}, {35, 1, plain, ACT_RELU}},
        {{130, 9, 14}, {66, 2, plain}},
        {{1, 1, 2}, {1, 1, plain}},
        {{5, 2, 1}, {40, 1, plain, ACT_NONE, POOLING_MAX}},
    };
    for (int i = 0; i < (int)COUNT_OF(cases); i++) {
        struct trial trial;
        start(&trial, i);
        add_layer(&trial, cases[i].in, i % 2 ? DTYPE_S8 : DTYPE_U8, cases[i].spec);
        check_any_frame(&trial, true);
    }
    assert_true(kernels_shared_layers > 0);
}

/* Gives every weight this magnitude, with one sign, until they add up to `sum`. */
static void set_weights(struct trial *trial, int32_t weight, int32_t sum)
{
    const struct params *weights = &trial->builder.net->layers[1].weights;
    for (size_t i = 0; i < weights->count; i++) {
        int32_t magnitude = MIN(MAX(weight, -weight), sum);
        sum -= magnitude;
        store_le16((uint8_t *)weights->data + 2 * i,
                   (uint16_t)(weights->zero + (weight < 0 ? -magnitude : magnitude)));
    }
}

/* A frame of the lowest element gives the largest sums, and equal weights the largest points. */
static void weights_at_the_bounds_of_exactness(void **state)
{
    (void)state;
    const struct {
        int32_t weight, sum;
        bool exact;
    } cases[] = {
        {668, (1 << 18) - 1, true}, {-668, (1 << 18) - 1, true}, {-668, 1 << 18, false},
        {669, 9 * 669, false},      {-669, 9 * 669, false},
    };
    for (int i = 0; i < 4 * (int)COUNT_OF(cases); i++) {
        struct trial trial;
        start(&trial, i);
        trial.builder.style = (struct weight_style){2, 300, 1000};
        add_layer(&trial, (struct shape){44, 9, 9}, i % 2 ? DTYPE_S8 : DTYPE_U8,
                  (struct conv_spec){1, 1, builder_window(3, 1, 1)});
        set_weights(&trial, cases[i / 4].weight, cases[i / 4].sum);
        const struct net *net = finish(&trial);
        uint8_t *frame = kernels_frame(&trial.pool, net, 1);
        if (i % 4 < 2)
            memset(frame, i % 2 ? 0x80 : 0, net_frame_bytes(net));
        check(&trial, net, frame, cases[i / 4].exact);
    }
}

/* A range so narrow that an accumulator's step is several of the output's. */
static void ranges_that_need_64_bits(void **state)
{
    (void)state;
    struct trial trial;
    start(&trial, 0);
    trial.builder.style = (struct weight_style){1, 2, 100};
    add_layer(&trial, (struct shape){2, 9, 21}, DTYPE_S8,
              (struct conv_spec){11, 1, builder_window(3, 1, 1), .without_bias = true});
    const struct net *net = finish(&trial);
    trial.builder.net->tensors[1].min = -40;
    trial.builder.net->tensors[1].max = 40;
    uint8_t *frame = kernels_frame(&trial.pool, net, 0);
    for (size_t i = 0; i < net_frame_bytes(net); i++)
        frame[i] %= 4;
    check(&trial, net, frame, true);
}

/* Their own kernel takes them in any variant, except with AVX-512. */
static void depthwise_layers(void **state)
{
    (void)state;
    for (int seed = 0; seed < MAX(150, test_trials(150)); seed++) {
        struct trial trial;
        start(&trial, seed);
        struct rng *rng = &trial.builder.rng;
        struct window w = builder_window(seed % 2 ? 3 : 5, rng_between(rng, 1, 2), 1);
        w.pw = w.ph = rng_between(rng, 0, w.kw - 1);
        if (seed % 3 == 0)
            w = seed % 2 ? random_window(rng) : builder_window(1, rng_between(rng, 1, 3), 1);
        const int32_t channels = rng_between(rng, 8, 35), side = seed % 15 ? 9 : 70;
        const struct shape in = {channels,
                                 MAX((w.kh - 1) * w.dh - 2 * w.ph, 0) + rng_between(rng, 1, side),
                                 MAX((w.kw - 1) * w.dw - 2 * w.pw, 0) + rng_between(rng, 1, side)};
        if (seed % 4 == 0)
            trial.builder.style = (struct weight_style){2, 9000, 32767, 0, 20};
        add_layer(
            &trial, in, rng_chance(rng, 50) ? DTYPE_S8 : DTYPE_U8,
            (struct conv_spec){channels, channels, w, rng_chance(rng, 50) ? ACT_NONE : ACT_RELU6});
        const struct net *net = finish(&trial);
        const uint8_t *frame = kernels_frame(&trial.pool, net, seed);
        for (enum range_mode range = RANGE_STORED; range <= RANGE_FRAME; range++) {
            const struct runner *expected =
                kernels_run(&trial.pool, net, frame, range, &isa_reference);
            for (int i = 1; kernels_isa(i); i++) {
                struct isa isa = *kernels_isa(i);
                isa.variant = rng_between(rng, 0, 3);
                kernels_compare(expected, kernels_run(&trial.pool, net, frame, range, &isa), &isa,
                                seed);
            }
        }
        pool_free(&trial.pool);
    }
}

/* A signal's map has one row. Summing four at a time would keep 16 bytes for each output. */
static void one_long_row_takes_little_scratch(void **state)
{
    (void)state;
    const struct shape in = {16, 1, 8000};
    struct trial trial;
    start(&trial, 0);
    add_layer(&trial, in, DTYPE_U8, (struct conv_spec){in.c, in.c, {9, 1, 1, 1, 1, 1, 4, 0}});
    const struct net *net = finish(&trial);
    for (int i = 1; kernels_isa(i); i++) {
        const struct plan_options options = {.range = RANGE_FRAME, .isa = kernels_isa(i)};
        const struct plan *plan = plan_create(&trial.pool, net, options, &trial.err);
        assert_ok(plan, &trial.err);
        assert_in_range(plan_arena_bytes(plan), 0, 10 * shape_count(in));
    }
    pool_free(&trial.pool);
}

static void chosen_for_dense_layers_only(void **state)
{
    (void)state;
    for (int zeros = 0; zeros < 100; zeros += 99) {
        struct trial trial;
        start(&trial, zeros);
        trial.builder.style = (struct weight_style){1, 100, 128, zeros};
        add_layer(&trial, (struct shape){64, 16, 32}, DTYPE_U8,
                  (struct conv_spec){32, 1, builder_window(3, 1, 1)});
        const struct net *net = finish(&trial);
        for (int i = 1; kernels_isa(i); i++) {
            const struct plan *plan = plan_create(
                &trial.pool, net, (struct plan_options){.isa = kernels_isa(i)}, &trial.err);
            assert_ok(plan, &trial.err);
            assert_int_equal(is_winograd(plan, kernels_isa(i)), zeros == 0);
        }
        pool_free(&trial.pool);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_layers),
        cmocka_unit_test(large_and_tiny_layers),
        cmocka_unit_test(weights_at_the_bounds_of_exactness),
        cmocka_unit_test(ranges_that_need_64_bits),
        cmocka_unit_test(chosen_for_dense_layers_only),
        cmocka_unit_test(depthwise_layers),
        cmocka_unit_test(one_long_row_takes_little_scratch),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
