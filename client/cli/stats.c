/* tidlctl stats */
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/json.h"
#include "base/log.h"
#include "client/cli/command/interrupt.h"
#include "client/cli/commands.h"
#include "client/cli/output/overwrite.h"
#include "client/cli/output/terminal.h"
#include "client/cli/remote/boards.h"
#include "client/cli/stats/views.h"

static struct stats_options {
    int version, count;
    bool watch, csv, reset;
    double interval_s;
    const char *perfetto;
} options = {.interval_s = 1};

#define AT(field) offsetof(struct stats_options, field)
static const struct option_spec option_specs[] = {
    {"watch", OPTION_FLAG, AT(watch), NULL, "read again and again, until Ctrl-C"},
    {"interval", OPTION_REAL, AT(interval_s), "SECONDS", "between the updates of --watch", 0,
     86400},
    {"count", OPTION_INT, AT(count), "N", "end --watch after this many updates", 1, INT32_MAX},
    {"csv", OPTION_FLAG, AT(csv), NULL, "print a row of CSV for each layer"},
    {"perfetto", OPTION_TEXT, AT(perfetto), "FILE",
     "write a timeline of the latest frames over the cores, for ui.perfetto.dev"},
    {"reset", OPTION_FLAG, AT(reset), NULL,
     "start counting again afterwards; with --watch, each update then covers one interval"},
    {"version", OPTION_INT, AT(version), "N", "this version instead of the active one", 1,
     INT32_MAX},
    {0},
};

struct timeline {
    json_t *events;
    int servers;
    size_t spans;
};

struct report {
    struct timeline timeline;
    int lines; /* of the screen for each server, or 0 for any number */
};

static const void *get_stats(struct tidld *client, const struct board_task *task,
                             struct tidld_error *error)
{
    unsigned flags =
        (options.reset ? TIDLD_STATS_RESET : 0) | (options.perfetto ? TIDLD_STATS_TIMELINE : 0);
    const struct tidld_stats *stats =
        tidld_get_stats(client, task->name, task->version, flags, error);
    if (stats && options.perfetto) {
        struct timeline *timeline = &((struct report *)task->context)->timeline;
        stats_add_trace_events(&timeline->events, ++timeline->servers, task->url, stats);
        timeline->spans += stats->span_count;
    }
    return stats;
}

static bool print_stats(const void *result, const struct board_task *task, struct error *err)
{
    const struct report *report = task->context;
    return options.csv ? stats_print_csv(task->url, result, err)
                       : stats_print_tables(task->name, result, report->lines, err);
}

static bool write_timeline(const struct timeline *timeline, struct error *err)
{
    json_t *trace = json_pack("{sO ss}", "traceEvents", timeline->events, "displayTimeUnit", "ms");
    struct buffer text = {0};
    json_write(&text, trace, JSON_COMPACT | JSON_REAL_PRECISION(15));
    json_decref(trace);
    bool ok = buffer_check(&text, err) && file_write(options.perfetto, buffer_bytes(&text), err);
    buffer_free(&text);
    fflush(stdout);
    if (ok && !options.watch)
        log_info("wrote %zu runs to %s; open it at ui.perfetto.dev", timeline->spans,
                 options.perfetto);
    return ok;
}

static bool read_once(struct cli *cli, int lines, struct error *err)
{
    struct report report = {{json_array()}, lines};
    struct board_task task = {get_stats,       print_stats, cli->operands.items[0],
                              options.version, &report,     .headless = options.csv};
    bool ok = boards_ask(cli, task, err);
    if (report.timeline.servers)
        ok = write_timeline(&report.timeline, err) && ok;
    json_decref(report.timeline.events);
    return ok;
}

/* The cursor takes a line, and each of several servers two for its heading. */
static int lines_for_each_server(const struct cli *cli)
{
    int rows = terminal_rows(), servers = cli->servers.count;
    return rows ? MAX(servers > 1 ? rows / servers - 2 : rows - 1, 1) : 0;
}

/* Once it has begun, it outlasts a daemon's restart and a moment without an active version. */
static bool watch(struct cli *cli, struct error *err)
{
    bool is_table = !cli->json && !options.csv;
    bool redraws = is_table && terminal_columns(STDOUT_FILENO) > 0;
    if (redraws)
        setvbuf(stdout, NULL, _IOFBF, 1 << 16); /* so that the screen is not blank while asking */
    interrupt_catch();
    for (int report = 1; !interrupt_was_asked() && !ferror(stdout); report++) {
        if (is_table)
            fputs(redraws ? "\033[H\033[J" : report > 1 ? "\n" : "", stdout);
        bool ok = read_once(cli, redraws ? lines_for_each_server(cli) : 0, err);
        if (report == options.count || (!ok && report == 1))
            return ok;
        fflush(stdout);
        if (!ok)
            log_error("%s", err->message);
        if (!interrupt_was_asked())
            poll(NULL, 0, (int)(options.interval_s * 1000));
    }
    return true;
}

static bool run_stats(struct cli *cli, struct error *err)
{
    if (options.csv && cli->json)
        return fail_usage(cli, err, "--csv and --json both want standard output; choose one");
    if (!overwrite_check("--perfetto", options.perfetto, "traceEvents", (struct text_list){0}, err))
        return fail_usage_as_is(cli);
    if (options.csv)
        stats_print_csv_header();
    options.watch |= options.count > 0;
    return options.watch ? watch(cli, err) : read_once(cli, 0, err);
}

const struct command stats_command = {
    .name = "stats",
    .usage = "NAME",
    .summary = "show where a model's time goes and which layers clip",
    .description = "Shows, for the frames since the load or the last reset, each layer's time, "
                   "work and share of\n"
                   "clipped outputs, then each group's and each core's time and queue. The slowest "
                   "layer and those\n"
                   "that clip are marked. 'Board est.' is from the cost model; every other time is "
                   "measured.\n",
    .examples = "tidlctl stats classifier\n"
                "tidlctl stats classifier --watch --reset\n"
                "tidlctl stats classifier --csv > layers.csv\n"
                "tidlctl stats classifier --perfetto timeline.json\n",
    .min_operands = 1,
    .max_operands = 1,
    .options = option_specs,
    .values = &options,
    .run = run_stats,
};
