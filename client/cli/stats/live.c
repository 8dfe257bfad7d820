/* Statistics of live serving: each camera's, and the shadow's beside the active version's. */
#include <inttypes.h>
#include <math.h>

#include "client/cli/output/table.h"
#include "client/cli/stats/views.h"

enum { CAMERA_FRAME_LINES = 2, SHADOW_LINES = 5 };

int stats_live_lines(const struct tidld_stats *stats)
{
    return (stats->camera_count ? CAMERA_FRAME_LINES + (int)stats->camera_count : 0) +
           (stats->shadow ? SHADOW_LINES : 0);
}

static bool print_cameras(const struct tidld_stats *stats, struct error *err)
{
    static const struct column columns[] = {{"Camera"},
                                            {"Priority", ALIGN_RIGHT, .spare = 1},
                                            {"Frames", ALIGN_RIGHT},
                                            {"A second", ALIGN_RIGHT},
                                            {"Replaced", ALIGN_RIGHT},
                                            {"Lost", ALIGN_RIGHT},
                                            {"p50", ALIGN_RIGHT, .spare = 2},
                                            {"p99", ALIGN_RIGHT},
                                            {0}};
    struct table table = {columns};
    for (size_t i = 0; i < stats->camera_count; i++) {
        const struct tidld_camera_stats *camera = stats->cameras[i];
        int64_t lost = camera->failed + camera->refused + camera->expired + camera->cancelled;
        table_styled(&table, camera->frames ? STYLE_PLAIN : STYLE_RED, "%s", camera->name);
        table_cell(&table, "%d", camera->priority);
        table_cell(&table, "%" PRId64, camera->frames);
        table_cell(&table, isnan(camera->fps) ? "-" : "%.1f", camera->fps);
        table_cell(&table, "%" PRId64, camera->replaced);
        table_styled(&table, lost ? STYLE_YELLOW : STYLE_PLAIN, "%" PRId64, lost);
        table_cell(&table, "%s", figure_of_time(camera->total_us.p50).text);
        table_cell(&table, "%s", figure_of_time(camera->total_us.p99).text);
    }
    putchar('\n');
    return table_print(&table, err);
}

static bool print_shadow(const char *model, const struct tidld_shadow_stats *shadow,
                         struct error *err)
{
    terminal_print(STYLE_BOLD, "\nShadow: version %d", shadow->version);
    if (!shadow->frames && !shadow->failed) {
        terminal_print(STYLE_PLAIN, " has run no frame yet; it needs frames, and time to spare\n");
        return true;
    }
    terminal_print(STYLE_PLAIN, " agrees with version %d on %s of %" PRId64 " %s", shadow->active,
                   figure_of_share(shadow->agreement).text, shadow->frames,
                   shadow->frames == 1 ? "frame" : "frames");
    if (shadow->failed)
        terminal_print(STYLE_RED, ", and failed %" PRId64, shadow->failed);
    terminal_print(STYLE_DIM, "; serve it with: tidlctl activate %s %d\n", model, shadow->version);
    static const struct column columns[] = {
        {"Version"}, {"Mean run", ALIGN_RIGHT}, {"Most clipped", ALIGN_RIGHT}, {0}};
    struct table table = {columns, .indent = 2};
    table_cell(&table, "%d, active", shadow->active);
    table_cell(&table, "%s", figure_of_time(shadow->active_run_us).text);
    table_cell(&table, "%s", figure_of_share(shadow->active_saturated).text);
    table_cell(&table, "%d, shadow", shadow->version);
    table_cell(&table, "%s", figure_of_time(shadow->run_us).text);
    table_cell(&table, "%s", figure_of_share(shadow->saturated).text);
    return table_print(&table, err);
}

bool stats_print_live(const char *model, const struct tidld_stats *stats, struct error *err)
{
    return (!stats->camera_count || print_cameras(stats, err)) &&
           (!stats->shadow || print_shadow(model, stats->shadow, err));
}
