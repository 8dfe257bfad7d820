#include "client/import/quantise/residue.h"

enum { MOST_FRAMES = 8, DOUBTFUL_VALUES = 32 };

/* The source's values that a tensor of the network stands for in one frame. */
static void read_values(const struct batch *batch, int tensor, size_t frame, struct shape shape,
                        const struct channel_stats *channels, float *restrict values)
{
    const struct tensor *held = &batch->net->tensors[tensor];
    const uint8_t *restrict elements = batch_elements(batch, tensor, frame);
    size_t area = shape_area(shape);
    int flip = -dtype_lowest(held->dtype); /* makes signed bytes unsigned, in order */
    for (size_t c = 0; c < (size_t)shape.c; c++) {
        float step = (float)(q_scale(held->q) / channels[c].gain);
        float zero = channels[c].centre - channels[c].residue;
        for (size_t i = c * area; i < (c + 1) * area; i++)
            values[i] = (float)((elements[i] ^ flip) - flip) * step + zero;
    }
}

struct meter {
    const struct profile *profile;
    const struct batch *batch;
    const struct node *node;
    const struct layer *layer;
    float *inputs[NODE_MAX_TENSORS], *outputs[NODE_MAX_TENSORS];
    double *sums[NODE_MAX_TENSORS]; /* for each channel of each output */
};

static void add_frame(const struct meter *m, struct float_runner *runner, size_t frame)
{
    const struct graph *graph = m->profile->graph;
    for (int i = 0; i < m->node->input_count; i++)
        read_values(m->batch, m->layer->inputs[i], frame, node_input_shape(graph, m->node, i),
                    m->profile->tensors[m->node->inputs[i]].channels, m->inputs[i]);
    float_runner_run_node(runner, m->node, (const float *const *)m->inputs, m->outputs);
    for (int i = 0; i < m->node->output_count; i++) {
        const struct tensor *held = layer_output(m->batch->net, m->layer, i);
        const struct channel_stats *channels = m->profile->tensors[m->node->outputs[i]].channels;
        const uint8_t *element = batch_elements(m->batch, m->layer->outputs[i], frame);
        const float *wanted = m->outputs[i];
        struct shape shape = node_output_shape(graph, m->node, i);
        int flip = -dtype_lowest(held->dtype);
        for (int c = 0; c < shape.c; c++) {
            int64_t steps = 0;
            double sum = 0;
            for (size_t at = 0; at < shape_area(shape); at++) {
                steps += (*element++ ^ flip) - flip;
                sum += *wanted++;
            }
            m->sums[i][c] += (double)steps * q_scale(held->q) / channels[c].gain +
                             channels[c].centre * (double)shape_area(shape) - sum;
        }
    }
}

static bool measure(struct meter *m, struct pool *pool, struct float_runner *runner,
                    struct error *err)
{
    const struct graph *graph = m->profile->graph;
    for (int i = 0; i < m->node->input_count; i++)
        if (!(m->inputs[i] =
                  POOL_NEW(pool, float, shape_count(node_input_shape(graph, m->node, i)), err)))
            return false;
    for (int i = 0; i < m->node->output_count; i++) {
        struct shape shape = node_output_shape(graph, m->node, i);
        if (!(m->outputs[i] = POOL_NEW(pool, float, shape_count(shape), err)) ||
            !(m->sums[i] = POOL_NEW(pool, double, (uint64_t)shape.c, err)))
            return false;
    }
    size_t frames = MIN(m->batch->frames, MOST_FRAMES);
    for (size_t i = 0; i < frames; i++)
        add_frame(m, runner, i * m->batch->frames / frames);
    for (int i = 0; i < m->node->output_count; i++) {
        struct shape shape = node_output_shape(graph, m->node, i);
        double values = (double)frames * (double)shape_area(shape) + DOUBTFUL_VALUES;
        for (int c = 0; c < shape.c; c++)
            m->profile->tensors[m->node->outputs[i]].channels[c].residue =
                (float)(m->sums[i][c] / values);
    }
    return true;
}

bool residue_measure(const struct profile *profile, const struct batch *batch,
                     struct float_runner *runner, const struct node *node, int layer,
                     struct error *err)
{
    if (node_has_weights(node) || !output_channels(profile, node) ||
        !input_channels(profile, node) || profile->tensors[node->inputs[0]].fixed_gain != 0)
        return true;
    struct pool pool = {0};
    struct meter meter = {profile, batch, node, &batch->net->layers[layer]};
    bool ok = measure(&meter, &pool, runner, err);
    pool_free(&pool);
    return ok;
}
