#include "client/import/quantise/sensitivity.h"

#include <string.h>

#include "base/rng.h"
#include "client/import/float/gradient.h"
#include "client/import/parallel.h"
#include "client/import/quantise/tables.h"

/* A channel that is quiet here, or that feeds only quiet ones, may matter on other pictures. */
#define LEAST_ACTIVE 0.05
#define LEAST_IMPORTANCE 0.1

/* In a mask, errors count this many times more where classes are within so many deviations. */
#define CLOSE_CALL_STRESS 30.0f
#define CLOSE_CALL 0.15f

/* Of a detector, they count as much more over a ramp that starts so many deviations up. */
#define PEAK_STRESS 30.0f
#define PEAK_FROM 2
#define PEAK_RAMP 3

#define LEAST_CUT_SENSITIVITY 0.03

enum { PROBES = 16 };

/* One channel in one frame. */
struct probed {
    double energy, passed; /* the gradient's squares, after the activation and before it */
    float cut_errors[SIDE_COUNT][CUT_COUNT];
    int first_cuts[SIDE_COUNT]; /* the first that a value passes */
};

/* What one thread works with, and the frame that it has just run. */
struct worker {
    struct float_runner *values, *gradients;
    uint8_t *frame;
    void *scratch;
    bool *started;         /* for each tensor: whether its gradient holds this frame's */
    struct probed *probed; /* for each of profile.channels */
    struct rng rng;
};

struct prober {
    struct profile *profile;
    const struct lowered *lowered;
    struct frame_choices frames;
    struct import_progress progress;
    struct gradient_plan plan;
    struct worker workers[PARALLEL_MAX_WORKERS];
};

/* A result's error counts relative to how much it varies. */
static float probe_size(const struct profile *profile, int tensor)
{
    const struct channel_stats *channels = profile->tensors[tensor].channels;
    struct shape shape = profile->graph->tensors[tensor].shape;
    double energy = 0, most = pow(graph_tensor_limit(&profile->graph->tensors[tensor]) / 2, 2);
    for (int c = 0; c < shape.c; c++)
        energy +=
            fmin(channels[c].variance + pow(channels[c].mean * AGREEMENT_LEAST_VARIATION, 2), most);
    return (float)(1 / sqrt(MAX(energy, 1e-24) * (double)shape_area(shape)));
}

static float with_random_sign(struct rng *rng, float size)
{
    return rng_next(rng) >> 63 ? size : -size;
}

/* An error changes the answer only where the two best classes are close. One channel's rival is 0.
 */
static void stress_close_calls(const struct profile *profile, struct worker *w, int tensor,
                               float size)
{
    struct shape shape = profile->graph->tensors[tensor].shape;
    size_t area = shape_area(shape), count = shape_count(shape);
    const float *values = float_runner_tensor(w->values, tensor);
    float *gradient = float_runner_tensor(w->gradients, tensor);
    float deviation = 1 / (size * sqrtf((float)count));
    for (size_t at = 0; at < area; at++) {
        size_t best = at, second = at + area;
        for (size_t i = at + area; i < count; i += area) {
            if (values[i] > values[best]) {
                second = best;
                best = i;
            } else if (values[i] > values[second]) {
                second = i;
            }
        }
        float margin = values[best] - (shape.c > 1 ? values[second] : 0);
        float stress = CLOSE_CALL_STRESS / (1 + powf(margin / (CLOSE_CALL * deviation), 2));
        float probe = with_random_sign(&w->rng, stress * size * sqrtf((float)shape.c));
        gradient[best] += probe;
        if (shape.c > 1)
            gradient[second] -= probe;
    }
}

/* Objects are where a map is unusually high. */
static void stress_peaks(const struct profile *profile, const struct worker *w, int tensor)
{
    const struct channel_stats *channel = profile->tensors[tensor].channels;
    struct shape shape = profile->graph->tensors[tensor].shape;
    const float *value = float_runner_tensor(w->values, tensor);
    float *gradient = float_runner_tensor(w->gradients, tensor);
    for (int c = 0; c < shape.c; c++, channel++) {
        float deviation = sqrtf(channel->variance) + 1e-20f;
        for (size_t i = 0; i < shape_area(shape); i++) {
            float beyond = (*value++ - channel->mean) / deviation - PEAK_FROM;
            *gradient++ *= 1 + PEAK_STRESS * CLAMP(beyond / PEAK_RAMP, 0, 1);
        }
    }
}

static void start_gradients(const struct profile *profile, struct worker *w, const int *tensors,
                            int count)
{
    for (const int *tensor = tensors; tensor < tensors + count; tensor++) {
        if (w->started[*tensor])
            continue;
        w->started[*tensor] = true;
        float *gradient = float_runner_tensor(w->gradients, *tensor);
        size_t elements = shape_count(profile->graph->tensors[*tensor].shape);
        memset(gradient, 0, elements * sizeof *gradient);
        if (!profile->tensors[*tensor].is_result || !profile->tensors[*tensor].channels)
            continue;
        float size = probe_size(profile, *tensor);
        float limit = graph_tensor_limit(&profile->graph->tensors[*tensor]);
        const float *values = float_runner_tensor(w->values, *tensor);
        for (size_t i = 0; i < elements; i++)
            gradient[i] = with_random_sign(&w->rng, size) * fminf(limit / fabsf(values[i]), 1);
        if (profile->task == TASK_MASK && shape_area(profile->graph->tensors[*tensor].shape) > 1)
            stress_close_calls(profile, w, *tensor, size);
        if (profile->task == TASK_OBJECTS)
            stress_peaks(profile, w, *tensor);
    }
}

/* What the values between two cuts add up to: g is the gradient, and x the distance from the mean.
 */
struct band {
    double g, gx, count, x, xx;
};

/*
 * A gradient tells of small changes only: a value that the next layer saturates on has none, and
 * still must not be cut to nothing. So part of the channel's mean sensitivity always counts.
 */
static void measure_cuts(const struct channel_stats *channel, enum side side, const float *values,
                         const float *gradient, size_t area, struct probed *probed)
{
    float levels[CUT_COUNT], sign = side == SIDE_HIGH ? 1 : -1;
    for (int i = 0; i < CUT_COUNT; i++)
        levels[i] = sign * (float)(profile_cut_level(channel, side, i) - channel->mean);
    struct band bands[CUT_COUNT] = {0}, sum = {0};
    for (size_t i = 0; i < area; i++) {
        float x = sign * (values[i] - channel->mean);
        if (!(x > levels[CUT_COUNT - 1]))
            continue;
        int first = 0;
        for (int j = 0; j < CUT_COUNT - 1; j++)
            first += x <= levels[j];
        struct band *band = &bands[first];
        *band = (struct band){band->g + gradient[i], band->gx + gradient[i] * x, band->count + 1,
                              band->x + x, band->xx + x * x};
    }
    probed->first_cuts[side] = 0;
    for (int i = 0; i < CUT_COUNT; i++) {
        sum = (struct band){sum.g + bands[i].g, sum.gx + bands[i].gx, sum.count + bands[i].count,
                            sum.x + bands[i].x, sum.xx + bands[i].xx};
        double change = sum.gx - levels[i] * sum.g;
        double lost = sum.xx - levels[i] * (2 * sum.x - levels[i] * sum.count);
        probed->cut_errors[side][i] =
            (float)(change * change + LEAST_CUT_SENSITIVITY * probed->energy * lost / (double)area);
        probed->first_cuts[side] += sum.count == 0;
    }
}

static void probe_output(const struct profile *profile, const struct worker *w,
                         const struct node *node, int output)
{
    int tensor = node->outputs[output];
    const struct channel_stats *channels = profile->tensors[tensor].channels;
    struct probed *probed = w->probed + (channels - profile->channels);
    struct shape shape = profile->graph->tensors[tensor].shape;
    size_t area = shape_area(shape);
    const float *values = float_runner_tensor(w->values, tensor);
    float *gradient = float_runner_tensor(w->gradients, tensor);
    bool may_cut =
        profile->may_cut && node_chooses_range(node) && !profile->tensors[tensor].is_result;
    for (size_t c = 0; c < (size_t)shape.c; c++) {
        probed[c].passed = probed[c].energy = profile_sums_of(gradient + c * area, area).squares;
        probed[c].first_cuts[SIDE_HIGH] = probed[c].first_cuts[SIDE_LOW] = CUT_COUNT;
        for (enum side side = 0; side < SIDE_COUNT && may_cut; side++)
            if (side == SIDE_HIGH || !profile->tensors[tensor].is_unsigned)
                measure_cuts(&channels[c], side, values + c * area, gradient + c * area, area,
                             &probed[c]);
    }
    gradient_through_activation(profile->graph, node, w->values, gradient);
    /* A ReLU's zeros are exact, and PReLU's negative values are not. */
    for (size_t c = 0; node_rectifies(node) && c < (size_t)shape.c; c++)
        probed[c].passed = profile_sums_of(gradient + c * area, area).squares;
}

static bool probe_frame(void *context, int worker, size_t index, struct error *err)
{
    struct prober *p = context;
    struct worker *w = &p->workers[worker];
    const struct graph *graph = p->profile->graph;
    if (!frames_read(p->frames.items[index * p->frames.count / PROBES], w->frame, err))
        return false;
    frames_feed_lowered(p->lowered, w->values, w->frame);
    float_runner_run(w->values);
    memset(w->started, 0, (size_t)graph->tensor_count);
    w->rng = (struct rng){index + 1};
    for (int i = graph->node_count - 1; i >= 0; i--) {
        const struct node *node = &graph->nodes[i];
        if (!output_channels(p->profile, node))
            continue;
        start_gradients(p->profile, w, node->outputs, node->output_count);
        start_gradients(p->profile, w, node->inputs, node->input_count);
        for (int j = 0; j < node->output_count; j++)
            probe_output(p->profile, w, node, j);
        gradient_through_node(&p->plan, i, w->values, w->gradients, w->scratch);
    }
    return true;
}

static bool add_frame(void *context, int worker, size_t index, struct error *err)
{
    (void)err;
    const struct prober *p = context;
    for (size_t i = 0; i < p->profile->channel_count; i++) {
        struct channel_stats *channel = &p->profile->channels[i];
        const struct probed *probed = &p->workers[worker].probed[i];
        double passed = channel->sensitivity * channel->active + probed->passed / PROBES;
        channel->sensitivity += probed->energy / PROBES;
        channel->active = channel->sensitivity > 0 ? (float)(passed / channel->sensitivity) : 0;
        for (enum side side = 0; side < SIDE_COUNT; side++)
            for (int j = probed->first_cuts[side]; j < CUT_COUNT; j++) {
                channel->cuts[side][j].error += probed->cut_errors[side][j] / PROBES;
                channel->cuts[side][j].share += 1.0f / PROBES;
            }
    }
    import_progress_report(p->progress, "gradients measured", index + 1, PROBES);
    return true;
}

static double size_of(const struct channel_stats *channel)
{
    return fmaxf(channel->extremes[SIDE_HIGH][0], channel->extremes[SIDE_LOW][0]);
}

/* Where a table is flat it stops noise, as a ReLU does. */
static void see_through_table(const struct profile *profile, const struct node *table)
{
    for (int c = 0; c < node_output_shape(profile->graph, table, 0).c; c++) {
        struct channel_stats *in = &input_channels(profile, table)[c];
        double margin = (in->seen.high - in->seen.low) / 4;
        double slope = table_steepest(
            table, c, (struct interval){in->seen.low - margin, in->seen.high + margin});
        double most = output_channels(profile, table)[c].sensitivity * slope * slope;
        if (most > in->sensitivity) {
            in->active *= (float)(in->sensitivity / most);
            in->sensitivity = most;
        }
    }
}

/* A channel's importance is what it would cost to lose it. */
static void raise_the_least(const struct profile *profile, int tensor)
{
    struct channel_stats *channels = profile->tensors[tensor].channels;
    int count = channels ? profile->graph->tensors[tensor].shape.c : 0;
    double roots = 0, largest = 0;
    for (int c = 0; c < count; c++) {
        roots += sqrt(channels[c].sensitivity) * size_of(&channels[c]);
        largest = MAX(largest, size_of(&channels[c]));
    }
    for (int c = 0; c < count; c++) {
        double size = MAX(size_of(&channels[c]), largest / 30 + 1e-30);
        double least = pow(LEAST_IMPORTANCE * roots / count / size, 2);
        channels[c].sensitivity = MAX(channels[c].sensitivity, least);
        channels[c].active = (float)MAX(channels[c].active, LEAST_ACTIVE);
    }
}

static void settle(const struct profile *profile)
{
    const struct graph *graph = profile->graph;
    for (int i = graph->node_count - 1; i >= 0; i--) {
        const struct node *node = &graph->nodes[i];
        for (int j = 0; j < node->output_count; j++)
            raise_the_least(profile, node->outputs[j]);
        if (node->type == NODE_TABLE && graph_sole_reader(graph, node->inputs[0]) == i)
            see_through_table(profile, node);
    }
}

static bool start_worker(struct pool *pool, const struct prober *p, struct worker *w,
                         struct error *err)
{
    const struct graph *graph = p->profile->graph;
    return (w->values = float_runner_create(graph, FLOAT_KEEP_ALL, err)) &&
           (w->gradients = float_runner_create(graph, FLOAT_KEEP_OUTPUTS, err)) &&
           (w->frame = pool_alloc(pool, net_frame_bytes(&p->lowered->net), 1, err)) &&
           (w->scratch = pool_alloc(pool, p->plan.scratch_bytes, 1, err)) &&
           (w->started = POOL_NEW(pool, bool, (uint64_t)graph->tensor_count, err)) &&
           (w->probed = POOL_NEW(pool, struct probed, p->profile->channel_count, err));
}

bool sensitivity_measure(struct profile *profile, const struct lowered *lowered,
                         struct frame_choices frames, struct import_progress progress,
                         struct error *err)
{
    struct pool pool = {0};
    struct prober p = {profile, lowered, frames, progress};
    bool ok = gradient_plan_make(&pool, profile->graph, &p.plan, err) &&
              start_worker(&pool, &p, &p.workers[0], err);
    int workers =
        !ok ? 1
            : parallel_workers((uint64_t)float_runner_bytes(p.workers[0].values) +
                               float_runner_bytes(p.workers[0].gradients) + p.plan.scratch_bytes);
    workers = MIN(workers, PROBES);
    for (int i = 1; ok && i < workers; i++)
        ok = start_worker(&pool, &p, &p.workers[i], err);
    ok = ok && parallel_run_in_order(workers, PROBES, probe_frame, add_frame, &p, err);
    for (int i = 0; i < workers; i++) {
        float_runner_destroy(p.workers[i].values);
        float_runner_destroy(p.workers[i].gradients);
    }
    if (ok)
        settle(profile);
    pool_free(&pool);
    return ok;
}
