/* Damaged and cut-off sources give an error or a graph that runs, and never a crash. */
#include "tests/support/test.h"

#include <string.h>

#include "base/buffer.h"
#include "base/file.h"
#include "base/rng.h"
#include "client/import/float/float_runner.h"
#include "client/import/source.h"

enum { MEMORY_LIMIT = 24 << 20, MOST_MACS = 4000000 };

static const char network[] =
    "input: 'x' input_shape { dim: [1, 4, 9, 8] }\n"
    "layer { name: 'c' type: 'Convolution' bottom: 'x' top: 'c' convolution_param {\n"
    "  num_output: 8 kernel_size: 3 pad: 1 stride: 1 group: 2 dilation: 1 } }\n"
    "layer { name: 'n' type: 'BatchNorm' bottom: 'c' top: 'c' }\n"
    "layer { name: 's' type: 'Scale' bottom: 'c' top: 'c' scale_param { axis: 1 num_axes: 1 } }\n"
    "layer { name: 'p' type: 'Pooling' bottom: 'c' top: 'p' pooling_param {\n"
    "  pool: AVE kernel_size: 3 stride: 2 pad: 1 } }\n"
    "layer { name: 'd' type: 'Deconvolution' bottom: 'p' top: 'd' convolution_param {\n"
    "  num_output: 8 kernel_size: 4 stride: 2 pad: 0 } }\n"
    "layer { name: 'k' type: 'Crop' bottom: ['d', 'c'] top: 'k' crop_param { axis: 2 offset: 1 } "
    "}\n"
    "layer { name: 'e' type: 'Eltwise' bottom: ['k', 'c'] top: 'e' }\n"
    "layer { name: 'v' type: 'Slice' bottom: 'e' top: ['o', 'w'] slice_param { slice_point: 4 } }\n"
    "layer { name: 'l' type: 'Permute' bottom: 'o' top: 'l' permute_param { order: [0, 2, 3, 1] } "
    "}\n"
    "layer { name: 'm' type: 'Permute' bottom: 'w' top: 'm' permute_param { order: [0, 2, 3, 1] } "
    "}\n"
    "layer { name: 'r' type: 'Reshape' bottom: 'm' top: 'r' reshape_param { shape { dim: [0, -1, "
    "4] } } }\n"
    "layer { name: 't' type: 'Softmax' bottom: 'r' top: 't' softmax_param { axis: 2 } }\n"
    "layer { name: 'b' type: 'PriorBox' bottom: ['e', 'x'] top: 'b' prior_box_param { min_size: 2 "
    "} }\n"
    "layer { name: 'y' type: 'DetectionOutput' bottom: ['l', 't', 'b'] top: 'y'\n"
    "  detection_output_param { num_classes: 4 code_type: 2 keep_top_k: 5 } }\n"
    "layer { name: 'f' type: 'InnerProduct' bottom: 'p' top: 'f' inner_product_param { num_output: "
    "3 } }\n"
    "layer { name: 'a' type: 'ArgMax' bottom: 'f' top: 'a' }\n";

/* Returns whether the source opened. */
static bool open_and_run(const char *name, struct bytes text, struct bytes weights)
{
    struct source_options options = {name, .weights = WEIGHTS_OPTIONAL,
                                     .memory_limit = MEMORY_LIMIT};
    struct source source;
    struct error err = {0};
    bool opened = source_parse(&source, &options, text, weights, &err);
    if (!opened && (err.code == ERR_NONE || !err.message[0]))
        fail_test("%s was refused without a reason", name);
    uint64_t macs = 0;
    for (int i = 0; opened && i < source.graph.node_count; i++)
        macs += node_macs(&source.graph, &source.graph.nodes[i]);
    struct float_runner *runner = opened && macs < MOST_MACS
                                      ? float_runner_create(&source.graph, FLOAT_KEEP_OUTPUTS, &err)
                                      : NULL;
    if (runner)
        float_runner_run(runner);
    float_runner_destroy(runner);
    source_close(&source);
    return opened;
}

static void prototxt_cut_off_anywhere(void **state)
{
    (void)state;
    int opened = 0;
    for (size_t size = 0; size < sizeof network; size++)
        opened += open_and_run("net.prototxt", (struct bytes){(const uint8_t *)network, size},
                               (struct bytes){0});
    assert_int_equal(opened, 2 * 16); /* after each layer, with and without its line end */
}

static void prototxt_with_wild_numbers(void **state)
{
    (void)state;
    static const char *const numbers[] = {"0",          "1",           "-1", "2",     "3",
                                          "5",          "-4",          "64", "16384", "65536",
                                          "2147483647", "-2147483648", "inf"};
    struct rng rng = {1};
    int opened = 0;
    for (int round = 0; round < test_trials(2000); round++) {
        struct buffer text = {0};
        for (const char *at = network; *at; at++) {
            if (*at >= '0' && *at <= '9' && rng_chance(&rng, 4))
                buffer_printf(&text, "%s", numbers[rng_between(&rng, 0, COUNT_OF(numbers) - 1)]);
            else
                buffer_append(&text, at, 1);
        }
        opened += open_and_run("net.prototxt", buffer_bytes(&text), (struct bytes){0});
        buffer_free(&text);
    }
    assert_in_range(opened, test_trials(100), test_trials(1500));
}

/* Changes small bytes only: in these formats those are sizes, types and lengths. */
static void damage_file(const char *path, const char *prototxt, int count)
{
    struct pool pool = {0};
    struct error err;
    struct bytes whole;
    struct bytes text = {0};
    assert_ok(file_read(&pool, path, &whole, &err), &err);
    assert_ok(!prototxt || file_read(&pool, prototxt, &text, &err), &err);
    uint8_t *copy = pool_alloc(&pool, whole.size, 1, &err);
    assert_ok(copy, &err);
    struct rng rng = {2};
    int opened = 0;
    for (int round = 0; round < test_trials(count); round++) {
        struct bytes damaged = {memcpy(copy, whole.data, whole.size), whole.size};
        for (int changes = rng_between(&rng, 1, 2); changes > 0;) {
            size_t at = (size_t)rng_between(&rng, 1, (int32_t)whole.size - 1);
            if (copy[at] < 16 && (copy[at - 1] & 0x87) == 0) {
                copy[at] = (uint8_t)rng_between(&rng, 0, rng_chance(&rng, 80) ? 8 : 255);
                changes--;
            }
        }
        if (rng_chance(&rng, 10))
            damaged.size = (size_t)rng_between(&rng, 0, (int32_t)whole.size - 1);
        opened += prototxt ? open_and_run(prototxt, text, damaged)
                           : open_and_run(path, damaged, (struct bytes){0});
    }
    assert_in_range(opened, 1, test_trials(count) - 1);
    pool_free(&pool);
}

static void damaged_demo_model(void **state)
{
    (void)state;
    damage_file("deploy/demo/depthwise.onnx", NULL, 100);
}

static void damaged_public_models(void **state)
{
    (void)state;
    damage_file(test_data("models/onnx/mnist_cntk.onnx").text, NULL, 500);
    damage_file(test_data("models/onnx/ultraface_slim320.onnx").text, NULL, 30);
    damage_file(test_data("models/caffe/mtcnn_pnet.caffemodel").text,
                test_data("models/caffe/mtcnn_pnet.prototxt").text, 500);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(prototxt_cut_off_anywhere),
        cmocka_unit_test(prototxt_with_wild_numbers),
        cmocka_unit_test(damaged_demo_model),
        cmocka_unit_test(damaged_public_models),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
