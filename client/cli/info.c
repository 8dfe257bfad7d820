/* tidlctl info */
#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "client/cli/commands.h"
#include "client/cli/output/served.h"
#include "client/cli/output/table.h"
#include "client/cli/remote/boards.h"

static const void *get_info(struct tidld *client, const struct board_task *task,
                            struct tidld_error *error)
{
    (void)task;
    return tidld_get_info(client, error);
}

static struct figure figure_of_uptime(double microseconds)
{
    struct figure figure;
    double seconds = microseconds / 1e6;
    if (seconds >= 2 * 86400)
        snprintf(figure.text, sizeof figure.text, "%.1f days", seconds / 86400);
    else if (seconds >= 2 * 3600)
        snprintf(figure.text, sizeof figure.text, "%.1f hours", seconds / 3600);
    else if (seconds >= 2 * 60)
        snprintf(figure.text, sizeof figure.text, "%.0f minutes", seconds / 60);
    else
        figure = figure_of_time(microseconds);
    return figure;
}

static bool print_cores(const struct tidld_info *info, struct error *err)
{
    static const struct column columns[] = {{"Core", ALIGN_RIGHT},
                                            {"Kind"},
                                            {"State"},
                                            {"Runs", ALIGN_RIGHT},
                                            {"Busy", ALIGN_RIGHT},
                                            {"Waiting", ALIGN_RIGHT},
                                            {"Failures", ALIGN_RIGHT},
                                            {"Restarts", ALIGN_RIGHT},
                                            {0}};
    struct table table = {columns};
    for (size_t i = 0; i < info->core_count; i++) {
        const struct tidld_core *core = info->cores[i];
        table_cell(&table, "%d", core->id);
        table_styled(&table, served_core_style(core->kind), "%s", core->kind);
        table_styled(&table, strcmp(core->state, "ready") == 0 ? STYLE_GREEN : STYLE_RED, "%s",
                     core->state);
        table_cell(&table, "%" PRId64, core->runs);
        table_cell(&table, "%s", figure_of_share(core->busy_us / info->uptime_us).text);
        table_cell(&table, "%d", core->waiting);
        table_cell(&table, "%" PRId64, core->failures);
        table_cell(&table, "%" PRId64, core->restarts);
    }
    return table_print(&table, err);
}

static bool print_limits(json_t *limits, struct error *err)
{
    struct table table = {(const struct column[]){{"Limit"}, {"Value", ALIGN_RIGHT}, {0}}};
    const char *name;
    json_t *value;
    json_object_foreach(limits, name, value)
    {
        json_int_t number = json_integer_value(value);
        table_cell(&table, "%s", name);
        if (!json_is_integer(value))
            table_cell(&table, "-");
        else if (strstr(name, "_bytes") && number >= 0)
            table_cell(&table, "%s", text_of_size((uint64_t)number).text);
        else
            table_cell(&table, "%" JSON_INTEGER_FORMAT, number);
    }
    return table_print(&table, err);
}

static void print_capabilities(const json_t *capabilities)
{
    static const struct {
        const char *name, *label, *with, *without;
    } rows[] = {
        {"layer_samples", "Timings", "per layer", "per group"},
        {"frame_range", "Range modes", "stored and frame", "stored"},
        {"independent_frames", "Earlier frames", "do not matter", "change the ranges"},
        {"trace", "Traces", "of any layer", "at the edges of groups"},
        {"one_group_per_core", "A core holds", "one group of one model", "any number of groups"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        const json_t *value = json_object_get(capabilities, rows[i].name);
        if (json_is_boolean(value))
            terminal_print(STYLE_PLAIN, "  %-16s%s\n", rows[i].label,
                           json_is_true(value) ? rows[i].with : rows[i].without);
    }
}

static void print_shared_memory(const json_t *memory)
{
    json_int_t size = json_integer_value(json_object_get(memory, "size"));
    json_int_t used = json_integer_value(json_object_get(memory, "used"));
    if (size > 0 && used >= 0)
        terminal_print(STYLE_PLAIN, "  %-16s%s of %s in use\n", "Shared memory",
                       text_of_size((uint64_t)used).text, text_of_size((uint64_t)size).text);
}

static void print_decoders(const json_t *decoders)
{
    json_int_t threads = json_integer_value(json_object_get(decoders, "threads"));
    if (threads > 0)
        terminal_print(
            STYLE_PLAIN,
            "  %-16s%" JSON_INTEGER_FORMAT ", with %" JSON_INTEGER_FORMAT " pictures waiting\n",
            "Decoders", threads, json_integer_value(json_object_get(decoders, "waiting")));
}

static void print_extras(const json_t *all)
{
    const char *note = json_string_value(json_object_get(all, "backend_note"));
    if (note && *note)
        terminal_print(STYLE_PLAIN, "%s\n", note);
    print_capabilities(json_object_get(all, "capabilities"));
    print_shared_memory(json_object_get(all, "shared_memory"));
    print_decoders(json_object_get(all, "decoders"));
    json_int_t damaged =
        json_integer_value(json_object_get(json_object_get(all, "store"), "damaged"));
    if (damaged > 0)
        terminal_print(STYLE_RED,
                       "Damaged and set aside in the store: %" JSON_INTEGER_FORMAT
                       "; the daemon's log has the names\n",
                       damaged);
}

static bool print_info(const void *result, const struct board_task *task, struct error *err)
{
    const struct tidld_info *info = result;
    json_t *all = connect_result_json(info);
    if (!all)
        return fail(err, ERR_INTERNAL, "cannot show the daemon's answer");
    terminal_print(STYLE_BOLD, "tidld %s", info->version);
    terminal_print(STYLE_PLAIN, " at %s, protocol %d\n", task->url, info->protocol);
    terminal_print(STYLE_PLAIN, "Up %s, %s resident, %" PRId64 " connected\n",
                   figure_of_uptime(info->uptime_us).text,
                   text_of_size((uint64_t)info->resident_bytes).text, info->connections);
    terminal_print(STYLE_PLAIN, "Backend %s with %s kernels%s\n", info->backend, info->isa,
                   info->simulated ? "; times are simulated, not a board's" : "");
    print_extras(all);
    putchar('\n');
    bool ok = print_cores(info, err);
    putchar('\n');
    ok = ok && print_limits(json_object_get(all, "limits"), err);
    json_decref(all);
    return ok;
}

static bool run_info(struct cli *cli, struct error *err)
{
    return boards_ask(cli, (struct board_task){get_info, print_info}, err);
}

const struct command info_command = {
    .name = "info",
    .usage = "",
    .summary = "show the daemon's backend, cores and limits",
    .description = "Shows the daemon's release, what its backend can do, the state and load of "
                   "each core, and\n"
                   "its limits.\n",
    .examples = "tidlctl info\n"
                "tidlctl --server tcp://board:5729 --json info\n",
    .run = run_info,
};
