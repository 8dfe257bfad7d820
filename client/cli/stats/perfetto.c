/* A track for each core, a slice for each run, and arrows that follow a frame between cores. */
#include <inttypes.h>

#include "client/cli/stats/views.h"

static json_t *name_event(const char *what, int process, int track, json_t *name)
{
    return json_pack("{ss ss si si s{so}}", "ph", "M", "name", what, "pid", process, "tid", track,
                     "args", "name", name);
}

/* Perfetto takes thread 0 for the kernel's idle task, and wants no number used twice. */
static int track_of(int process, int core_id)
{
    return process * 1000 + 1 + core_id % 999;
}

static json_t *span_event(int process, const struct tidld_span *span, int group_count)
{
    json_t *event =
        json_pack("{ss so ss si si sf sf s{sI si}}", "ph", "X", "name",
                  json_sprintf("frame %" PRId64, span->frame), "cat", span->core, "pid", process,
                  "tid", track_of(process, span->core_id), "ts", span->start_us, "dur",
                  span->run_us, "args", "frame", (json_int_t)span->frame, "group", span->group);
    if (group_count > 1) {
        json_put(&event, "bind_id",
                 json_sprintf("0x%x%012" PRIx64, (unsigned)process, (uint64_t)span->frame));
        json_put(&event, "flow_in", json_boolean(span->group > 1));
        json_put(&event, "flow_out", json_boolean(span->group < group_count));
    }
    return event;
}

void stats_add_trace_events(json_t **events, int process, const char *url,
                            const struct tidld_stats *stats)
{
    json_append(events, name_event("process_name", process, process, json_of_text(url)));
    for (size_t i = 0; i < stats->core_count; i++) {
        const struct tidld_core_stats *core = stats->cores[i];
        json_append(events, name_event("thread_name", process, track_of(process, core->id),
                                       json_sprintf("core %d (%s)", core->id, core->kind)));
    }
    for (size_t i = 0; i < stats->span_count; i++)
        json_append(events, span_event(process, stats->timeline[i], (int)stats->group_count));
}
