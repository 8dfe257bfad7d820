#include "client/cli/remote/boards.h"

#include <stdio.h>

#include "base/log.h"
#include "client/cli/output/table.h"

/* What the servers have said so far. */
struct report {
    struct cli *cli;
    struct board_task *task;
    json_t *servers;
    int seen, failures;
    struct tidld_error first_failure;
    bool is_printed; /* or else `err` says why not */
    struct error *err;
};

static json_t *json_of_server(const char *url, const void *result, const struct tidld_error *error)
{
    json_t *server = json_pack("{so ss}", "server", json_of_text(url), "status",
                               result  ? "done"
                               : error ? "failed"
                                       : "skipped");
    struct error failure;
    if (result)
        json_put(&server, "result", connect_result_json(result));
    else if (error && !errors_import(error, &failure))
        json_put(&server, "error", json_of_error(&failure));
    return server;
}

static void report_server(void *context, const char *full_url, const void *result,
                          const struct tidld_error *error)
{
    (void)full_url; /* people know a server as they wrote it */
    struct report *report = context;
    struct board_task *task = report->task;
    bool is_alone = report->cli->servers.count == 1;
    task->url = report->cli->servers.items[report->seen++];
    if (!result && report->failures++ == 0)
        report->first_failure = *error;
    if (report->cli->json && !is_alone) {
        json_append(&report->servers, json_of_server(task->url, result, error));
        return;
    }
    if (!is_alone && !task->headless)
        terminal_print(STYLE_CYAN, report->seen > 1 ? "\n%s\n" : "%s\n", task->url);
    if (result && report->is_printed)
        report->is_printed = report->cli->json
                                 ? json_print(connect_result_json(result), report->err)
                                 : task->print(result, task, report->err);
    if (!result && !is_alone) {
        fflush(stdout);
        log_error("%s: %s", task->url, error->message);
    }
}

static bool print_standing(const struct cli *cli, int failed, struct error *err)
{
    struct table table = {(const struct column[]){{"Server"}, {"State"}, {0}}};
    for (int i = 0; i < cli->servers.count; i++) {
        table_cell(&table, "%s", cli->servers.items[i]);
        if (i < failed)
            table_styled(&table, STYLE_GREEN, "changed");
        else if (i == failed)
            table_styled(&table, STYLE_RED, "failed");
        else
            table_cell(&table, "not tried");
    }
    putchar('\n');
    return table_print(&table, err);
}

/* With a failure, `err` holds its summary. */
static bool conclude(struct report *report)
{
    struct cli *cli = report->cli;
    if (!cli->json || cli->servers.count == 1 || report->seen == 0) {
        json_decref(report->servers);
        return report->is_printed && !report->failures;
    }
    for (int i = report->seen; i < cli->servers.count; i++)
        json_append(&report->servers, json_of_server(cli->servers.items[i], NULL, NULL));
    json_t *all = json_pack("{so}", "servers", report->servers);
    if (report->failures) {
        log_error("%s", report->err->message);
        json_put(&all, "error", json_of_error(report->err));
        cli->status = EXIT_FAILED;
    }
    return json_print(all, report->err);
}

bool boards_ask(struct cli *cli, struct board_task task, struct error *err)
{
    struct tidld *all = connect_all(cli, err); /* which checks every URL first */
    if (!all)
        return false;
    tidld_close(all);
    struct report report = {cli, &task, json_array(), .is_printed = true, .err = err};
    for (int i = 0; i < cli->servers.count && report.is_printed; i++) {
        task.url = cli->servers.items[i];
        struct tidld *client = connect_one(cli, task.url, err);
        report.is_printed = client;
        struct tidld_error error;
        const void *result = client ? task.call(client, &task, &error) : NULL;
        if (client)
            report_server(&report, task.url, result, &error);
        tidld_free(result);
        tidld_close(client);
    }
    if (report.failures)
        errors_import(&report.first_failure, err);
    if (report.failures && cli->servers.count > 1)
        error_set(err, err->code, "%d of %d servers failed", report.failures, cli->servers.count);
    return conclude(&report);
}

bool boards_change(struct cli *cli, struct board_task task, struct error *err)
{
    struct tidld *all = connect_all(cli, err);
    if (!all)
        return false;
    struct report report = {cli, &task, json_array(), .is_printed = true, .err = err};
    tidld_observe_changes(all, report_server, &report);
    struct tidld_error error;
    const void *result = task.call(all, &task, &error);
    if (!result && report.seen && cli->servers.count > 1 && !cli->json)
        print_standing(cli, report.seen - 1, err);
    if (!result) {
        report.failures++;
        errors_import(&error, err);
    }
    tidld_free(result);
    tidld_close(all);
    return conclude(&report);
}
