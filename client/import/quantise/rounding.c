/*
 * Errors e in an output's weights cost e'Ce, where C is the covariance of what they multiply. With
 * C = LL' that is a sum of squares in which term j has only the errors from j on. So the weights
 * are rounded from the last to the first, each towards where its term vanishes (Babai's nearest
 * plane).
 */
#include "client/import/quantise/rounding.h"

#include <math.h>

#include "base/rng.h"
#include "client/import/parallel.h"

enum {
    BLOCK = 144, /* weights that are rounded together: whole 3x3 kernels, at a bearable cost */
    WINDOWS = 1024,
    LEAST_WINDOWS = 16,
};

/* Where a window's first tap lies. */
struct corner {
    const uint8_t *frame;
    int32_t y, x;
};

struct rounder {
    struct shape in;
    struct node_window window;
    enum dtype dtype;
    size_t count; /* of windows; the rest of each row of `seen` stays zero */
    struct corner corners[WINDOWS];
    int16_t seen[BLOCK][WINDOWS]; /* what each weight of the block multiplies */
    double means[BLOCK];
    double factor[BLOCK][BLOCK]; /* L, in the lower triangle */
    float carry[BLOCK][BLOCK];   /* [i][j]: how much of error i weight j makes up for */
};

static void choose_windows(struct rounder *r, struct shape out, struct input_samples samples)
{
    uint64_t area = shape_area(out), all = area * samples.frames;
    struct rng rng = {1};
    r->count = (size_t)MIN(all, WINDOWS);
    for (size_t i = 0; i < r->count; i++) {
        uint64_t at = all <= WINDOWS ? i : rng_next(&rng) % all;
        int32_t y = (int32_t)(at % area) / out.w, x = (int32_t)(at % area) % out.w;
        r->corners[i] =
            (struct corner){samples.elements + (size_t)(at / area) * shape_count(r->in),
                            y * r->window.sh - r->window.top, x * r->window.sw - r->window.left};
    }
}

/* `tap` counts over all input channels, then the kernel's rows and columns. */
static void gather(struct rounder *r, size_t row, size_t tap)
{
    const struct node_window *w = &r->window;
    size_t taps = (size_t)w->kh * (size_t)w->kw, plane = tap / taps * shape_area(r->in);
    int32_t down = (int32_t)(tap % taps) / w->kw * w->dh,
            across = (int32_t)(tap % taps) % w->kw * w->dw;
    int32_t sum = 0;
    for (size_t i = 0; i < r->count; i++) {
        int32_t y = r->corners[i].y + down, x = r->corners[i].x + across;
        int value = 0;
        if (y >= 0 && y < r->in.h && x >= 0 && x < r->in.w)
            value = element_value(
                r->dtype, r->corners[i].frame[plane + (size_t)y * (size_t)r->in.w + (size_t)x]);
        r->seen[row][i] = (int16_t)value;
        sum += value;
    }
    r->means[row] = (double)sum / (double)r->count;
}

/* Correcting the biases takes away most of what the means would add. */
static double covariance(const struct rounder *r, size_t a, size_t b)
{
    int32_t sum = 0;
    for (size_t i = 0; i < WINDOWS; i++)
        sum += r->seen[a][i] * r->seen[b][i];
    return (double)sum / (double)r->count - 0.9 * r->means[a] * r->means[b];
}

/* Cholesky's method. The diagonal is raised, as few windows show likenesses that are not there. */
static void factorise(struct rounder *r, size_t size)
{
    double mean_variance = 0, inflation = 1 + (double)size / (double)r->count;
    for (size_t i = 0; i < size; i++)
        mean_variance += covariance(r, i, i) / (double)size;
    for (size_t i = 0; i < size; i++)
        for (size_t j = 0; j <= i; j++) {
            double rest = covariance(r, i, j);
            if (j == i)
                rest = rest * inflation + mean_variance / 100 + 1;
            for (size_t k = 0; k < j; k++)
                rest -= r->factor[i][k] * r->factor[j][k];
            r->factor[i][j] = j == i ? sqrt(rest) : rest / r->factor[j][j];
            r->carry[i][j] = (float)(r->factor[i][j] / r->factor[j][j]);
        }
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
    size_t each, per_group;   /* weights of an output, and their blocks */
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
        gather(r, i, first_input_of(&b->layout, group) * b->layout.taps + first + i);
    factorise(r, size);
    for (size_t o = group; o < group + b->layout.group_outputs; o++)
        round_block(r, b->encoding, b->weights, o * b->each + first, size);
    return true;
}

bool rounding_store_weights(struct pool *scratch, const struct encoding *encoding,
                            const struct graph *graph, const struct node *node,
                            struct input_samples samples, float *weights, struct error *err)
{
    struct shape in = node_input_shape(graph, node, 0), out = node_output_shape(graph, node, 0);
    if ((node->type != NODE_CONVOLUTION && node->type != NODE_INNER_PRODUCT) ||
        (uint64_t)shape_area(out) * samples.frames < LEAST_WINDOWS) {
        for (size_t i = 0; i < node->weights.count; i++)
            weights[i] -= encode_weight(encoding, i, weights[i]);
        return true;
    }
    struct blocks b = {encoding, weights, weight_layout(graph, node)};
    b.each = b.layout.inputs * b.layout.taps;
    b.per_group = DIVIDE_UP(b.each, BLOCK);
    int workers = parallel_workers(sizeof(struct rounder));
    if (!(b.rounders = POOL_NEW(scratch, struct rounder, (uint64_t)workers, err)))
        return false;
    for (struct rounder *r = b.rounders; r < b.rounders + workers; r++) {
        r->in = in;
        r->dtype = samples.dtype;
        r->window = node->type == NODE_CONVOLUTION ? node->window
                                                   : (struct node_window){in.h, in.w, 1, 1, 1, 1};
        choose_windows(r, out, samples);
    }
    size_t groups = b.layout.outputs / b.layout.group_outputs;
    return parallel_run(workers, groups * b.per_group, round_block_of_group, &b, err);
}
