/* The result of the stats method, as docs/protocol.md lists its fields. */
#include <math.h>

#include "base/clock.h"
#include "daemon/infer/result.h"
#include "daemon/methods/models.h"
#include "daemon/methods/stats.h"

static void encode_time(const char *key, struct time_summary time, struct encoder *out)
{
    encode_map(out, key);
    encode_real(out, "mean", time.count ? time.mean : NAN);
    encode_real(out, "p50", time.count ? time.p50 : NAN);
    encode_real(out, "p99", time.count ? time.p99 : NAN);
    encode_real(out, "max", time.count ? time.max : NAN);
    encode_end(out);
}

static void encode_counts(const struct frame_totals *frames, struct encoder *out)
{
    encode_int(out, "frames", (int64_t)frames->ends[FRAME_DONE]);
    encode_map(out, "dropped");
    for (int end = FRAME_DONE + 1; end < FRAME_STATUS_COUNT; end++)
        encode_int(out, frame_status_name(end), (int64_t)frames->ends[end]);
    encode_end(out);
}

static void encode_step(const char *key, const struct step_stats *step, struct encoder *out)
{
    encode_map(out, key);
    encode_int(out, "runs", (int64_t)step->time.count);
    encode_time("time_us", step->time, out);
    encode_time("queue_us", step->queue, out);
    encode_end(out);
}

static void encode_cameras(const struct stats_snapshot *stats, struct encoder *out)
{
    encode_array(out, "cameras");
    for (int i = 0; i < stats->camera_count; i++) {
        const struct camera_stats *camera = &stats->cameras[i];
        encode_map(out, NULL);
        encode_text(out, "name", camera->name);
        encode_int(out, "priority", camera->priority);
        encode_counts(&camera->frames, out);
        encode_real(out, "fps", camera->fps);
        encode_time("total_us", camera->total, out);
        encode_end(out);
    }
    encode_end(out);
}

static double worst_saturation(const struct stats_snapshot *stats)
{
    double worst = NAN;
    for (int i = 0; i < stats->layer_count; i++)
        if (stats->layers[i].has_saturation)
            worst = fmax(worst, stats->layers[i].saturated);
    return worst;
}

static void encode_shadow(const struct stats_result *result, struct encoder *out)
{
    if (!result->shadow) {
        encode_nil(out, "shadow");
        return;
    }
    const struct shadow_totals *totals = &result->shadow->shadow_totals;
    double frames = totals->frames ? (double)totals->frames : NAN;
    encode_map(out, "shadow");
    encode_int(out, "version", result->shadow->number);
    encode_int(out, "active", result->active->number);
    encode_real(out, "share", result->shadow_share);
    encode_int(out, "frames", (int64_t)totals->frames);
    encode_int(out, "failed", (int64_t)totals->failed);
    encode_real(out, "agreement", shadow_agreement(totals));
    encode_real(out, "run_us", us_of_ns(totals->run_ns) / frames);
    encode_real(out, "active_run_us", us_of_ns(totals->active_run_ns) / frames);
    encode_real(out, "saturated", worst_saturation(result->shadow->snapshot));
    encode_real(out, "active_saturated", worst_saturation(result->active->snapshot));
    encode_end(out);
}

static void encode_frames(const struct stats_snapshot *stats, struct encoder *out)
{
    encode_real(out, "elapsed_us", stats->elapsed_us);
    encode_counts(&stats->frames, out);
    encode_int(out, "retries", (int64_t)stats->frames.retries);
    encode_time("queue_us", stats->queue, out);
    encode_time("run_us", stats->run, out);
    encode_time("total_us", stats->total, out);
}

static void encode_layers(const struct instance *instance, const struct stats_snapshot *stats,
                          struct encoder *out)
{
    encode_array(out, "layers");
    for (int i = 0; i < stats->layer_count; i++) {
        const struct layer_stats *layer = &stats->layers[i];
        encode_map(out, NULL);
        model_encode_layer(&instance->version->description->layers[i], out);
        encode_int_or_nil(out, "q", layer->q);
        encode_real(out, "saturated", layer->has_saturation ? layer->saturated : NAN);
        if (layer->time.count == 0 && stats->groups[layer->group].time.count > 0)
            encode_nil(out, "time_us"); /* its group ran, so the backend cannot time layers */
        else
            encode_time("time_us", layer->time, out);
        encode_end(out);
    }
    encode_end(out);
}

static void encode_group_ranges(const struct placement *placement, int group, struct encoder *out)
{
    int first = NET_MAX_LAYERS, last = 0;
    encode_array(out, "ranges");
    for (int i = 0; i < placement->range_count; i++) {
        const struct layer_range *range = &placement->ranges[i];
        if (range->group != group + 1)
            continue;
        first = MIN(first, range->first);
        last = MAX(last, range->last);
        encode_map(out, NULL);
        encode_int(out, "first", range->first);
        encode_int(out, "last", range->last);
        encode_end(out);
    }
    encode_end(out);
    encode_int(out, "first", first);
    encode_int(out, "last", last);
}

static void encode_groups(const struct placement *placement, const struct stats_snapshot *stats,
                          struct encoder *out)
{
    encode_array(out, "groups");
    for (int i = 0; i < stats->group_count; i++) {
        const struct group_stats *group = &stats->groups[i];
        encode_map(out, NULL);
        encode_int(out, "group", i + 1);
        encode_text(out, "core", core_kind_name(group->core));
        encode_group_ranges(placement, i, out);
        encode_int(out, "runs", (int64_t)group->time.count);
        encode_int(out, "macs", (int64_t)group->macs);
        encode_int(out, "nonzero_macs", (int64_t)group->nonzero_macs);
        encode_time("time_us", group->time, out);
        encode_time("queue_us", group->queue, out);
        encode_real(out, "estimated_board_us", group->estimated_board_us);
        encode_end(out);
    }
    encode_end(out);
}

static void encode_cores(struct scheduler *scheduler, const struct stats_snapshot *stats,
                         struct encoder *out)
{
    encode_array(out, "cores");
    for (int id = 0; id < stats->core_count; id++) {
        const struct core_stats *core = &stats->cores[id];
        struct core_report report = scheduler_core_report(scheduler, id);
        encode_map(out, NULL);
        encode_int(out, "id", id);
        encode_text(out, "kind", core_kind_name(report.kind));
        encode_text(out, "state", core_state_name(report.status.state));
        encode_int(out, "runs", (int64_t)core->runs);
        encode_real(out, "busy_us", core->busy_us);
        encode_real(out, "utilisation", core->utilisation);
        encode_time("time_us", core->time, out);
        encode_time("queue_us", core->queue, out);
        encode_end(out);
    }
    encode_end(out);
}

static void encode_timeline(const struct stats_result *result, struct encoder *out)
{
    struct timeline timeline = result->timeline;
    encode_array(out, "timeline");
    for (int i = 0; i < timeline.count; i++) {
        const struct timeline_event *event = &timeline.events[i];
        encode_map(out, NULL);
        encode_int(out, "frame", (int64_t)event->frame);
        encode_int(out, "group", event->group + 1);
        encode_text(
            out, "core",
            core_kind_name(result->versions->instance->placement->groups[event->group].kind));
        encode_int(out, "core_id", event->core);
        encode_real(out, "start_us",
                    us_of_ns(event->start_ns - result->daemon.service->started_ns));
        encode_real(out, "run_us", us_of_ns(event->end_ns - event->start_ns));
        encode_end(out);
    }
    encode_end(out);
}

void stats_encode(const void *data, struct encoder *out)
{
    const struct stats_result *result = data;
    const struct service_options *options = &result->daemon.service->options;
    const struct instance *instance = result->versions->instance;
    const struct stats_snapshot *snapshot = result->versions->snapshot;
    encode_text(out, "model", instance->version->name);
    result_encode_version(instance->version, out);
    encode_bool(out, "simulated", options->backend->capabilities.simulated);
    encode_frames(snapshot, out);
    encode_step("decode", &snapshot->steps[STEP_DECODE], out);
    struct step_stats tail = {snapshot->steps[STEP_TAIL].time, snapshot->steps[STEP_FINISH].queue};
    if (tail_exists(&instance->meta.tail))
        encode_step("tail", &tail, out);
    else
        encode_nil(out, "tail");
    encode_real(out, "winner_saturated", snapshot->winner_saturated);
    encode_cameras(snapshot, out);
    encode_shadow(result, out);
    encode_layers(instance, snapshot, out);
    encode_groups(instance->placement, snapshot, out);
    encode_cores(options->scheduler, snapshot, out);
    if (result->timeline.events)
        encode_timeline(result, out);
}
