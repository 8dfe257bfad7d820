/* tidlctl selftest */
#include <string.h>

#include "base/file.h"
#include "client/cli/commands.h"
#include "client/cli/output/served.h"
#include "client/cli/remote/connect.h"
#include "client/cli/selftest/findings.h"
#include "client/cli/selftest/measure.h"
#include "client/cli/selftest/system.h"

static struct selftest_options {
    const char *report;
} options;

static volatile sig_atomic_t interrupted;

static bool check_interruption(struct error *err)
{
    return !interrupted || fail(err, ERR_UNAVAILABLE, "interrupted");
}

/* It is written after each stage, so that a board which freezes still leaves most of it. */
static bool save_report(const json_t *report, struct error *err)
{
    if (!options.report)
        return true;
    struct buffer text = {0};
    json_write(&text, report, JSON_INDENT(1) | JSON_REAL_PRECISION(6));
    buffer_printf(&text, "\n");
    bool saved = buffer_check(&text, err) &&
                 file_write(options.report, (struct bytes){text.data, text.size}, err);
    buffer_free(&text);
    return saved;
}

static bool test_cores(struct selftest *test, struct selftest_findings *all, struct error *err)
{
    /* Only our own firmware and the cpu cores have the layer types that TI's library lacks. */
    bool extended = strcmp(all->info->backend, "remoteproc") == 0;
    for (size_t i = 0; i < all->info->core_count; i++)
        extended |= strcmp(all->info->cores[i]->kind, "cpu") == 0;
    if (!case_of_every_layer(test->pool, extended, &test->test_case, err))
        return false;
    all->net = test->test_case.net;
    all->cores = POOL_NEW(test->pool, struct core_findings, all->info->core_count, err);
    bool ok = all->cores && selftest_clean_up(test->client, err);
    for (size_t i = 0; ok && i < all->info->core_count; i++) {
        all->cores[i].core = all->info->cores[i];
        ok = selftest_core(test, &all->cores[i], err) && check_interruption(err);
    }
    return ok;
}

/* The cores of a kind are alike and listed together, so the first that is ready stands for all. */
static bool measure_kinds(struct cli *cli, struct selftest *test,
                          const struct selftest_findings *all, json_t *report, json_t *entry,
                          struct error *err)
{
    const char *measured = "";
    for (size_t i = 0; i < all->info->core_count; i++) {
        const struct tidld_core *core = all->info->cores[i];
        if (strcmp(core->kind, measured) == 0 || !selftest_wait_until_ready(test, core->id))
            continue;
        measured = core->kind;
        json_t *object = json_array_get(json_object_get(entry, "cores"), i);
        bool history =
            strcmp(all->info->backend, "ti-opencl") == 0 && strcmp(core->kind, "cpu") != 0;
        if (!save_report(report, err) || !measure_core(test, core, history, object, err) ||
            !check_interruption(err))
            return false;
        if (!cli->json)
            measure_print_summary(object);
    }
    return true;
}

/* `entry` is this daemon's in the report. */
static bool test_daemon(struct cli *cli, struct selftest *test, const char *url, json_t *report,
                        json_t *entry, struct error *err)
{
    struct tidld_error error;
    struct selftest_findings all = {url, .info = tidld_get_info(test->client, &error)};
    if (!all.info)
        return errors_import(&error, err);
    json_t *info = connect_result_json(all.info);
    json_object_set_new(entry, "info", info);
    all.note = json_string_value(json_object_get(info, "backend_note"));
    all.note = all.note ? all.note : "";
    all.independent_frames = test->independent_frames =
        json_is_true(json_object_get(json_object_get(info, "capabilities"), "independent_frames"));

    bool ok = test_cores(test, &all, err) &&
              (cli->json ? json_print(findings_to_json(&all), err) : findings_print(&all, err));
    if (ok && findings_count_failed(&all))
        cli->status = EXIT_FAILED;
    if (ok && options.report) {
        json_object_update_new(entry, findings_to_json(&all));
        ok = measure_kinds(cli, test, &all, report, entry, err);
    }
    tidld_free(all.info);
    return ok;
}

static bool test_daemons(struct cli *cli, json_t *report, struct error *err)
{
    struct selftest test = {cli->pool, .interrupted = &interrupted};
    bool ok = save_report(report, err);
    for (int i = 0; ok && i < cli->servers.count; i++) {
        const char *url = cli->servers.items[i];
        json_t *entry = json_pack("{so}", "server", json_of_text(url));
        json_array_append_new(json_object_get(report, "daemons"), entry);
        test.client = connect_one(cli, url, err);
        ok = test.client && test_daemon(cli, &test, url, report, entry, err);
        tidld_close(test.client);
        if (!ok)
            json_object_set_new(entry, "error", json_of_error(err));
    }
    return ok;
}

/* Last, so that the logs have whatever the test did. It matters most if no daemon answered. */
static bool finish_report(struct cli *cli, json_t *report, struct error *err)
{
    bool local = false;
    for (int i = 0; i < cli->servers.count; i++)
        local |= selftest_is_local(cli->servers.items[i]);
    if (!save_report(report, err))
        return false;
    json_object_set_new(report, "system",
                        local && !interrupted ? selftest_describe_system() : json_null());
    if (!save_report(report, err))
        return false;
    if (!cli->json)
        terminal_print(
            STYLE_PLAIN, "Wrote %s.%s\n", options.report,
            local ? "" : " Run this on the board, to add the doctor's findings and the logs.");
    return true;
}

static void note_interruption(int number)
{
    (void)number;
    interrupted = 1;
}

static bool run_selftest(struct cli *cli, struct error *err)
{
    /* The first Ctrl-C waits for the test's model to be deleted; a second one does not. */
    struct sigaction once = {.sa_handler = note_interruption, .sa_flags = SA_RESETHAND};
    sigaction(SIGINT, &once, NULL);
    sigaction(SIGTERM, &once, NULL);

    json_t *report = json_pack("{ss s[]}", "tidlctl", TIDLD_VERSION, "daemons");
    bool tested = test_daemons(cli, report, err);
    bool reported = !options.report || finish_report(cli, report, err);
    json_decref(report);
    return tested && reported;
}

static const struct option_spec option_specs[] = {
    {"report", OPTION_TEXT, offsetof(struct selftest_options, report), "FILE",
     "also time layers, probe the arithmetic, and write all that was found as JSON"},
    {0},
};

const struct command selftest_command = {
    .name = "selftest",
    .usage = "",
    .summary = "check every layer type on every core against the reference",
    .description =
        "Gives one core after another a small network that has all the layer types, and\n"
        "compares each layer with the reference kernels. If the network fails as a whole, its\n"
        "layers are tried one by one. It also finds out whether results depend on earlier\n"
        "frames. Layers that are beyond a core's limits count as not run. It needs the admin\n"
        "role, leaves no model behind, and exits with 1 if a core fails.\n"
        "\n"
        "The report is what to send when something does not work. Run as root on the board, it\n"
        "also holds the doctor's findings and the logs, even if the daemon does not start.\n",
    .examples = "tidlctl selftest\n"
                "sudo tidlctl selftest --report report.json\n"
                "tidlctl --server tcp://board:5729 --json selftest\n",
    .options = option_specs,
    .values = &options,
    .run = run_selftest,
};
