#include "client/cli/remote/boards.h"

#include <stdio.h>

#include "base/log.h"
#include "client/cli/output/table.h"

/* What became of the task on one server. */
struct visit {
    const void *result;
    struct error error;
};

static struct visit visit_server(struct cli *cli, struct board_task *task, int server)
{
    struct visit visit = {0};
    task->url = cli->servers.items[server];
    struct tidld *client = connect_one(cli, task->url, &visit.error);
    if (!client)
        return visit;
    struct tidld_error error;
    visit.result = task->call(client, task, &error);
    if (!visit.result)
        import_error(&error, &visit.error);
    tidld_close(client);
    return visit;
}

static bool run_on_only_server(struct cli *cli, struct board_task *task, struct error *err)
{
    struct visit visit = visit_server(cli, task, 0);
    if (!visit.result) {
        *err = visit.error;
        return false;
    }
    bool ok = cli->json ? json_print(json_of_result(visit.result), err)
                        : task->print(visit.result, task, err);
    tidld_free(visit.result);
    return ok;
}

static json_t *json_of_visit(const char *url, const struct visit *visit)
{
    if (!visit)
        return json_pack("{so ss}", "server", json_of_text(url), "status", "skipped");
    if (!visit->result)
        return json_pack("{so ss so}", "server", json_of_text(url), "status", "failed", "error",
                         json_of_error(&visit->error));
    return json_pack("{so ss so}", "server", json_of_text(url), "status", "done", "result",
                     json_of_result(visit->result));
}

static bool print_visit(const struct board_task *task, int server, const struct visit *visit,
                        struct error *err)
{
    if (!task->headless)
        terminal_print(STYLE_CYAN, server ? "\n%s\n" : "%s\n", task->url);
    bool ok = !visit->result || task->print(visit->result, task, err);
    fflush(stdout);
    if (!visit->result)
        log_error("%s: %s", task->url, visit->error.message);
    return ok;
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

struct tour {
    json_t *visits;
    int failures, first_failed;
    enum error_code first_code;
};

static bool tour_servers(struct cli *cli, struct board_task *task, bool stop_at_failure,
                         struct tour *tour, struct error *err)
{
    for (int i = 0; i < cli->servers.count; i++) {
        if (stop_at_failure && tour->failures) {
            json_append(&tour->visits, json_of_visit(cli->servers.items[i], NULL));
            continue;
        }
        struct visit visit = visit_server(cli, task, i);
        if (!visit.result && tour->failures++ == 0) {
            tour->first_failed = i;
            tour->first_code = visit.error.code;
        }
        if (cli->json)
            json_append(&tour->visits, json_of_visit(task->url, &visit));
        bool ok = cli->json || print_visit(task, i, &visit, err);
        tidld_free(visit.result);
        if (!ok)
            return false;
    }
    return true;
}

static void explain_failure(const struct cli *cli, bool is_change, const struct tour *tour,
                            struct error *err)
{
    const char *url = cli->servers.items[tour->first_failed];
    if (is_change)
        error_set(err, tour->first_code,
                  "stopped at %s, with %d of %d servers changed; mend it, then run the command on "
                  "the servers that are left",
                  url, tour->first_failed, cli->servers.count);
    else
        error_set(err, tour->first_code, "%d of %d servers failed", tour->failures,
                  cli->servers.count);
}

static bool run_task(struct cli *cli, struct board_task *task, bool is_change, struct error *err)
{
    if (cli->servers.count == 1)
        return run_on_only_server(cli, task, err);
    struct tidld *all = connect_all(cli, err); /* a mistyped URL must not end a change halfway */
    if (!all)
        return false;
    tidld_close(all);

    struct tour tour = {cli->json ? json_array() : NULL};
    if (!tour_servers(cli, task, is_change, &tour, err))
        return false;
    if (tour.failures && is_change && !cli->json && !print_standing(cli, tour.first_failed, err))
        return false;
    if (tour.failures)
        explain_failure(cli, is_change, &tour, err);
    if (!cli->json)
        return !tour.failures;

    json_t *report = json_pack("{so}", "servers", tour.visits);
    if (tour.failures) {
        log_error("%s", err->message);
        json_put(&report, "error", json_of_error(err));
        cli->status = EXIT_FAILED;
    }
    return json_print(report, err);
}

bool boards_ask(struct cli *cli, struct board_task task, struct error *err)
{
    return run_task(cli, &task, false, err);
}

bool boards_change(struct cli *cli, struct board_task task, struct error *err)
{
    return run_task(cli, &task, true, err);
}
