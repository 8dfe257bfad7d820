/* The layer types that TI's library lacks, against their formulas in floating point. */
#include <math.h>

#include "base/endian.h"
#include "engine/model/record.h"
#include "engine/model/table.h"
#include "engine/sample/builder.h"
#include "tests/support/random_net.h"
#include "tests/support/run_net.h"
#include "tests/support/test.h"

static struct pool pool;
static struct error err;
static struct net_builder builder;
static struct runner *runner;

static int start(struct shape shape, enum dtype dtype)
{
    pool_free(&pool);
    builder_start(&builder, &pool, 1, &err);
    return build_input(&builder, shape, dtype);
}

/* Through the files, so that they are known to hold everything. */
static const struct net *finish(void)
{
    struct net_files files;
    const struct net *net = builder_finish(&builder);
    assert_ok(net && net_write(&pool, net, NET_LAYOUT_NEW, &files, &err), &err);
    net = net_read(&pool, files, &err);
    assert_ok(net, &err);
    return net;
}

static void run(const struct net *net, enum range_mode range, const uint8_t *frame)
{
    struct runner_options options = {range, &isa_reference, true};
    runner = run_net(&pool, net, options, frame ? frame : random_frame(&pool, net, 1));
}

static double step_of(int tensor)
{
    return q_scale(runner->run.tensors[tensor].q);
}

static double real(int tensor, int i)
{
    uint8_t byte = runner->run.tensors[tensor].data[i];
    return element_value(runner->net->tensors[tensor].dtype, byte) * step_of(tensor);
}

static void assert_near(int tensor, int i, double expected, double steps)
{
    if (fabs(real(tensor, i) - expected) > steps * step_of(tensor) + 0.004 * fabs(expected))
        fail_test("tensor %d has %g for %g at %d; a step is %g", tensor, real(tensor, i), expected,
                  i, step_of(tensor));
}

static double silu(double x)
{
    return x / (1 + exp(-x));
}

/* The knots end at 16, and the larger frames go far beyond them. */
static void a_table_holds_whatever_its_inputs_q(void **state)
{
    (void)state;
    enum { KNOTS = 513, AREA = 300 };
    const struct table_mapping mappings[] = {{1, 0, 1, 0.28F}, {4, -2, 0.5F, 0.14F}};
    float knots[KNOTS];
    for (int i = 0; i < KNOTS; i++)
        knots[i] = (float)silu(i / 16.0 - 16);
    int x = build_batch_norm(&builder, start((struct shape){2, 1, AREA}, DTYPE_S8), ACT_NONE);
    int y = build_table(&builder, x, true, false, DTYPE_U8);
    struct table_spec spec = {-16, 16, KNOTS, 1, knots, 2, mappings, .reach = 10};
    assert_ok(table_encode(&pool, &builder.net->layers[2], &spec, &err), &err);
    const struct net *net = finish();

    int32_t qs[2];
    for (int divisor = 1; divisor <= 2; divisor++) {
        uint8_t *frame = random_frame(&pool, net, 1);
        for (int i = 0; i < 2 * AREA; i++)
            frame[i] = (uint8_t)((int8_t)frame[i] / divisor / divisor);
        for (enum range_mode range = RANGE_STORED; range <= RANGE_FRAME; range++) {
            run(net, range, frame);
            for (int i = 0; i < 2 * AREA; i++) {
                struct table_mapping m = mappings[i / AREA];
                assert_near(
                    y, i, m.out_scale * silu(m.in_scale * real(x, i) + m.in_offset) + m.out_offset,
                    0.7);
            }
        }
        qs[divisor - 1] = runner->run.tensors[x].q;
    }
    assert_true(qs[1] > qs[0]);
}

static void products_and_lengths(void **state)
{
    (void)state;
    enum { CHANNELS = 5, AREA = 42 };
    int x = start((struct shape){CHANNELS, 6, 7}, DTYPE_S8);
    int factors = build_input(&builder, (struct shape){1, 1, CHANNELS}, DTYPE_U8);
    int product = build_channel_product(&builder, x, factors);
    int by_pixel = build_normalize(&builder, x, true, false);
    int as_one = build_normalize(&builder, x, false, true);
    const struct net *net = finish();
    run(net, RANGE_FRAME, NULL);
    double squares[AREA] = {0}, total = 0;
    for (int i = 0; i < CHANNELS * AREA; i++) {
        squares[i % AREA] += real(x, i) * real(x, i);
        total += real(x, i) * real(x, i);
    }
    for (int i = 0; i < CHANNELS * AREA; i++) {
        double own = params_float(&net->layers[3].factors, (size_t)(i / AREA));
        double shared = params_float(&net->layers[4].factors, 0);
        assert_near(product, i, real(x, i) * real(factors, i / AREA), 0.6);
        assert_near(by_pixel, i, own * real(x, i) / sqrt(squares[i % AREA]), 0.6);
        assert_near(as_one, i, shared * real(x, i) / sqrt(total), 0.6);
    }
}

static double source_position(enum resize_coordinates coordinates, int o, double m, double n)
{
    const double half = (o + 0.5) * m / n;
    const double positions[] = {half - 0.5, n > 1 ? half - 0.5 : 0,
                                n > 1 ? o * (m - 1) / (n - 1) : 0, o * m / n, half};
    return CLAMP(positions[coordinates], 0, m - 1);
}

static void bilinear_resizing(void **state)
{
    (void)state;
    enum { H = 5, W = 9 };
    const struct shape sizes[] = {{1, 10, 18}, {1, 13, 4}, {1, 1, 65}};
    for (int trial = 0; trial < 15; trial++) {
        enum resize_coordinates coordinates = trial / 3;
        struct shape out = sizes[trial % 3];
        int x = start((struct shape){1, H, W}, trial % 2 ? DTYPE_S8 : DTYPE_U8);
        int y = build_resize(&builder, x, out.h, out.w, true, coordinates);
        run(finish(), RANGE_STORED, NULL);
        for (int i = 0; i < out.h * out.w; i++) {
            double row = source_position(coordinates, i / out.w, H, out.h), expected = 0;
            double column = source_position(coordinates, i % out.w, W, out.w);
            for (int r = 0; r < H; r++)
                for (int c = 0; c < W; c++)
                    expected += real(x, r * W + c) * fmax(1 - fabs(row - r), 0) *
                                fmax(1 - fabs(column - c), 0);
            /* Doubling has exact weights. Others are within 1/256, which can cost a step each way.
             */
            assert_near(y, i, expected, trial == 0 ? 0.51 : 2);
        }
    }
}

static void nearest_resizing_rounds_as_asked(void **state)
{
    (void)state;
    const struct layer layer = {LAYER_RESIZE};
    for (int trial = 0; trial < 5 * 4 * 12 * 12; trial++) {
        enum resize_coordinates coordinates = trial % 5;
        enum resize_rounding rounding = trial / 5 % 4;
        int in = 1 + trial / 20 % 12, out = 1 + trial / 240;
        struct layer nearest = layer;
        nearest.axes[AXIS_X] = resize_axis(coordinates, rounding, in, out);
        for (int o = 0; o < out; o++) {
            double at = source_position(coordinates, o, in, out), slack = 1e-9;
            const double picks[] = {floor(at + slack), ceil(at - slack), ceil(at - 0.5 - slack),
                                    floor(at + 0.5 + slack)};
            struct resize_tap tap = arith_resize_tap(&nearest, AXIS_X, in, o);
            assert_int_equal(tap.first, (int)picks[rounding]);
            assert_int_equal(tap.weight, 0);
        }
    }
}

static void a_strided_slice_skips_reverses_and_pads(void **state)
{
    (void)state;
    const uint8_t frame[] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12};
    const uint8_t expected[] = {0, 0, 8, 0, 11, 0, 0, 0, 2, 0, 5, 0};
    const struct axis_map axes[] = {{1, -1}, {-1, 1}, {1, 2}};
    int x = start((struct shape){2, 2, 3}, DTYPE_U8);
    int y = build_strided_slice(&builder, x, (struct shape){2, 3, 2}, axes);
    run(finish(), RANGE_STORED, frame);
    assert_memory_equal(runner->run.tensors[y].data, expected, sizeof expected);
}

static void offsets_are_real_values(void **state)
{
    (void)state;
    enum { CHANNELS = 4, AREA = 6 };
    int x = start((struct shape){CHANNELS, 1, AREA}, DTYPE_S8);
    int factors = build_input(&builder, (struct shape){1, 1, CHANNELS}, DTYPE_U8);
    int product = build_offsets(&builder, build_channel_product(&builder, x, factors));
    const struct axis_map axes[] = {{0, 1}, {0, 1}, {-1, 1}};
    int padded = build_offsets(
        &builder, build_strided_slice(&builder, product, (struct shape){CHANNELS, 1, AREA}, axes));
    const struct net *net = finish();
    run(net, RANGE_FRAME, NULL);
    const struct params *around = &net->layers[2].factors, *outside = &net->layers[3].factors;
    double step = q_scale(runner->run.tensors[padded].q);
    for (int i = 0; i < CHANNELS * AREA; i++) {
        size_t c = (size_t)i / AREA;
        double shifted = real(x, i) + params_float(around, 2 * c);
        assert_near(product, i, shifted * real(factors, i / AREA) + params_float(around, 2 * c + 1),
                    0.6);
        double padding = CLAMP(params_float(outside, c), -128 * step, 127 * step);
        assert_near(padded, i, i % AREA ? real(product, i - 1) : padding, 0.6);
    }
}

static void a_long_network_has_a_longer_file(void **state)
{
    (void)state;
    int x = start((struct shape){1, 2, 2}, DTYPE_U8);
    while (builder.net->layer_count < NET_MAX_LAYERS - 1)
        x = build_plain(&builder, x, LAYER_DROPOUT);
    const struct net *net = finish();
    assert_true(net->layer_count == NET_MAX_LAYERS && net_is_extended(net));
    run(net, RANGE_STORED, (const uint8_t *)"abcd");
    assert_memory_equal(runner->run.tensors[x].data, "abcd", 4);

    struct net_files files;
    assert_fails(net_write(&pool, net, NET_LAYOUT_OLD, &files, &err), &err, ERR_TOO_LARGE, "256");
    assert_ok(net_write(&pool, net, NET_LAYOUT_NEW, &files, &err), &err);
    files.net.size = record_offset(NET_LAYOUT_NEW, NET_MAX_LAYERS - 1);
    assert_fails(net_read(&pool, files, &err), &err, ERR_INVALID_MODEL, "numLayers is 512");
}

static void a_knot_that_is_no_number_is_refused(void **state)
{
    (void)state;
    build_table(&builder, start((struct shape){2, 2, 2}, DTYPE_S8), false, false, DTYPE_S8);
    store_le_float((uint8_t *)builder.net->layers[1].knots.data + 4, NAN);
    assert_fails(builder_finish(&builder), &err, ERR_INVALID_MODEL, "layer 1 (Table): knot 1");
    pool_free(&pool);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_table_holds_whatever_its_inputs_q),
        cmocka_unit_test(products_and_lengths),
        cmocka_unit_test(bilinear_resizing),
        cmocka_unit_test(nearest_resizing_rounds_as_asked),
        cmocka_unit_test(a_strided_slice_skips_reverses_and_pads),
        cmocka_unit_test(offsets_are_real_values),
        cmocka_unit_test(a_long_network_has_a_longer_file),
        cmocka_unit_test(a_knot_that_is_no_number_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
