/* Pictures are added in their own order, so that the result does not depend on the cores. */
#include "client/import/quantise/observe.h"

#include <math.h>
#include <string.h>

#include "client/import/parallel.h"

enum { LANES = 4, RUN = 1024 /* values that are summed in float */ };

/* One channel in one picture. */
struct plane {
    struct sums before, after;
    uint64_t nonzero;
    float extremes[SIDE_COUNT];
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

struct lane_sums {
    float values[LANES], squares[LANES], highs[LANES], lows[LANES];
    int32_t nonzero[LANES];
};

/* Each lane has sums of its own, which lets the compiler use vectors without reordering them. */
static inline void add_to_lanes(struct lane_sums *lanes, const float *values, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        lanes->values[i] += values[i];
        lanes->squares[i] += values[i] * values[i];
        lanes->highs[i] = MAX(lanes->highs[i], values[i]);
        lanes->lows[i] = MIN(lanes->lows[i], values[i]);
        lanes->nonzero[i] += values[i] != 0;
    }
}

/* Fills `after`, `nonzero` and `extremes`. */
static struct plane measure(const float *values, size_t count)
{
    struct plane plane = {.extremes = {values[0], -values[0]}};
    for (size_t start = 0; start < count; start += RUN) {
        float first = values[start];
        struct lane_sums lanes = {.highs = {first, first, first, first},
                                  .lows = {first, first, first, first}};
        size_t at = start, end = MIN(start + RUN, count);
        for (; at + LANES <= end; at += LANES)
            add_to_lanes(&lanes, values + at, LANES);
        struct lane_sums all = lanes;
        add_to_lanes(&all, values + at, end - at);
        for (size_t i = 0; i < LANES; i++) {
            plane.after.values += all.values[i];
            plane.after.squares += all.squares[i];
            plane.nonzero += (uint64_t)all.nonzero[i];
            plane.extremes[SIDE_HIGH] = MAX(plane.extremes[SIDE_HIGH], all.highs[i]);
            plane.extremes[SIDE_LOW] = MAX(plane.extremes[SIDE_LOW], -all.lows[i]);
        }
    }
    return plane;
}

static void add_sums(struct sums *to, struct sums more)
{
    to->values += more.values;
    to->squares += more.squares;
}

static void observe_tensor(const struct node *node, struct shape shape, float *values,
                           struct plane *planes)
{
    size_t area = shape_area(shape);
    for (size_t c = 0; c < (size_t)shape.c; c++, values += area) {
        struct plane *plane = &planes[c], seen = measure(values, area);
        add_sums(&plane->before, seen.after);
        for (enum side side = 0; side < SIDE_COUNT; side++)
            plane->extremes[side] = MAX(plane->extremes[side], seen.extremes[side]);
        if (node->activation != ACT_NONE) {
            struct node one = {.activation = node->activation,
                               .slopes = {node->slopes.data ? node->slopes.data + c : NULL}};
            float_activate(&one, (struct shape){1, shape.h, shape.w}, values);
            seen = measure(values, area);
        }
        add_sums(&plane->after, seen.after);
        plane->nonzero += seen.nonzero;
    }
}

static void observe_node(const struct observer *o, const struct picture_job *job,
                         const struct node *node)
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
        job->planes[i] = (struct plane){.extremes = {-INFINITY, -INFINITY}};
    for (size_t frame = index * o->views; frame < (index + 1) * o->views; frame++) {
        if (!frames_read(o->frames.items[frame], job->frame, err))
            return false;
        frames_feed_lowered(o->lowered, job->runner, job->frame);
        for (int i = 0; i < graph->node_count; i++)
            observe_node(o, job, &graph->nodes[i]);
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
        add_sums(&channel->before, plane->before);
        add_sums(&channel->after, plane->after);
        channel->nonzero += plane->nonzero;
        for (enum side side = 0; side < SIDE_COUNT; side++) {
            float *kept = channel->extremes[side], value = plane->extremes[side];
            if (profile->pictures == 0)
                kept[0] = kept[1] = -INFINITY;
            if (side == SIDE_HIGH && value > kept[0])
                channel->highest = plane->before;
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

bool profile_observe(struct profile *profile, const struct lowered *lowered,
                     struct frame_choices frames, struct import_progress progress,
                     struct error *err)
{
    struct pool pool = {0};
    struct observer o = {profile, lowered, frames, 1, progress};
    while (o.views < frames.count && frames.items[o.views].index == frames.items[0].index)
        o.views++;
    int workers = 1;
    bool ok = true;
    for (int i = 0; ok && i < workers; i++) {
        struct picture_job *job = &o.jobs[i];
        ok = (job->runner = float_runner_create(profile->graph, FLOAT_KEEP_OUTPUTS, err)) &&
             (job->frame = pool_alloc(&pool, net_frame_bytes(&lowered->net), 1, err)) &&
             (job->planes = POOL_NEW(&pool, struct plane, profile->channel_count, err));
        if (ok && i == 0)
            workers = parallel_workers((uint64_t)float_runner_bytes(job->runner) + pool.size);
    }
    ok = ok && parallel_run_in_order(workers, frames.count / o.views, observe_picture, add_picture,
                                     &o, err);
    for (int i = 0; i < workers; i++)
        float_runner_destroy(o.jobs[i].runner);
    pool_free(&pool);
    return ok;
}
