/* Editing a graph, and the float runner's ways of running one. */
#include "tests/support/test.h"

#include <string.h>

#include "base/buffer.h"
#include "client/import/float/float_runner.h"
#include "client/import/source.h"

#define INPUT "input: 'x' input_shape { dim: [1, 3, 8, 8] }\n"

static const char residual[] =
    INPUT "layer { name: 'a' type: 'Convolution' bottom: 'x' top: 'a' convolution_param {"
          "  num_output: 4 kernel_size: 3 } }\n"
          "layer { name: 'relu' type: 'ReLU' bottom: 'a' top: 'a' }\n"
          "layer { name: 'b' type: 'Convolution' bottom: 'a' top: 'b' convolution_param {"
          "  num_output: 4 kernel_size: 3 pad: 1 } }\n"
          "layer { name: 'c' type: 'Scale' bottom: 'b' top: 'c' }\n"
          "layer { name: 'sum' type: 'Eltwise' bottom: ['a', 'c'] top: 'y' }\n";

static void open_text(struct source *source, const char *text)
{
    struct error err;
    struct source_options options = {"net.prototxt", .weights = WEIGHTS_RANDOM};
    assert_ok(source_parse(source, &options, bytes_of_text(text), (struct bytes){0}, &err), &err);
}

static struct float_runner *run_ramp(const struct graph *graph, enum float_keep keep)
{
    struct error err;
    struct float_runner *runner = float_runner_create(graph, keep, &err);
    assert_ok(runner, &err);
    float *input = float_runner_tensor(runner, graph->inputs[0]);
    for (size_t i = 0; i < shape_count(graph->tensors[graph->inputs[0]].shape); i++)
        input[i] = (float)(i * 37 % 256);
    float_runner_run(runner);
    return runner;
}

static void every_way_of_running_agrees(void **state)
{
    (void)state;
    struct source source;
    struct graph copy;
    struct error err;
    open_text(&source, residual);
    assert_ok(graph_copy(&copy, &source.graph, &err), &err);
    struct float_runner *lean = run_ramp(&source.graph, FLOAT_KEEP_OUTPUTS);
    float expected[4 * 6 * 6];
    memcpy(expected, float_runner_tensor(lean, copy.outputs[0]), sizeof expected);
    float_runner_destroy(lean);
    source_close(&source);

    struct float_runner *full = run_ramp(&copy, FLOAT_KEEP_ALL);
    assert_memory_equal(float_runner_tensor(full, copy.outputs[0]), expected, sizeof expected);

    struct node fused = copy.nodes[1];
    fused.activation = ACT_RELU;
    const float *input = float_runner_tensor(full, copy.inputs[0]);
    float_runner_run_node(full, &fused, &input, (float *[]){expected});
    assert_memory_equal(float_runner_tensor(full, graph_find_tensor(&copy, "a")), expected,
                        sizeof expected);
    float_runner_destroy(full);
    graph_free(&copy);
}

static void cutting_keeps_what_the_outputs_need(void **state)
{
    (void)state;
    struct source source;
    struct graph *graph = &source.graph;
    struct error err;
    open_text(&source, residual);
    assert_int_equal(graph_sole_reader(graph, graph_find_tensor(graph, "a@a")), 2);
    assert_int_equal(graph_sole_reader(graph, graph_find_tensor(graph, "a")), -1);
    assert_int_equal(graph_find_tensor(graph, "sum"), graph->outputs[0]);

    graph->nodes[4].type = NODE_IDENTITY;
    assert_ok(graph_cut(graph, (const char *[]){"c", "relu", "c"}, 3, &err), &err);
    assert_int_equal(graph->node_count, 4);
    assert_int_equal(graph->output_count, 2);
    assert_string_equal(graph->tensors[graph->nodes[3].outputs[0]].name, "c");
    assert_fails(graph_cut(graph, (const char *[]){"sum"}, 1, &err), &err, ERR_NOT_FOUND, "'sum'");
    source_close(&source);
}

static void unsupported_layers_are_grouped_by_cause(void **state)
{
    (void)state;
    struct buffer text = {0};
    struct buffer report = {0};
    struct source source;
    struct error err;
    buffer_printf(&text, INPUT "layer { name: 'a' type: 'ReLU' bottom: 'x' top: \"it's $a\" }\n"
                               "layer { name: 'b' type: 'MVN' bottom: \"it's $a\" top: 'y' }\n");
    for (int i = 0; i < 200; i++)
        buffer_printf(&text, "layer { name: 'gate\\033%d' type: 'MVN' bottom: 'y' top: 'y' }\n", i);
    open_text(&source, buffer_text(&text));
    assert_fails(graph_check_supported(&source.graph, &err), &err, ERR_UNSUPPORTED,
                 "b and 200 more (MVN): there is no such layer; to import the rest, add --outputs "
                 "'it'\\''s $a'");
    graph_describe_unsupported(&source.graph, &report);
    assert_non_null(
        strstr(buffer_text(&report),
               "  b, gate\\x1b0, gate\\x1b1 and 198 more (MVN): there is no such layer\nto "));
    source_close(&source);
    buffer_free(&text);
    buffer_free(&report);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_way_of_running_agrees),
        cmocka_unit_test(cutting_keeps_what_the_outputs_need),
        cmocka_unit_test(unsupported_layers_are_grouped_by_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
