/* A frame's results on its picture. */
#include "client/cli/infer/frame_result.h"
#include "client/draw/draw.h"

enum { MAX_CAPTIONS = 8, CROWD = 6 /* boxes, whose names would hide each other */ };

#define LEGEND_SHARE 0.001 /* of a mask, for a class to be named */

struct canvas {
    const struct served_model *served;
    struct image *image;
    struct picture_region region;
    int captions;
};

static bool recover_picture(struct pool *pool, const struct frame_result *done, struct image *image,
                            struct error *err)
{
    const struct picture *picture = &done->input.picture;
    if (!done->input.is_raw)
        return picture_decode(pool, picture, (struct picture_limits){0}, image, err);
    const struct tidld_tensor *port = done->served->model->inputs[0];
    if (port->count > picture->data.size)
        return fail(err, ERR_INVALID_ARGUMENT, "the frame is smaller than the model's input");
    struct tensor input = tensor_of(port);
    struct preprocess preprocess = meta_preprocess(&done->served->meta, &input);
    return preprocess_undo(pool, &preprocess, input.shape, input.dtype, picture->data.data, image,
                           err);
}

static struct class_name caption_of(const struct canvas *canvas, size_t index, double score,
                                    bool is_probability)
{
    struct class_name name = class_name(canvas->served, index), caption;
    if (!is_probability)
        return name;
    snprintf(caption.text, sizeof caption.text, score < 0.0995 ? "%.100s %.1f%%" : "%.100s %.0f%%",
             name.text, 100 * score);
    return caption;
}

static void draw_classes(struct canvas *canvas, const struct prediction *prediction)
{
    for (size_t i = 0; i < prediction->class_count && canvas->captions < MAX_CAPTIONS; i++) {
        const struct ranked_class *class = &prediction->classes[i];
        if (i > 0 && prediction->is_probability && class->score < LEGEND_SHARE)
            break;
        draw_caption(
            canvas->image, canvas->captions++,
            caption_of(canvas, class->index, class->score, prediction->is_probability).text,
            labels_colour(&canvas->served->meta.labels, class->index));
    }
}

/* Names each class in the corner, with its number of boxes. False if they are too many for that. */
static bool draw_legend(struct canvas *canvas, const struct prediction *prediction)
{
    struct {
        size_t label, boxes;
    } classes[MAX_CAPTIONS] = {0};
    for (size_t i = 0; i < prediction->box_count; i++) {
        size_t label = prediction->boxes[i].label, row = 0;
        while (row < MAX_CAPTIONS && classes[row].boxes && classes[row].label != label)
            row++;
        if (row == MAX_CAPTIONS)
            return false;
        classes[row].label = label;
        classes[row].boxes++;
    }
    for (size_t row = 0; row < MAX_CAPTIONS && classes[row].boxes; row++) {
        struct class_name line;
        snprintf(line.text, sizeof line.text, "%.100s: %zu",
                 class_name(canvas->served, classes[row].label).text, classes[row].boxes);
        draw_caption(canvas->image, canvas->captions++, line.text,
                     labels_colour(&canvas->served->meta.labels, classes[row].label));
    }
    return true;
}

/* The weakest first, so that the best lie on top. */
static void draw_boxes(struct canvas *canvas, const struct prediction *prediction)
{
    bool has_legend = prediction->box_count >= CROWD && draw_legend(canvas, prediction);
    for (size_t i = prediction->box_count; i-- > 0;) {
        const struct found_box *box = &prediction->boxes[i];
        struct class_name caption = caption_of(canvas, box->label, box->score, true);
        if (has_legend)
            snprintf(caption.text, sizeof caption.text, "%.0f%%", 100 * box->score);
        struct colour colour = labels_colour(&canvas->served->meta.labels, box->label);
        draw_box(canvas->image, &canvas->region,
                 &(struct drawn_box){box->left, box->top, box->right, box->bottom, colour,
                                     caption.text});
    }
}

static void draw_classes_of_cells(struct canvas *canvas, const struct prediction *prediction)
{
    struct colour colours[UINT8_MAX + 1];
    for (size_t i = 0; i < COUNT_OF(colours); i++)
        colours[i] = labels_colour(&canvas->served->meta.labels, i);
    struct drawn_mask mask = {prediction->mask, prediction->mask_width, prediction->mask_height,
                              colours};
    draw_mask(canvas->image, &canvas->region, &mask);
}

bool frame_result_draw(struct pool *pool, const struct frame_result *done, struct image *image,
                       struct error *err)
{
    if (!recover_picture(pool, done, image, err) || !image_make_colour(pool, image, err))
        return false;
    struct canvas canvas = {done->served, image, frame_result_region(done)};
    if (canvas.region.picture_width != image->width ||
        canvas.region.picture_height != image->height)
        return fail(err, ERR_INTERNAL, "the daemon saw a picture of %dx%d, but it is %dx%d",
                    canvas.region.picture_width, canvas.region.picture_height, image->width,
                    image->height);
    const struct prediction *end = done->predictions + done->result->output_count;
    for (const struct prediction *prediction = done->predictions; prediction < end; prediction++)
        if (prediction->kind == PREDICTION_MASK)
            draw_classes_of_cells(&canvas, prediction);
    for (const struct prediction *prediction = done->predictions; prediction < end; prediction++) {
        draw_boxes(&canvas, prediction);
        draw_classes(&canvas, prediction);
    }
    return true;
}
