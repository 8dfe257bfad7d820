#include "client/import/quantise/refit.h"

#include "client/import/parallel.h"
#include "client/import/quantise/windows.h"

/* Nearly all is gained in the first layers, which have few weights and many windows to fit them. */
enum {
    MOST_WINDOWS = 4096,
    MOST_TAPS = 288,
    LEAST_WINDOWS_PER_TAP = 14,
    MOST_TARGETS = 8 << 20,
};

/* A layer with a greater share of zeros is pruned, and must keep them. */
#define MOST_ZEROS 0.125

/*
 * What hardly varies in these pictures may vary in others, so its weights are held in place. The
 * first is a multiple of the taps' variances, and the second is in steps squared.
 */
#define RIDGE_PER_TAP 2
#define RIDGE_PER_WINDOW 0.05

/* Each half of the pictures is fitted alone too, and tried on the other. */
enum part { FIRST_HALF, SECOND_HALF, WHOLE, PART_COUNT };

/* How far the halves' changes point the right way on each other's pictures, and their size. */
struct trial {
    double agreement, size;
};

struct refitter {
    const struct profile *profile;
    const struct node *node;
    struct windows windows;
    size_t ends[WHOLE + 1]; /* the halves' windows lie between these */
    size_t taps;            /* an output's weights */
    size_t group;           /* the first output of the group being fitted */

    /* For each of the group's taps. */
    int16_t *seen;           /* [tap][window] */
    double *steps, *centres; /* an element stands for element * step + centre */
    double *means[WHOLE];
    double *products[WHOLE];     /* [tap][tap], about those means */
    double *factors[PART_COUNT]; /* of the same with the ridge */

    float *residuals;  /* [worker][window] */
    double *solutions; /* [worker][2 * PART_COUNT][tap] */

    /* For each output. */
    float *changes; /* [output][tap] */
    double *bias_changes;
    struct trial *trials;
};

static bool is_pruned(const struct node *node)
{
    size_t zeros = 0;
    for (size_t i = 0; i < node->weights.count; i++)
        zeros += node->weights.data[i] == 0;
    return (double)zeros > MOST_ZEROS * (double)node->weights.count;
}

bool refit_prepare(struct pool *pool, const struct profile *profile, size_t frames,
                   struct error *err)
{
    const struct graph *graph = profile->graph;
    uint64_t room = profile->sampled_pictures > 1 ? MOST_TARGETS : 0;
    for (const struct node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
        if (node->type != NODE_CONVOLUTION)
            continue;
        struct weight_layout layout = weight_layout(graph, node);
        size_t taps = layout.inputs * layout.taps;
        size_t each =
            windows_of_frame(shape_area(node_output_shape(graph, node, 0)), frames, MOST_WINDOWS);
        uint64_t count = (uint64_t)each * frames * layout.outputs;
        if (taps > MOST_TAPS || each * frames < LEAST_WINDOWS_PER_TAP * taps || count > room ||
            is_pruned(node))
            continue;
        room -= count;
        struct targets *targets = &profile->tensors[node->outputs[0]].targets;
        *targets = (struct targets){POOL_NEW(pool, float, count, err), frames, each};
        if (!targets->values)
            return false;
    }
    return true;
}

void refit_note_frame(const struct profile *profile, int tensor, size_t frame, const float *values)
{
    const struct targets *targets = &profile->tensors[tensor].targets;
    struct shape shape = profile->graph->tensors[tensor].shape;
    size_t area = shape_area(shape), each = targets->each;
    for (size_t i = frame * each; frame < targets->frames && i < (frame + 1) * each; i++) {
        size_t at = windows_position(area, each, i);
        for (size_t c = 0; c < (size_t)shape.c; c++)
            targets->values[c * targets->frames * each + i] = values[c * area + at];
    }
}

static size_t windows_in(const struct refitter *r, enum part half)
{
    return r->ends[half + 1] - r->ends[half];
}

static const int16_t *seen_in(const struct refitter *r, enum part half, size_t tap)
{
    return r->seen + tap * r->windows.count + r->ends[half];
}

static bool multiply_tap(void *context, int worker, size_t tap, struct error *err)
{
    (void)worker, (void)err;
    const struct refitter *r = context;
    for (enum part half = 0; half < WHOLE; half++)
        for (size_t other = 0; other <= tap; other++) {
            size_t count = windows_in(r, half);
            r->products[half][tap * r->taps + other] = r->products[half][other * r->taps + tap] =
                windows_dot(seen_in(r, half, tap), seen_in(r, half, other), count) -
                r->means[half][tap] * r->means[half][other] * (double)count;
        }
    return true;
}

static void factorise(const struct refitter *r)
{
    size_t taps = r->taps;
    double variances = 0, count = (double)r->windows.count;
    for (size_t i = 0; i < taps * taps; i++) {
        r->factors[FIRST_HALF][i] = r->products[FIRST_HALF][i];
        r->factors[SECOND_HALF][i] = r->products[SECOND_HALF][i];
        r->factors[WHOLE][i] = r->products[FIRST_HALF][i] + r->products[SECOND_HALF][i];
    }
    for (size_t i = 0; i < taps; i++)
        variances += r->factors[WHOLE][i * taps + i] / count;
    for (enum part part = 0; part < PART_COUNT; part++) {
        for (size_t i = 0; i < taps; i++)
            r->factors[part][i * taps + i] += RIDGE_PER_TAP * variances + RIDGE_PER_WINDOW * count;
        windows_factorise(r->factors[part], taps);
    }
}

/* Solves LL'x = b. */
static void solve(const double *factor, size_t size, const double *b, double *x)
{
    for (size_t i = 0; i < size; i++) {
        x[i] = b[i];
        for (size_t k = 0; k < i; k++)
            x[i] -= factor[i * size + k] * x[k];
        x[i] /= factor[i * size + i];
    }
    for (size_t i = size; i-- > 0;) {
        x[i] /= factor[i * size + i];
        for (size_t k = 0; k < i; k++)
            x[k] -= factor[i * size + k] * x[i];
    }
}

/* What the float model gives beyond what the present weights do, less its mean in each half. */
static void find_residuals(const struct refitter *r, size_t output, float *restrict residuals)
{
    size_t count = r->windows.count;
    const float *targets = r->profile->tensors[r->node->outputs[0]].targets.values + output * count;
    for (size_t i = 0; i < count; i++)
        residuals[i] = targets[i];
    for (size_t tap = 0; tap < r->taps; tap++) {
        const int16_t *restrict seen = r->seen + tap * count;
        float weight = (float)(r->node->weights.data[output * r->taps + tap] * r->steps[tap]);
        for (size_t i = 0; i < count; i++)
            residuals[i] -= weight * (float)seen[i];
    }
    for (enum part half = 0; half < WHOLE; half++) {
        float *own = residuals + r->ends[half];
        size_t size = windows_in(r, half);
        float mean = (float)(profile_sums_of(own, size).values / (double)size);
        for (size_t i = 0; i < size; i++)
            own[i] -= mean;
    }
}

/* Each lane has a sum of its own, which lets the compiler use vectors. */
static double correlate(const float *residuals, const int16_t *seen, size_t count)
{
    enum { LANES = 16 };
    float lanes[LANES] = {0};
    double sum = 0;
    size_t i = 0;
    for (; i + LANES <= count; i += LANES)
        for (size_t lane = 0; lane < LANES; lane++)
            lanes[lane] += residuals[i + lane] * (float)seen[i + lane];
    for (; i < count; i++)
        sum += (double)residuals[i] * seen[i];
    for (size_t lane = 0; lane < LANES; lane++)
        sum += lanes[lane];
    return sum;
}

static void try_on_half(const struct refitter *r, enum part half, const double *correlations,
                        const double *change, struct trial *trial)
{
    for (size_t i = 0; i < r->taps; i++) {
        double effect = 0;
        for (size_t j = 0; j < r->taps; j++)
            effect += r->products[half][i * r->taps + j] * change[j];
        trial->agreement += change[i] * correlations[i];
        trial->size += change[i] * effect;
    }
}

static bool fit_output(void *context, int worker, size_t index, struct error *err)
{
    (void)err;
    const struct refitter *r = context;
    size_t output = r->group + index, taps = r->taps;
    float *residuals = r->residuals + (size_t)worker * r->windows.count;
    double *correlations[PART_COUNT], *changes[PART_COUNT];
    find_residuals(r, output, residuals);
    for (enum part part = 0; part < PART_COUNT; part++) {
        correlations[part] = r->solutions + ((size_t)worker * PART_COUNT + part) * 2 * taps;
        changes[part] = correlations[part] + taps;
        for (size_t tap = 0; tap < taps; tap++)
            correlations[part][tap] =
                part == WHOLE ? correlations[FIRST_HALF][tap] + correlations[SECOND_HALF][tap]
                              : correlate(residuals + r->ends[part], seen_in(r, part, tap),
                                          windows_in(r, part));
        solve(r->factors[part], taps, correlations[part], changes[part]);
    }
    try_on_half(r, FIRST_HALF, correlations[FIRST_HALF], changes[SECOND_HALF], &r->trials[output]);
    try_on_half(r, SECOND_HALF, correlations[SECOND_HALF], changes[FIRST_HALF], &r->trials[output]);
    for (size_t tap = 0; tap < taps; tap++) {
        double change = changes[WHOLE][tap] / r->steps[tap];
        double mean = (double)windows_sum(r->seen + tap * r->windows.count, r->windows.count) /
                      (double)r->windows.count;
        r->changes[output * taps + tap] = (float)change;
        r->bias_changes[output] -= change * (mean * r->steps[tap] + r->centres[tap]);
    }
    return true;
}

static bool fit_group(struct refitter *r, double step, int workers, struct error *err)
{
    struct weight_layout layout = weight_layout(r->profile->graph, r->node);
    size_t first = first_input_of(&layout, r->group);
    for (size_t tap = 0; tap < r->taps; tap++) {
        const struct channel_stats *in =
            &input_channels(r->profile, r->node)[first + tap / layout.taps];
        r->steps[tap] = step / in->gain;
        r->centres[tap] = in->centre;
        windows_gather(&r->windows, first * layout.taps + tap, r->seen + tap * r->windows.count);
        for (enum part half = 0; half < WHOLE; half++)
            r->means[half][tap] = (double)windows_sum(seen_in(r, half, tap), windows_in(r, half)) /
                                  (double)windows_in(r, half);
    }
    if (!parallel_run(workers, r->taps, multiply_tap, r, err))
        return false;
    factorise(r);
    return parallel_run(workers, layout.group_outputs, fit_output, r, err);
}

/* The share of the changes that holds on other pictures. Twice the pictures have half the noise. */
static double trusted_share(const struct refitter *r)
{
    const struct channel_stats *out = output_channels(r->profile, r->node);
    struct trial all = {0};
    for (size_t o = 0; o < r->node->biases.count; o++) {
        all.agreement += out[o].sensitivity * out[o].active * r->trials[o].agreement;
        all.size += out[o].sensitivity * out[o].active * r->trials[o].size;
    }
    double of_half = all.agreement > 0 ? fmin(all.agreement / all.size, 1) : 0;
    return 2 * of_half / (1 + of_half);
}

static bool make_room(struct pool *pool, struct refitter *r, uint64_t workers, struct error *err)
{
    uint64_t taps = r->taps, outputs = r->node->biases.count;
    for (enum part part = 0; part < PART_COUNT; part++)
        if (!(r->factors[part] = POOL_NEW(pool, double, taps *taps, err)) ||
            (part != WHOLE && (!(r->means[part] = POOL_NEW(pool, double, taps, err)) ||
                               !(r->products[part] = POOL_NEW(pool, double, taps *taps, err)))))
            return false;
    return (r->seen = POOL_NEW(pool, int16_t, taps * r->windows.count, err)) &&
           (r->steps = POOL_NEW(pool, double, taps, err)) &&
           (r->centres = POOL_NEW(pool, double, taps, err)) &&
           (r->residuals = POOL_NEW(pool, float, workers * r->windows.count, err)) &&
           (r->solutions = POOL_NEW(pool, double, workers * 2 * PART_COUNT * taps, err)) &&
           (r->changes = POOL_NEW(pool, float, outputs *taps, err)) &&
           (r->bias_changes = POOL_NEW(pool, double, outputs, err)) &&
           (r->trials = POOL_NEW(pool, struct trial, outputs, err));
}

bool refit_weights(struct pool *pool, const struct profile *profile, struct node *node,
                   const struct batch *batch, int tensor, struct error *err)
{
    const struct targets *targets = &profile->tensors[node->outputs[0]].targets;
    if (!targets->values)
        return true;
    struct weight_layout layout = weight_layout(profile->graph, node);
    struct refitter r = {profile, node, .taps = layout.inputs * layout.taps};
    int workers = parallel_workers(MOST_WINDOWS * sizeof(float));
    if (!windows_choose(pool, profile->graph, node, batch, tensor, MOST_WINDOWS, &r.windows, err) ||
        !make_room(pool, &r, (uint64_t)workers, err))
        return false;
    size_t pictures = profile->sampled_pictures;
    r.ends[SECOND_HALF] = r.windows.count / pictures * (pictures / 2);
    r.ends[WHOLE] = r.windows.count;
    for (; r.group < layout.outputs; r.group += layout.group_outputs)
        if (!fit_group(&r, q_scale(batch->net->tensors[tensor].q), workers, err))
            return false;
    double share = trusted_share(&r);
    float *biases = POOL_NEW(pool, float, layout.outputs, err);
    if (!biases || share == 0)
        return biases;
    for (size_t i = 0; i < node->weights.count; i++)
        r.changes[i] = (float)(node->weights.data[i] + share * r.changes[i]);
    for (size_t o = 0; o < layout.outputs; o++)
        biases[o] = (float)(node->biases.data[o] + share * r.bias_changes[o]);
    node->weights.data = r.changes;
    node->biases.data = biases;
    return true;
}
