/*
 * Errors e in an output's weights cost e'Ce, where C is the covariance of what they multiply. With
 * C = LL' that is a sum of squares in which term j has only the errors from j on. So the weights
 * are rounded from the last to the first, each towards where its term vanishes (Babai's nearest
 * plane).
 */
#include "client/import/quantise/rounding.h"

#include <math.h>

#include "client/import/parallel.h"
#include "client/import/quantise/windows.h"

enum {
    BLOCK = 144, /* weights that are rounded together: whole 3x3 kernels, at a bearable cost */
    WINDOWS = 1024,
    LEAST_WINDOWS = 16,
};

struct rounder {
    int16_t seen[BLOCK][WINDOWS]; /* what each weight of the block multiplies */
    double means[BLOCK];
    double factor[BLOCK * BLOCK]; /* L, in the lower triangle */
    float carry[BLOCK][BLOCK];    /* [i][j]: how much of error i weight j makes up for */
};

/* Correcting the biases takes away most of what the means would add. */
static double covariance(const struct rounder *r, size_t count, size_t a, size_t b)
{
    return (double)windows_dot(r->seen[a], r->seen[b], count) / (double)count -
           0.9 * r->means[a] * r->means[b];
}

/* The diagonal is raised, as few windows show likenesses that are not there. */
static void factorise(struct rounder *r, size_t count, size_t size)
{
    double mean_variance = 0, inflation = 1 + (double)size / (double)count;
    for (size_t i = 0; i < size; i++) {
        r->means[i] = (double)windows_sum(r->seen[i], count) / (double)count;
        for (size_t j = 0; j <= i; j++)
            r->factor[i * size + j] = covariance(r, count, i, j);
        mean_variance += r->factor[i * size + i] / (double)size;
    }
    for (size_t i = 0; i < size; i++)
        r->factor[i * size + i] = r->factor[i * size + i] * inflation + mean_variance / 100 + 1;
    windows_factorise(r->factor, size);
    for (size_t i = 0; i < size; i++)
        for (size_t j = 0; j <= i; j++)
            r->carry[i][j] = (float)(r->factor[i * size + j] / r->factor[j * size + j]);
}

static void round_block(const struct rounder *r, const struct encoding *encoding, float *weights,
                        size_t first, size_t size)
{
    float carried[BLOCK] = {0};
    for (size_t i = size; i-- > 0;) {
        float wanted = weights[first + i];
        float error =
            wanted - encode_weight(encoding, first + i, wanted == 0 ? 0 : wanted + carried[i]);
        weights[first + i] = error;
        for (size_t j = 0; j < ROUND_UP(i, 4); j++) /* whole vectors; those from i on are done */
            carried[j] += error * r->carry[i][j];
    }
}

/* A layer's blocks, group after group. */
struct blocks {
    const struct encoding *encoding;
    float *weights;
    struct weight_layout layout;
    size_t each, per_group; /* weights of an output, and their blocks */
    struct windows windows;
    struct rounder *rounders; /* for each worker */
};

static bool round_block_of_group(void *context, int worker, size_t index, struct error *err)
{
    (void)err;
    const struct blocks *b = context;
    struct rounder *r = &b->rounders[worker];
    size_t group = index / b->per_group * b->layout.group_outputs;
    size_t first = index % b->per_group * BLOCK, size = MIN(b->each - first, BLOCK);
    for (size_t i = 0; i < size; i++)
        windows_gather(&b->windows, first_input_of(&b->layout, group) * b->layout.taps + first + i,
                       r->seen[i]);
    factorise(r, b->windows.count, size);
    for (size_t o = group; o < group + b->layout.group_outputs; o++)
        round_block(r, b->encoding, b->weights, o * b->each + first, size);
    return true;
}

bool rounding_store_weights(struct pool *scratch, const struct encoding *encoding,
                            const struct graph *graph, const struct node *node,
                            const struct batch *batch, int tensor, float *weights,
                            struct error *err)
{
    struct shape out = node_output_shape(graph, node, 0);
    if ((node->type != NODE_CONVOLUTION && node->type != NODE_INNER_PRODUCT) ||
        (uint64_t)shape_area(out) * batch->frames < LEAST_WINDOWS) {
        for (size_t i = 0; i < node->weights.count; i++)
            weights[i] -= encode_weight(encoding, i, weights[i]);
        return true;
    }
    struct blocks b = {encoding, weights, weight_layout(graph, node)};
    b.each = b.layout.inputs * b.layout.taps;
    b.per_group = DIVIDE_UP(b.each, BLOCK);
    int workers = parallel_workers(sizeof(struct rounder));
    if (!(b.rounders = POOL_NEW(scratch, struct rounder, (uint64_t)workers, err)) ||
        !windows_choose(scratch, graph, node, batch, tensor, WINDOWS, &b.windows, err))
        return false;
    size_t groups = b.layout.outputs / b.layout.group_outputs;
    return parallel_run(workers, groups * b.per_group, round_block_of_group, &b, err);
}
