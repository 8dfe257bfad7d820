/* A picture or a frame as the whole body, answered with labelled classes, boxes or shares. */
#include <string.h>

#include "base/text.h"
#include "daemon/http/routes/infer.h"
#include "proto/json/json.h"

enum { JSON_BYTES_PER_ROW = 2048, COPIES_AS_BASE64 = 6 };

/* Options that are arguments of `infer`, or fields of its input. The method judges their values. */
static bool pass_number(struct fields *fields, struct request_option option, struct error *err)
{
    int64_t number;
    if (!text_to_int(option.value, 0, INT32_MAX, &number, err))
        return false;
    fields_put(fields, option.name, value_of_int((uint64_t)number));
    return true;
}

static bool read_option(struct http_request *request, struct request_option option,
                        struct error *err)
{
    struct infer_request *infer = request->state;
    const char *name = option.name;
    if (strcmp(name, "top") == 0) {
        int64_t top = 0;
        bool ok = text_to_int(option.value, 1, INT32_MAX, &top, err);
        infer->prediction.top = (size_t)top;
        return ok;
    }
    if (strcmp(name, "threshold") == 0)
        return text_to_real(option.value, &infer->prediction.threshold, err) &&
               ((infer->prediction.threshold >= 0 && infer->prediction.threshold <= 1) ||
                fail(err, ERR_INVALID_ARGUMENT, "it must be from 0 to 1"));
    if (strcmp(name, "draw") == 0)
        return text_to_bool(*option.value ? option.value : "true", &infer->draw, err);
    if (strcmp(name, "width") == 0 || strcmp(name, "height") == 0)
        return pass_number(&request->input, option, err);
    if (strcmp(name, "deadline_ms") == 0)
        return pass_number(&request->arguments, option, err);
    if (strcmp(name, "format") != 0 && strcmp(name, "latest") != 0)
        return fail(err, ERR_INVALID_ARGUMENT,
                    "it is no option; use top, threshold, draw, format, width, height, "
                    "deadline_ms or latest");
    fields_put(strcmp(name, "format") == 0 ? &request->input : &request->arguments, name,
               value_of_text(option.value));
    return true;
}

bool labelled_read(struct http_request *request, struct error *err)
{
    struct infer_request *infer = request->state;
    struct bytes body = span_bytes(request->body);
    infer->labelled = true;
    infer->prediction =
        (struct postprocess_options){PREDICTION_USUAL_TOP, PREDICTION_USUAL_THRESHOLD};
    for (int i = 0; i < request->option_count; i++)
        if (!read_option(request, request->options[i], err))
            return fail_within(err, "?%.40s", request->options[i].name);

    if (request_option(request, "format")) {
        fields_put(&request->input, "data", value_of_bytes(body));
        return true;
    }
    if (body.size > 2 && memcmp(body.data, "--", 2) == 0)
        return fail(err, ERR_INVALID_ARGUMENT,
                    "the body is a form; send the file alone, as with curl --data-binary @FILE");
    return infer_give_picture(request, body, err) ||
           fail_within(err, "the body is not a JSON request, and has no ?format=");
}

/* The part of the picture that the network saw. A raw frame is its own picture. */
static bool read_region(const struct http_request *request, struct picture_region *region,
                        struct error *err)
{
    const struct net *net = request->call.instance->net;
    struct shape input = net->tensors[net->inputs[0]].shape;
    const msgpack_object *picture = map_find(request->result, "picture");
    const msgpack_object *seen = map_find(picture, "region");
    *region = (struct picture_region){input.w, input.h, 0, 0, input.w, input.h};
    return !picture ||
           (read_int32(picture, "width", 1, INT32_MAX, &region->picture_width, err) &&
            read_int32(picture, "height", 1, INT32_MAX, &region->picture_height, err) &&
            read_real(seen, "x", &region->x, err) && read_real(seen, "y", &region->y, err) &&
            read_real(seen, "width", &region->width, err) &&
            read_real(seen, "height", &region->height, err));
}

static void put_colour(json_t **colours, const struct labels *labels, size_t index)
{
    char key[24];
    snprintf(key, sizeof key, "%zu", index);
    struct colour colour = labels_colour(labels, index);
    json_put(colours, key, json_pack("[iii]", colour.red, colour.green, colour.blue));
}

/* What a client needs to draw the prediction: colours, the kind of its scores, a mask's cells. */
static void add_drawing(json_t **json, const struct prediction *prediction,
                        const struct labels *labels, struct error *err)
{
    json_t *colours = json_object();
    for (size_t i = 0; i < prediction->class_count; i++)
        put_colour(&colours, labels, prediction->classes[i].index);
    for (size_t i = 0; i < prediction->box_count; i++)
        put_colour(&colours, labels, prediction->boxes[i].label);
    json_put(json, "colours", colours);
    json_put(json, "probabilities", json_boolean(prediction->is_probability));
    if (prediction->kind != PREDICTION_MASK)
        return;
    msgpack_object mask = value_of_bytes((struct bytes){
        prediction->mask, (size_t)prediction->mask_width * (size_t)prediction->mask_height});
    json_put(json, "mask", json_from_msgpack(&mask, JSON_BINS_BASE64, err));
}

static bool add_output(struct http_request *request, int index, json_t **outputs, struct error *err)
{
    const struct infer_request *infer = request->state;
    const struct labels *labels = &request->call.instance->meta.labels;
    struct picture_region region;
    struct frame_output output;
    if (!read_region(request, &region, err) || !infer_output(request, index, &output, err))
        return false;
    const struct prediction *made =
        predictions_make(&request->call.pool, (struct frame_outputs){&output, 1},
                         &(struct meta){.labels = *labels}, infer->prediction, err);
    if (!made)
        return false;
    struct prediction prediction = *made;
    uint64_t bytes = (uint64_t)(prediction.class_count + prediction.box_count) * JSON_BYTES_PER_ROW;
    if (infer->draw && prediction.kind == PREDICTION_MASK)
        bytes +=
            (uint64_t)prediction.mask_width * (uint64_t)prediction.mask_height * COPIES_AS_BASE64;
    if (!request_reserve(request, bytes, "the answer", err))
        return false;

    json_t *json = prediction_to_json(&prediction, labels, &region);
    if (infer->draw)
        add_drawing(&json, &prediction, labels, err);
    json_append(outputs, json);
    return true;
}

static void copy_field(const struct http_request *request, const char *key, json_t **json,
                       struct error *err)
{
    const msgpack_object *value = map_find(request->result, key);
    if (value)
        json_put(json, key, json_from_msgpack(value, JSON_BINS_REFUSED, err));
}

bool labelled_write(struct http_request *request, struct error *err)
{
    json_t *outputs = json_array();
    for (int i = 0; i < request->call.instance->net->output_count; i++) {
        if (!add_output(request, i, &outputs, err)) {
            json_decref(outputs);
            return false;
        }
    }
    json_t *json = json_object();
    copy_field(request, "model", &json, err);
    copy_field(request, "version", &json, err);
    json_put(&json, "outputs", outputs);
    copy_field(request, "picture", &json, err);
    copy_field(request, "timing", &json, err);
    reply_json(request, json);
    return true;
}
