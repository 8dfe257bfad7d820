#include "client/cli/output/served.h"

#include <stdio.h>
#include <string.h>

#include "base/log.h"
#include "engine/place/groups.h"

enum { LONGEST_SPEC = 160 };

enum style served_core_style(const char *kind)
{
    if (strcmp(kind, "eve") == 0)
        return STYLE_CYAN;
    return strcmp(kind, "dsp") == 0 ? STYLE_MAGENTA : STYLE_BLUE;
}

struct layout_text served_layout(const struct tidld_tensor *tensor)
{
    struct layout_text layout;
    int length = 0;
    for (size_t i = 0; i < MIN(tensor->rank, 8); i++)
        length += sprintf(layout.text + length, i ? "x%d" : "%d", tensor->shape[i]);
    enum tidld_dtype dtype = tensor->dtype;
    sprintf(layout.text + length, " %s",
            dtype == TIDLD_F32  ? "f32"
            : dtype == TIDLD_S8 ? "s8"
                                : "u8");
    return layout;
}

void served_add_work(struct table *table, int64_t macs, int64_t nonzero_macs)
{
    table_cell(table, "%s", macs ? figure_of_count((double)macs).text : "-");
    table_cell(table, macs ? "%.0f%%" : "-",
               macs ? 100.0 * (double)nonzero_macs / (double)macs : 0);
}

static void add_ports(struct table *table, const char *title,
                      const struct tidld_tensor *const *ports, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const struct tidld_tensor *port = ports[i];
        table_styled(table, STYLE_DIM, "%s", title);
        table_cell(table, "%s  %s", served_layout(port).text, port->name ? port->name : "");
    }
}

/* As a SPEC that `load --groups` takes, unless that would fill the screen. */
static void add_groups(struct table *table, const struct tidld_model *model)
{
    struct layer_range ranges[NET_MAX_LAYERS];
    int count = 0;
    for (size_t i = 0; i < MIN(model->group_count, COUNT_OF(ranges)); i++) {
        const struct tidld_range *range = model->groups[i];
        enum core_kind kind;
        struct error unknown_kind;
        if (core_kind_named(range->core, strlen(range->core), &kind, &unknown_kind))
            ranges[count++] = (struct layer_range){range->first, range->last, kind,
                                                   range->group ? range->group : GROUP_UNNUMBERED};
    }
    struct buffer text = {0};
    groups_format(&text, ranges, count);
    table_styled(table, STYLE_DIM, "Groups");
    if (text.size > LONGEST_SPEC) {
        int groups = 0;
        for (size_t i = 0; i < model->layer_count; i++)
            groups = MAX(groups, model->layers[i]->group);
        text.size = 0;
        buffer_printf(&text, "%d; 'tidlctl show' has each layer's group and core", groups);
    }
    table_take(table, &text);
}

bool served_print_outline(const struct tidld_model *model, struct error *err)
{
    struct table table = {(const struct column[]){{""}, {""}, {0}}, .indent = 2};
    add_ports(&table, "Input", model->inputs, model->input_count);
    add_ports(&table, "Output", model->outputs, model->output_count);
    static const char *const kinds[] = {[TIDLD_KIND_CLASSES] = "classes",
                                        [TIDLD_KIND_BOXES] = "boxes",
                                        [TIDLD_KIND_MASK] = "a mask",
                                        [TIDLD_KIND_POINTS] = "key points",
                                        [TIDLD_KIND_VALUES] = "plain values"};
    if (model->kind) {
        table_styled(&table, STYLE_DIM, "Result");
        table_cell(&table, "%s", kinds[model->kind]);
    }
    if (model->preprocessing) {
        table_styled(&table, STYLE_DIM, "Pictures");
        table_cell(&table, "%s", model->preprocessing);
    }
    if (model->label_count) {
        table_styled(&table, STYLE_DIM, "Labels");
        table_cell(&table, "%zu", model->label_count);
    }
    table_styled(&table, STYLE_DIM, "Ranges");
    table_cell(&table, "%s", model->range);
    add_groups(&table, model);
    if (model->estimated_board_period_us > 0) {
        table_styled(&table, STYLE_DIM, "Estimate");
        table_cell(&table, "%s a frame on a board, and %.1f frames a second with all cores fed",
                   figure_of_time(model->estimated_board_us).text,
                   1e6 / model->estimated_board_period_us);
    }
    return table_print(&table, err);
}

void served_print_warnings(const struct tidld_model *model)
{
    fflush(stdout);
    for (size_t i = 0; i < model->warning_count; i++)
        log_warning("%s", model->warnings[i]);
}
