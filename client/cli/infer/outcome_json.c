/* A frame's results for programs: one object a frame. */
#include "client/cli/infer/outcome.h"
#include "client/cli/output/json.h"
#include "client/cli/output/served.h"

static json_t *json_of_class(const struct outcome *outcome, size_t index, const char *measure,
                             double value)
{
    return json_pack("{sI so so}", "index", (json_int_t)index, "label",
                     json_of_text(labels_name(&outcome->described->meta.labels, index)), measure,
                     json_of_number(value));
}

static json_t *json_of_classes(const struct outcome *outcome, const struct reading *reading)
{
    json_t *classes = json_array();
    for (size_t i = 0; i < reading->class_count; i++)
        json_append(&classes, json_of_class(outcome, reading->classes[i].index,
                                            reading->kind == READING_MASK ? "share" : "score",
                                            reading->classes[i].score));
    return classes;
}

static json_t *json_of_boxes(const struct outcome *outcome, const struct reading *reading)
{
    json_t *boxes = json_array();
    for (size_t i = 0; i < reading->box_count; i++) {
        const struct tidld_box *box = &reading->boxes[i];
        json_t *item = json_of_class(outcome, (size_t)box->label, "score", box->score);
        json_put(&item, "box",
                 json_pack("[oooo]", json_of_number(box->left), json_of_number(box->top),
                           json_of_number(box->right), json_of_number(box->bottom)));
        struct pixel_box pixels = outcome_pixel_box(outcome, box);
        const int *edges = pixels.edges;
        json_put(&item, "pixels", json_pack("[iiii]", edges[0], edges[1], edges[2], edges[3]));
        json_append(&boxes, item);
    }
    return boxes;
}

static json_t *json_of_output(const struct outcome *outcome, const struct reading *reading)
{
    const struct tidld_tensor *tensor = reading->tensor;
    json_t *output = json_pack("{so si s[iii] ss si so}", "name", json_of_text(tensor->name),
                               "layer", tensor->layer, "shape", tensor->channels, tensor->height,
                               tensor->width, "dtype", served_dtype_name(tensor->dtype), "q",
                               (int)tensor->q, "scale", json_of_number(tensor->scale));
    if (reading->kind == READING_BOXES)
        json_put(&output, "boxes", json_of_boxes(outcome, reading));
    else if (reading->kind == READING_FEATURES)
        json_put(&output, "values",
                 json_pack("{so so so}", "min", json_of_number(reading->min), "mean",
                           json_of_number(reading->mean), "max", json_of_number(reading->max)));
    else
        json_put(&output, reading->kind == READING_MASK ? "shares" : "classes",
                 json_of_classes(outcome, reading));
    return output;
}

static json_t *json_of_timing(const struct tidld_result *result)
{
    json_t *groups = json_array();
    for (size_t i = 0; i < result->group_count; i++) {
        const struct tidld_run *run = result->groups[i];
        json_append(&groups, json_pack("{ss si so so}", "core", run->core, "core_id", run->core_id,
                                       "queue_us", json_of_number(run->queue_us), "run_us",
                                       json_of_number(run->run_us)));
    }
    return json_pack("{so so so so so so}", "queue_us", json_of_number(result->queue_us),
                     "decode_us", json_of_number(result->decode_us), "run_us",
                     json_of_number(result->run_us), "total_us", json_of_number(result->total_us),
                     "round_trip_us", json_of_number(result->round_trip_us), "groups", groups);
}

static json_t *json_of_input(uint64_t number, const struct input *input)
{
    return json_pack("{sI so sI}", "frame", (json_int_t)number, "file", json_of_text(input->path),
                     "frame_in_file", (json_int_t)MAX(input->index, 0));
}

bool outcome_print_json(const struct outcome *outcome, struct error *err)
{
    const struct tidld_result *result = outcome->result;
    json_t *outputs = json_array();
    for (size_t i = 0; i < result->output_count; i++)
        json_append(&outputs, json_of_output(outcome, &outcome->readings[i]));

    json_t *frame = json_of_input(outcome->number, &outcome->input);
    json_put(&frame, "model", json_of_text(result->model));
    json_put(&frame, "version", json_integer(result->version));
    if (result->picture_width)
        json_put(
            &frame, "picture",
            json_pack("{si si}", "width", result->picture_width, "height", result->picture_height));
    json_put(&frame, "outputs", outputs);
    json_put(&frame, "timing", json_of_timing(result));
    return json_print(frame, err);
}

bool outcome_print_failure_json(uint64_t number, const struct input *input,
                                const struct error *failure, struct error *err)
{
    json_t *frame = json_of_input(number, input);
    json_put(&frame, "error", json_of_error(failure));
    return json_print(frame, err);
}
