/* Reading and writing net.bin and param.bin, sound and damaged. */
#include <string.h>

#include "base/endian.h"
#include "engine/model/record.h"
#include "engine/sample/sample_nets.h"
#include "tests/support/random_net.h"
#include "tests/support/run_net.h"
#include "tests/support/test.h"
#include "tests/support/ti_models.h"

static struct pool pool;
static struct error err;

static struct net_files written(const struct net *net, enum net_layout layout)
{
    struct net_files files;
    assert_ok(net, &err);
    assert_ok(net_write(&pool, net, layout, &files, &err), &err);
    return files;
}

static struct net_files sample_files(enum sample_kind kind)
{
    return written(sample_net(&pool, kind, 16, 1, &err), NET_LAYOUT_NEW);
}

static void assert_same_bytes(struct bytes a, struct bytes b)
{
    assert_int_equal(a.size, b.size);
    assert_true(memcmp(a.data, b.data, a.size) == 0);
}

static void assert_same_results(const struct net *a, const struct net *b)
{
    const uint8_t *frame = random_frame(&pool, a, 1);
    struct runner_options options = {.keep_all = true};
    const struct runner *first = run_net(&pool, a, options, frame),
                        *second = run_net(&pool, b, options, frame);
    assert_int_equal(a->tensor_count, b->tensor_count);
    for (int i = 0; i < a->tensor_count; i++) {
        assert_int_equal(tensor_bytes(&a->tensors[i]), tensor_bytes(&b->tensors[i]));
        assert_true(run_has_tensor(first, i, second->run.tensors[i]));
    }
}

static void networks_survive_both_layouts(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 40; seed++) {
        enum net_layout layout = seed % 2 ? NET_LAYOUT_OLD : NET_LAYOUT_NEW;
        const struct net *net = random_net(
            &pool, seed,
            (struct random_net_options){8, .extreme = seed % 2 == 0, .extended = seed % 3 == 0});
        struct net_files files = written(net, layout);
        assert_int_equal(files.net.size, seed % 2 ? NET_FILE_SIZE_OLD : NET_FILE_SIZE_NEW);
        const struct net *read = net_read(&pool, files, &err);
        assert_ok(read, &err);
        assert_same_results(net, read);
        assert_same_bytes(written(read, layout).param, files.param);
        pool_free(&pool);
    }
}

static void rewriting_tis_models_keeps_them(void **state)
{
    (void)state;
    static const char *const names[] = {"j11_prelu", "j11_controlLayers", "jdetnet",
                                        "mnist_old_layout"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct ti_model model = ti_model_named(&pool, names[i]);
        struct net_files files = written(model.net, NET_LAYOUT_NEW);
        assert_same_bytes(files.param, model.files.param);
        const struct net *read = net_read(&pool, files, &err);
        assert_ok(read, &err);
        assert_same_bytes(written(read, NET_LAYOUT_NEW).net, files.net);
        assert_true(memcmp(read->tensors, model.net->tensors, sizeof read->tensors) == 0);
    }
}

static void graphs_without_weights_can_be_read_but_not_run(void **state)
{
    (void)state;
    static const char *const paths[] = {"graphs-only/tidl_net_inceptionv1_224.bin",
                                        "graphs-only/tidl_net_mobilenet_2_224.bin",
                                        "graphs-only/tidl_net_mobilenet_1_224.bin"};
    const struct net *net = NULL;
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        net = ti_net(&pool, paths[i]);
    uint64_t macs = 0;
    for (int i = 0; i < net->layer_count; i++)
        macs +=
            net->layers[i].type == LAYER_CONVOLUTION ? layer_work(net, &net->layers[i]).macs : 0;
    assert_in_range(macs, 567000000, 569000000); /* MobileNet's published figure */
    assert_fails(runner_create(&pool, net, (struct runner_options){0}, &err), &err,
                 ERR_INVALID_MODEL, "param.bin");
}

static void tis_mismatched_pair_is_refused(void **state)
{
    (void)state;
    struct net_files files = {
        ti_file(&pool, "test/testvecs/config/tidl_models/tidl_net_dense_1x1.bin"),
        ti_file(&pool, "test/testvecs/config/tidl_models/tidl_param_dense_1x1.bin")};
    assert_fails(net_read(&pool, files, &err), &err, ERR_INVALID_MODEL,
                 "has 1041488 bytes and ends inside layer 13");
}

static void wrong_files_are_named_for_what_they_are(void **state)
{
    (void)state;
    struct net_files good = sample_files(SAMPLE_CLASSIFIER);
    uint8_t tidl2[64] = {0x01, 0x04, 0x24, 0x20};
    const struct {
        struct net_files files;
        const char *words;
    } cases[] = {
        {{good.param, good.net}, "swapped"},
        {{{good.net.data, 1000}, good.param}, "net.bin has 1000 bytes"},
        {{{NULL, 0}, good.param}, "net.bin has 0 bytes"},
        {{good.net, {good.param.data, 100}}, "100 bytes and ends inside layer 2 (Convolution)"},
        {{good.net, {NULL, 0}}, "ends inside layer 1"},
        {{good.net, sample_files(SAMPLE_DETECTOR).param}, "different imports"},
        {{{tidl2, sizeof tidl2}, good.param}, "TDA4"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_fails(net_read(&pool, cases[i].files, &err), &err, ERR_INVALID_MODEL,
                     cases[i].words);
}

static void bad_fields_are_named_with_their_layer(void **state)
{
    (void)state;
    enum { HEADER = -1, OUT = RECORD_OUTPUTS };
    static const struct {
        int layer;
        size_t at;
        int32_t value;
        enum error_code code;
        const char *words;
    } cases[] = {
        {HEADER, HEADER_LAYERS, 257, ERR_INVALID_MODEL, "numLayers is 257"},
        {HEADER, HEADER_LAYERS, 8, ERR_INVALID_MODEL, "names an output"},
        {HEADER, HEADER_QUANTISATION, 0, ERR_UNSUPPORTED, "quantizationStyle is 0"},
        {0, OUT + DESCRIPTOR_Q, 0, ERR_INVALID_MODEL, "layer 0 (Data): dataQ is 0"},
        {0, OUT + DESCRIPTOR_BATCH, 2, ERR_INVALID_MODEL, "batch size is 2"},
        {0, OUT + DESCRIPTOR_HEIGHT, INT32_MAX, ERR_TOO_LARGE, "at most"},
        {2, OUT + DESCRIPTOR_TYPE, 2, ERR_UNSUPPORTED, "elementType 2"},
        {2, OUT + DESCRIPTOR_WIDTH, 9, ERR_INVALID_MODEL,
         "layer 2 (Convolution): its output's width is 9"},
        {2, OUT + DESCRIPTOR_ID, 1, ERR_INVALID_MODEL, "dataId 1, which layer 1 has written"},
        {2, RECORD_INPUTS + DESCRIPTOR_ID, 3, ERR_INVALID_MODEL, "dataId 3, which no earlier"},
        {2, RECORD_INPUT_COUNT, 17, ERR_INVALID_MODEL, "numInBufs is 17"},
        {2, RECORD_TYPE, 255, ERR_UNSUPPORTED, "layer 2 is one that"},
        {2, 36, 4, ERR_INVALID_MODEL, "inC is 4"},
        {2, 44, 2, ERR_INVALID_MODEL, "do not divide into 2 groups"},
        {2, 56, 0, ERR_INVALID_MODEL, "stride across is 0"},
        {2, 80, 0, ERR_INVALID_MODEL, "weightsQ is 0"},
        {2, 84, -100000, ERR_INVALID_MODEL, "overflow a 32-bit accumulator"},
        {2, 88, 0, ERR_INVALID_MODEL, "biasQ is 0"},
        {2, 196, 1, ERR_UNSUPPORTED, "PReLU"},
        {6, 36, 33, ERR_INVALID_MODEL, "inNodes is 33"},
        {7, RECORD_TYPE, LAYER_SCALE, ERR_UNSUPPORTED, "layer 7 (Scale)"},
        {1, RECORD_TYPE, LAYER_PRELU, ERR_UNSUPPORTED, "layer 1 (PReLU)"},
    };
    struct net_files good = sample_files(SAMPLE_CLASSIFIER);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        uint8_t *file = pool_copy(&pool, good.net.data, good.net.size, &err);
        assert_ok(file, &err);
        size_t base = cases[i].layer == HEADER ? 0 : record_offset(NET_LAYOUT_NEW, cases[i].layer);
        store_le32(file + base + cases[i].at, (uint32_t)cases[i].value);
        assert_fails(net_read(&pool, (struct net_files){{file, good.net.size}, good.param}, &err),
                     &err, cases[i].code, cases[i].words);
    }
}

static void damage_a_field(struct rng *rng, uint8_t *file, int layers)
{
    static const int32_t values[] = {-1, 0, 1, 2, 3, 7, 16, 255, 4096, 65536, INT32_MAX, INT32_MIN};
    static const struct range areas[] = {{0, 212}, {0, 212}, {RECORD_OUTPUTS, RECORD_OUTPUTS + 48}};
    struct range area = areas[rng_between(rng, 0, COUNT_OF(areas) - 1)];
    uint8_t *at = file + record_offset(NET_LAYOUT_NEW, rng_between(rng, 0, layers - 1)) +
                  rng_between(rng, area.low, area.high) / 4 * 4;
    store_le32(at, rng_chance(rng, 30)
                       ? load_le32(at) + (uint32_t)rng_between(rng, -2, 2)
                       : (uint32_t)values[rng_between(rng, 0, COUNT_OF(values) - 1)]);
}

/* What a run does wrong is left to the sanitizers to find. */
static void damaged_models_are_refused_or_run(void **state)
{
    (void)state;
    struct net_files good = sample_files(SAMPLE_EVERY_LAYER);
    size_t used = record_offset(NET_LAYOUT_NEW, (int)load_le32(good.net.data));
    uint8_t *file = pool_copy(&pool, good.net.data, good.net.size, &err);
    assert_ok(file, &err);
    struct rng rng = {1};
    int refused = 0, trials = 300;
    for (int trial = 0; trial < trials; trial++) {
        memcpy(file, good.net.data, used);
        for (int i = 0; i < 6; i++)
            damage_a_field(&rng, file, (int)load_le32(good.net.data));
        struct pool scratch = {.limit = 8 << 20};
        const struct net *net =
            net_read(&scratch, (struct net_files){{file, good.net.size}, good.param}, &err);
        struct runner *runner =
            net ? runner_create(&scratch, net, (struct runner_options){trial % 2}, &err) : NULL;
        if (runner)
            runner_run(runner, random_frame(&scratch, net, 1));
        else
            assert_non_null(strchr(err.message, ';')); /* it has a way out */
        refused += !runner;
        pool_free(&scratch);
    }
    assert_in_range(refused, trials / 10, trials - trials / 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(networks_survive_both_layouts),
        cmocka_unit_test(rewriting_tis_models_keeps_them),
        cmocka_unit_test(graphs_without_weights_can_be_read_but_not_run),
        cmocka_unit_test(tis_mismatched_pair_is_refused),
        cmocka_unit_test(wrong_files_are_named_for_what_they_are),
        cmocka_unit_test(bad_fields_are_named_with_their_layer),
        cmocka_unit_test(damaged_models_are_refused_or_run),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    pool_free(&pool);
    return failed;
}
