/* tidlctl infer */
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/heap.h"
#include "base/log.h"
#include "base/text.h"
#include "client/cli/command/interrupt.h"
#include "client/cli/commands.h"
#include "client/cli/infer/stream.h"
#include "client/cli/input/pictures.h"
#include "client/cli/output/terminal.h"

enum { TOP_IN_TABLE = 5, TOP_IN_LINE = 1, LIVE_WINDOW = 256, LARGEST_REUSED_BLOCK = 64 << 20 };

static struct infer_options {
    int top;
    double threshold;
    const char *out, *draw, *trace, *camera, *then;
    struct framing_options framing;
    struct text_list inputs, regions, then_classes, also;
    int frames, deadline_ms, in_flight, version, priority;
    bool live, quiet;
} options = {.threshold = 0.25};

#define AT(field) offsetof(struct infer_options, field)
static const struct option_spec option_specs[] = {
    {"top", OPTION_INT, AT(top), "K",
     "how many classes to show (default 5, or 1 in the lines of a stream)", 1, INT32_MAX},
    {"threshold", OPTION_REAL, AT(threshold), "SCORE", "leave out boxes below this score", 0, 1},
    {"out", OPTION_TEXT, AT(out), "FILE",
     "write the outputs' bytes, frame after frame, as TI's outData has them; - for standard output",
     .letter = 'o'},
    {"draw", OPTION_TEXT, AT(draw), "FILE",
     "write the picture with its result, as .png, .jpg or .ppm. Several frames get "
     "numbered names; a folder/ takes them all; - writes MJPEG to standard output"},
    {"trace", OPTION_TEXT, AT(trace), "DIR",
     "write every layer's output under TI's dump names and as .npy, with a subfolder for each of "
     "several frames"},
    FRAMING_OPTIONS(struct infer_options),
    {"input", OPTION_LIST, AT(inputs), "NAME=FILE",
     "for a model with several inputs: one's picture, folder or video; repeat it for each"},
    {"region", OPTION_LIST, AT(regions), "X,Y,W,H",
     "run the model on this part of the picture, in pixels; may be repeated"},
    {"then", OPTION_TEXT, AT(then), "MODEL", "run this model on each box that is found"},
    {"then-class", OPTION_LIST, AT(then_classes), "LABEL",
     "only on the boxes with this label; may be repeated"},
    {"also", OPTION_LIST, AT(also), "MODEL", "give each frame to this model too; may be repeated"},
    {"camera", OPTION_TEXT, AT(camera), "NAME",
     "the source's name, for a fair share of the cores, its own statistics and published results"},
    {"priority", OPTION_INT, AT(priority), "N", "higher goes first", -1000, 1000},
    {"frames", OPTION_INT, AT(frames), "N", "stop after this many", 1, INT32_MAX},
    {"live", OPTION_FLAG, AT(live), NULL,
     "for a camera: let only the newest frame wait, and skip the rest instead of falling behind"},
    {"deadline", OPTION_INT, AT(deadline_ms), "MS", "drop a frame that has waited this long", 1,
     INT32_MAX},
    {"in-flight", OPTION_INT, AT(in_flight), "N",
     "frames on their way at once (default: two a core)", 1, MAX_IN_FLIGHT},
    {"version", OPTION_INT, AT(version), "N", "this version instead of the active one", 1,
     INT32_MAX},
    {"quiet", OPTION_FLAG, AT(quiet), NULL, "print only errors, progress and the summary",
     .letter = 'q'},
    {0},
};

static bool add_source(struct cli *cli, const char *name, struct text_list files,
                       struct stream_sources *sources, struct error *err)
{
    if (sources->count == STREAM_MAX_INPUTS)
        return fail_usage(cli, err, "a frame has at most %d inputs", STREAM_MAX_INPUTS);
    sources->names[sources->count] = name;
    struct input_reader *reader = &sources->readers[sources->count++];
    if (!framing_parse(&options.framing, &reader->asked, err))
        return fail_usage_as_is(cli);
    return pictures_expand(cli->pool, files, &reader->paths, err);
}

static bool find_sources(struct cli *cli, struct stream_sources *sources, struct error *err)
{
    struct text_list files = {cli->operands.items + 1, cli->operands.count - 1};
    if (options.inputs.count && files.count)
        return fail_usage(cli, err, "'%.200s' has no input's name; write --input NAME=FILE",
                          files.items[0]);
    for (int i = 0; i < options.inputs.count; i++) {
        const char *given = options.inputs.items[i], *file = strchr(given, '=');
        if (!file)
            return fail_usage(cli, err, "--input: '%.200s' is not like NAME=FILE", given);
        const char *name = pool_copy(cli->pool, given, (size_t)(file++ - given), err);
        if (!name || !add_source(cli, name, (struct text_list){&file, 1}, sources, err))
            return false;
    }
    if (sources->count)
        return true;
    if (!files.count && isatty(STDIN_FILENO))
        return fail_usage(cli, err,
                          "there is nothing to run; name a picture or a folder, or pipe frames in");
    const char *standard_input = STANDARD_INPUT;
    return add_source(cli, NULL, files.count ? files : (struct text_list){&standard_input, 1},
                      sources, err);
}

static bool parse_region(struct pool *pool, const char *text, struct tidld_region *region,
                         struct error *err)
{
    char *rest = pool_copy(pool, text, strlen(text), err);
    double parts[4];
    if (!text_next_reals(&rest, parts, COUNT_OF(parts)) || rest)
        return fail(err, ERR_INVALID_ARGUMENT, "--region: '%.40s' is not like 100,50,640,480",
                    text);
    *region =
        (struct tidld_region){.x = parts[0], .y = parts[1], .width = parts[2], .height = parts[3]};
    return true;
}

static bool describe_frames(struct cli *cli, struct tidld_frame *frame, struct error *err)
{
    struct tidld_region *regions =
        POOL_NEW(cli->pool, struct tidld_region, options.regions.count, err);
    for (int i = 0; regions && i < options.regions.count; i++)
        if (!parse_region(cli->pool, options.regions.items[i], &regions[i], err))
            return fail_usage_as_is(cli);
    if (options.also.count >= STREAM_MAX_MODELS)
        return fail_usage(cli, err, "a frame goes to at most %d models", STREAM_MAX_MODELS);
    if (options.then_classes.count && !options.then)
        return fail_usage(cli, err, "--then-class goes with --then MODEL");
    if (options.trace && (options.also.count || options.regions.count))
        return fail_usage(cli, err, "--trace takes one model and the whole picture");
    *frame = (struct tidld_frame){
        .model = cli->operands.items[0],
        .version = options.version,
        .deadline_ms = (uint32_t)options.deadline_ms,
        .latest = options.live,
        .trace = options.trace != NULL,
        .camera = options.camera,
        .priority = options.priority,
        .threshold = options.threshold > 0 ? options.threshold : -1,
        .draw = options.draw != NULL,
        .no_tensors = !options.out && !options.trace,
        .regions = regions,
        .region_count = (size_t)options.regions.count,
        .then = options.then,
        .then_classes = options.then_classes.items,
        .then_class_count = (size_t)options.then_classes.count,
        .also = options.also.items,
        .also_count = (size_t)options.also.count,
    };
    return regions;
}

static struct stream_settings choose_settings(const struct cli *cli, const struct saving *saving,
                                              const struct tidld_frame *frame)
{
    struct stream_settings settings = {
        .frame = *frame,
        .most_frames = options.frames ? (uint64_t)options.frames : UINT64_MAX,
        .report = options.quiet || saving_takes_stdout(saving) ? REPORT_NOTHING
                  : cli->json                                  ? REPORT_JSON
                  : saving->expected == 1                      ? REPORT_TABLES
                                                               : REPORT_LINES,
    };
    int usual_top = settings.report == REPORT_LINES ? TOP_IN_LINE : TOP_IN_TABLE;
    settings.frame.top = options.top ? options.top : usual_top;
    if (settings.report == REPORT_NOTHING && !options.draw && !options.then && !options.camera) {
        settings.frame.no_labels = true;
        settings.frame.threshold = settings.frame.top = 0;
    }
    return settings;
}

static void print_summary(const struct stream_totals *totals, uint64_t elapsed_ns)
{
    struct buffer extra = {0};
    if (totals->skipped)
        buffer_printf(&extra, "; %" PRIu64 " skipped to keep up", totals->skipped);
    if (totals->failed)
        buffer_printf(&extra, "; %" PRIu64 " failed", totals->failed);
    log_info("%" PRIu64 " %s in %s, %.1f a second%s%s", totals->done,
             totals->done == 1 ? "frame" : "frames",
             figure_of_time((double)elapsed_ns / NS_PER_US).text,
             (double)totals->done * NS_PER_S / (double)elapsed_ns, buffer_text(&extra),
             totals->was_cut_short ? "; stopped before the end" : "");
    buffer_free(&extra);
}

/* Tells each reader the size of a raw frame, and counts the frames where that can be done. */
static bool measure_sources(const struct target *target, struct stream_sources *sources,
                            uint64_t *count, struct error *err)
{
    const struct tidld_model *model = target->model;
    for (int i = 0; i < sources->count; i++) {
        struct input_reader *reader = &sources->readers[i];
        const char *name = sources->names[i];
        reader->raw_bytes = target->raw_bytes;
        reader->short_raw_bytes = name ? 0 : target->short_raw_bytes;
        for (size_t port = 0; name && port < model->input_count; port++)
            if (model->inputs[port]->name && strcmp(model->inputs[port]->name, name) == 0)
                reader->raw_bytes = model->inputs[port]->size;
        uint64_t own = input_reader_count(reader);
        if (i > 0 && own && *count && own != *count)
            return fail(err, ERR_INVALID_ARGUMENT,
                        "--input %s has %" PRIu64 " frames and %s has %" PRIu64
                        "; give each input as many",
                        sources->names[0], *count, name, own);
        *count = i == 0 ? own : *count;
    }
    return true;
}

static bool run_frames(struct cli *cli, struct target *target, struct stream_sources *sources,
                       const struct tidld_frame *frame, struct saving *saving, struct error *err)
{
    if (!measure_sources(target, sources, &saving->expected, err))
        return false;
    if (options.frames == 1 || (options.frames && saving->expected > (uint64_t)options.frames))
        saving->expected = (uint64_t)options.frames;
    if (options.in_flight)
        target->window = options.in_flight;
    else if (options.live)
        target->window = LIVE_WINDOW; /* frames that were replaced queue behind the one that runs */
    else if (options.trace)
        target->window = 2; /* a trace can take tens of megabytes */

    struct stream_settings settings = choose_settings(cli, saving, frame);
    struct stream_totals totals = {0};
    uint64_t start_ns = clock_ns();
    if (saving->expected != 1)
        interrupt_catch();
    bool ok = stream_run(target, sources, saving, &settings, &totals, err);
    if (totals.done + totals.failed + totals.skipped > 1)
        print_summary(&totals, clock_ns() - start_ns);
    if (totals.failed || totals.was_cut_short)
        cli->status = EXIT_FAILED;
    struct error later;
    return saving_finish(cli->pool, saving, ok ? err : &later) && ok;
}

static bool run_infer(struct cli *cli, struct error *err)
{
    struct stream_sources sources = {0};
    struct tidld_frame frame;
    struct saving saving = {options.out, options.draw, options.trace};
    if (!find_sources(cli, &sources, err) || !describe_frames(cli, &frame, err))
        return false;
    if (cli->json && saving_takes_stdout(&saving))
        return fail_usage(cli, err, "--json needs standard output; give --out or --draw a file");
    for (int i = 0; i < sources.count; i++)
        if (!saving_check(cli->pool, &saving, sources.readers[i].paths, err))
            return fail_usage_as_is(cli);
    heap_reuse_blocks(LARGEST_REUSED_BLOCK);
    struct target target;
    bool ok = target_open(cli, options.version, &target, err) &&
              run_frames(cli, &target, &sources, &frame, &saving, err);
    for (int i = 0; i < sources.count; i++)
        input_reader_close(&sources.readers[i]);
    target_close(&target);
    return ok;
}

const struct command infer_command = {
    .name = "infer",
    .usage = "NAME [FILE]...",
    .summary = "run pictures, folders or a video stream through a model",
    .description =
        "Runs frames through a model and prints their classes, boxes, mask, key points or values.\n"
        "A FILE is a picture, a .y4m or .mjpeg video, a .y file of raw frames, or a folder with\n"
        "its subfolders. With - or without FILE, frames come from standard input. All cores are\n"
        "kept fed and results keep their order. A bad file is reported, the rest still run, and\n"
        "the exit status is then 1. --json prints one object for each frame and model.\n",
    .examples = "tidlctl infer classifier cat.jpg --top 3\n"
                "tidlctl infer detector street.jpg --then classifier --draw boxes.png\n"
                "tidlctl infer classifier photos/ --json > results.jsonl\n"
                "ffmpeg -i drive.mp4 -vf scale=out_color_matrix=bt601 -pix_fmt yuv420p -f "
                "yuv4mpegpipe - |\n"
                "    tidlctl infer detector --also roads --draw - | ffplay -f mjpeg -\n"
                "v4l2-ctl --stream-mmap --stream-to=- |\n"
                "    tidlctl infer detector --format yuyv --size 640x480 --camera front --live\n",
    .min_operands = 1,
    .max_operands = ANY_NUMBER,
    .options = option_specs,
    .values = &options,
    .run = run_infer,
};
