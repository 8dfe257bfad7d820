#include "tests/fuzz/rigs/sources.h"

#include <stdlib.h>

#include "client/import/float/float_runner.h"
#include "client/import/quantise/encode.h"
#include "client/import/source.h"
#include "tests/fuzz/fuzz.h"

enum { MEMORY_LIMIT = 1 << 20, LOWERED_LIMIT = 4 << 20, MAX_STEPS = 100000 };

static bool is_small(const struct graph *graph)
{
    double steps = 0;
    for (int i = 0; i < graph->node_count; i++) {
        const struct node *node = &graph->nodes[i];
        steps += (double)node_macs(graph, node) + (double)node->detection.keep_top_k;
        for (int j = 0; j < node->output_count; j++)
            steps +=
                (double)shape_count(node_output_shape(graph, node, j)) *
                (node->type == NODE_POOLING ? 1.0 + (double)node->window.kh * node->window.kw : 1);
    }
    return steps <= MAX_STEPS;
}

static void run_in_float(const struct source *source)
{
    const struct graph *graph = &source->graph;
    struct error err = {0};
    struct float_runner *runner = float_runner_create(graph, FLOAT_KEEP_ALL, &err);
    if (!accepted(runner != NULL, &err))
        return;
    float_runner_run(runner);
    if (tail_exists(&source->tail) && source->tail.work <= MAX_STEPS) {
        struct tail_input inputs[NET_MAX_PORTS];
        void *memory = malloc(source->tail.memory_size);
        for (int i = 0; i < graph->output_count; i++)
            inputs[i] =
                (struct tail_input){float_runner_tensor(runner, graph->outputs[i]), DTYPE_F32};
        tail_run(&source->tail, inputs, memory);
        free(memory);
    }
    float_runner_destroy(runner);
}

static void lower_and_round(const struct graph *graph)
{
    struct error err = {0};
    struct pool pool = {.limit = LOWERED_LIMIT};
    struct lowered *lowered = POOL_NEW(&pool, struct lowered, 1, &err);
    REQUIRE_OK(lowered, &err);
    for (int i = 0; i < NET_MAX_PORTS; i++)
        lowered->inputs[i] = (struct input_format){DTYPE_U8, 256, {0.5, 0.5, 0.25}, {-1, -2, 0}};
    bool ok = lower(lowered, graph, &err) && encode_plainly(&pool, lowered, 8, &err);
    REQUIRE_OK(ok || err.code != ERR_INTERNAL, &err);
    REQUIRE(lowered->graph.pool.size <= MEMORY_LIMIT);
    accepted(ok, &err);
    graph_free(&lowered->graph);
    pool_free(&pool);
}

bool source_use(const char *name, struct bytes network, struct bytes weights)
{
    struct source_options options = {name, .weights = WEIGHTS_OPTIONAL,
                                     .memory_limit = MEMORY_LIMIT};
    struct source source;
    struct error err = {0};
    bool ok = accepted(source_parse(&source, &options, network, weights, &err), &err);
    if (ok && graph_count_unsupported(&source.graph) > 0) {
        ok = accepted(graph_check_supported(&source.graph, &err), &err);
    } else if (ok) {
        if (is_small(&source.graph))
            run_in_float(&source);
        lower_and_round(&source.graph);
    }
    source_close(&source);
    return ok;
}
