#include "client/import/float/float_runner.h"

#include "client/import/float/kernels.h"
#include "engine/kernels/reference/detection.h"

/* Memory that tensors take in turn. */
struct slot {
    size_t count;
    int busy_until; /* the last node that reads what it holds */
    float *values;
};

struct float_runner {
    struct pool pool;
    const struct graph *graph;
    struct slot **slots; /* of each tensor */
    void *scratch;
};

static bool find_last_readers(struct float_runner *runner, enum float_keep keep, int **last,
                              struct error *err)
{
    const struct graph *graph = runner->graph;
    if (!(*last = POOL_NEW(&runner->pool, int, (uint64_t)graph->tensor_count, err)))
        return false;
    for (int i = 0; i < graph->node_count; i++) {
        const struct node *node = &graph->nodes[i];
        for (int j = 0; j < node->input_count; j++)
            (*last)[node->inputs[j]] = MAX((*last)[node->inputs[j]], i);
        for (int j = 0; j < node->output_count; j++) {
            bool kept = keep == FLOAT_KEEP_ALL || node->type == NODE_INPUT ||
                        graph_is_output(graph, node->outputs[j]);
            (*last)[node->outputs[j]] = kept ? graph->node_count : i;
        }
    }
    return true;
}

static bool allocate_tensors(struct float_runner *runner, enum float_keep keep, struct error *err)
{
    const struct graph *graph = runner->graph;
    struct slot *slots = POOL_NEW(&runner->pool, struct slot, (uint64_t)graph->tensor_count, err);
    int *last;
    if (!slots || !find_last_readers(runner, keep, &last, err) ||
        !(runner->slots =
              POOL_NEW(&runner->pool, struct slot *, (uint64_t)graph->tensor_count, err)))
        return false;
    struct slot *end = slots;
    for (int i = 0; i < graph->node_count; i++) {
        const struct node *node = &graph->nodes[i];
        for (int j = 0; j < node->output_count; j++) {
            /* An input is filled before the first node runs, so it cannot take over a slot. */
            struct slot *slot = node->type == NODE_INPUT ? end : slots;
            while (slot < end && slot->busy_until >= i)
                slot++;
            end += slot == end;
            slot->count = MAX(slot->count, shape_count(node_output_shape(graph, node, j)));
            slot->busy_until = last[node->outputs[j]];
            runner->slots[node->outputs[j]] = slot;
        }
    }
    for (struct slot *slot = slots; slot < end; slot++)
        if (!(slot->values = POOL_NEW(&runner->pool, float, slot->count, err)))
            return false;
    return true;
}

uint64_t float_node_scratch(const struct graph *graph, const struct node *node)
{
    if (node->type == NODE_CONVOLUTION || node->type == NODE_DECONVOLUTION)
        return float_convolution_scratch(node, node_input_shape(graph, node, 0),
                                         node_output_shape(graph, node, 0));
    if (node->type == NODE_DETECTION)
        return detection_scratch_bytes(&node->detection,
                                       shape_count(node_input_shape(graph, node, 0)) / 4);
    return 0;
}

static uint64_t scratch_size(const struct graph *graph)
{
    uint64_t most = 0;
    for (int i = 0; i < graph->node_count; i++)
        most = MAX(most, float_node_scratch(graph, &graph->nodes[i]));
    return most;
}

struct float_runner *float_runner_create(const struct graph *graph, enum float_keep keep,
                                         struct error *err)
{
    if (!graph_check_supported(graph, err))
        return NULL;
    struct pool pool = {.limit = graph->pool.limit};
    struct float_runner *runner = POOL_NEW(&pool, struct float_runner, 1, err);
    if (!runner)
        return NULL;
    *runner = (struct float_runner){pool, graph};
    if (allocate_tensors(runner, keep, err) &&
        (runner->scratch = pool_alloc(&runner->pool, scratch_size(graph), 1, err)))
        return runner;
    float_runner_destroy(runner);
    return NULL;
}

void float_runner_destroy(struct float_runner *runner)
{
    if (!runner)
        return;
    struct pool pool = runner->pool;
    pool_free(&pool);
}

size_t float_runner_bytes(const struct float_runner *runner)
{
    return runner->pool.size;
}

float *float_runner_tensor(const struct float_runner *runner, int tensor)
{
    return runner->slots[tensor] ? runner->slots[tensor]->values : NULL;
}

void float_run_node(const struct graph *graph, const struct node *node, const float *const *inputs,
                    float *const *outputs, void *scratch)
{
    if (node->type != NODE_INPUT)
        float_run_job(&(struct float_job){graph, node, inputs, outputs,
                                          node_input_shape(graph, node, 0),
                                          node_output_shape(graph, node, 0), scratch});
}

void float_runner_run_node(struct float_runner *runner, const struct node *node,
                           const float *const *inputs, float *const *outputs)
{
    float_run_node(runner->graph, node, inputs, outputs, runner->scratch);
}

void float_runner_step(struct float_runner *runner, int index)
{
    const struct node *node = &runner->graph->nodes[index];
    const float *inputs[NODE_MAX_TENSORS];
    float *outputs[NODE_MAX_TENSORS];
    for (int i = 0; i < node->input_count; i++)
        inputs[i] = float_runner_tensor(runner, node->inputs[i]);
    for (int i = 0; i < node->output_count; i++)
        outputs[i] = float_runner_tensor(runner, node->outputs[i]);
    float_runner_run_node(runner, node, inputs, outputs);
}

void float_runner_run(struct float_runner *runner)
{
    for (int i = 0; i < runner->graph->node_count; i++)
        float_runner_step(runner, i);
}
