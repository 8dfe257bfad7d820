#include "client/cli/selftest/findings.h"

#include <stdio.h>
#include <string.h>

#include "client/cli/output/served.h"
#include "client/cli/output/table.h"

static const char *const ranges_names[] = {NULL, "steady", "drift"};

static int count_of(const struct selftest_findings *all, const struct core_findings *findings,
                    enum layer_result result)
{
    int count = 0;
    for (int layer = 0; layer < all->net->layer_count; layer++)
        count += all->net->layers[layer].type != LAYER_DATA && findings->results[layer] == result;
    return count;
}

static bool core_passed(const struct selftest_findings *all, const struct core_findings *findings)
{
    return !findings->fault && count_of(all, findings, RESULT_EXACT) > 0 &&
           count_of(all, findings, RESULT_WRONG) + count_of(all, findings, RESULT_FAILED) == 0;
}

size_t findings_count_failed(const struct selftest_findings *all)
{
    size_t count = 0;
    for (size_t i = 0; i < all->info->core_count; i++)
        count += !core_passed(all, &all->cores[i]);
    return count;
}

/* What to do about --ti-history, or NULL where there is no such setting or nothing was seen. */
static const char *history_advice(const struct selftest_findings *all)
{
    enum ranges worst = RANGES_UNKNOWN;
    for (size_t i = 0; i < all->info->core_count; i++) {
        if (strcmp(all->cores[i].core->kind, "cpu") != 0)
            worst = MAX(worst, all->cores[i].ranges);
    }
    if (strcmp(all->info->backend, "ti-opencl") != 0 || worst == RANGES_UNKNOWN)
        return NULL;
    if (worst == RANGES_STEADY)
        return "Ranges stay the same from frame to frame: keep this --ti-history.";
    if (!all->independent_frames)
        return "Ranges follow earlier frames: use --ti-history auto, which finds the setting that "
               "freezes them.";
    return "Ranges follow earlier frames: where that matters, use --ti-history fresh, which is "
           "slow.";
}

static bool print_cores(const struct selftest_findings *all, struct error *err)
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
    for (size_t i = 0; i < all->info->core_count; i++) {
        const struct core_findings *findings = &all->cores[i];
        bool passed = core_passed(all, findings);
        table_cell(&table, "%d", findings->core->id);
        table_styled(&table, served_core_style(findings->core->kind), "%s", findings->core->kind);
        table_styled(&table, passed ? STYLE_GREEN : STYLE_RED, "%s", passed ? "passed" : "FAILED");
        table_cell(&table, "%d", count_of(all, findings, RESULT_EXACT));
        table_cell(&table, "%d", count_of(all, findings, RESULT_WRONG));
        table_cell(&table, "%d",
                   count_of(all, findings, RESULT_ELSEWHERE) +
                       count_of(all, findings, RESULT_REFUSED) +
                       count_of(all, findings, RESULT_FAILED));
        table_cell(&table, "%s", findings->ranges ? ranges_names[findings->ranges] : "-");
        table_cell(&table, "%s", figure_of_time(findings->run_us).text);
    }
    return table_print(&table, err);
}

static void print_details(const struct selftest_findings *all, const struct core_findings *findings)
{
    const struct tidld_core *core = findings->core;
    if (findings->fault)
        terminal_print(STYLE_RED, "Core %d (%s): %s\n", core->id, core->kind, findings->fault);
    for (int layer = 0; layer < all->net->layer_count; layer++) {
        enum layer_result result = findings->results[layer];
        if (result >= RESULT_REFUSED)
            terminal_print(result == RESULT_REFUSED ? STYLE_YELLOW : STYLE_RED,
                           "Core %d (%s), layer %d (%s), %s: %s\n", core->id, core->kind, layer,
                           layer_type_name(all->net->layers[layer].type), layer_result_name(result),
                           findings->details[layer]);
    }
}

bool findings_print(const struct selftest_findings *all, struct error *err)
{
    terminal_print(STYLE_BOLD, "%s", all->url);
    terminal_print(STYLE_PLAIN, ", backend %s%s%s\n\n", all->info->backend,
                   all->note[0] ? ": " : "", all->note);
    if (!print_cores(all, err))
        return false;
    putchar('\n');
    for (size_t i = 0; i < all->info->core_count; i++)
        print_details(all, &all->cores[i]);
    if (history_advice(all))
        terminal_print(STYLE_PLAIN, "%s\n", history_advice(all));
    if (findings_count_failed(all))
        terminal_print(
            STYLE_RED,
            "%zu of %zu cores failed. Keep what they get wrong off them with load --groups.\n",
            findings_count_failed(all), all->info->core_count);
    else
        terminal_print(STYLE_GREEN, "Every core gives the reference's bytes.\n");
    return true;
}

static json_t *json_of_core(const struct selftest_findings *all,
                            const struct core_findings *findings)
{
    json_t *layers = json_array();
    struct layer_set computed = net_all_layers(all->net);
    FOR_EACH_LAYER (layer, &computed) {
        json_append(&layers, json_pack("{si ss ss so}", "index", layer, "type",
                                       layer_type_name(all->net->layers[layer].type), "outcome",
                                       layer_result_name(findings->results[layer]), "detail",
                                       json_of_text(findings->details[layer])));
    }
    return json_pack("{si ss sb so ss? so so}", "id", findings->core->id, "kind",
                     findings->core->kind, "passed", core_passed(all, findings), "fault",
                     json_of_text(findings->fault), "ranges", ranges_names[findings->ranges],
                     "run_us", json_of_number(findings->run_us), "layers", layers);
}

json_t *findings_to_json(const struct selftest_findings *all)
{
    json_t *cores = json_array();
    for (size_t i = 0; i < all->info->core_count; i++)
        json_append(&cores, json_of_core(all, &all->cores[i]));
    return json_pack("{so ss ss sb ss? so}", "server", json_of_text(all->url), "backend",
                     all->info->backend, "backend_note", all->note, "passed",
                     findings_count_failed(all) == 0, "advice", history_advice(all), "cores",
                     cores);
}
