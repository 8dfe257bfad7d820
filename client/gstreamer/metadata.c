#include "client/gstreamer/metadata.h"

static GstStructure *structure_of_class(const char *name, int index, const char *label,
                                        double score)
{
    return gst_structure_new(name, "label_id", G_TYPE_INT, index, "label", G_TYPE_STRING, label,
                             "confidence", G_TYPE_DOUBLE, score, NULL);
}

static GstStructure *structure_of_best(const struct tidld_tensor *output)
{
    const struct tidld_class *best = output->classes[0];
    return structure_of_class("classification", best->index, best->label, best->score);
}

/* Takes over the item. */
static void append(GValue *list, GstStructure *item)
{
    GValue value = G_VALUE_INIT;
    g_value_take_boxed(g_value_init(&value, GST_TYPE_STRUCTURE), item);
    gst_value_array_append_and_take_value(list, &value);
}

static GValue new_list(void)
{
    GValue list = G_VALUE_INIT;
    g_value_init(&list, GST_TYPE_ARRAY);
    return list;
}

static void set_points(GstStructure *owner, const struct tidld_point *const *points, size_t count)
{
    GValue list = new_list();
    for (size_t i = 0; i < count; i++) {
        const struct tidld_point *point = points[i];
        GstStructure *item = structure_of_class("point", point->index, point->label, point->score);
        gst_structure_set(item, "x", G_TYPE_DOUBLE, point->x, "y", G_TYPE_DOUBLE, point->y, NULL);
        append(&list, item);
    }
    gst_structure_take_value(owner, "points", &list);
}

static void set_outputs(GstStructure *owner, const struct tidld_tensor *const *outputs,
                        size_t count);

static GstStructure *structure_of_box(const struct tidld_detection *box)
{
    GstStructure *item = structure_of_class("detection", box->index, box->label, box->score);
    gst_structure_set(item, "left", G_TYPE_DOUBLE, box->left, "top", G_TYPE_DOUBLE, box->top,
                      "right", G_TYPE_DOUBLE, box->right, "bottom", G_TYPE_DOUBLE, box->bottom,
                      NULL);
    set_outputs(item, box->outputs, box->output_count);
    return item;
}

static void set_output(GstStructure *owner, const struct tidld_tensor *output)
{
    if (output->kind == TIDLD_KIND_POINTS) {
        set_points(owner, output->points, output->point_count);
    } else if (output->kind == TIDLD_KIND_VALUES) {
        gst_structure_set(owner, "min", G_TYPE_DOUBLE, output->min, "mean", G_TYPE_DOUBLE,
                          output->mean, "max", G_TYPE_DOUBLE, output->max, NULL);
    } else if (output->kind != TIDLD_KIND_NONE) {
        GValue list = new_list();
        for (size_t i = 0; i < output->box_count; i++)
            append(&list, structure_of_box(output->boxes[i]));
        for (size_t i = 0; i < output->class_count; i++) {
            const struct tidld_class *class = output->classes[i];
            append(&list, structure_of_class("class", class->index, class->label, class->score));
        }
        const char *field = output->kind == TIDLD_KIND_BOXES  ? "boxes"
                            : output->kind == TIDLD_KIND_MASK ? "shares"
                                                              : "classes";
        gst_structure_take_value(owner, field, &list);
    }
}

/* Of several outputs of one kind, the first stays. */
static void set_outputs(GstStructure *owner, const struct tidld_tensor *const *outputs,
                        size_t count)
{
    while (count > 0)
        set_output(owner, outputs[--count]);
}

GstStructure *metadata_describe(const GstBuffer *buffer, const struct tidld_result *result)
{
    GstStructure *all = gst_structure_new(
        "tidld", "model", G_TYPE_STRING, result->model, "version", G_TYPE_INT, result->version,
        "camera", G_TYPE_STRING, result->camera, "timestamp", G_TYPE_UINT64, GST_BUFFER_PTS(buffer),
        "run-us", G_TYPE_DOUBLE, result->run_us, NULL);
    set_outputs(all, result->outputs, result->output_count);
    return all;
}

static GstVideoRegionOfInterestMeta *
add_region(GstBuffer *buffer, const struct tidld_result *result, const struct tidld_detection *box)
{
    double left = CLAMP(box->left, 0, result->picture_width);
    double top = CLAMP(box->top, 0, result->picture_height);
    double right = CLAMP(box->right, left, result->picture_width);
    double bottom = CLAMP(box->bottom, top, result->picture_height);
    char number[24];
    g_snprintf(number, sizeof number, "class %d", box->index);
    return gst_buffer_add_video_region_of_interest_meta(
        buffer, *box->label ? box->label : number, (guint)left, (guint)top, (guint)(right - left),
        (guint)(bottom - top));
}

static bool has_best_class(const struct tidld_tensor *output)
{
    return output->kind == TIDLD_KIND_CLASSES && output->class_count > 0;
}

void metadata_attach(GstBuffer *buffer, const struct tidld_result *result)
{
    for (size_t o = 0; o < result->output_count; o++) {
        const struct tidld_tensor *output = result->outputs[o];
        for (size_t i = 0; i < output->box_count; i++) {
            const struct tidld_detection *box = output->boxes[i];
            GstVideoRegionOfInterestMeta *region = add_region(buffer, result, box);
            gst_video_region_of_interest_meta_add_param(region, structure_of_box(box));
            for (size_t then = 0; then < box->output_count; then++)
                if (has_best_class(box->outputs[then]))
                    gst_video_region_of_interest_meta_add_param(
                        region, structure_of_best(box->outputs[then]));
        }
        if (!has_best_class(output))
            continue;
        struct tidld_detection whole = {output->classes[0]->index, output->classes[0]->label,
                                        .right = result->picture_width, result->picture_height};
        gst_video_region_of_interest_meta_add_param(add_region(buffer, result, &whole),
                                                    structure_of_best(output));
    }
}
