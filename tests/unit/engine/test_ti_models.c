/* TI's models against TI's reference outputs and the expected results of every layer. */
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <zlib.h>

#include "base/endian.h"
#include "base/text.h"
#include "engine/run/ranges.h"
#include "tests/support/run_net.h"
#include "tests/support/test.h"
#include "tests/support/ti_models.h"

/* Slow kernels are held to the smaller models, unless TIDLD_TEST_ALL is set. The system tests run
 * all of them on the reference. */
static uint64_t mac_limit(const struct isa *isa)
{
    bool slow = isa == &isa_reference && isa_available(1);
    if (!slow || getenv("TIDLD_TEST_ALL"))
        return UINT64_MAX;
#if defined(__arm__) || defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    return 10000000;
#else
    return 400000000;
#endif
}

static struct text_lines expected_rows(struct pool *pool, const char *name, enum range_mode range,
                                       const char *suffix)
{
    struct error err;
    char path[128];
    snprintf(path, sizeof path, "expected/%s.%s%s.tsv", name, range_mode_name(range), suffix);
    struct text_lines lines = {text_decode(pool, ti_file(pool, path), &err)};
    assert_ok(lines.rest, &err);
    text_next_line(&lines);
    return lines;
}

static void check_boxes(struct text_lines lines, const uint8_t *row)
{
    for (char *line; (line = text_next_line(&lines)); row += DETECTION_ROW * sizeof(float)) {
        assert_true(load_le_float(row) == 0);
        for (size_t j = 1; j < DETECTION_ROW; j++)
            assert_true(fabs(load_le_float(row + sizeof(float) * j) - strtod(line, &line)) < 1e-4);
    }
    assert_true(load_le_float(row) == -1);
}

/* The row of the expected results, but for the least and greatest element. */
static void check_layer(const struct runner *runner, int index, const char *expected)
{
    const struct layer *layer = &runner->net->layers[index];
    int shown = layer->type == LAYER_SLICE ? layer->inputs[0] : layer->outputs[0];
    const struct tensor *tensor = &runner->net->tensors[shown];
    unsigned long crc = 0;
    for (int i = 0; i < layer->output_count; i++)
        crc = crc32(crc, runner->run.tensors[layer->outputs[i]].data,
                    (unsigned)tensor_bytes(layer_output(runner->net, layer, i)));

    char head[128], tail[16] = "-";
    snprintf(head, sizeof head, "%d\t%s\t" SHAPE_FORMAT "\t%s\t%d\t", index,
             layer_type_name(layer->type), SHAPE_ARGS(tensor->shape), dtype_name(tensor->dtype),
             (int)runner->run.tensors[layer->outputs[0]].q);
    if (tensor->dtype != DTYPE_F32)
        snprintf(tail, sizeof tail, "%08lx", crc);
    if (strncmp(expected, head, strlen(head)) != 0 ||
        strcmp(strrchr(expected, '\t') + 1, tail) != 0)
        fail_test("expected %s\nbut got  %s%s", expected, head, tail);
}

static void check_run(const struct ti_model *model, enum range_mode range, const struct isa *isa)
{
    struct pool pool = {0};
    const struct net *net = model->net;
    struct runner *runner =
        run_net(&pool, net, (struct runner_options){range, isa, true}, model->frame);

    struct text_lines lines = expected_rows(&pool, model->name, range, "");
    for (int i = 0; i < net->layer_count; i++) {
        if (net->layers[i].output_count == 0)
            continue;
        const char *line = text_next_line(&lines);
        assert_ok(line, &(struct error){.message = "the expected results end early"});
        check_layer(runner, i, line);
        const struct tensor_slot *slot = &runner->run.tensors[net->layers[i].outputs[0]];
        if (range == RANGE_STORED)
            assert_int_equal(layer_output(net, &net->layers[i], 0)->q, slot->q);
        if (net->layers[i].type == LAYER_DETECTION_OUTPUT)
            check_boxes(expected_rows(&pool, model->name, range, ".boxes"), slot->data);
    }
    pool_free(&pool);
}

static void every_layer_is_as_expected(void **state)
{
    struct pool pool = {0};
    struct ti_model model = ti_model_named(&pool, *state);
    net_derive_qs(model.net);
    uint64_t macs = 0;
    for (int i = 0; i < model.net->layer_count; i++)
        macs += layer_work(model.net, &model.net->layers[i]).macs;
    for (int i = 0; isa_available(i); i++)
        for (int range = 0; range <= RANGE_FRAME && macs <= mac_limit(isa_available(i)); range++)
            check_run(&model, range, isa_available(i));
    pool_free(&pool);
}

static void outputs_equal_tis_references(void **state)
{
    (void)state;
    static const char *const names[] = {"j11_v2", "j11_prelu", "j11_cifar", "squeeze1_1"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct pool pool = {0};
        struct ti_model model = ti_model_named(&pool, names[i]);
        struct runner *runner = run_net(&pool, model.net, (struct runner_options){0}, model.frame);
        char path[128];
        snprintf(path, sizeof path, "test/testvecs/reference/%s_ref.bin", names[i]);
        struct bytes reference = ti_file(&pool, path);
        assert_int_equal(tensor_bytes(&model.net->tensors[model.net->outputs[0]]), reference.size);
        assert_memory_equal(runner->run.tensors[model.net->outputs[0]].data, reference.data,
                            reference.size);
        pool_free(&pool);
    }
}

static void calibration_finds_tis_stored_ranges(void **state)
{
    (void)state;
    struct pool pool = {0};
    struct error err;
    struct ti_model model = ti_model_named(&pool, "j11_cifar");
    const struct net *stored = ti_model_named(&pool, "j11_cifar").net;
    assert_ok(net_calibrate(model.net, model.frame, 1, &err), &err);
    for (int i = 0; i < stored->tensor_count; i++) {
        if (stored->layers[stored->tensors[i].producer].weights.count) {
            assert_int_equal(model.net->tensors[i].min, stored->tensors[i].min);
            assert_int_equal(model.net->tensors[i].max, stored->tensors[i].max);
        }
    }
    pool_free(&pool);
}

static void only_the_miscalibrated_concat_is_suspect(void **state)
{
    (void)state;
    static const struct {
        const char *name;
        int first_suspect;
    } cases[] = {{"j11_controlLayers", 16}, {"squeeze1_1", -1}, {"jdetnet", -1}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct pool pool = {0};
        struct net *net = ti_model_named(&pool, cases[i].name).net;
        net_derive_qs(net);
        int first = -1;
        struct error why;
        for (int layer = net->layer_count - 1; layer >= 0; layer--)
            if (layer_range_is_suspect(net, layer, &why))
                first = layer;
        assert_int_equal(first, cases[i].first_suspect);
        pool_free(&pool);
    }
}

#define MODEL(name)                                               \
    {                                                             \
        name, every_layer_is_as_expected, .initial_state = (name) \
    }

int main(void)
{
    const struct CMUnitTest tests[] = {
        MODEL("j11_v2"),
        MODEL("j11_v2_dense"),
        MODEL("j11_prelu"),
        MODEL("j11_cifar"),
        MODEL("j11_controlLayers"),
        MODEL("squeeze1_1"),
        MODEL("jdetnet"),
        MODEL("jseg21"),
        MODEL("mnist_lenet"),
        MODEL("mnist_old_layout"),
        cmocka_unit_test(outputs_equal_tis_references),
        cmocka_unit_test(calibration_finds_tis_stored_ranges),
        cmocka_unit_test(only_the_miscalibrated_concat_is_suspect),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
