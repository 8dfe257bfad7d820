/* A frame's results for people. */
#include <math.h>

#include "client/cli/infer/outcome.h"
#include "client/cli/output/served.h"

enum { BAR_WIDTH = 24, INDENT = 2 };

static struct figure figure_of_score(const struct reading *reading, double score)
{
    if (reading->is_probability || isnan(score))
        return figure_of_share(score);
    struct figure figure;
    snprintf(figure.text, sizeof figure.text, "%.4g", score);
    return figure;
}

static const char *label_of(const struct outcome *outcome, size_t index)
{
    const char *label = labels_name(&outcome->described->meta.labels, index);
    return label ? label : "";
}

static bool print_classes(const struct outcome *outcome, const struct reading *reading,
                          struct error *err)
{
    const char *measure = reading->kind == READING_MASK ? "Share" : "Score";
    const struct column columns[] = {
        {"Class", ALIGN_RIGHT}, {"Label"}, {measure, ALIGN_RIGHT}, {""}, {0}};
    struct table table = {columns, INDENT};
    for (size_t i = 0; i < reading->class_count; i++) {
        const struct ranked_class *class = &reading->classes[i];
        double full = reading->is_probability ? 1 : fabs(reading->classes[0].score);
        table_cell(&table, "%zu", class->index);
        table_cell(&table, "%s", label_of(outcome, class->index));
        table_cell(&table, "%s", figure_of_score(reading, class->score).text);
        table_bar(&table, i == 0 ? STYLE_GREEN : STYLE_CYAN, class->score / full, BAR_WIDTH);
    }
    return table_print(&table, err);
}

static bool print_boxes(const struct outcome *outcome, const struct reading *reading,
                        struct error *err)
{
    static const struct column columns[] = {{"Class", ALIGN_RIGHT},  {"Label"},
                                            {"Score", ALIGN_RIGHT},  {"Left", ALIGN_RIGHT},
                                            {"Top", ALIGN_RIGHT},    {"Right", ALIGN_RIGHT},
                                            {"Bottom", ALIGN_RIGHT}, {0}};
    struct table table = {columns, INDENT};
    struct picture_region region = outcome_region(outcome);
    for (size_t i = 0; i < reading->box_count; i++) {
        const struct found_box *box = &reading->boxes[i];
        table_cell(&table, "%zu", box->label);
        table_cell(&table, "%s", label_of(outcome, box->label));
        table_cell(&table, "%s", figure_of_share(box->score).text);
        struct pixel_box pixels = box_in_pixels(box, &region);
        for (size_t edge = 0; edge < COUNT_OF(pixels.edges); edge++)
            table_cell(&table, "%d", pixels.edges[edge]);
    }
    if (!table_print(&table, err))
        return false;
    if (reading->weak_box_count)
        terminal_print(STYLE_DIM, "  %s %zu below --threshold\n",
                       reading->box_count ? "and" : "no boxes, but", reading->weak_box_count);
    else if (!reading->box_count)
        terminal_print(STYLE_DIM, "  no boxes\n");
    return true;
}

static bool print_reading(const struct outcome *outcome, const struct reading *reading,
                          struct error *err)
{
    const struct frame_output *output = &reading->output;
    if (outcome->result->output_count > 1 || reading->kind == READING_FEATURES)
        terminal_print(STYLE_DIM, "  %s, " SHAPE_FORMAT " %s\n",
                       output->name ? output->name : "output", SHAPE_ARGS(output->tensor.shape),
                       dtype_name(output->tensor.dtype));
    if (reading->kind == READING_BOXES)
        return print_boxes(outcome, reading, err);
    if (reading->kind != READING_FEATURES)
        return print_classes(outcome, reading, err);
    terminal_print(STYLE_PLAIN, "  values from %.4g to %.4g, mean %.4g; --out saves them\n",
                   reading->min, reading->max, reading->mean);
    return true;
}

static void print_line(const struct outcome *outcome, const struct reading *reading)
{
    terminal_print(STYLE_BOLD, "%s:", input_name(&outcome->input).text);
    for (size_t i = 0; i < reading->class_count; i++) {
        const struct ranked_class *class = &reading->classes[i];
        const char *label = label_of(outcome, class->index);
        terminal_print(STYLE_PLAIN, "%s %zu%s%s", i ? ";" : "", class->index, *label ? " " : "",
                       label);
        if (!isnan(class->score))
            terminal_print(STYLE_DIM, " (%s)", figure_of_score(reading, class->score).text);
    }
    putchar('\n');
}

bool outcome_print(const struct outcome *outcome, bool is_one_of_many, struct error *err)
{
    const struct tidld_result *result = outcome->result;
    if (is_one_of_many && result->output_count == 1 && outcome->readings->class_count) {
        print_line(outcome, outcome->readings);
        return true;
    }
    terminal_print(STYLE_BOLD, "%s", input_name(&outcome->input).text);
    terminal_print(STYLE_DIM, "  %s version %d, ran in %s\n", result->model, result->version,
                   figure_of_time(result->run_us).text);
    for (size_t i = 0; i < result->output_count; i++)
        if (!print_reading(outcome, &outcome->readings[i], err))
            return false;
    return true;
}
