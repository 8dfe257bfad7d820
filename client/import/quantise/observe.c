/* Pictures are added in their own order, so that the result does not depend on the cores. */
#include "client/import/quantise/observe.h"

#include <math.h>
#include <string.h>

#include "client/import/parallel.h"
#include "client/import/quantise/refit.h"

struct observed {
    struct sums sums;
    struct interval extremes;
};

/* One channel in one picture, before its activation and after it. */
struct plane {
    struct observed before, after;
};

/* What one thread works with, and the picture that it has just run. */
struct picture_job {
    struct float_runner *runner;
    uint8_t *frame;
    struct plane *planes; /* for each of profile.channels */
};

struct observer {
    struct profile *profile;
    const struct lowered *lowered;
    struct frame_choices frames;
    size_t views; /* frames of each picture */
    struct import_progress progress;
    struct picture_job jobs[PARALLEL_MAX_WORKERS];
};

/* Lanes let the compiler use vectors. */
static struct interval extremes_of(const float *values, size_t count)
{
    enum { LANES = 8 };
    float lows[LANES], highs[LANES];
    for (size_t lane = 0; lane < LANES; lane++)
        lows[lane] = highs[lane] = values[0];
    size_t i = 0;
    for (; i + LANES <= count; i += LANES)
        for (size_t lane = 0; lane < LANES; lane++) {
            lows[lane] = MIN(lows[lane], values[i + lane]);
            highs[lane] = MAX(highs[lane], values[i + lane]);
        }
    struct interval all = NO_INTERVAL;
    for (; i < count; i++)
        all = interval_union(all, (struct interval){values[i], values[i]});
    for (size_t lane = 0; count >= LANES && lane < LANES; lane++)
        all = interval_union(all, (struct interval){lows[lane], highs[lane]});
    return all;
}

static struct observed observe_values(const float *values, size_t count)
{
    return (struct observed){profile_sums_of(values, count), extremes_of(values, count)};
}

static void add_observed(struct observed *to, struct observed more)
{
    sums_add(&to->sums, more.sums);
    to->extremes = interval_union(to->extremes, more.extremes);
}

static void observe_tensor(const struct node *node, struct shape shape, float *values,
                           struct plane *planes)
{
    size_t area = shape_area(shape);
    for (size_t c = 0; c < (size_t)shape.c; c++, values += area) {
        struct observed seen = observe_values(values, area);
        add_observed(&planes[c].before, seen);
        if (node->activation != ACT_NONE) {
            struct node one = {.activation = node->activation,
                               .slopes = {node->slopes.data ? node->slopes.data + c : NULL}};
            float_activate(&one, (struct shape){1, shape.h, shape.w}, values);
            seen = observe_values(values, area);
        }
        add_observed(&planes[c].after, seen);
    }
}

static void observe_node(const struct observer *o, const struct picture_job *job,
                         const struct node *node, size_t frame)
{
    const float *inputs[NODE_MAX_TENSORS];
    float *outputs[NODE_MAX_TENSORS];
    for (int i = 0; i < node->input_count; i++)
        inputs[i] = float_runner_tensor(job->runner, node->inputs[i]);
    for (int i = 0; i < node->output_count; i++)
        outputs[i] = float_runner_tensor(job->runner, node->outputs[i]);
    struct node linear = *node;
    linear.activation = ACT_NONE;
    float_runner_run_node(job->runner, &linear, inputs, outputs);
    for (int i = 0; i < node->output_count; i++) {
        const struct channel_stats *channels = o->profile->tensors[node->outputs[i]].channels;
        refit_note_frame(o->profile, node->outputs[i], frame, outputs[i]);
        if (channels)
            observe_tensor(node, node_output_shape(o->profile->graph, node, i), outputs[i],
                           job->planes + (channels - o->profile->channels));
    }
}

static bool observe_picture(void *context, int worker, size_t index, struct error *err)
{
    const struct observer *o = context;
    const struct picture_job *job = &o->jobs[worker];
    const struct graph *graph = o->profile->graph;
    for (size_t i = 0; i < o->profile->channel_count; i++)
        job->planes[i] = (struct plane){{.extremes = NO_INTERVAL}, {.extremes = NO_INTERVAL}};
    for (size_t frame = index * o->views; frame < (index + 1) * o->views; frame++) {
        if (!frames_read(o->frames.items[frame], job->frame, err))
            return false;
        frames_feed_lowered(o->lowered, job->runner, job->frame);
        for (int i = 0; i < graph->node_count; i++)
            observe_node(o, job, &graph->nodes[i], frame);
    }
    return true;
}

static bool add_picture(void *context, int worker, size_t index, struct error *err)
{
    (void)err;
    const struct observer *o = context;
    const struct picture_job *job = &o->jobs[worker];
    struct profile *profile = o->profile;
    for (size_t i = 0; i < profile->channel_count; i++) {
        struct channel_stats *channel = &profile->channels[i];
        const struct plane *plane = &job->planes[i];
        sums_add(&channel->before, plane->before.sums);
        sums_add(&channel->after, plane->after.sums);
        if (channel->sampled && index < profile->sampled_pictures)
            channel->sampled[index] = plane->before.sums;
        channel->seen =
            interval_union(profile->pictures ? channel->seen : NO_INTERVAL, plane->after.extremes);
        for (enum side side = 0; side < SIDE_COUNT; side++) {
            float *kept = channel->extremes[side],
                  value = (float)(side == SIDE_HIGH ? plane->before.extremes.high
                                                    : -plane->before.extremes.low);
            if (profile->pictures == 0)
                kept[0] = kept[1] = -INFINITY;
            if (side == SIDE_HIGH && value > kept[0])
                channel->highest = plane->before.sums;
            kept[1] = MAX(kept[1], MIN(kept[0], value));
            kept[0] = MAX(kept[0], value);
        }
    }
    profile->pictures++;
    profile->frames += o->views;
    import_progress_report(o->progress, "pictures calibrated on", index + 1,
                           o->frames.count / o->views);
    return true;
}

static bool summarise(struct profile *profile, const struct node *node, int tensor,
                      struct error *err)
{
    struct channel_stats *channels = profile->tensors[tensor].channels;
    double count = profile_values(profile, tensor);
    for (int c = 0; channels && c < profile->graph->tensors[tensor].shape.c; c++) {
        struct channel_stats *channel = &channels[c];
        if (!(channel->before.squares < 1e30))
            return fail(err, ERR_INVALID_MODEL,
                        "the float model overflows at layer %s; see that --mean and --scale are "
                        "those of its training",
                        node->name);
        channel->mean = (float)(channel->after.values / count);
        channel->variance = (float)sums_variance(channel->after, count);
        channel->gain = 1;
    }
    return true;
}

static bool make_room_for_samples(struct pool *pool, const struct profile *profile,
                                  struct error *err)
{
    const struct graph *graph = profile->graph;
    for (const struct node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
        size_t count = node->biases.count, each = profile->sampled_pictures;
        struct sums *all = POOL_NEW(pool, struct sums, (uint64_t)count * each, err);
        if (!all)
            return false;
        for (size_t c = 0; c < count; c++)
            output_channels(profile, node)[c].sampled = all + c * each;
    }
    return true;
}

bool observe_pictures(struct pool *kept, struct profile *profile, const struct lowered *lowered,
                      const struct picture_plan *plan, struct import_progress progress,
                      struct error *err)
{
    struct pool pool = {0};
    struct observer o = {profile, lowered, plan->fitted, plan->views, progress};
    profile->sampled_pictures = plan->sampled / o.views;
    int workers = 1;
    bool ok = make_room_for_samples(kept, profile, err) &&
              refit_prepare(kept, profile, plan->sampled, err);
    for (int i = 0; ok && i < workers; i++) {
        struct picture_job *job = &o.jobs[i];
        ok = (job->runner = float_runner_create(profile->graph, FLOAT_KEEP_OUTPUTS, err)) &&
             (job->frame = pool_alloc(&pool, net_frame_bytes(&lowered->net), 1, err)) &&
             (job->planes = POOL_NEW(&pool, struct plane, profile->channel_count, err));
        if (ok && i == 0)
            workers = parallel_workers((uint64_t)float_runner_bytes(job->runner) + pool.size);
    }
    ok = ok && parallel_run_in_order(workers, o.frames.count / o.views, observe_picture,
                                     add_picture, &o, err);
    for (int i = 0; i < workers; i++)
        float_runner_destroy(o.jobs[i].runner);
    pool_free(&pool);
    const struct graph *graph = profile->graph;
    for (const struct node *node = graph->nodes; node < graph->nodes + graph->node_count; node++)
        for (int i = 0; ok && i < node->output_count; i++)
            ok = summarise(profile, node, node->outputs[i], err);
    return ok;
}
