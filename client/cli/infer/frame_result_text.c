/* A frame's results for people. */
#include <math.h>

#include "client/cli/infer/frame_result.h"
#include "client/cli/output/served.h"

enum { BAR_WIDTH = 24, INDENT = 2 };

static struct figure figure_of_score(const struct tidld_tensor *output, double score)
{
    if (output->probabilities || isnan(score))
        return figure_of_share(score);
    struct figure figure;
    snprintf(figure.text, sizeof figure.text, "%.4g", score);
    return figure;
}

static bool print_classes(const struct tidld_tensor *output, struct error *err)
{
    const char *measure = output->kind == TIDLD_KIND_MASK ? "Share" : "Score";
    const struct column columns[] = {
        {"Class", ALIGN_RIGHT}, {"Label"}, {measure, ALIGN_RIGHT}, {""}, {0}};
    struct table table = {columns, INDENT};
    for (size_t i = 0; i < output->class_count; i++) {
        const struct tidld_class *class = output->classes[i];
        double full = output->probabilities ? 1 : fabs(output->classes[0]->score);
        table_cell(&table, "%d", class->index);
        table_cell(&table, "%s", class->label);
        table_cell(&table, "%s", figure_of_score(output, class->score).text);
        table_bar(&table, i == 0 ? STYLE_GREEN : STYLE_CYAN, class->score / full, BAR_WIDTH);
    }
    return table_print(&table, err);
}

static bool print_points(const struct tidld_tensor *output, struct error *err)
{
    static const struct column columns[] = {{"Point", ALIGN_RIGHT}, {"Label"},
                                            {"Score", ALIGN_RIGHT}, {"X", ALIGN_RIGHT},
                                            {"Y", ALIGN_RIGHT},     {0}};
    struct table table = {columns, INDENT};
    for (size_t i = 0; i < output->point_count; i++) {
        const struct tidld_point *point = output->points[i];
        table_cell(&table, "%d", point->index);
        table_cell(&table, "%s", point->label);
        table_cell(&table, "%s",
                   isnan(point->score) ? "" : figure_of_score(output, point->score).text);
        table_cell(&table, "%.1f", point->x);
        table_cell(&table, "%.1f", point->y);
    }
    return table_print(&table, err);
}

/* An output in a few words: its best class, or how much it holds. */
static void summarise(struct buffer *text, const struct tidld_tensor *output)
{
    if (output->kind && text->size)
        buffer_printf(text, "; ");
    if (output->class_count) {
        const struct tidld_class *best = output->classes[0];
        buffer_printf(text, "%d%s%s (%s)", best->index, *best->label ? " " : "", best->label,
                      figure_of_score(output, best->score).text);
    } else if (output->kind == TIDLD_KIND_BOXES) {
        buffer_printf(text, output->box_count == 1 ? "%zu box" : "%zu boxes", output->box_count);
    } else if (output->kind == TIDLD_KIND_POINTS) {
        buffer_printf(text, "%zu points", output->point_count);
    } else if (output->kind == TIDLD_KIND_VALUES) {
        buffer_printf(text, "%.4g to %.4g", output->min, output->max);
    }
}

static bool print_boxes(const struct tidld_tensor *output, struct error *err)
{
    static const struct column columns[] = {{"Class", ALIGN_RIGHT},
                                            {"Label"},
                                            {"Score", ALIGN_RIGHT},
                                            {"Left", ALIGN_RIGHT},
                                            {"Top", ALIGN_RIGHT},
                                            {"Right", ALIGN_RIGHT},
                                            {"Bottom", ALIGN_RIGHT},
                                            {"Then"},
                                            {0}};
    struct table table = {columns, INDENT};
    for (size_t i = 0; i < output->box_count; i++) {
        const struct tidld_detection *box = output->boxes[i];
        table_cell(&table, "%d", box->index);
        table_cell(&table, "%s", box->label);
        table_cell(&table, "%s", figure_of_share(box->score).text);
        const double edges[] = {box->left, box->top, box->right, box->bottom};
        for (size_t edge = 0; edge < COUNT_OF(edges); edge++)
            table_cell(&table, "%.0f", edges[edge]);
        struct buffer then = {0};
        for (size_t inner = 0; inner < box->output_count; inner++)
            summarise(&then, box->outputs[inner]);
        table_take(&table, &then);
    }
    if (!table_print(&table, err))
        return false;
    if (output->weak_box_count)
        terminal_print(STYLE_DIM, "  %s %d below --threshold\n",
                       output->box_count ? "and" : "no boxes, but", output->weak_box_count);
    else if (!output->box_count)
        terminal_print(STYLE_DIM, "  no boxes\n");
    return true;
}

static bool print_output(const struct tidld_tensor *output, bool is_one_of_several,
                         struct error *err)
{
    if (is_one_of_several || output->kind == TIDLD_KIND_VALUES)
        terminal_print(STYLE_DIM, "  %s, %s\n", output->name ? output->name : "output",
                       served_layout(output).text);
    switch (output->kind) {
    case TIDLD_KIND_BOXES:
        return print_boxes(output, err);
    case TIDLD_KIND_POINTS:
        return print_points(output, err);
    case TIDLD_KIND_VALUES:
        terminal_print(STYLE_PLAIN, "  values from %.4g to %.4g, mean %.4g; --out saves them\n",
                       output->min, output->max, output->mean);
        return true;
    default:
        return print_classes(output, err);
    }
}

static bool print_outputs(const struct tidld_result *result, struct error *err)
{
    size_t shown = 0;
    for (size_t i = 0; i < result->output_count; i++)
        shown += result->outputs[i]->kind != TIDLD_KIND_NONE;
    for (size_t i = 0; i < result->output_count; i++)
        if (result->outputs[i]->kind && !print_output(result->outputs[i], shown > 1, err))
            return false;
    for (size_t i = 0; i < result->region_count; i++) {
        terminal_print(STYLE_DIM, "  region %zu\n", i);
        if (!print_outputs(result->regions[i], err))
            return false;
    }
    return true;
}

static void print_line(const struct tidld_tensor *output)
{
    for (size_t i = 0; i < output->class_count; i++) {
        const struct tidld_class *class = output->classes[i];
        terminal_print(STYLE_PLAIN, "%s %d%s%s", i ? ";" : "", class->index,
                       *class->label ? " " : "", class->label);
        if (!isnan(class->score))
            terminal_print(STYLE_DIM, " (%s)", figure_of_score(output, class->score).text);
    }
    putchar('\n');
}

bool frame_result_print(const struct frame_result *done, bool is_one_of_many, struct error *err)
{
    for (size_t i = 0; i < done->result_count; i++) {
        const struct tidld_result *result = done->results[i];
        terminal_print(STYLE_BOLD, "%s", input_name(&done->input).text);
        if (is_one_of_many && result->output_count == 1 && result->outputs[0]->class_count) {
            terminal_print(STYLE_BOLD, done->result_count > 1 ? ", %s:" : ":", result->model);
            print_line(result->outputs[0]);
            continue;
        }
        terminal_print(STYLE_DIM, "  %s version %d, ran in %s\n", result->model, result->version,
                       figure_of_time(result->run_us).text);
        if (!print_outputs(result, err))
            return false;
    }
    return true;
}
