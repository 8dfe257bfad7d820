/* A reading for programs, as both `tidlctl --json infer` and the HTTP server give it. */
#include "engine/package/json_values.h"
#include "engine/package/reading.h"

static json_t *json_of_class(const struct labels *labels, size_t index, const char *measure,
                             double value)
{
    return json_pack("{sI so so}", "index", (json_int_t)index, "label",
                     json_of_text(labels_name(labels, index)), measure, json_of_number(value));
}

static json_t *json_of_classes(const struct reading *reading, const struct labels *labels)
{
    json_t *classes = json_array();
    for (size_t i = 0; i < reading->class_count; i++)
        json_append(&classes, json_of_class(labels, reading->classes[i].index,
                                            reading->kind == READING_MASK ? "share" : "score",
                                            reading->classes[i].score));
    return classes;
}

static json_t *json_of_boxes(const struct reading *reading, const struct labels *labels,
                             const struct picture_region *region)
{
    json_t *boxes = json_array();
    for (size_t i = 0; i < reading->box_count; i++) {
        const struct found_box *box = &reading->boxes[i];
        json_t *item = json_of_class(labels, box->label, "score", box->score);
        json_put(&item, "box",
                 json_pack("[oooo]", json_of_number(box->left), json_of_number(box->top),
                           json_of_number(box->right), json_of_number(box->bottom)));
        struct pixel_box pixels = box_in_pixels(box, region);
        const int *edges = pixels.edges;
        json_put(&item, "pixels", json_pack("[iiii]", edges[0], edges[1], edges[2], edges[3]));
        json_append(&boxes, item);
    }
    return boxes;
}

json_t *reading_to_json(const struct reading *reading, const struct labels *labels,
                        const struct picture_region *region)
{
    const struct tensor *tensor = &reading->output.tensor;
    json_t *json = json_pack("{so si s[iii] ss si so}", "name", json_of_text(reading->output.name),
                             "layer", tensor->producer, "shape", SHAPE_ARGS(tensor->shape), "dtype",
                             dtype_name(tensor->dtype), "q", (int)tensor->q, "scale",
                             json_of_number(reading->output.scale));
    if (reading->kind == READING_BOXES)
        json_put(&json, "boxes", json_of_boxes(reading, labels, region));
    else if (reading->kind == READING_FEATURES)
        json_put(&json, "values",
                 json_pack("{so so so}", "min", json_of_number(reading->min), "mean",
                           json_of_number(reading->mean), "max", json_of_number(reading->max)));
    else
        json_put(&json, reading->kind == READING_MASK ? "shares" : "classes",
                 json_of_classes(reading, labels));
    return json;
}
