/* A frame's results for people. */
#include <math.h>

#include "client/cli/infer/frame_result.h"
#include "client/cli/output/served.h"

enum { BAR_WIDTH = 24, INDENT = 2 };

static struct figure figure_of_score(const struct prediction *prediction, double score)
{
    if (prediction->is_probability || isnan(score))
        return figure_of_share(score);
    struct figure figure;
    snprintf(figure.text, sizeof figure.text, "%.4g", score);
    return figure;
}

static const char *label_of(const struct frame_result *done, size_t index)
{
    const char *label = labels_name(&done->served->meta.labels, index);
    return label ? label : "";
}

static bool print_classes(const struct frame_result *done, const struct prediction *prediction,
                          struct error *err)
{
    const char *measure = prediction->kind == PREDICTION_MASK ? "Share" : "Score";
    const struct column columns[] = {
        {"Class", ALIGN_RIGHT}, {"Label"}, {measure, ALIGN_RIGHT}, {""}, {0}};
    struct table table = {columns, INDENT};
    for (size_t i = 0; i < prediction->class_count; i++) {
        const struct ranked_class *class = &prediction->classes[i];
        double full = prediction->is_probability ? 1 : fabs(prediction->classes[0].score);
        table_cell(&table, "%zu", class->index);
        table_cell(&table, "%s", label_of(done, class->index));
        table_cell(&table, "%s", figure_of_score(prediction, class->score).text);
        table_bar(&table, i == 0 ? STYLE_GREEN : STYLE_CYAN, class->score / full, BAR_WIDTH);
    }
    return table_print(&table, err);
}

static bool print_boxes(const struct frame_result *done, const struct prediction *prediction,
                        struct error *err)
{
    static const struct column columns[] = {{"Class", ALIGN_RIGHT},  {"Label"},
                                            {"Score", ALIGN_RIGHT},  {"Left", ALIGN_RIGHT},
                                            {"Top", ALIGN_RIGHT},    {"Right", ALIGN_RIGHT},
                                            {"Bottom", ALIGN_RIGHT}, {0}};
    struct table table = {columns, INDENT};
    struct picture_region region = frame_result_region(done);
    for (size_t i = 0; i < prediction->box_count; i++) {
        const struct found_box *box = &prediction->boxes[i];
        table_cell(&table, "%zu", box->label);
        table_cell(&table, "%s", label_of(done, box->label));
        table_cell(&table, "%s", figure_of_share(box->score).text);
        struct pixel_box pixels = box_in_pixels(box, &region);
        for (size_t edge = 0; edge < COUNT_OF(pixels.edges); edge++)
            table_cell(&table, "%d", pixels.edges[edge]);
    }
    if (!table_print(&table, err))
        return false;
    if (prediction->weak_box_count)
        terminal_print(STYLE_DIM, "  %s %zu below --threshold\n",
                       prediction->box_count ? "and" : "no boxes, but", prediction->weak_box_count);
    else if (!prediction->box_count)
        terminal_print(STYLE_DIM, "  no boxes\n");
    return true;
}

static bool print_reading(const struct frame_result *done, const struct prediction *prediction,
                          struct error *err)
{
    const struct frame_output *output = &prediction->output;
    if (done->result->output_count > 1 || prediction->kind == PREDICTION_VALUES)
        terminal_print(STYLE_DIM, "  %s, %s %s\n", output->name ? output->name : "output",
                       output_shape_text(output).text, dtype_name(output->dtype));
    if (prediction->kind == PREDICTION_BOXES)
        return print_boxes(done, prediction, err);
    if (prediction->kind != PREDICTION_VALUES)
        return print_classes(done, prediction, err);
    terminal_print(STYLE_PLAIN, "  values from %.4g to %.4g, mean %.4g; --out saves them\n",
                   prediction->min, prediction->max, prediction->mean);
    return true;
}

static void print_line(const struct frame_result *done, const struct prediction *prediction)
{
    terminal_print(STYLE_BOLD, "%s:", input_name(&done->input).text);
    for (size_t i = 0; i < prediction->class_count; i++) {
        const struct ranked_class *class = &prediction->classes[i];
        const char *label = label_of(done, class->index);
        terminal_print(STYLE_PLAIN, "%s %zu%s%s", i ? ";" : "", class->index, *label ? " " : "",
                       label);
        if (!isnan(class->score))
            terminal_print(STYLE_DIM, " (%s)", figure_of_score(prediction, class->score).text);
    }
    putchar('\n');
}

bool frame_result_print(const struct frame_result *done, bool is_one_of_many, struct error *err)
{
    const struct tidld_result *result = done->result;
    if (is_one_of_many && result->output_count == 1 && done->predictions->class_count) {
        print_line(done, done->predictions);
        return true;
    }
    terminal_print(STYLE_BOLD, "%s", input_name(&done->input).text);
    terminal_print(STYLE_DIM, "  %s version %d, ran in %s\n", result->model, result->version,
                   figure_of_time(result->run_us).text);
    for (size_t i = 0; i < result->output_count; i++)
        if (!print_reading(done, &done->predictions[i], err))
            return false;
    return true;
}
