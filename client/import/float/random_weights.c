#include "client/import/float/random_weights.h"

#include <math.h>

#include "base/rng.h"
#include "client/import/float/float_runner.h"

static void fill(struct rng *rng, struct floats floats, double low, double high)
{
    for (size_t i = 0; i < floats.count; i++)
        floats.data[i] = (float)(low + (high - low) * rng_unit(rng));
}

void random_weights_fill(struct graph *graph, uint64_t seed)
{
    for (struct node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
        if (!node->learned)
            continue;
        /* Seeded by name, so that cutting the network elsewhere leaves the rest as it was. */
        struct rng rng = {seed};
        for (const char *letter = node->name; *letter; letter++)
            rng.state = rng_next(&rng) + (uint8_t)*letter;
        double reach = sqrt(6.0 * (double)node->biases.count / (double)MAX(node->weights.count, 1));
        if (node->type == NODE_AFFINE)
            fill(&rng, node->weights, 0.7, 1.3);
        else
            fill(&rng, node->weights, -reach, reach);
        fill(&rng, node->biases, -0.1, 0.1);
        fill(&rng, node->slopes, 0.05, 0.3);
        fill(&rng, node->scales, 5, 10);
    }
}

/* Patches of several sizes on top of each other, which is roughly what a photograph is. */
static void paint(uint64_t seed, struct shape shape, float mean, float scale, float *values)
{
    enum { SIZES = 4 };
    for (uint64_t c = 0; c < (uint64_t)shape.c; c++) {
        for (uint64_t y = 0; y < (uint64_t)shape.h; y++) {
            for (uint64_t x = 0; x < (uint64_t)shape.w; x++) {
                double pixel = 128;
                for (uint64_t size = 0; size < SIZES; size++) {
                    uint64_t patch = (y >> 2 * size) << 20 | x >> 2 * size;
                    struct rng rng = {seed ^ (c << 44 | size << 40 | patch)};
                    pixel += (rng_unit(&rng) - 0.5) * 40 * (double)(size + 1);
                }
                *values++ = ((float)CLAMP(pixel, 0, 255) - mean) * scale;
            }
        }
    }
}

static void scale_floats(float *values, size_t count, float factor)
{
    for (size_t i = 0; i < count; i++)
        values[i] *= factor;
}

/*
 * `out` holds the node's output and is kept in step with its weights. Only the first node is
 * centred: centring each, as BatchNorm would, makes a random network amplify rounding noise.
 */
static void balance_node(struct node *node, struct shape shape, float *out, bool centre)
{
    size_t area = shape_area(shape);
    size_t each = node->weights.count / node->biases.count;
    double energy = 0;
    for (size_t c = 0; c < node->biases.count; c++) {
        float *plane = out + c * area;
        double sum = 0;
        size_t positive = 0;
        for (size_t i = 0; i < area; i++) {
            plane[i] -= node->biases.data[c];
            sum += plane[i];
            positive += plane[i] > 0;
        }
        float mean = centre && area > 1 ? (float)(sum / (double)area) : 0;
        for (size_t i = 0; i < area; i++)
            energy += (double)(plane[i] - mean) * (plane[i] - mean);
        /* A ReLU would silence this channel for good. */
        if (!centre && node->type != NODE_AFFINE && area > 1 && positive <= area / 16) {
            scale_floats(node->weights.data + c * each, each, -1);
            scale_floats(plane, area, -1);
        }
    }
    double size = sqrt(energy / (double)shape_count(shape));
    float factor = size > 1e-20 && size < 1e20 ? (float)(1 / size) : 1;
    scale_floats(node->weights.data, node->weights.count, factor);
    for (size_t c = 0; c < node->biases.count; c++) {
        float *plane = out + c * area;
        double sum = 0;
        for (size_t i = 0; centre && area > 1 && i < area; i++)
            sum += plane[i];
        node->biases.data[c] -= factor * (float)(sum / (double)area);
        for (size_t i = 0; i < area; i++)
            plane[i] = factor * plane[i] + node->biases.data[c];
    }
}

bool random_weights_balance(struct graph *graph, uint64_t seed, float mean, float scale,
                            struct error *err)
{
    struct float_runner *runner = float_runner_create(graph, FLOAT_KEEP_OUTPUTS, err);
    if (!runner)
        return false;
    bool first = true;
    for (int i = 0; i < graph->node_count; i++) {
        struct node *node = &graph->nodes[i];
        struct shape shape = node_output_shape(graph, node, 0);
        float *out = float_runner_tensor(runner, node->outputs[0]);
        if (node->type == NODE_INPUT)
            paint(seed, shape, mean, scale, out);
        float_runner_step(runner, i);
        if (node->learned && node->weights.count) {
            balance_node(node, shape, out, first);
            first = false;
        }
    }
    float_runner_destroy(runner);
    return true;
}
