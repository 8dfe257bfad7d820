/* /metrics, in Prometheus's text format. Counters are untouched by a reset of `stats`. */
#include <math.h>
#include <string.h>

#include "base/bytes.h"
#include "base/clock.h"
#include "base/text.h"
#include "daemon/http/routes/routes.h"
#include "daemon/methods/stats.h"

enum { LABEL_MAX_BYTES = 128, BYTES_PER_LAYER = 2048, BYTES_PER_VERSION = 16384 };

/* A series is `begin`, any `label`s and `end`, after its `family`. */
struct page {
    struct buffer *out;
    const struct service *service;
    const struct stats_result *result;
    const char *family;
    bool has_labels;
};

static void family(struct page *page, const char *name, const char *type, const char *help)
{
    page->family = name;
    buffer_printf(page->out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

static void begin(struct page *page, const char *suffix)
{
    buffer_printf(page->out, "%s%s", page->family, suffix);
    page->has_labels = false;
}

/* The value is printable UTF-8. A long one is cut between characters. */
static void label(struct page *page, const char *name, const char *value)
{
    buffer_printf(page->out, "%c%s=\"", page->has_labels ? ',' : '{', name);
    page->has_labels = true;
    size_t length = text_whole_length(bytes_of_text(value), LABEL_MAX_BYTES);
    for (size_t i = 0; i < length; i++) {
        buffer_append(page->out, "\\", value[i] == '"' || value[i] == '\\');
        buffer_append(page->out, &value[i], 1);
    }
    buffer_printf(page->out, "\"");
}

/* For text that a model's author chose. Its controls are spelled out, as in the log. */
static void printable_label(struct page *page, const char *name, const char *value)
{
    struct buffer printable = {0};
    text_append_printable(&printable, value);
    page->out->failed |= printable.failed;
    label(page, name, buffer_text(&printable));
    buffer_free(&printable);
}

static void number_label(struct page *page, const char *name, double value)
{
    char text[32];
    snprintf(text, sizeof text, "%.10g", value);
    label(page, name, isinf(value) ? "+Inf" : text);
}

static void end(struct page *page, double value)
{
    buffer_printf(page->out, "%s %.15g\n", page->has_labels ? "}" : "", value);
}

static double seconds(uint64_t ns)
{
    return (double)ns / NS_PER_S;
}

static void gauge(struct page *page, const char *name, const char *help, double value)
{
    family(page, name, "gauge", help);
    begin(page, "");
    end(page, value);
}

static void write_daemon(struct page *page)
{
    const struct service *service = page->service;
    struct backend *backend = service->options.backend;
    family(page, "tidld_build_info", "gauge", "The release, backend and kernels, as labels.");
    begin(page, "");
    label(page, "version", TIDLD_VERSION);
    label(page, "backend", backend->name);
    label(page, "isa", service->options.isa->name);
    end(page, 1);
    gauge(page, "tidld_simulated", "1 if times are the host's and not a board's.",
          backend->capabilities.simulated);
    gauge(page, "tidld_uptime_seconds", "Time since the start.",
          seconds(clock_ns() - service->started_ns));
    gauge(page, "tidld_connections", "Open RPC and HTTP connections.",
          page->result->daemon.connections);
    gauge(page, "tidld_memory_used_bytes", "Memory that counts against --max-memory.",
          (double)service->budget.used);
    gauge(page, "tidld_memory_limit_bytes", "The value of --max-memory.",
          (double)service->budget.limit);
    size_t resident = page->result->daemon.resident_bytes;
    if (resident > 0)
        gauge(page, "process_resident_memory_bytes", "Resident memory.", (double)resident);
    int decoders;
    gauge(page, "tidld_decoder_waiting_frames", "Pictures that wait to be decoded.",
          scheduler_decoder_report(service->options.scheduler, &decoders).waiting);
    gauge(page, "tidld_store_used_bytes", "The files of all versions.",
          (double)page->result->daemon.stored_bytes);
    gauge(page, "tidld_store_damaged", "Files and versions that were set aside as damaged.",
          service->store->disk.damaged);
}

static void write_calls(struct page *page)
{
    const struct method *const *methods = page->service->options.methods;
    family(page, "tidld_requests_total", "counter", "RPC and HTTP requests, by method and result.");
    for (int row = 0; row <= SERVICE_MAX_METHODS; row++) {
        for (int code = ERR_NONE; code < ERROR_CODE_COUNT; code++) {
            uint64_t count = page->result->calls.counts[row][code];
            if (count == 0)
                continue;
            begin(page, "");
            label(page, "method", methods[row] ? methods[row]->name : "unknown");
            label(page, "code", code == ERR_NONE ? "ok" : error_name(code));
            end(page, (double)count);
        }
    }
}

static void write_cores(struct page *page)
{
    static const char *const families[][3] = {
        {"tidld_core_up", "gauge", "1 if the core is ready."},
        {"tidld_core_waiting_frames", "gauge", "Frames that wait for a core of this kind."},
        {"tidld_core_busy_seconds_total", "counter", "Time for which the core was taken."},
        {"tidld_core_runs_total", "counter", "Layer groups that the core has run."},
        {"tidld_core_failures_total", "counter", "Runs that failed."},
        {"tidld_core_restarts_total", "counter", "Times that the core was restarted."},
    };
    struct scheduler *scheduler = page->service->options.scheduler;
    for (size_t i = 0; i < COUNT_OF(families); i++) {
        family(page, families[i][0], families[i][1], families[i][2]);
        for (int id = 0; id < scheduler_core_count(scheduler); id++) {
            struct core_report core = scheduler_core_report(scheduler, id);
            const double values[COUNT_OF(families)] = {
                core.status.state == CORE_READY, core.waiting,
                seconds(core.busy_ns),           (double)core.runs,
                (double)core.failures,           core.status.restarts};
            begin(page, "");
            number_label(page, "core", id);
            label(page, "kind", core_kind_name(core.kind));
            end(page, values[i]);
        }
    }
}

static void begin_version(struct page *page, const char *suffix,
                          const struct version_stats *version)
{
    begin(page, suffix);
    label(page, "model", version->name);
    number_label(page, "version", version->number);
}

static void write_active(struct page *page, const struct version_stats *version)
{
    begin_version(page, "", version);
    end(page, version->active);
}

/* `camera` is NULL for the version as a whole. */
static void begin_series(struct page *page, const char *suffix, const struct version_stats *version,
                         const char *camera)
{
    begin_version(page, suffix, version);
    if (camera)
        printable_label(page, "camera", camera);
}

static void write_ends(struct page *page, const struct version_stats *version, const char *camera,
                       const struct frame_totals *frames)
{
    for (int status = 0; status < FRAME_STATUS_COUNT; status++) {
        begin_series(page, "", version, camera);
        label(page, "outcome", frame_status_name(status));
        end(page, (double)frames->ends[status]);
    }
}

static void write_histogram(struct page *page, const struct version_stats *version,
                            const char *camera, const struct coarse_histogram *histogram)
{
    for (int i = 0; i <= COARSE_BOUNDS; i++) {
        begin_series(page, "_bucket", version, camera);
        number_label(page, "le", i < COARSE_BOUNDS ? seconds(coarse_bounds_ns[i]) : INFINITY);
        end(page, (double)(i < COARSE_BOUNDS ? histogram->at_most[i] : histogram->count));
    }
    begin_series(page, "_sum", version, camera);
    end(page, seconds(histogram->sum_ns));
    begin_series(page, "_count", version, camera);
    end(page, (double)histogram->count);
}

static void write_frames(struct page *page, const struct version_stats *version)
{
    write_ends(page, version, NULL, &version->snapshot->lifetime_frames);
}

static void write_durations(struct page *page, const struct version_stats *version)
{
    write_histogram(page, version, NULL, &version->snapshot->lifetime_total);
}

static void write_waits(struct page *page, const struct version_stats *version)
{
    write_histogram(page, version, NULL, &version->snapshot->lifetime_queue);
}

static void write_camera_frames(struct page *page, const struct version_stats *version)
{
    const struct camera_stats *cameras = version->snapshot->cameras;
    for (int i = 0; i < version->snapshot->camera_count; i++)
        write_ends(page, version, cameras[i].name, &cameras[i].lifetime_frames);
}

static void write_camera_durations(struct page *page, const struct version_stats *version)
{
    const struct camera_stats *cameras = version->snapshot->cameras;
    for (int i = 0; i < version->snapshot->camera_count; i++)
        write_histogram(page, version, cameras[i].name, &cameras[i].lifetime_total);
}

static void write_steps(struct page *page, const struct version_stats *version)
{
    static const char *const names[HOST_STEP_COUNT] = {"decode", "postprocess", "tail"};
    const struct step_stats *steps = version->snapshot->steps;
    uint64_t tail_ns = steps[STEP_TAIL].lifetime_ns;
    for (int step = 0; step < HOST_STEP_COUNT; step++) {
        uint64_t ns = steps[step].lifetime_ns;
        begin_version(page, "", version);
        label(page, "step", names[step]);
        end(page, seconds(step == STEP_FINISH ? steps[step].lifetime_ns - MIN(ns, tail_ns) : ns));
    }
}

static void write_if_known(struct page *page, const struct version_stats *version, double value)
{
    if (isnan(value))
        return;
    begin_version(page, "", version);
    end(page, value);
}

static void write_winners(struct page *page, const struct version_stats *version)
{
    write_if_known(page, version, version->snapshot->winner_saturated);
}

static void write_agreement(struct page *page, const struct version_stats *version)
{
    write_if_known(page, version,
                   version->shadow ? shadow_agreement(&version->shadow_totals) : NAN);
}

static void write_groups(struct page *page, const struct version_stats *version)
{
    for (int i = 0; i < version->snapshot->group_count; i++) {
        begin_version(page, "", version);
        number_label(page, "group", i + 1);
        label(page, "kind", core_kind_name(version->snapshot->groups[i].core));
        end(page, seconds(version->snapshot->groups[i].lifetime_ns));
    }
}

/* Layers are the bulk of the series, so standby versions leave them out, as does what is NAN. */
static void write_layers(struct page *page, const struct version_stats *version,
                         double (*measure)(const struct layer_stats *layer))
{
    for (int i = 0; version->active && i < version->snapshot->layer_count; i++) {
        const struct layer_stats *layer = &version->snapshot->layers[i];
        if (isnan(measure(layer)))
            continue;
        begin_version(page, "", version);
        number_label(page, "layer", layer->index);
        printable_label(page, "name", version->instance->layer_names[layer->index]);
        label(page, "kind", core_kind_name(layer->core));
        end(page, measure(layer));
    }
}

static double layer_seconds(const struct layer_stats *layer)
{
    return layer->lifetime_runs ? seconds(layer->lifetime_ns) : NAN;
}

static double layer_saturation(const struct layer_stats *layer)
{
    return layer->has_saturation ? layer->saturated : NAN;
}

static void write_layer_times(struct page *page, const struct version_stats *version)
{
    write_layers(page, version, layer_seconds);
}

static void write_saturation(struct page *page, const struct version_stats *version)
{
    write_layers(page, version, layer_saturation);
}

static const struct {
    const char *name, *type, *help;
    void (*write)(struct page *page, const struct version_stats *version);
} version_families[] = {
    {"tidld_model_active", "gauge", "1 for an active version, and 0 for one on standby.",
     write_active},
    {"tidld_frames_total", "counter", "Frames, by how they ended.", write_frames},
    {"tidld_frame_duration_seconds", "histogram",
     "From a frame's submission to its result, without decoding.", write_durations},
    {"tidld_frame_queue_seconds", "histogram", "A frame's wait for cores.", write_waits},
    {"tidld_camera_frames_total", "counter", "A camera's frames, by how they ended.",
     write_camera_frames},
    {"tidld_camera_frame_duration_seconds", "histogram",
     "From a camera's frame to its result, with decoding.", write_camera_durations},
    {"tidld_host_run_seconds_total", "counter",
     "Time spent on the host before and after the layers.", write_steps},
    {"tidld_winner_saturated_ratio", "gauge",
     "The share of sampled frames whose winning logit clips.", write_winners},
    {"tidld_shadow_agreement_ratio", "gauge",
     "How often the shadow agrees with the active version.", write_agreement},
    {"tidld_group_run_seconds_total", "counter", "Time spent in a layer group.", write_groups},
    {"tidld_layer_run_seconds_total", "counter", "Time spent in a layer.", write_layer_times},
    {"tidld_layer_saturated_ratio", "gauge", "The share of a layer's sampled outputs that clip.",
     write_saturation},
};

bool metrics_write(struct http_request *request, struct error *err)
{
    const struct stats_result *result = request->call.result;
    if (!stats_read(&request->call))
        return false;
    uint64_t bytes = 0;
    for (int i = 0; i < result->version_count; i++)
        bytes += (uint64_t)BYTES_PER_VERSION * (1 + result->versions[i].snapshot->camera_count) +
                 result->versions[i].snapshot->layer_count * BYTES_PER_LAYER;
    if (!request_reserve(request, bytes, "the metrics", err))
        return false;

    struct page page = {&request->reply, request->call.service, result};
    request->content_type = "text/plain; version=0.0.4; charset=utf-8";
    write_daemon(&page);
    write_calls(&page);
    write_cores(&page);
    for (size_t i = 0; i < COUNT_OF(version_families); i++) {
        family(&page, version_families[i].name, version_families[i].type, version_families[i].help);
        for (int j = 0; j < result->version_count; j++)
            version_families[i].write(&page, &result->versions[j]);
    }
    return true;
}
