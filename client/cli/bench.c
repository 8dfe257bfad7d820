/* tidlctl bench */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/rng.h"
#include "client/cli/command/interrupt.h"
#include "client/cli/commands.h"
#include "client/cli/infer/target.h"
#include "client/cli/input/input_reader.h"
#include "client/cli/output/progress.h"
#include "client/cli/output/table.h"

static struct bench_options {
    double seconds;
    int frames, in_flight, version;
    const char *input;
    struct framing_options framing;
} options = {.seconds = 3};

#define AT(field) offsetof(struct bench_options, field)
static const struct option_spec option_specs[] = {
    {"seconds", OPTION_REAL, AT(seconds), "S", "how long to keep sending", 0, 3600},
    {"frames", OPTION_INT, AT(frames), "N", "send this many instead, however long it takes", 1,
     10000000},
    {"in-flight", OPTION_INT, AT(in_flight), "N",
     "frames on their way at once; 1 shows the least latency (default: two a core)", 1,
     MAX_IN_FLIGHT},
    {"input", OPTION_TEXT, AT(input), "FILE",
     "send this file's first frame, decoding included (default: a raw frame of noise)"},
    FRAMING_OPTIONS(struct bench_options),
    {"version", OPTION_INT, AT(version), "N", "this version instead of the active one", 1,
     INT32_MAX},
    {0},
};

enum stage { STAGE_ROUND_TRIP, STAGE_QUEUE, STAGE_DECODE, STAGE_RUN, STAGE_REST, STAGE_COUNT };

static const struct {
    const char *title, *key;
} stages[STAGE_COUNT] = {
    {"Round trip", "latency_us"},
    {"  waiting for a core", "queue_us"},
    {"  decoding", "decode_us"},
    {"  running", "run_us"},
    {"  transfer and the rest", "transfer_us"},
};

struct measurement {
    struct buffer samples[STAGE_COUNT]; /* of float, in microseconds */
    uint64_t frames;
    double seconds;
    int version;
};

enum { FIGURE_COUNT = 6 };

static const char *const figure_names[FIGURE_COUNT] = {"mean", "min", "p50", "p90", "p99", "max"};

struct figures {
    double values[FIGURE_COUNT];
};

/* ---- Measuring ---- */

static bool make_noise(struct pool *pool, size_t size, struct tidld_frame *frame, struct error *err)
{
    uint8_t *noise = pool_alloc(pool, size, 1, err);
    if (noise)
        rng_fill(&(struct rng){1}, noise, size);
    frame->format = "raw";
    frame->data = noise;
    frame->size = size;
    return noise;
}

static bool read_input(struct cli *cli, const struct target *target, struct tidld_frame *frame,
                       struct error *err)
{
    struct input_reader reader = {{&options.input, 1},
                                  .raw_bytes = target->raw_bytes,
                                  .short_raw_bytes = target->short_raw_bytes};
    if (!framing_parse(&options.framing, &reader.asked, err))
        return fail_usage_as_is(cli);
    struct input input;
    enum input_reader_state state;
    while ((state = input_reader_next(&reader, &input, err)) == INPUT_WAIT)
        tidld_wait(target->client, reader.file.descriptor, -1);
    if (state == INPUT_FRAME) {
        input_to_frame(&input, frame);
        frame->data = pool_copy(cli->pool, frame->data, frame->size, err);
    }
    input_reader_close(&reader);
    return frame->data || fail_within(err, "%s", options.input);
}

static void record(struct measurement *measurement, const struct tidld_result *result)
{
    double decode_us = fmax(result->decode_us, 0); /* a raw frame may have none */
    double rest_us = result->round_trip_us - result->queue_us - decode_us - result->run_us;
    double times[STAGE_COUNT] = {result->round_trip_us, result->queue_us, decode_us, result->run_us,
                                 fmax(rest_us, 0)};
    for (int stage = 0; stage < STAGE_COUNT; stage++)
        if (isfinite(times[stage]))
            buffer_append(&measurement->samples[stage], &(float){(float)times[stage]},
                          sizeof(float));
    measurement->frames++;
    measurement->version = result->version;
}

/* Sends `count` frames, or fewer if `end_ns` comes first, and waits for them all. */
static bool send_frames(const struct target *target, const struct tidld_frame *frame,
                        uint64_t count, uint64_t end_ns, struct measurement *measurement,
                        struct error *err)
{
    struct progress progress = progress_start("frames", count == UINT64_MAX ? 0 : count);
    struct tidld_error error;
    bool ok = true;
    for (uint64_t sent = 0; ok;) {
        size_t in_flight = tidld_in_flight(target->client);
        bool wants_more =
            sent == 0 || (sent < count && clock_ns() < end_ns && !interrupt_was_asked());
        if (wants_more && in_flight < (size_t)target->window) {
            ok = tidld_submit(target->client, frame, NULL, &error);
            sent++;
            continue;
        }
        if (in_flight == 0)
            break;
        const struct tidld_result *result = tidld_next(target->client, NULL, &error);
        ok = result;
        if (result && measurement) {
            record(measurement, result);
            progress_update(&progress, measurement->frames);
        }
        tidld_free(result);
    }
    progress_clear(&progress);
    return ok || errors_import(&error, err);
}

static bool measure(struct cli *cli, const struct target *target, struct measurement *measurement,
                    struct error *err)
{
    struct tidld_frame frame = {
        .model = target->name, .version = options.version, .no_labels = !options.input};
    if (options.input ? !read_input(cli, target, &frame, err)
                      : !make_noise(cli->pool, target->raw_bytes, &frame, err))
        return false;
    interrupt_catch();
    uint64_t warm_up_frames = DIVIDE_UP((uint64_t)target->window, 2);
    if (!send_frames(target, &frame, warm_up_frames, UINT64_MAX, NULL, err))
        return false;

    uint64_t start_ns = clock_ns();
    uint64_t count = options.frames ? (uint64_t)options.frames : UINT64_MAX;
    uint64_t end_ns =
        options.frames ? UINT64_MAX : start_ns + (uint64_t)(options.seconds * NS_PER_S);
    bool ok = send_frames(target, &frame, count, end_ns, measurement, err);
    measurement->seconds = (double)(clock_ns() - start_ns) / NS_PER_S;
    for (int stage = 0; ok && stage < STAGE_COUNT; stage++)
        ok = buffer_check(&measurement->samples[stage], err);
    return ok;
}

/* ---- Reporting ---- */

static int compare_floats(const void *a, const void *b)
{
    return (*(const float *)a > *(const float *)b) - (*(const float *)a < *(const float *)b);
}

/* Percentiles by nearest rank. */
static struct figures summarise(struct buffer *samples)
{
    float *times = (float *)(void *)samples->data;
    uint64_t count = samples->size / sizeof *times;
    if (count == 0)
        return (struct figures){{NAN, NAN, NAN, NAN, NAN, NAN}};
    qsort(times, (size_t)count, sizeof *times, compare_floats);
    double sum = 0;
    for (uint64_t i = 0; i < count; i++)
        sum += times[i];
    return (struct figures){{sum / (double)count, times[0], times[DIVIDE_UP(count * 50, 100) - 1],
                             times[DIVIDE_UP(count * 90, 100) - 1],
                             times[DIVIDE_UP(count * 99, 100) - 1], times[count - 1]}};
}

static bool print_json(const struct target *target, struct measurement *measurement,
                       struct error *err)
{
    json_t *report = json_pack(
        "{so si si si sI sf sf}", "model", json_of_text(target->name), "version",
        measurement->version, "servers", target->server_count, "in_flight", target->window,
        "frames", (json_int_t)measurement->frames, "seconds", measurement->seconds,
        "frames_per_second", (double)measurement->frames / measurement->seconds);
    for (int stage = 0; stage < STAGE_COUNT; stage++) {
        struct figures figures = summarise(&measurement->samples[stage]);
        json_t *times = json_object();
        for (int i = 0; i < FIGURE_COUNT; i++)
            json_put(&times, figure_names[i], json_of_number(round(figures.values[i] * 10) / 10));
        json_put(&report, stages[stage].key, times);
    }
    return json_print(report, err);
}

static bool print_table(const struct target *target, struct measurement *measurement,
                        struct error *err)
{
    terminal_print(STYLE_BOLD, "%s version %d: %.1f frames a second\n", target->name,
                   measurement->version, (double)measurement->frames / measurement->seconds);
    terminal_print(STYLE_PLAIN, "%" PRIu64 " frames in %.2f s, %d in flight", measurement->frames,
                   measurement->seconds, target->window);
    terminal_print(STYLE_PLAIN, target->server_count > 1 ? " over %d servers\n\n" : "\n\n",
                   target->server_count);

    struct column columns[1 + FIGURE_COUNT + 1] = {{"Latency"}};
    for (int i = 0; i < FIGURE_COUNT; i++)
        columns[1 + i] = (struct column){figure_names[i], ALIGN_RIGHT};
    struct table table = {columns};
    for (int stage = 0; stage < STAGE_COUNT; stage++) {
        struct figures figures = summarise(&measurement->samples[stage]);
        table_cell(&table, "%s", stages[stage].title);
        for (int i = 0; i < FIGURE_COUNT; i++)
            table_cell(&table, "%s", figure_of_time(figures.values[i]).text);
    }
    return table_print(&table, err);
}

static bool run_bench(struct cli *cli, struct error *err)
{
    if (!options.input && (options.framing.format || options.framing.size))
        return fail_usage(cli, err, "--format and --size describe --input; give one");
    struct target target;
    struct measurement measurement = {0};
    bool ok = target_open(cli, options.version, &target, err);
    if (options.in_flight)
        target.window = options.in_flight;
    ok = ok && measure(cli, &target, &measurement, err) &&
         (cli->json ? print_json : print_table)(&target, &measurement, err);
    for (int stage = 0; stage < STAGE_COUNT; stage++)
        buffer_free(&measurement.samples[stage]);
    target_close(&target);
    return ok;
}

const struct command bench_command = {
    .name = "bench",
    .usage = "NAME",
    .summary = "measure a model's throughput and latency",
    .description = "Sends one frame again and again, after a short warm-up, and reports frames a "
                   "second and the\n"
                   "percentiles of the round trip and of its parts. The frames count in 'tidlctl "
                   "stats', and compete\n"
                   "with other clients for the cores.\n",
    .examples = "tidlctl bench classifier\n"
                "tidlctl bench classifier --in-flight 1 --input cat.jpg --frames 200\n"
                "tidlctl --server board1 --server board2 bench classifier --seconds 10 --json\n",
    .min_operands = 1,
    .max_operands = 1,
    .options = option_specs,
    .values = &options,
    .run = run_bench,
};
