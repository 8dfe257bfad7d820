/* A frame's result, as docs/protocol.md lists its fields. RPC, HTTP and --publish all use this. */
#include <math.h>

#include "base/clock.h"
#include "daemon/infer/result.h"

void result_encode_version(const struct version *version, struct encoder *out)
{
    encode_int(out, "version", version->number);
    encode_text(out, "digest", version->record.fingerprint.digest);
    encode_text(out, "identity", version->record.fingerprint.identity);
    encode_text(out, "range", version->description->aspects[ASPECT_RANGE]);
}

void result_encode_port(const struct port *port, struct encoder *out)
{
    const struct frame_output *tensor = &port->tensor;
    encode_text(out, "name", tensor->name);
    if (tensor->layer >= 0) {
        encode_int(out, "layer", tensor->layer);
        encode_int(out, "id", port->id);
    } else {
        encode_nil(out, "layer");
        encode_nil(out, "id");
    }
    encode_ints(out, "shape", tensor->dims, tensor->rank);
    encode_text(out, "dtype", dtype_name(tensor->dtype));
    encode_int_or_nil(out, "q", tensor->layer >= 0 ? tensor->q : 0);
    encode_real(out, "scale", tensor->dtype == DTYPE_F32 ? 1 : tensor->q ? tensor->scale : NAN);
}

static void encode_data(const struct frame_output *tensor, struct encoder *out)
{
    encode_bytes(out, "data", (struct bytes){tensor->data, output_bytes(tensor)});
}

static void encode_reals(const char *key, const float *values, int count, struct encoder *out)
{
    encode_array(out, key);
    for (int i = 0; i < count; i++)
        encode_real(out, NULL, values[i]);
    encode_end(out);
}

/* Opens a row's map. */
static void begin_row(const struct result *result, size_t index, const char *measure, double value,
                      struct encoder *out)
{
    encode_map(out, NULL);
    encode_int(out, "index", (int64_t)index);
    encode_text(out, "label", labels_name(&result->instance->meta.labels, index));
    encode_real(out, measure, value);
}

static void encode_outputs(const struct result *result, struct result_style style,
                           struct encoder *out);

static void encode_boxes(const struct result *result, int output, struct result_style style,
                         struct encoder *out)
{
    const struct prediction *prediction = &result->predictions[output];
    encode_array(out, "boxes");
    for (size_t i = 0; i < prediction->box_count; i++) {
        const struct found_box *box = &prediction->boxes[i];
        begin_row(result, box->label, "score", box->score, out);
        encode_reals("box", (float[]){box->left, box->top, box->right, box->bottom}, 4, out);
        struct pixel_box pixels = prediction_box_pixels(box, &result->region);
        encode_ints(out, "pixels", pixels.edges, 4);
        if (result->then && output == result->boxes_output && result->parts[i])
            encode_outputs(result->parts[i], (struct result_style){true, style.draw}, out);
        encode_end(out);
    }
    encode_end(out);
    encode_int(out, "weak_boxes", (int64_t)prediction->weak_box_count);
}

static void encode_points(const struct result *result, const struct prediction *prediction,
                          struct encoder *out)
{
    encode_array(out, "points");
    for (size_t i = 0; i < prediction->point_count; i++) {
        struct found_point point = prediction->points[i],
                           pixels = prediction_point_pixels(point, &result->region);
        begin_row(result, i, "score", point.score, out);
        encode_reals("point", (float[]){point.x, point.y}, 2, out);
        encode_reals("pixels", (float[]){pixels.x, pixels.y}, 2, out);
        encode_end(out);
    }
    encode_end(out);
}

static void encode_classes(const struct result *result, const struct prediction *prediction,
                           struct encoder *out)
{
    bool is_mask = prediction->kind == PREDICTION_MASK;
    encode_array(out, is_mask ? "shares" : "classes");
    for (size_t i = 0; i < prediction->class_count; i++) {
        begin_row(result, prediction->classes[i].index, is_mask ? "share" : "score",
                  prediction->classes[i].score, out);
        encode_end(out);
    }
    encode_end(out);
}

static void encode_colour(struct colour (*colour_of)(const struct labels *, size_t),
                          const struct labels *labels, size_t index, struct encoder *out)
{
    struct colour colour = colour_of(labels, index);
    char key[24];
    snprintf(key, sizeof key, "%zu", index);
    encode_ints(out, key, (int32_t[]){colour.red, colour.green, colour.blue}, 3);
}

static bool is_first_of_its_class(const struct prediction *prediction, size_t box)
{
    size_t earlier = box;
    while (earlier > 0 && prediction->boxes[earlier - 1].label != prediction->boxes[box].label)
        earlier--;
    return earlier == 0;
}

/* What a client needs to draw the prediction without knowing the model. */
static void encode_drawing(const struct result *result, const struct prediction *prediction,
                           struct encoder *out)
{
    const struct labels *labels = &result->instance->meta.labels;
    encode_map(out, "colours");
    for (size_t i = 0; i < prediction->class_count; i++)
        encode_colour(labels_colour, labels, prediction->classes[i].index, out);
    for (size_t i = 0; i < prediction->box_count; i++)
        if (is_first_of_its_class(prediction, i))
            encode_colour(labels_box_colour, labels, prediction->boxes[i].label, out);
    for (size_t i = 0; prediction->kind == PREDICTION_POINTS && i < prediction->point_count; i++)
        encode_colour(labels_colour, labels, i, out);
    encode_end(out);
    if (prediction->kind != PREDICTION_MASK)
        return;
    encode_ints(out, "mask_shape", (int32_t[]){prediction->mask_height, prediction->mask_width}, 2);
    encode_bytes(out, "mask",
                 (struct bytes){prediction->mask,
                                (size_t)prediction->mask_width * (size_t)prediction->mask_height});
}

static void encode_prediction(const struct result *result, int output, struct result_style style,
                              struct encoder *out)
{
    const struct prediction *prediction = &result->predictions[output];
    encode_text(out, "kind", prediction_kind_name(prediction->kind));
    if (prediction->kind == PREDICTION_BOXES) {
        encode_boxes(result, output, style, out);
    } else if (prediction->kind == PREDICTION_POINTS) {
        encode_points(result, prediction, out);
    } else if (prediction->kind == PREDICTION_VALUES) {
        encode_map(out, "values");
        encode_real(out, "min", prediction->min);
        encode_real(out, "mean", prediction->mean);
        encode_real(out, "max", prediction->max);
        encode_end(out);
    } else {
        encode_classes(result, prediction, out);
    }
    encode_bool(out, "probabilities", prediction->is_probability);
    if (style.draw)
        encode_drawing(result, prediction, out);
}

static void encode_picture(const struct picture_region *region, struct encoder *out)
{
    encode_map(out, "picture");
    encode_int(out, "width", region->picture_width);
    encode_int(out, "height", region->picture_height);
    encode_map(out, "region");
    encode_real(out, "x", region->x);
    encode_real(out, "y", region->y);
    encode_real(out, "width", region->width);
    encode_real(out, "height", region->height);
    encode_end(out);
    encode_end(out);
}

static void encode_outputs(const struct result *result, struct result_style style,
                           struct encoder *out)
{
    encode_array(out, "outputs");
    for (int i = 0; i < result->outputs.count; i++) {
        const struct frame_output *output = &result->outputs.items[i];
        encode_map(out, NULL);
        result_encode_port(
            &(struct port){*output, result->instance->version->description->outputs[i].id}, out);
        if (style.tensors)
            encode_data(output, out);
        if (style.labelled)
            encode_prediction(result, i, style, out);
        encode_end(out);
    }
    encode_end(out);
    if (result->is_of_picture)
        encode_picture(&result->region, out);
}

static void encode_timing(const struct result *result, struct encoder *out)
{
    const struct result_timing *timing = &result->timing;
    encode_map(out, "timing");
    encode_real(out, "queue_us", us_of_ns(timing->queue_ns));
    encode_real(out, "decode_us", us_of_ns(timing->decode_ns));
    encode_real(out, "run_us", us_of_ns(timing->run_ns));
    encode_real(out, "tail_us", us_of_ns(timing->tail_ns));
    encode_real(out, "total_us", us_of_ns(timing->total_ns));
    encode_array(out, "groups");
    for (int i = 0; timing->groups && i < result->instance->placement->group_count; i++) {
        encode_map(out, NULL);
        encode_text(out, "core", core_kind_name(timing->groups[i].kind));
        encode_int(out, "core_id", timing->groups[i].core);
        encode_real(out, "queue_us", us_of_ns(timing->groups[i].queue_ns));
        encode_real(out, "run_us", us_of_ns(timing->groups[i].run_ns));
        encode_end(out);
    }
    encode_end(out);
    encode_end(out);
}

static void encode_model(const struct instance *instance, struct encoder *out)
{
    encode_text(out, "model", instance->version->name);
    result_encode_version(instance->version, out);
}

void result_encode(const struct result *result, struct result_style style, struct encoder *out)
{
    encode_model(result->instance, out);
    if (result->camera[0])
        encode_text(out, "camera", result->camera);
    if (result->has_frame_id)
        encode_int(out, "frame_id", result->frame_id);
    encode_outputs(result, style, out);

    encode_array(out, "trace");
    for (int i = 0; style.trace && i < result->trace_count; i++) {
        encode_map(out, NULL);
        result_encode_port(&result->trace[i], out);
        encode_data(&result->trace[i].tensor, out);
        encode_end(out);
    }
    encode_end(out);

    if (result->then) {
        encode_map(out, "then");
        encode_model(result->then, out);
        encode_end(out);
    } else if (result->parts) {
        encode_array(out, "regions");
        for (int i = 0; i < result->part_count; i++) {
            encode_map(out, NULL);
            encode_outputs(result->parts[i], style, out);
            encode_end(out);
        }
        encode_end(out);
    }
    encode_timing(result, out);
}
