/* tidlctl selftest */
#include <stdio.h>
#include <string.h>

#include "client/cli/commands.h"
#include "client/cli/output/served.h"
#include "client/cli/remote/connect.h"
#include "client/cli/selftest.h"

static const char *const outcome_names[] = {"elsewhere", "exact", "refused", "wrong", "failed"};
static const char *const ranges_names[] = {NULL, "steady", "drift"};

static volatile sig_atomic_t interrupted;

/* What was found on one daemon. */
struct survey {
    const char *url, *note;
    const struct tidld_info *info;
    const struct net *net;
    struct core_findings *cores;
};

static int count_of(const struct survey *survey, const struct core_findings *findings,
                    enum outcome outcome)
{
    int count = 0;
    for (int layer = 0; layer < survey->net->layer_count; layer++)
        count +=
            survey->net->layers[layer].type != LAYER_DATA && findings->outcomes[layer] == outcome;
    return count;
}

static bool core_passed(const struct survey *survey, const struct core_findings *findings)
{
    return !findings->fault && count_of(survey, findings, OUTCOME_EXACT) > 0 &&
           count_of(survey, findings, OUTCOME_WRONG) + count_of(survey, findings, OUTCOME_FAILED) ==
               0;
}

static size_t failed_cores(const struct survey *survey)
{
    size_t count = 0;
    for (size_t i = 0; i < survey->info->core_count; i++)
        count += !core_passed(survey, &survey->cores[i]);
    return count;
}

/* What to do about --ti-history, or NULL where there is no such setting or nothing was seen. */
static const char *history_advice(const struct survey *survey)
{
    enum ranges worst = RANGES_UNKNOWN;
    for (size_t i = 0; i < survey->info->core_count; i++) {
        if (strcmp(survey->cores[i].core->kind, "cpu") != 0)
            worst = MAX(worst, survey->cores[i].ranges);
    }
    if (strcmp(survey->info->backend, "ti-opencl") != 0 || worst == RANGES_UNKNOWN)
        return NULL;
    if (worst == RANGES_STEADY)
        return "Ranges stay the same from frame to frame: keep this --ti-history.";
    if (strstr(survey->note, "as given"))
        return "Ranges follow earlier frames: use --ti-history auto, which finds the setting that "
               "freezes them.";
    return "Ranges follow earlier frames: where that matters, use --ti-history fresh, which is "
           "slow.";
}

static bool print_cores(const struct survey *survey, struct error *err)
{
    static const struct column columns[] = {{"Core", ALIGN_RIGHT},
                                            {"Kind"},
                                            {"Result"},
                                            {"Exact", ALIGN_RIGHT},
                                            {"Wrong", ALIGN_RIGHT},
                                            {"Not run", ALIGN_RIGHT},
                                            {"Ranges"},
                                            {"Time", ALIGN_RIGHT},
                                            {0}};
    struct table table = {columns};
    for (size_t i = 0; i < survey->info->core_count; i++) {
        const struct core_findings *findings = &survey->cores[i];
        bool passed = core_passed(survey, findings);
        table_cell(&table, "%d", findings->core->id);
        table_styled(&table, style_of_core(findings->core->kind), "%s", findings->core->kind);
        table_styled(&table, passed ? STYLE_GREEN : STYLE_RED, "%s", passed ? "passed" : "FAILED");
        table_cell(&table, "%d", count_of(survey, findings, OUTCOME_EXACT));
        table_cell(&table, "%d", count_of(survey, findings, OUTCOME_WRONG));
        table_cell(&table, "%d",
                   count_of(survey, findings, OUTCOME_ELSEWHERE) +
                       count_of(survey, findings, OUTCOME_REFUSED) +
                       count_of(survey, findings, OUTCOME_FAILED));
        table_cell(&table, "%s", findings->ranges ? ranges_names[findings->ranges] : "-");
        table_cell(&table, "%s", figure_of_time(findings->run_us).text);
    }
    return table_print(&table, err);
}

static void print_details(const struct survey *survey, const struct core_findings *findings)
{
    const struct tidld_core *core = findings->core;
    if (findings->fault)
        terminal_print(STYLE_RED, "Core %d (%s): %s\n", core->id, core->kind, findings->fault);
    for (int layer = 0; layer < survey->net->layer_count; layer++) {
        enum outcome outcome = findings->outcomes[layer];
        if (outcome >= OUTCOME_REFUSED)
            terminal_print(outcome == OUTCOME_REFUSED ? STYLE_YELLOW : STYLE_RED,
                           "Core %d (%s), layer %d (%s), %s: %s\n", core->id, core->kind, layer,
                           layer_type_name(survey->net->layers[layer].type), outcome_names[outcome],
                           findings->details[layer]);
    }
}

static bool print_survey(const struct survey *survey, struct error *err)
{
    terminal_print(STYLE_BOLD, "%s", survey->url);
    terminal_print(STYLE_PLAIN, ", backend %s%s%s\n\n", survey->info->backend,
                   survey->note[0] ? ": " : "", survey->note);
    if (!print_cores(survey, err))
        return false;
    putchar('\n');
    for (size_t i = 0; i < survey->info->core_count; i++)
        print_details(survey, &survey->cores[i]);
    if (history_advice(survey))
        terminal_print(STYLE_PLAIN, "%s\n", history_advice(survey));
    if (failed_cores(survey))
        terminal_print(
            STYLE_RED,
            "%zu of %zu cores failed. Keep what they get wrong off them with load --groups.\n",
            failed_cores(survey), survey->info->core_count);
    else
        terminal_print(STYLE_GREEN, "Every core gives the reference's bytes.\n");
    return true;
}

static json_t *json_of_core(const struct survey *survey, const struct core_findings *findings)
{
    json_t *layers = json_array();
    struct layer_set all = net_all_layers(survey->net);
    FOR_EACH_LAYER (layer, &all) {
        json_append(&layers, json_pack("{si ss ss so}", "index", layer, "type",
                                       layer_type_name(survey->net->layers[layer].type), "outcome",
                                       outcome_names[findings->outcomes[layer]], "detail",
                                       json_of_text(findings->details[layer])));
    }
    return json_pack("{si ss sb so ss? so so}", "id", findings->core->id, "kind",
                     findings->core->kind, "passed", core_passed(survey, findings), "fault",
                     json_of_text(findings->fault), "ranges", ranges_names[findings->ranges],
                     "run_us", json_of_number(findings->run_us), "layers", layers);
}

static json_t *json_of_survey(const struct survey *survey)
{
    json_t *cores = json_array();
    for (size_t i = 0; i < survey->info->core_count; i++)
        json_append(&cores, json_of_core(survey, &survey->cores[i]));
    return json_pack("{so ss ss sb ss? so}", "server", json_of_text(survey->url), "backend",
                     survey->info->backend, "backend_note", survey->note, "passed",
                     failed_cores(survey) == 0, "advice", history_advice(survey), "cores", cores);
}

static bool test_cores(struct selftest *test, struct survey *survey, struct error *err)
{
    survey->cores = POOL_NEW(test->pool, struct core_findings, survey->info->core_count, err);
    bool ok = survey->cores && selftest_clean_up(test->client, err);
    for (size_t i = 0; ok && i < survey->info->core_count; i++) {
        survey->cores[i].core = survey->info->cores[i];
        ok = selftest_core(test, &survey->cores[i], err) &&
             (!interrupted || fail(err, ERR_UNAVAILABLE, "interrupted"));
    }
    return ok;
}

static bool test_daemon(struct cli *cli, struct selftest *test, const char *url, struct error *err)
{
    struct tidld_error error;
    struct survey survey = {url, .info = tidld_get_info(test->client, &error), test->specimen.net};
    if (!survey.info)
        return import_error(&error, err);
    json_t *all = json_of_result(survey.info);
    survey.note = json_string_value(json_object_get(all, "backend_note"));
    survey.note = survey.note ? survey.note : "";
    test->independent_frames =
        json_is_true(json_object_get(json_object_get(all, "capabilities"), "independent_frames"));

    bool ok = test_cores(test, &survey, err) &&
              (cli->json ? json_print(json_of_survey(&survey), err) : print_survey(&survey, err));
    if (ok && failed_cores(&survey))
        cli->status = EXIT_FAILED;
    json_decref(all);
    tidld_free(survey.info);
    return ok;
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

    struct selftest test = {cli->pool, .interrupted = &interrupted};
    bool ok = specimen_of_every_layer(cli->pool, &test.specimen, err);
    for (int i = 0; ok && i < cli->servers.count; i++) {
        test.client = connect_one(cli, cli->servers.items[i], err);
        ok = test.client && test_daemon(cli, &test, cli->servers.items[i], err);
        tidld_close(test.client);
    }
    return ok;
}

const struct command selftest_command = {
    .name = "selftest",
    .usage = "",
    .summary = "check every layer type on every core against the reference",
    .description =
        "Gives one core after another a small network that has all the layer types, and\n"
        "compares each layer with the reference kernels. If the network fails as a whole, its\n"
        "layers are tried one by one. It also finds out whether results depend on earlier\n"
        "frames. Layers that are beyond a core's limits count as not run. It needs the admin\n"
        "role, leaves no model behind, and exits with 1 if a core fails.\n",
    .examples = "tidlctl selftest\n"
                "tidlctl --server tcp://board:5729 --json selftest\n",
    .run = run_selftest,
};
