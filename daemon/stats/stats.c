#include "daemon/stats/stats.h"

#include <math.h>
#include <pthread.h>
#include <string.h>

#include "base/clock.h"
#include "daemon/stats/cameras.h"

/* Saturation is counted on the first few frames, and then at intervals that keep it cheap. */
enum { EAGER_SAMPLES = 16 };
static const uint64_t SAMPLE_INTERVAL_PER_LAYER_NS = 2 * NS_PER_MS;

struct lifetime {
    uint64_t runs, ns;
};

/* In each record a reset clears `recent`. */
struct layer_record {
    int index;
    struct layer_work work;
    int32_t q;
    struct lifetime lifetime;
    struct {
        struct histogram time;
        uint64_t saturated, sampled;
    } recent;
};

struct run_times {
    struct histogram time, queue;
    uint64_t busy_ns;
};

struct group_totals {
    struct layer_record **layers;
    int layer_count;
    struct lifetime lifetime;
    uint64_t next_sample_ns;
    struct run_times recent;
};

struct stats {
    const struct net *net;
    const struct placement *placement;
    pthread_mutex_t lock;
    struct layer_record *layers;
    struct group_totals *groups;
    struct run_times *cores;
    int layer_count, core_count;
    struct frame_totals lifetime_frames;
    struct coarse_histogram lifetime_queue, lifetime_total;
    uint64_t lifetime_step_ns[HOST_STEP_COUNT];
    struct camera_table cameras;
    uint64_t since_ns;
    struct {
        struct frame_totals frames;
        struct histogram queue, run, total;
        struct run_times steps[HOST_STEP_COUNT];
        uint64_t winners, saturated_winners;
        uint64_t events;
    } recent;
    struct timeline_event events[TIMELINE_EVENTS];
};

const char *frame_status_name(enum frame_status status)
{
    static const char *const names[FRAME_STATUS_COUNT] = {"done",    "failed",   "refused",
                                                          "expired", "replaced", "cancelled"};
    return names[status];
}

static bool list_layers(struct pool *pool, struct stats *stats, struct error *err)
{
    const struct placement *placement = stats->placement;
    struct layer_record **lists =
        POOL_NEW(pool, struct layer_record *, stats->net->layer_count, err);
    if (!lists)
        return false;
    struct layer_set all = net_all_layers(stats->net);
    FOR_EACH_LAYER (index, &all) {
        struct layer_record *layer = &stats->layers[stats->layer_count++];
        layer->index = index;
        layer->work = layer_work(stats->net, &stats->net->layers[index]);
    }
    for (int index = 0; index < placement->group_count; index++) {
        struct group_totals *group = &stats->groups[index];
        group->layers = lists;
        for (int i = 0; i < stats->layer_count; i++) {
            if (placement->group_of[stats->layers[i].index] == index)
                group->layers[group->layer_count++] = &stats->layers[i];
        }
        lists += group->layer_count;
    }
    return true;
}

struct stats *stats_create(struct pool *pool, const struct net *net,
                           const struct placement *placement, int core_count, struct error *err)
{
    struct stats *stats = POOL_NEW(pool, struct stats, 1, err);
    if (!stats)
        return NULL;
    stats->net = net;
    stats->placement = placement;
    stats->core_count = core_count;
    stats->since_ns = clock_ns();
    stats->layers = POOL_NEW(pool, struct layer_record, net->layer_count, err);
    stats->groups = POOL_NEW(pool, struct group_totals, placement->group_count, err);
    stats->cores = POOL_NEW(pool, struct run_times, core_count, err);
    if (!stats->layers || !stats->groups || !stats->cores || !list_layers(pool, stats, err))
        return NULL;
    pthread_mutex_init(&stats->lock, NULL);
    return stats;
}

void stats_destroy(struct stats *stats)
{
    camera_table_free(&stats->cameras);
    pthread_mutex_destroy(&stats->lock);
}

bool stats_sample_is_due(struct stats *stats, int index, uint64_t now_ns)
{
    struct group_totals *group = &stats->groups[index];
    pthread_mutex_lock(&stats->lock);
    bool due = group->recent.time.count < EAGER_SAMPLES || now_ns >= group->next_sample_ns;
    if (due)
        group->next_sample_ns =
            now_ns + (unsigned)group->layer_count * SAMPLE_INTERVAL_PER_LAYER_NS;
    pthread_mutex_unlock(&stats->lock);
    return due;
}

static void add_to_lifetime(struct lifetime *lifetime, uint64_t ns)
{
    lifetime->runs++;
    lifetime->ns += ns;
}

static void add_run(struct run_times *times, const struct group_record *record, uint64_t busy_ns)
{
    histogram_add(&times->time, record->run_ns);
    histogram_add(&times->queue, record->queue_ns);
    times->busy_ns += busy_ns;
}

static void record_layer(const struct net *net, struct layer_record *layer,
                         const struct group_record *record)
{
    int32_t q = record->tensors[net->layers[layer->index].outputs[0]].q;
    layer->q = MAX(q, 0);
    if (!record->samples)
        return;
    const struct layer_sample *sample = &record->samples[layer->index];
    histogram_add(&layer->recent.time, sample->ticks);
    add_to_lifetime(&layer->lifetime, sample->ticks);
    if (record->counted_saturation) {
        layer->recent.saturated += MIN(sample->saturated, sample->sampled);
        layer->recent.sampled += sample->sampled;
    }
}

void stats_record_group(struct stats *stats, const struct group_record *record)
{
    struct group_totals *group = &stats->groups[record->group];
    uint64_t end_ns = record->start_ns + record->busy_ns;
    pthread_mutex_lock(&stats->lock);
    /* Of a run that a reset fell into, only the part after it is time spent busy since. */
    uint64_t busy_ns = end_ns - CLAMP(stats->since_ns, record->start_ns, end_ns);
    add_run(&group->recent, record, busy_ns);
    add_run(&stats->cores[record->core], record, busy_ns);
    add_to_lifetime(&group->lifetime, record->run_ns);
    for (int i = 0; i < group->layer_count; i++)
        record_layer(stats->net, group->layers[i], record);
    stats->events[stats->recent.events++ % TIMELINE_EVENTS] = (struct timeline_event){
        record->frame, record->start_ns, end_ns, (int16_t)record->group, (int16_t)record->core};
    pthread_mutex_unlock(&stats->lock);
}

static void count_frame(struct frame_totals *totals, const struct frame_record *record)
{
    totals->ends[record->status]++;
    totals->retries += (unsigned)record->retries;
}

void stats_record_frame(struct stats *stats, const struct frame_record *record)
{
    pthread_mutex_lock(&stats->lock);
    count_frame(&stats->recent.frames, record);
    count_frame(&stats->lifetime_frames, record);
    if (record->status == FRAME_DONE) {
        histogram_add(&stats->recent.queue, record->queue_ns);
        histogram_add(&stats->recent.run, record->run_ns);
        histogram_add(&stats->recent.total, record->total_ns - record->decode_ns);
        coarse_histogram_add(&stats->lifetime_queue, record->queue_ns);
        coarse_histogram_add(&stats->lifetime_total, record->total_ns - record->decode_ns);
    }
    if (record->camera)
        camera_table_record(&stats->cameras, record, clock_ns());
    pthread_mutex_unlock(&stats->lock);
}

void stats_record_step(struct stats *stats, enum host_step step, uint64_t queue_ns, uint64_t run_ns)
{
    pthread_mutex_lock(&stats->lock);
    histogram_add(&stats->recent.steps[step].queue, queue_ns);
    histogram_add(&stats->recent.steps[step].time, run_ns);
    stats->lifetime_step_ns[step] += run_ns;
    pthread_mutex_unlock(&stats->lock);
}

void stats_record_winner(struct stats *stats, bool saturated)
{
    pthread_mutex_lock(&stats->lock);
    stats->recent.winners++;
    stats->recent.saturated_winners += saturated;
    pthread_mutex_unlock(&stats->lock);
}

static struct layer_stats summarise_layer(const struct placement *placement,
                                          const struct layer_record *layer)
{
    int group = placement->group_of[layer->index];
    uint64_t sampled = layer->recent.sampled;
    return (struct layer_stats){
        .index = layer->index,
        .group = group,
        .core = placement->groups[group].kind,
        .work = layer->work,
        .q = layer->q,
        .has_saturation = sampled > 0,
        .saturated = sampled ? (double)layer->recent.saturated / (double)sampled : 0,
        .time = histogram_summary(&layer->recent.time),
        .estimated_board_us = us_of_ns(placement->layer_estimated_ns[layer->index]),
        .lifetime_runs = layer->lifetime.runs,
        .lifetime_ns = layer->lifetime.ns,
    };
}

static struct group_stats summarise_group(const struct placed_group *placed,
                                          const struct group_totals *group)
{
    struct group_stats summary = {
        .core = placed->kind,
        .time = histogram_summary(&group->recent.time),
        .queue = histogram_summary(&group->recent.queue),
        .estimated_board_us = us_of_ns(placed->estimated_ns),
        .lifetime_runs = group->lifetime.runs,
        .lifetime_ns = group->lifetime.ns,
    };
    for (int i = 0; i < group->layer_count; i++) {
        summary.macs += group->layers[i]->work.macs;
        summary.nonzero_macs += group->layers[i]->work.nonzero_macs;
    }
    return summary;
}

static struct core_stats summarise_core(const struct run_times *core, uint64_t elapsed_ns)
{
    return (struct core_stats){
        .runs = core->time.count,
        .busy_us = us_of_ns(core->busy_ns),
        .utilisation = (double)MIN(core->busy_ns, elapsed_ns) / (double)MAX(elapsed_ns, 1),
        .time = histogram_summary(&core->time),
        .queue = histogram_summary(&core->queue),
    };
}

static void summarise(const struct stats *stats, uint64_t now_ns, struct stats_snapshot *snapshot)
{
    snapshot->elapsed_us = us_of_ns(now_ns - stats->since_ns);
    snapshot->frames = stats->recent.frames;
    snapshot->queue = histogram_summary(&stats->recent.queue);
    snapshot->run = histogram_summary(&stats->recent.run);
    snapshot->total = histogram_summary(&stats->recent.total);
    snapshot->lifetime_frames = stats->lifetime_frames;
    snapshot->lifetime_queue = stats->lifetime_queue;
    snapshot->lifetime_total = stats->lifetime_total;
    snapshot->camera_count = camera_table_summarise(&stats->cameras, now_ns, snapshot->cameras);
    uint64_t winners = stats->recent.winners;
    snapshot->winner_saturated =
        winners ? (double)stats->recent.saturated_winners / (double)winners : NAN;
    for (int i = 0; i < HOST_STEP_COUNT; i++)
        snapshot->steps[i] = (struct step_stats){histogram_summary(&stats->recent.steps[i].time),
                                                 histogram_summary(&stats->recent.steps[i].queue),
                                                 stats->lifetime_step_ns[i]};
    for (int i = 0; i < snapshot->layer_count; i++)
        snapshot->layers[i] = summarise_layer(stats->placement, &stats->layers[i]);
    for (int i = 0; i < snapshot->group_count; i++)
        snapshot->groups[i] = summarise_group(&stats->placement->groups[i], &stats->groups[i]);
    for (int i = 0; i < snapshot->core_count; i++)
        snapshot->cores[i] = summarise_core(&stats->cores[i], now_ns - stats->since_ns);
}

static void start_again(struct stats *stats, uint64_t now_ns)
{
    stats->since_ns = now_ns;
    camera_table_reset(&stats->cameras, now_ns);
    memset(&stats->recent, 0, sizeof stats->recent);
    for (int i = 0; i < stats->layer_count; i++)
        memset(&stats->layers[i].recent, 0, sizeof stats->layers[i].recent);
    for (int i = 0; i < stats->placement->group_count; i++)
        stats->groups[i].recent = (struct run_times){0};
    for (int i = 0; i < stats->core_count; i++)
        stats->cores[i] = (struct run_times){0};
}

struct stats_snapshot *stats_snapshot(struct pool *pool, struct stats *stats, bool reset,
                                      struct error *err)
{
    struct stats_snapshot *snapshot = POOL_NEW(pool, struct stats_snapshot, 1, err);
    if (!snapshot)
        return NULL;
    snapshot->layer_count = stats->layer_count;
    snapshot->group_count = stats->placement->group_count;
    snapshot->core_count = stats->core_count;
    snapshot->layers = POOL_NEW(pool, struct layer_stats, snapshot->layer_count, err);
    snapshot->groups = POOL_NEW(pool, struct group_stats, snapshot->group_count, err);
    snapshot->cores = POOL_NEW(pool, struct core_stats, snapshot->core_count, err);
    snapshot->cameras = POOL_NEW(pool, struct camera_stats, STATS_MAX_CAMERAS, err);
    if (!snapshot->cameras || !snapshot->layers || !snapshot->groups || !snapshot->cores)
        return NULL;
    pthread_mutex_lock(&stats->lock);
    uint64_t now_ns = clock_ns();
    summarise(stats, now_ns, snapshot);
    if (reset)
        start_again(stats, now_ns);
    pthread_mutex_unlock(&stats->lock);
    return snapshot;
}

bool stats_timeline(struct pool *pool, struct stats *stats, struct timeline *timeline,
                    struct error *err)
{
    timeline->events = POOL_NEW(pool, struct timeline_event, TIMELINE_EVENTS, err);
    if (!timeline->events)
        return false;
    pthread_mutex_lock(&stats->lock);
    timeline->count = (int)MIN(stats->recent.events, TIMELINE_EVENTS);
    uint64_t oldest = stats->recent.events - (unsigned)timeline->count;
    for (int i = 0; i < timeline->count; i++)
        timeline->events[i] = stats->events[(oldest + (unsigned)i) % TIMELINE_EVENTS];
    pthread_mutex_unlock(&stats->lock);
    return true;
}
