/* A prediction for programs, as both `tidlctl --json infer` and the HTTP server give it. */
#include "base/json.h"
#include "engine/postprocess/prediction.h"

static json_t *json_of_class(const struct labels *labels, size_t index, const char *measure,
                             double value)
{
    return json_pack("{sI so so}", "index", (json_int_t)index, "label",
                     json_of_text(labels_name(labels, index)), measure, json_of_number(value));
}

static json_t *json_of_classes(const struct prediction *prediction, const struct labels *labels)
{
    json_t *classes = json_array();
    for (size_t i = 0; i < prediction->class_count; i++)
        json_append(&classes, json_of_class(labels, prediction->classes[i].index,
                                            prediction->kind == PREDICTION_MASK ? "share" : "score",
                                            prediction->classes[i].score));
    return classes;
}

static json_t *json_of_boxes(const struct prediction *prediction, const struct labels *labels,
                             const struct picture_region *region)
{
    json_t *boxes = json_array();
    for (size_t i = 0; i < prediction->box_count; i++) {
        const struct found_box *box = &prediction->boxes[i];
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

static json_t *json_of_points(const struct prediction *prediction, const struct labels *labels,
                              const struct picture_region *region)
{
    json_t *points = json_array();
    for (size_t i = 0; i < prediction->point_count; i++) {
        struct found_point point = prediction->points[i], pixels = point_in_pixels(point, region);
        json_t *item = json_of_class(labels, i, "score", point.score);
        json_put(&item, "point",
                 json_pack("[oo]", json_of_number(point.x), json_of_number(point.y)));
        json_put(&item, "pixels",
                 json_pack("[oo]", json_of_number(pixels.x), json_of_number(pixels.y)));
        json_append(&points, item);
    }
    return points;
}

json_t *prediction_to_json(const struct prediction *prediction, const struct labels *labels,
                           const struct picture_region *region)
{
    const struct frame_output *output = &prediction->output;
    json_t *shape = json_array();
    for (int i = 0; i < output->rank; i++)
        json_append(&shape, json_integer(output->dims[i]));
    json_t *json = json_pack("{so si so ss si so}", "name", json_of_text(output->name), "layer",
                             output->layer, "shape", shape, "dtype", dtype_name(output->dtype), "q",
                             (int)output->q, "scale", json_of_number(output->scale));
    if (prediction->kind == PREDICTION_BOXES)
        json_put(&json, "boxes", json_of_boxes(prediction, labels, region));
    else if (prediction->kind == PREDICTION_POINTS)
        json_put(&json, "points", json_of_points(prediction, labels, region));
    else if (prediction->kind == PREDICTION_VALUES)
        json_put(&json, "values",
                 json_pack("{so so so}", "min", json_of_number(prediction->min), "mean",
                           json_of_number(prediction->mean), "max",
                           json_of_number(prediction->max)));
    else
        json_put(&json, prediction->kind == PREDICTION_MASK ? "shares" : "classes",
                 json_of_classes(prediction, labels));
    return json;
}
