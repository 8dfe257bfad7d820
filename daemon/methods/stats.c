/* The stats method. */
#include <math.h>

#include "base/clock.h"
#include "daemon/methods/arguments.h"
#include "daemon/methods/methods.h"

static void write_time(const char *key, struct time_summary time, struct writer *out)
{
    write_map(out, key);
    write_real(out, "mean", time.count ? time.mean : NAN);
    write_real(out, "p50", time.count ? time.p50 : NAN);
    write_real(out, "p99", time.count ? time.p99 : NAN);
    write_real(out, "max", time.count ? time.max : NAN);
    write_end(out);
}

static void write_frames(const struct stats_snapshot *stats, struct writer *out)
{
    write_real(out, "elapsed_us", stats->elapsed_us);
    write_int(out, "frames", (int64_t)stats->frames.outcomes[FRAME_DONE]);
    write_map(out, "dropped");
    for (int outcome = FRAME_DONE + 1; outcome < FRAME_OUTCOME_COUNT; outcome++)
        write_int(out, frame_outcome_name(outcome), (int64_t)stats->frames.outcomes[outcome]);
    write_end(out);
    write_int(out, "retries", (int64_t)stats->frames.retries);
    write_time("queue_us", stats->queue, out);
    write_time("run_us", stats->run, out);
    write_time("total_us", stats->total, out);
}

static void write_layers(const struct instance *instance, const struct stats_snapshot *stats,
                         struct writer *out)
{
    write_array(out, "layers");
    for (int i = 0; i < stats->layer_count; i++) {
        const struct layer_stats *layer = &stats->layers[i];
        write_map(out, NULL);
        instance_describe_layer(instance, layer->index, out);
        write_int_or_nil(out, "q", layer->q);
        write_real(out, "saturated", layer->has_saturation ? layer->saturated : NAN);
        if (layer->time.count == 0 && stats->groups[layer->group].time.count > 0)
            write_nil(out, "time_us"); /* its group ran, so the backend cannot time layers */
        else
            write_time("time_us", layer->time, out);
        write_end(out);
    }
    write_end(out);
}

static void write_group_ranges(const struct placement *placement, int group, struct writer *out)
{
    int first = NET_MAX_LAYERS, last = 0;
    write_array(out, "ranges");
    for (int i = 0; i < placement->range_count; i++) {
        const struct layer_range *range = &placement->ranges[i];
        if (range->group != group + 1)
            continue;
        first = MIN(first, range->first);
        last = MAX(last, range->last);
        write_map(out, NULL);
        write_int(out, "first", range->first);
        write_int(out, "last", range->last);
        write_end(out);
    }
    write_end(out);
    write_int(out, "first", first);
    write_int(out, "last", last);
}

static void write_groups(const struct placement *placement, const struct stats_snapshot *stats,
                         struct writer *out)
{
    write_array(out, "groups");
    for (int i = 0; i < stats->group_count; i++) {
        const struct group_stats *group = &stats->groups[i];
        write_map(out, NULL);
        write_int(out, "group", i + 1);
        write_text(out, "core", core_kind_name(group->core));
        write_group_ranges(placement, i, out);
        write_int(out, "runs", (int64_t)group->time.count);
        write_int(out, "macs", (int64_t)group->macs);
        write_int(out, "nonzero_macs", (int64_t)group->nonzero_macs);
        write_time("time_us", group->time, out);
        write_time("queue_us", group->queue, out);
        write_real(out, "estimated_board_us", group->estimated_board_us);
        write_end(out);
    }
    write_end(out);
}

static void write_cores(struct scheduler *scheduler, const struct stats_snapshot *stats,
                        struct writer *out)
{
    write_array(out, "cores");
    for (int id = 0; id < stats->core_count; id++) {
        const struct core_stats *core = &stats->cores[id];
        struct core_report report = scheduler_core_report(scheduler, id);
        write_map(out, NULL);
        write_int(out, "id", id);
        write_text(out, "kind", core_kind_name(report.kind));
        write_text(out, "state", core_state_name(report.status.state));
        write_int(out, "runs", (int64_t)core->runs);
        write_real(out, "busy_us", core->busy_us);
        write_real(out, "utilisation", core->utilisation);
        write_time("time_us", core->time, out);
        write_time("queue_us", core->queue, out);
        write_end(out);
    }
    write_end(out);
}

static bool write_timeline(struct call *call, struct stats *stats)
{
    struct timeline timeline;
    if (!stats_timeline(&call->pool, stats, &timeline, &call->error))
        return false;
    struct writer *out = &call->result;
    write_array(out, "timeline");
    for (int i = 0; i < timeline.count; i++) {
        const struct timeline_event *event = &timeline.events[i];
        write_map(out, NULL);
        write_int(out, "frame", (int64_t)event->frame);
        write_int(out, "group", event->group + 1);
        write_text(out, "core",
                   core_kind_name(call->instance->placement->groups[event->group].kind));
        write_int(out, "core_id", event->core);
        write_real(out, "start_us", us_of_ns(event->start_ns - call->service->started_ns));
        write_real(out, "run_us", us_of_ns(event->end_ns - event->start_ns));
        write_end(out);
    }
    write_end(out);
    return true;
}

static bool write_stats(struct call *call)
{
    const struct instance *instance = call->instance;
    const struct service_options *options = &call->service->options;
    struct stats *stats = pipeline_stats(instance->pipeline);
    bool reset = false, timeline = false;
    if (!optional_bool(call, "reset", &reset) || !optional_bool(call, "timeline", &timeline) ||
        (timeline && !write_timeline(call, stats)))
        return false;
    const struct stats_snapshot *snapshot = stats_snapshot(&call->pool, stats, reset, &call->error);
    if (!snapshot)
        return false;

    struct writer *out = &call->result;
    write_text(out, "model", instance->version->name);
    write_int(out, "version", instance->version->number);
    write_bool(out, "simulated", options->backend->capabilities.simulated);
    write_frames(snapshot, out);
    write_layers(instance, snapshot, out);
    write_groups(instance->placement, snapshot, out);
    write_cores(options->scheduler, snapshot, out);
    return true;
}

static void answer(struct call *call)
{
    call_finish(call, write_stats(call));
}

void method_stats(struct call *call)
{
    bool reset = false;
    if (!optional_bool(call, "reset", &reset) ||
        (reset && !call_require(call, ROLE_ADMIN, "resetting statistics")))
        call_finish(call, false);
    else
        with_instance(call, named_version(call, "model"), answer);
}
