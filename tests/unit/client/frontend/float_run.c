/*
 * float-run SOURCE [WEIGHTS] [options]: prints a source's float graph as JSON and, given an input,
 * runs it. System tests use it to compare the front ends with other frameworks.
 */
#include <jansson.h>
#include <stdio.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "client/import/float/float_runner.h"
#include "client/import/source.h"

struct arguments {
    int width, height, weights, seed;
    struct text_list outputs;
    const char *input, *out;
};

static const char *const weight_modes[] = {"required", "optional", "random", NULL};

static const struct option_spec specs[] = {
    {"width", OPTION_INT, offsetof(struct arguments, width), "W", "of the input", 0, INT32_MAX},
    {"height", OPTION_INT, offsetof(struct arguments, height), "H", "of the input", 0, INT32_MAX},
    {"weights", OPTION_CHOICE, offsetof(struct arguments, weights), "MODE", "where from",
     .choices = weight_modes},
    {"seed", OPTION_INT, offsetof(struct arguments, seed), "N", "of random weights", 0, INT32_MAX},

    {"outputs", OPTION_LIST, offsetof(struct arguments, outputs), "NAMES", "where to cut"},
    {"input", OPTION_TEXT, offsetof(struct arguments, input), "FILE", "CHW floats, end to end"},
    {"out", OPTION_TEXT, offsetof(struct arguments, out), "FILE", "gets the outputs likewise"},
    {0},
};

static json_t *describe_tensors(const struct graph *graph, const int *tensors, int count)
{
    json_t *list = json_array();
    for (int i = 0; i < count; i++) {
        const struct graph_tensor *tensor = &graph->tensors[tensors[i]];
        json_array_append_new(list, json_pack("{s:s, s:[ff], s:[iii]}", "name", tensor->name,
                                              "range", tensor->low, tensor->high, "shape",
                                              SHAPE_ARGS(tensor->shape)));
    }
    return list;
}

static json_t *describe_outputs(const struct source *source)
{
    const struct tail *tail = &source->tail;
    if (!tail_exists(tail))
        return describe_tensors(&source->graph, source->graph.outputs, source->graph.output_count);
    json_t *list = json_array();
    for (int i = 0; i < tail->output_count; i++) {
        struct dims dims = tail_output_dims(tail, i);
        json_t *shape = json_array();
        for (int axis = 0; axis < dims.rank; axis++)
            json_array_append_new(shape, json_integer(dims.at[axis]));
        json_array_append_new(
            list, json_pack("{s:s, s:o}", "name", tail->outputs[i].name, "shape", shape));
    }
    return list;
}

static json_t *describe_tail(const struct tail *tail)
{
    json_t *list = json_array();
    for (int i = 0; i < tail->step_count; i++)
        json_array_append_new(list, json_string(tail_op_name(tail->steps[i].operation.op)));
    return list;
}

static json_t *describe_description(const struct source_description *description)
{
    json_t *labels = json_array();
    for (size_t i = 0; i < description->labels.count; i++)
        json_array_append_new(labels, json_string(labels_name(&description->labels, i)));
    json_t *json = json_pack("{s:o, s:s, s:b}", "labels", labels, "decoder",
                             decoder_name(description->decode.decoder), "channels_last",
                             description->decode.channels_last);
    if (description->has_normalisation)
        json_object_set_new(json, "normalisation",
                            json_pack("[ff]", description->normalisation.mean[0],
                                      description->normalisation.scale[0]));
    return json;
}

static json_t *describe(const struct source *source, struct pool *pool, struct error *err)
{
    const struct graph *graph = &source->graph;
    json_t *nodes = json_array();
    for (const struct node *node = graph->nodes; node < graph->nodes + graph->node_count; node++)
        json_array_append_new(
            nodes,
            json_pack("{s:s, s:s, s:s, s:s?, s:I, s:[iiii], s:o}", "name", node->name, "type",
                      node_type_name(node->type), "source_type", node->source_type, "reason",
                      node->reason, "macs", (json_int_t)node_macs(graph, node), "window",
                      node->window.kh, node->window.kw, node->window.sh, node->window.sw, "outputs",
                      describe_tensors(graph, node->outputs, node->output_count)));
    json_t *warnings = json_array();
    for (int i = 0; i < source->warnings.count; i++)
        json_array_append_new(warnings, json_string(source->warnings.items[i]));
    int *cut = NULL;
    int cut_count = graph_advise_cut(graph, pool, &cut, err);
    return json_pack("{s:o, s:o, s:o, s:o, s:o, s:o, s:o}", "description",
                     describe_description(&source->description), "nodes", nodes, "tail",
                     describe_tail(&source->tail), "warnings", warnings, "inputs",
                     describe_tensors(graph, graph->inputs, graph->input_count), "outputs",
                     describe_outputs(source), "advised_cut",
                     describe_tensors(graph, cut, cut_count));
}

static bool fill_inputs(const struct graph *graph, struct float_runner *runner, struct bytes input,
                        struct error *err)
{
    for (int i = 0; i < graph->input_count; i++) {
        size_t size = shape_count(graph->tensors[graph->inputs[i]].shape) * sizeof(float);
        if (size > input.size)
            return fail(err, ERR_INVALID_ARGUMENT, "the input file is too short");
        memcpy(float_runner_tensor(runner, graph->inputs[i]), input.data, size);
        input = (struct bytes){input.data + size, input.size - size};
    }
    return true;
}

/* By way of model.json, as a package holds it. */
static bool run_tail(const struct source *source, struct float_runner *runner, struct pool *pool,
                     struct buffer *outputs, struct error *err)
{
    json_t *written = tail_to_json(&source->tail);
    char *text = json_dumps(written, JSON_REAL_PRECISION(9));
    json_t *json = json_loads(text, 0, NULL);
    struct tail tail;
    void *memory =
        tail_from_json(pool, json, &tail, err) ? pool_alloc(pool, tail.memory_size, 1, err) : NULL;
    json_decref(written);
    json_decref(json);
    free(text);
    if (!memory)
        return false;
    struct tail_input inputs[NET_MAX_PORTS];
    for (int i = 0; i < source->graph.output_count; i++)
        inputs[i] =
            (struct tail_input){float_runner_tensor(runner, source->graph.outputs[i]), DTYPE_F32};
    tail_run(&tail, inputs, memory);
    for (int i = 0; i < tail.output_count; i++)
        buffer_append(outputs, tail_output_values(&tail, memory, i),
                      (size_t)dims_count(tail_output_dims(&tail, i)) * sizeof(float));
    return true;
}

static bool run(const struct source *source, const struct arguments *args, struct pool *pool,
                struct error *err)
{
    const struct graph *graph = &source->graph;
    bool has_tail = tail_exists(&source->tail);
    struct bytes input;
    struct buffer outputs = {0};
    struct float_runner *runner = float_runner_create(graph, FLOAT_KEEP_OUTPUTS, err);
    bool ok = runner && file_read(pool, args->input, &input, err) &&
              fill_inputs(graph, runner, input, err);
    if (ok) {
        float_runner_run(runner);
        for (int i = 0; !has_tail && i < graph->output_count; i++)
            buffer_append(&outputs, float_runner_tensor(runner, graph->outputs[i]),
                          shape_count(graph->tensors[graph->outputs[i]].shape) * sizeof(float));
        ok = (!has_tail || run_tail(source, runner, pool, &outputs, err)) &&
             buffer_check(&outputs, err) &&
             (!args->out || file_write(args->out, buffer_bytes(&outputs), err));
    }
    buffer_free(&outputs);
    float_runner_destroy(runner);
    return ok;
}

static bool open_and_run(struct pool *pool, struct command_line line, struct error *err)
{
    struct arguments args = {0};
    struct text_list files = {0};
    if (!options_parse(pool, (struct option_set[]){{specs, &args}, {0}}, line, &files, err))
        return false;
    if (files.count < 1 || files.count > 2)
        return fail(err, ERR_INVALID_ARGUMENT, "give a source, and perhaps its weights");
    struct source_options options = {files.items[0],
                                     files.count == 2 ? files.items[1] : NULL,
                                     (enum source_weights)args.weights,
                                     args.width,
                                     args.height,
                                     args.outputs,
                                     .seed = (uint64_t)args.seed};
    struct source source;
    json_t *report = source_open(&source, &options, err) ? describe(&source, pool, err) : NULL;
    bool ok = report && (!args.input || run(&source, &args, pool, err));
    if (ok)
        json_dumpf(report, stdout, 0);
    json_decref(report);
    source_close(&source);
    return ok;
}

int main(int argc, char **argv)
{
    struct pool pool = {0};
    struct error err = {0};
    bool ok = open_and_run(&pool, (struct command_line){argv + 1, argc - 1}, &err);
    if (!ok)
        fprintf(stderr, "%s: %s\n", error_name(err.code), err.message);
    pool_free(&pool);
    return !ok;
}
