#include "client/draw/draw.h"

#include <math.h>
#include <stdio.h>

#include "engine/model/box.h"

enum { MAX_CAPTIONS = 8, FEW_POINTS = 16, MANY_BOXES = 6 /* whose names would hide each other */ };

#define LEAST_SHOWN_SCORE 0.001

static const struct colour white = {255, 255, 255}, black = {0, 0, 0};

struct caption {
    char text[128];
};

static struct colour colour_of(const struct tidld_tensor *output, int index)
{
    if ((size_t)index >= output->colour_count)
        return (struct colour){0, 200, 0};
    const uint8_t *colour = output->colours + 3 * (size_t)index;
    return (struct colour){colour[0], colour[1], colour[2]};
}

/* The score is left out if it is NAN. */
static struct caption caption_of(int index, const char *label, double score)
{
    struct caption caption;
    int length = *label ? snprintf(caption.text, sizeof caption.text, "%.60s", label)
                        : snprintf(caption.text, sizeof caption.text, "class %d", index);
    if (!isnan(score))
        snprintf(caption.text + length, sizeof caption.text - (size_t)length,
                 score < 0.0995 ? " %.1f%%" : " %.0f%%", 100 * score);
    return caption;
}

static struct caption caption_of_class(const struct tidld_tensor *output, size_t rank)
{
    const struct tidld_class *class = output->classes[rank];
    return caption_of(class->index, class->label, output->probabilities ? class->score : NAN);
}

static struct caption caption_of_values(const struct tidld_tensor *output)
{
    struct caption caption;
    snprintf(caption.text, sizeof caption.text, "%.40s: %.4g to %.4g, mean %.4g",
             output->name ? output->name : "values", output->min, output->max, output->mean);
    return caption;
}

static void write_in_corner(struct canvas *canvas, const char *text, struct colour colour)
{
    if (canvas->captions < MAX_CAPTIONS)
        canvas_write(canvas, 0, canvas->captions++ * canvas_line_height(canvas), text, colour);
}

/* NaN gives 0. */
static int nearest_edge(double position, int size)
{
    return (int)fmin(fmax(round(position), 0), size);
}

static void draw_outline(const struct canvas *canvas, const struct tidld_detection *box,
                         const char *caption, struct colour colour)
{
    int left = nearest_edge(box->left, canvas->width), top = nearest_edge(box->top, canvas->height);
    int width = nearest_edge(box->right, canvas->width) - left;
    int height = nearest_edge(box->bottom, canvas->height) - top;
    if (width <= 0 || height <= 0)
        return;
    int line = MIN(canvas->dot + 1, MIN(width, height));
    canvas_fill(canvas, left, top, width, line, colour);
    canvas_fill(canvas, left, top + height - line, width, line, colour);
    canvas_fill(canvas, left, top, line, height, colour);
    canvas_fill(canvas, left + width - line, top, line, height, colour);
    int above = top - canvas_line_height(canvas);
    if (*caption)
        canvas_write(canvas, left, above >= 0 ? above : top, caption, colour);
}

static bool is_inside(const struct canvas *canvas, const struct tidld_point *point)
{
    return point->x >= 0 && point->x <= canvas->width && point->y >= 0 &&
           point->y <= canvas->height;
}

/* Marks shrink where they are close together, so that they do not hide the picture. */
static int radius_of_marks(const struct canvas *canvas, const struct tidld_point *const *points,
                           size_t count)
{
    struct box all = {canvas->width, canvas->height, 0, 0};
    for (size_t i = 0; i < count; i++)
        if (is_inside(canvas, points[i]))
            all = (struct box){MIN(all.left, points[i]->x), MIN(all.top, points[i]->y),
                               MAX(all.right, points[i]->x), MAX(all.bottom, points[i]->y)};
    double spacing = MAX(all.right - all.left, all.bottom - all.top) / sqrt((double)count);
    return count > FEW_POINTS ? (int)CLAMP(spacing / 12, 0, canvas->dot + 1) : canvas->dot + 1;
}

static void draw_points(const struct canvas *canvas, const struct tidld_point *const *points,
                        size_t count)
{
    int radius = radius_of_marks(canvas, points, count);
    for (size_t i = 0; i < count; i++) {
        const struct tidld_point *point = points[i];
        if (!is_inside(canvas, point))
            continue;
        int x = (int)point->x - radius, y = (int)point->y - radius;
        canvas_fill(canvas, x - 1, y - 1, 2 * radius + 3, 2 * radius + 3, black);
        canvas_fill(canvas, x, y, 2 * radius + 1, 2 * radius + 1, white);
    }
}

/* Names each class in the corner, with its number of boxes. False if they are too many for that. */
static bool draw_legend(struct canvas *canvas, const struct tidld_tensor *output)
{
    struct {
        const struct tidld_detection *first;
        size_t boxes;
    } rows[MAX_CAPTIONS] = {0};
    for (size_t i = 0; i < output->box_count; i++) {
        int row = 0, room = MAX_CAPTIONS - canvas->captions;
        while (row < room && rows[row].first && rows[row].first->index != output->boxes[i]->index)
            row++;
        if (row == room)
            return false;
        rows[row].first = output->boxes[i];
        rows[row].boxes++;
    }
    for (size_t row = 0; row < MAX_CAPTIONS && rows[row].first; row++) {
        const struct tidld_detection *box = rows[row].first;
        struct caption line;
        snprintf(line.text, sizeof line.text, "%.100s: %zu",
                 caption_of(box->index, box->label, NAN).text, rows[row].boxes);
        write_in_corner(canvas, line.text, colour_of(output, box->index));
    }
    return true;
}

/* Adds what a second model made of the box. */
static void draw_box(const struct canvas *canvas, const struct tidld_detection *box,
                     struct caption caption, struct colour colour)
{
    for (size_t i = 0; i < box->output_count; i++) {
        const struct tidld_tensor *output = box->outputs[i];
        struct caption own = caption;
        if (output->kind == TIDLD_KIND_CLASSES && output->class_count)
            snprintf(caption.text, sizeof caption.text, "%.60s%s%.60s", own.text,
                     *own.text ? ": " : "", caption_of_class(output, 0).text);
        for (size_t inner = 0; inner < output->box_count; inner++)
            draw_outline(canvas, output->boxes[inner], "", white);
        draw_points(canvas, output->points, output->point_count);
    }
    draw_outline(canvas, box, caption.text, colour);
}

/* The weakest first, so that the best lie on top. */
static void draw_boxes(struct canvas *canvas, const struct tidld_tensor *output)
{
    bool has_legend = output->box_count >= MANY_BOXES && draw_legend(canvas, output);
    for (size_t i = output->box_count; i-- > 0;) {
        const struct tidld_detection *box = output->boxes[i];
        struct caption caption = caption_of(box->index, box->label, box->score);
        if (has_legend)
            snprintf(caption.text, sizeof caption.text, "%.0f%%", 100 * box->score);
        draw_box(canvas, box, caption, colour_of(output, box->index));
    }
}

static void draw_output(struct canvas *canvas, const struct tidld_tensor *output)
{
    draw_boxes(canvas, output);
    draw_points(canvas, output->points, output->point_count);
    for (size_t i = 0; i < output->class_count; i++) {
        if (i > 0 && output->probabilities && output->classes[i]->score < LEAST_SHOWN_SCORE)
            break;
        write_in_corner(canvas, caption_of_class(output, i).text,
                        colour_of(output, output->classes[i]->index));
    }
}

static void draw_masks(const struct canvas *canvas, const struct tidld_result *result)
{
    struct tidld_region seen = result->picture_width
                                   ? result->region
                                   : (struct tidld_region){0, 0, canvas->width, canvas->height};
    for (size_t i = 0; i < result->output_count; i++) {
        const struct tidld_tensor *output = result->outputs[i];
        if (!output->mask)
            continue;
        struct canvas_mask mask = {output->mask, output->mask_width, output->mask_height, seen.x,
                                   seen.y,       seen.width,         seen.height};
        for (int class = 0; class < (int)COUNT_OF(mask.colours); class ++)
            mask.colours[class] = colour_of(output, class);
        canvas_tint(canvas, &mask);
    }
    for (size_t i = 0; i < result->region_count; i++)
        draw_masks(canvas, result->regions[i]);
}

/* Beside boxes or points, plain values are only what those were made from. */
static void draw_outputs(struct canvas *canvas, const struct tidld_result *result)
{
    bool only_values = true;
    for (size_t i = 0; i < result->output_count; i++) {
        draw_output(canvas, result->outputs[i]);
        only_values &= result->outputs[i]->kind == TIDLD_KIND_VALUES;
    }
    for (size_t i = 0; only_values && i < result->output_count; i++)
        write_in_corner(canvas, caption_of_values(result->outputs[i]).text, black);
}

void draw_results(struct canvas *canvas, const struct tidld_result *const *results, size_t count)
{
    for (size_t i = 0; i < count; i++)
        draw_masks(canvas, results[i]);
    for (size_t i = 0; i < count; i++) {
        const struct tidld_result *result = results[i];
        draw_outputs(canvas, result);
        for (size_t r = 0; r < result->region_count; r++) {
            const struct tidld_result *part = result->regions[r];
            const struct tidld_region *seen = &part->region;
            struct tidld_detection box = {.left = seen->x,
                                          seen->y,
                                          seen->x + seen->width,
                                          seen->y + seen->height,
                                          .outputs = part->outputs,
                                          part->output_count};
            draw_box(canvas, &box, (struct caption){""}, white);
        }
    }
}
