/* `tidlctl check` for people. */
#include <math.h>
#include <string.h>

#include "base/text.h"
#include "base/wording.h"
#include "client/cli/check/check.h"
#include "client/cli/output/table.h"
#include "engine/place/flow.h"

enum { MOST_SPELT_OUT = 3 }; /* of findings with one way out; the rest are only numbered */

static const enum style severity_styles[] = {STYLE_DIM, STYLE_YELLOW, STYLE_RED};

static void add_flow_cells(struct table *table, const struct layer *layer)
{
    struct flow_choice flow = flow_of_layer(layer);
    bool shown = flow_applies(layer);
    table_cell(table, "%s", shown ? flow_name(flow.asked) : "");
    table_styled(table, flow.reason ? STYLE_YELLOW : STYLE_PLAIN, "%s",
                 shown ? flow_name(flow.used) : "");
}

static void add_layer_row(struct table *table, const struct check_report *report, int index)
{
    const struct placement *placement = report->placement;
    const struct layer *layer = &report->net->layers[index];
    struct layer_work work = layer_work(report->net, layer);
    double sparsity = check_sparsity(report, work);
    int group = placement->group_of[index];
    const struct finding *worst = findings_worst_of_layer(&placement->findings, index);
    enum style style =
        worst && worst->severity > SEVERITY_NOTE ? severity_styles[worst->severity] : STYLE_PLAIN;
    table_styled(table, style, "%d", index);
    table_styled(table, style, "%s", report->names[index] ? report->names[index] : "");
    bool fused = layer->type == LAYER_CONVOLUTION && layer->pooling != POOLING_NONE;
    table_cell(table, "%s%s", group == NO_GROUP ? "input" : layer_type_name(layer->type),
               fused ? "+pool" : "");
    table_cell(table, SHAPE_FORMAT, SHAPE_ARGS(layer_output(report->net, layer, 0)->shape));
    table_cell(table, "%s", work.macs ? figure_of_count((double)work.macs).text : "");
    table_cell(table, "%s", isnan(sparsity) ? "" : figure_of_share(sparsity).text);
    add_flow_cells(table, layer);
    table_cell(table, "%.0d", group + 1); /* no digits for 0 */
    table_cell(table, "%s", group == NO_GROUP ? "" : core_kind_name(placement->groups[group].kind));
    table_cell(table, "%s",
               group == NO_GROUP ? "" : check_time(placement->layer_estimated_ns[index]).text);
    const char *why = flow_of_layer(layer).reason;
    if (style == STYLE_PLAIN)
        table_cell(table, "%s", "");
    else
        table_styled(table, style, "%s: %s", findings_severity_name(worst->severity),
                     why ? why : worst->rule);
}

static bool print_layers(const struct check_report *report, struct error *err)
{
    static const struct column columns[] = {{"#", ALIGN_RIGHT},
                                            {"Name"},
                                            {"Type"},
                                            {"Shape"},
                                            {"MACs", ALIGN_RIGHT},
                                            {"Sparsity", ALIGN_RIGHT},
                                            {"Flow asked"},
                                            {"Used"},
                                            {"Group", ALIGN_RIGHT},
                                            {"Core"},
                                            {"Est. board", ALIGN_RIGHT},
                                            {""},
                                            {0}};
    struct table table = {columns};
    for (int index = 0; index < report->net->layer_count; index++) {
        if (report->net->layers[index].output_count > 0)
            add_layer_row(&table, report, index);
    }
    return table_print(&table, err);
}

static void print_totals(const struct check_report *report)
{
    struct layer_work total = check_total_work(report->net);
    terminal_print(STYLE_PLAIN, "\nWork:      %s MACs, %s weights",
                   figure_of_count((double)total.macs).text,
                   figure_of_count((double)total.weights).text);
    double sparsity = check_sparsity(report, total);
    if (!isnan(sparsity))
        terminal_print(STYLE_PLAIN, ", %s of them zero", figure_of_share(sparsity).text);
    else if (total.weights)
        terminal_print(STYLE_PLAIN, " (not read, so estimated as if none were zero)");
    terminal_print(STYLE_PLAIN, "\n");
}

static void print_memory(const struct check_report *report)
{
    const struct check_memory *memory = &report->memory;
    terminal_print(STYLE_PLAIN, "Memory:    %s of %d-bit weights",
                   text_of_size(memory->weights).text, memory->wide_weights ? 16 : 8);
    if (report->target.classes[CORE_DSP].ti_library)
        terminal_print(
            STYLE_PLAIN, "; on one core at least %s of weights (of %s) and %s of tensors (of %s)\n",
            text_of_size(memory->core_weights).text, text_of_size(report->heaps.param).text,
            text_of_size(memory->core_tensors).text, text_of_size(report->heaps.network).text);
    else
        terminal_print(
            STYLE_PLAIN, ", and at least %s of tensors for each DSP, in a region of %s\n",
            text_of_size(memory->core_tensors).text, text_of_size(report->heaps.shared).text);
}

static void print_speed(const struct check_report *report)
{
    struct check_rate rate = check_rate_of(report, report->placement);
    if (report->wanted_sparsity > 0)
        terminal_print(STYLE_PLAIN, "Pruned:    with %.0f%% zeros, about %.1f frames a second\n",
                       100 * report->wanted_sparsity,
                       check_rate_when_pruned(report, report->wanted_sparsity));
    if (report->wanted_fps == 0)
        return;
    bool reached = report->speed_advice.count == 0;
    bool sure = reached ? rate.low >= report->wanted_fps : rate.high < report->wanted_fps;
    terminal_print(!reached ? STYLE_RED
                   : sure   ? STYLE_GREEN
                            : STYLE_YELLOW,
                   "Speed:     %g frames a second is %s%sreached%s\n", report->wanted_fps,
                   sure ? "" : "probably ", reached ? "" : "not ", reached ? "" : ":");
    for (int i = 0; i < report->speed_advice.count; i++)
        terminal_print(STYLE_PLAIN, "           %s\n", report->speed_advice.items[i]);
}

static bool print_placement(const struct check_report *report, const char *title,
                            const struct placement *placement, struct error *err)
{
    const struct core_class *classes = report->target.classes;
    struct check_rate rate = check_rate_of(report, placement);
    struct buffer spec = {0};
    groups_format(&spec, placement->ranges, placement->range_count);
    terminal_print(STYLE_PLAIN, "%-10s %s\n", title, buffer_text(&spec));
    terminal_print(STYLE_PLAIN,
                   "           estimated %s a frame, and %.1f frames a second (%.1f to %.1f) on "
                   "eve=%d,dsp=%d,cpu=%d\n",
                   check_time(placement->estimated_latency_ns).text, rate.estimate, rate.low,
                   rate.high, classes[CORE_EVE].count, classes[CORE_DSP].count,
                   classes[CORE_CPU].count);
    bool whole = buffer_check(&spec, err);
    buffer_free(&spec);
    return whole;
}

static bool is_alike(const struct finding *a, const struct finding *b)
{
    return a->severity == b->severity && strcmp(a->way_out, b->way_out) == 0;
}

/* Prints findings->items[first] with all later ones that have its way out, which is said once. */
static void print_alike(const struct check_report *report, int first)
{
    const struct findings *findings = &report->placement->findings;
    const struct finding *head = &findings->items[first];
    for (int i = 0; i < first; i++) {
        if (is_alike(&findings->items[i], head))
            return;
    }
    terminal_print(STYLE_PLAIN, "\n");
    int alike = 0, printed = 0;
    for (int i = first; i < findings->count; i++)
        alike += is_alike(&findings->items[i], head);
    for (int i = first; i < findings->count; i++) {
        const struct finding *finding = &findings->items[i];
        if (!is_alike(finding, head))
            continue;
        if (printed++ >= MOST_SPELT_OUT && alike > MOST_SPELT_OUT + 1 &&
            finding->layer != WHOLE_NETWORK) {
            terminal_print(STYLE_PLAIN, printed == alike ? "%s%d\n" : "%s%d",
                           printed == MOST_SPELT_OUT + 1 ? "  likewise layers " : ", ",
                           finding->layer);
            continue;
        }
        terminal_print(severity_styles[finding->severity],
                       "%s: ", findings_severity_name(finding->severity));
        if (finding->layer != WHOLE_NETWORK)
            terminal_print(STYLE_BOLD,
                           "%s: ", place_label(report->net, report->names, finding->layer).text);
        terminal_print(STYLE_PLAIN, "%s\n", finding->reason);
    }
    if (head->way_out[0])
        terminal_print(STYLE_PLAIN, "  way out: %s\n", head->way_out);
}

/* Errors come last, so that they are still on the screen at the end. */
static void print_findings(const struct check_report *report)
{
    const struct findings *findings = &report->placement->findings;
    for (enum severity severity = SEVERITY_NOTE; severity <= SEVERITY_ERROR; severity++) {
        for (int i = 0; i < findings->count; i++) {
            if (findings->items[i].severity == severity)
                print_alike(report, i);
        }
    }
    int errors = findings_count(findings, SEVERITY_ERROR);
    int warnings = findings_count(findings, SEVERITY_WARNING);
    if (errors)
        terminal_print(STYLE_RED, "\nNot fit for these cores: %d error%s", errors, plural(errors));
    else
        terminal_print(STYLE_GREEN, "\nEvery layer can run on its core");
    if (warnings)
        terminal_print(STYLE_YELLOW, ", with %d warning%s", warnings, plural(warnings));
    terminal_print(STYLE_PLAIN, ".\n");
}

bool check_print_text(const struct check_report *report, struct error *err)
{
    if (!print_layers(report, err))
        return false;
    print_totals(report);
    print_memory(report);
    if (!print_placement(report, "Groups:", report->placement, err) ||
        (report->advice && !print_placement(report, "With auto:", report->advice, err)))
        return false;
    print_speed(report);
    print_findings(report);
    return true;
}
