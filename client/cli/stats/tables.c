/* Statistics for people: the slowest layer and those that clip are marked. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "client/cli/output/served.h"
#include "client/cli/stats/views.h"

enum { BAR_WIDTH = 16, CLIP_BAR_WIDTH = 6 };

/* At most: the heading, titles, notes and gaps; and the verdict with its gap. */
enum { FRAME_LINES = 12, VERDICT_LINES = 4, LEAST_LAYERS = 3 };

/* A calibrated layer clips a few outliers. From here on it costs accuracy. */
#define CLIPPING_SHARE 0.01

struct highlights {
    const struct tidld_layer_stats *slowest, *most_clipped; /* NULL where nothing was measured */
    double total_us;
};

static struct highlights find_highlights(const struct tidld_stats *stats)
{
    struct highlights found = {0};
    for (size_t i = 0; i < stats->layer_count; i++) {
        const struct tidld_layer_stats *layer = stats->layers[i];
        if (layer->time_us.mean > (found.slowest ? found.slowest->time_us.mean : 0))
            found.slowest = layer;
        if (layer->saturated > (found.most_clipped ? found.most_clipped->saturated : -1))
            found.most_clipped = layer;
        if (layer->time_us.mean > 0)
            found.total_us += layer->time_us.mean;
    }
    return found;
}

/* The daemon calls a layer without a name after its index, which tells nothing. */
static bool has_own_name(const struct tidld_layer_stats *layer)
{
    char usual[24];
    snprintf(usual, sizeof usual, "layer%d", layer->index);
    return strcmp(layer->name, usual) != 0;
}

static const char *name_or_type(const struct tidld_layer_stats *layer)
{
    return has_own_name(layer) ? layer->name : layer->type;
}

static void add_time(struct table *table, double microseconds)
{
    table_cell(table, "%s", figure_of_time(microseconds).text);
}

static void add_layer(struct table *table, const struct tidld_layer_stats *layer,
                      const struct highlights *highlights)
{
    bool is_slowest = layer == highlights->slowest, clips = layer->saturated >= CLIPPING_SHARE;
    enum style mark = clips ? STYLE_RED : is_slowest ? STYLE_YELLOW : STYLE_PLAIN;
    table_styled(table, mark, "%d", layer->index);
    table_styled(table, mark, "%s", layer->name);
    table_cell(table, "%s", layer->type);
    table_styled(table, served_core_style(layer->core), "%s", layer->core);
    served_add_work(table, layer->macs, layer->nonzero_macs);
    table_cell(table, layer->q ? "%" PRId32 : "-", layer->q);
    add_time(table, layer->estimated_board_us);
    add_time(table, layer->time_us.p99);
    add_time(table, layer->time_us.mean);
    table_bar(table, is_slowest ? STYLE_YELLOW : served_core_style(layer->core),
              highlights->slowest ? layer->time_us.mean / highlights->slowest->time_us.mean : 0,
              BAR_WIDTH);
    table_styled(table, clips ? STYLE_RED : STYLE_DIM, "%s",
                 figure_of_share(layer->saturated).text);
    table_bar(table, STYLE_RED, clips ? layer->saturated / highlights->most_clipped->saturated : 0,
              CLIP_BAR_WIDTH);
    table_styled(table, mark, "%s%s%s", is_slowest ? "slowest" : "",
                 is_slowest && clips ? ", " : "", clips ? "clips" : "");
}

/* The layer that clips most, then the others by their time. */
static double weight_of(const struct tidld_layer_stats *layer, const struct highlights *highlights)
{
    if (layer == highlights->most_clipped && layer->saturated >= CLIPPING_SHARE)
        return INFINITY;
    return fmax(layer->time_us.mean, 0);
}

static size_t rank_of(const struct tidld_stats *stats, const struct highlights *highlights,
                      size_t index)
{
    double own = weight_of(stats->layers[index], highlights);
    size_t rank = 0;
    for (size_t i = 0; i < stats->layer_count; i++) {
        double other = weight_of(stats->layers[i], highlights);
        rank += other > own || (other == own && i < index);
    }
    return rank;
}

static bool print_layers(const struct tidld_stats *stats, const struct highlights *highlights,
                         size_t most, struct error *err)
{
    bool named = false;
    for (size_t i = 0; i < stats->layer_count; i++)
        named |= has_own_name(stats->layers[i]);
    const struct column columns[] = {{"#", ALIGN_RIGHT},
                                     {"Layer", .spare = named ? 1 : 9},
                                     {"Type", .spare = 2},
                                     {"Core"},
                                     {"MACs", ALIGN_RIGHT, .spare = 3},
                                     {"Non-zero", ALIGN_RIGHT, .spare = 7},
                                     {"Q", ALIGN_RIGHT, .spare = 6},
                                     {"Board est.", ALIGN_RIGHT, .spare = 5},
                                     {"p99", ALIGN_RIGHT, .spare = 4},
                                     {"Mean", ALIGN_RIGHT},
                                     {""},
                                     {"Clipped", ALIGN_RIGHT},
                                     {"", .spare = 8},
                                     {""},
                                     {0}};
    struct table table = {columns};
    for (size_t i = 0; i < stats->layer_count; i++)
        if (rank_of(stats, highlights, i) < most)
            add_layer(&table, stats->layers[i], highlights);
    if (!table_print(&table, err))
        return false;
    if (most < stats->layer_count)
        terminal_print(STYLE_DIM, "A taller window shows the %zu faster layers too\n",
                       stats->layer_count - most);
    return true;
}

/* As in a SPEC: "1-11", or "1-20+24" where another group's layers lie between. */
static void add_layer_spans(struct table *table, const struct tidld_stats *stats, int group)
{
    struct buffer text = {0};
    for (size_t i = 0; i < stats->layer_count; i++) {
        if (stats->layers[i]->group != group)
            continue;
        size_t first = i;
        while (i + 1 < stats->layer_count && stats->layers[i + 1]->group == group)
            i++;
        buffer_printf(&text, i > first ? "%s%d-%d" : "%s%d", text.size ? "+" : "",
                      stats->layers[first]->index, stats->layers[i]->index);
    }
    table_take(table, &text);
}

static bool print_groups(const struct tidld_stats *stats, struct error *err)
{
    static const struct column columns[] = {{"Group", ALIGN_RIGHT},
                                            {"Core"},
                                            {"Layers", .spare = 1},
                                            {"Board est.", ALIGN_RIGHT, .spare = 2},
                                            {"Queued", ALIGN_RIGHT},
                                            {"p99", ALIGN_RIGHT, .spare = 3},
                                            {"Mean", ALIGN_RIGHT},
                                            {"", .spare = 4},
                                            {0}};
    double slowest = 0;
    for (size_t i = 0; i < stats->group_count; i++)
        slowest = fmax(slowest, stats->groups[i]->time_us.mean);
    struct table table = {columns};
    for (size_t i = 0; i < stats->group_count; i++) {
        const struct tidld_group_stats *group = stats->groups[i];
        table_cell(&table, "%d", group->group);
        table_styled(&table, served_core_style(group->core), "%s", group->core);
        add_layer_spans(&table, stats, group->group);
        add_time(&table, group->estimated_board_us);
        add_time(&table, group->queue_us.mean);
        add_time(&table, group->time_us.p99);
        add_time(&table, group->time_us.mean);
        table_bar(&table, served_core_style(group->core), group->time_us.mean / slowest, BAR_WIDTH);
    }
    return table_print(&table, err);
}

static bool print_cores(const struct tidld_stats *stats, bool only_busy, struct error *err)
{
    static const struct column columns[] = {{"Core", ALIGN_RIGHT},
                                            {"Kind"},
                                            {"Runs", ALIGN_RIGHT},
                                            {"Queued", ALIGN_RIGHT},
                                            {"Mean", ALIGN_RIGHT},
                                            {"Busy", ALIGN_RIGHT},
                                            {""},
                                            {0}};
    struct table table = {columns};
    for (size_t i = 0; i < stats->core_count; i++) {
        const struct tidld_core_stats *core = stats->cores[i];
        if (only_busy && !core->runs)
            continue;
        table_cell(&table, "%d", core->id);
        table_styled(&table, served_core_style(core->kind), "%s", core->kind);
        table_cell(&table, "%" PRId64, core->runs);
        add_time(&table, core->queue_us.mean);
        add_time(&table, core->time_us.mean);
        table_cell(&table, "%s", figure_of_share(core->utilisation).text);
        table_bar(&table, served_core_style(core->kind), core->utilisation, BAR_WIDTH);
    }
    return table_print(&table, err);
}

static void print_stage(const char *title, const struct tidld_stage_stats *stage)
{
    if (stage->runs)
        terminal_print(STYLE_PLAIN, "%s: mean wait %s, run %s, p99 %s\n", title,
                       figure_of_time(stage->queue_us.mean).text,
                       figure_of_time(stage->time_us.mean).text,
                       figure_of_time(stage->time_us.p99).text);
}

static void print_heading(const char *model, const struct tidld_stats *stats)
{
    terminal_print(STYLE_BOLD, "%s version %d", model, stats->version);
    terminal_print(STYLE_PLAIN, ": %" PRId64 " %s in %s", stats->frames,
                   stats->frames == 1 ? "frame" : "frames", figure_of_time(stats->elapsed_us).text);
    const struct {
        int64_t count;
        const char *cause;
    } drops[] = {{stats->failed, "failed"},
                 {stats->refused, "refused as busy"},
                 {stats->expired, "past their deadline"},
                 {stats->replaced, "replaced by newer ones"},
                 {stats->cancelled, "cancelled"}};
    for (size_t i = 0; i < COUNT_OF(drops); i++)
        if (drops[i].count)
            terminal_print(STYLE_YELLOW, ", %" PRId64 " %s", drops[i].count, drops[i].cause);
    putchar('\n');
    if (stats->frames)
        terminal_print(
            STYLE_PLAIN, "Mean wait %s, run %s; in all p50 %s, p99 %s, max %s\n",
            figure_of_time(stats->queue_us.mean).text, figure_of_time(stats->run_us.mean).text,
            figure_of_time(stats->total_us.p50).text, figure_of_time(stats->total_us.p99).text,
            figure_of_time(stats->total_us.max).text);
    print_stage("Decoding", &stats->decode);
    print_stage("Float tail", &stats->tail);
    if (stats->simulated)
        terminal_print(STYLE_DIM,
                       "The cores are simulated, so measured times are not a board's.\n");
}

static void print_verdict(const char *model, const struct tidld_stats *stats,
                          const struct highlights *highlights)
{
    const struct tidld_layer_stats *slowest = highlights->slowest;
    const struct tidld_layer_stats *clipped = highlights->most_clipped;
    if (!stats->frames)
        terminal_print(STYLE_PLAIN, "No frame has run yet; try: tidlctl bench %s\n", model);
    else if (!slowest)
        terminal_print(STYLE_PLAIN, "This backend times whole groups, not layers.\n");
    else
        terminal_print(STYLE_YELLOW, "Slowest: layer %d (%s), with %s of the time\n",
                       slowest->index, name_or_type(slowest),
                       figure_of_share(slowest->time_us.mean / highlights->total_us).text);
    if (clipped && clipped->saturated >= CLIPPING_SHARE)
        terminal_print(STYLE_RED,
                       "Clips most: layer %d (%s), %s of its outputs; calibrate on pictures like "
                       "these, or load with --range frame\n",
                       clipped->index, name_or_type(clipped),
                       figure_of_share(clipped->saturated).text);
    if (stats->winner_saturated >= CLIPPING_SHARE)
        terminal_print(STYLE_RED,
                       "The winning class's logit clips in %s of the frames, so it may tie with "
                       "others; calibrate on pictures like these, or load with --range frame\n",
                       figure_of_share(stats->winner_saturated).text);
    else if (clipped && clipped->saturated < CLIPPING_SHARE)
        terminal_print(STYLE_GREEN, "No layer clips %.0f%% of its outputs\n", 100 * CLIPPING_SHARE);
}

static int count_busy_cores(const struct tidld_stats *stats)
{
    int count = 0;
    for (size_t i = 0; i < stats->core_count; i++)
        count += stats->cores[i]->runs > 0;
    return count;
}

bool stats_print_tables(const char *model, const struct tidld_stats *stats, int lines,
                        struct error *err)
{
    struct highlights highlights = find_highlights(stats);
    int rest = lines - FRAME_LINES - (int)stats->group_count - stats_live_lines(stats) -
               (stats->decode.runs > 0) - (stats->tail.runs > 0);
    bool brief = lines && rest < VERDICT_LINES + (int)(stats->layer_count + stats->core_count);
    size_t layers = brief ? (size_t)MAX(rest - count_busy_cores(stats), LEAST_LAYERS) : SIZE_MAX;
    print_heading(model, stats);
    putchar('\n');
    if (!print_layers(stats, &highlights, layers, err))
        return false;
    putchar('\n');
    if (!print_groups(stats, err))
        return false;
    putchar('\n');
    if (!print_cores(stats, brief, err) || !stats_print_live(model, stats, err))
        return false;
    if (!brief) {
        putchar('\n');
        print_verdict(model, stats, &highlights);
    }
    return true;
}
