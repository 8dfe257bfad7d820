/* tidlctl infer */
#include <inttypes.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "client/cli/command/interrupt.h"
#include "client/cli/commands.h"
#include "client/cli/infer/stream.h"
#include "client/cli/input/pictures.h"
#include "client/cli/output/terminal.h"

enum { TOP_IN_TABLE = 5, TOP_IN_LINE = 1, LIVE_WINDOW = 256 };

static struct infer_options {
    int top;
    double threshold;
    const char *out, *draw, *trace, *format, *size;
    int frames, deadline_ms, in_flight, version;
    bool live, quiet;
} options = {.threshold = PREDICTION_USUAL_THRESHOLD};

#define AT(field) offsetof(struct infer_options, field)
static const struct option_spec option_specs[] = {
    {"top", OPTION_INT, AT(top), "K",
     "how many classes to show (default 5, or 1 in the lines of a stream)", 1, INT32_MAX},
    {"threshold", OPTION_REAL, AT(threshold), "SCORE", "leave out boxes below this score", 0, 1},
    {"out", OPTION_TEXT, AT(out), "FILE",
     "write the outputs' bytes, frame after frame, as TI's outData has them; - for standard output",
     .letter = 'o'},
    {"draw", OPTION_TEXT, AT(draw), "FILE",
     "write the picture with its classes, boxes or mask, as .png, .jpg or .ppm. Several frames get "
     "numbered names; a folder/ takes them all; - writes MJPEG to standard output"},
    {"trace", OPTION_TEXT, AT(trace), "DIR",
     "write every layer's output under TI's dump names and as .npy, with a subfolder for each of "
     "several frames"},
    {"format", OPTION_TEXT, AT(format), "FORMAT",
     "what the input holds: mjpeg; raw for the network's own planes; or nv12, yuyv, bgr, rgb or "
     "gray with --size (default: told from its name and first bytes)"},
    {"size", OPTION_TEXT, AT(size), "WxH", "of a camera's frames"},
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

static bool plan_intake(struct cli *cli, struct input_reader *reader, struct error *err)
{
    if (!framing_parse(options.format, options.size, &reader->asked, err))
        return fail_usage_as_is(cli);
    struct text_list files = {cli->operands.items + 1, cli->operands.count - 1};
    if (files.count > 0)
        return pictures_expand(cli->pool, files, &reader->paths, err);
    if (isatty(STDIN_FILENO))
        return fail_usage(cli, err,
                          "there is nothing to run; name a picture or a folder, or pipe frames in");
    return text_list_add(cli->pool, &reader->paths, STANDARD_INPUT, err);
}

static struct stream_settings choose_settings(const struct cli *cli, const struct saving *saving)
{
    struct stream_settings settings = {
        .frame = {.model = cli->operands.items[0],
                  .version = options.version,
                  .deadline_ms = (uint32_t)options.deadline_ms,
                  .latest = options.live,
                  .trace = options.trace != NULL},
        .most_frames = options.frames ? (uint64_t)options.frames : UINT64_MAX,
        .report = options.quiet || saving_takes_stdout(saving) ? REPORT_NOTHING
                  : cli->json                                  ? REPORT_JSON
                  : saving->expected == 1                      ? REPORT_TABLES
                                                               : REPORT_LINES,
    };
    int usual_top = settings.report == REPORT_LINES ? TOP_IN_LINE : TOP_IN_TABLE;
    settings.prediction = (struct postprocess_options){
        (size_t)(options.top ? options.top : usual_top), options.threshold};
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

static bool run_frames(struct cli *cli, struct target *target, struct input_reader *reader,
                       struct saving *saving, struct error *err)
{
    reader->raw_bytes = target->raw_bytes;
    reader->short_raw_bytes = target->short_raw_bytes;
    saving->expected = input_reader_count(reader);
    if (options.frames == 1 || (options.frames && saving->expected > (uint64_t)options.frames))
        saving->expected = (uint64_t)options.frames;
    if (options.in_flight)
        target->window = options.in_flight;
    else if (options.live)
        target->window = LIVE_WINDOW; /* frames that were replaced queue behind the one that runs */
    else if (options.trace)
        target->window = 2; /* a trace can take tens of megabytes */

    struct stream_settings settings = choose_settings(cli, saving);
    struct stream_totals totals = {0};
    uint64_t start_ns = clock_ns();
    if (saving->expected != 1)
        interrupt_catch();
    bool ok = stream_run(target, reader, saving, &settings, &totals, err);
    if (totals.done + totals.failed + totals.skipped > 1)
        print_summary(&totals, clock_ns() - start_ns);
    if (totals.failed || totals.was_cut_short)
        cli->status = EXIT_FAILED;
    struct error later;
    return saving_finish(cli->pool, saving, ok ? err : &later) && ok;
}

static bool run_infer(struct cli *cli, struct error *err)
{
    struct input_reader reader = {0};
    struct saving saving = {options.out, options.draw, options.trace};
    if (!plan_intake(cli, &reader, err))
        return false;
    if (cli->json && saving_takes_stdout(&saving))
        return fail_usage(cli, err, "--json needs standard output; give --out or --draw a file");
    if (!saving_check(&saving, reader.paths, err))
        return fail_usage_as_is(cli);
    struct target target;
    bool ok = target_open(cli, options.version, &target, err) &&
              run_frames(cli, &target, &reader, &saving, err);
    input_reader_close(&reader);
    target_close(&target);
    return ok;
}

const struct command infer_command = {
    .name = "infer",
    .usage = "NAME [FILE]...",
    .summary = "run pictures, folders or a video stream through a model",
    .description = "Runs frames through a model and prints their best classes, their boxes or each "
                   "class's share of\n"
                   "the mask, as the network's last layer suggests. A FILE is a JPEG, PNG, PPM or "
                   "PGM, a .y file of\n"
                   "raw frames, an .mjpeg file or a folder of pictures. With - or without FILE, "
                   "frames come from\n"
                   "standard input. All cores are kept fed and results keep their order. A bad "
                   "file is reported,\n"
                   "the rest still run, and the exit status is then 1. --json prints one object "
                   "for each frame.\n",
    .examples =
        "tidlctl infer classifier cat.jpg --top 3\n"
        "tidlctl infer detector street.jpg --draw boxes.png\n"
        "tidlctl infer classifier photos/ --json > results.jsonl\n"
        "ffmpeg -i drive.mp4 -f mjpeg -q:v 2 - | tidlctl infer roads --draw - | ffplay -f mjpeg -\n"
        "ffmpeg -i /dev/video0 -f rawvideo -pix_fmt nv12 -s 640x480 - |\n"
        "    tidlctl infer detector --format nv12 --size 640x480 --live\n",
    .min_operands = 1,
    .max_operands = ANY_NUMBER,
    .options = option_specs,
    .values = &options,
    .run = run_infer,
};
