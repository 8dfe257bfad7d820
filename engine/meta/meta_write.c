#include <string.h>

#include "base/json.h"
#include "engine/meta/meta_keys.h"

static void put_text(json_t **object, const char *key, const char *text)
{
    if (text)
        json_put(object, key, json_of_text(text));
}

/* Nine digits give a float back exactly, and keep the file readable. */
enum { DIGITS = 9 };

static void put_floats(json_t **object, const char *key, const float *values, size_t count)
{
    if (!values)
        return;
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        json_append(&list, json_real(values[i]));
    json_put(object, key, list);
}

static void put_normalisation(json_t **object, const struct normalisation *normalisation)
{
    const double *mean = normalisation->mean, *scale = normalisation->scale;
    json_put(object, "mean", json_pack("[fff]", mean[0], mean[1], mean[2]));
    json_put(object, "scale", json_pack("[fff]", scale[0], scale[1], scale[2]));
}

static json_t *preprocess_json(const struct preprocess *preprocess)
{
    if (preprocess->ti_type >= 0)
        return json_pack("{si}", "ti_type", preprocess->ti_type);
    enum picture_fit fit = preprocess->fit;
    json_t *json = json_pack("{ssss}", "order", meta_order_names[preprocess->order], "fit",
                             meta_fit_names[fit]);
    if ((fit == FIT_CROP || fit == FIT_COVER) && preprocess->resize_width)
        json_put(&json, "resize",
                 json_pack("[ii]", preprocess->resize_width, preprocess->resize_height));
    if (fit == FIT_CENTRE)
        json_put(&json, "crop_fraction", json_real(preprocess->crop_fraction));
    if (fit == FIT_LETTERBOX)
        json_put(&json, "pad", json_integer(preprocess->pad));
    if (preprocess->top_left)
        json_put(&json, "top_left", json_true());
    put_normalisation(&json, &preprocess->to_element);
    return json;
}

static json_t *inputs_json(const struct meta *meta)
{
    json_t *first = preprocess_json(&meta->preprocess);
    if (!meta->further_input_count)
        return first;
    json_t *list = json_pack("[o]", first);
    for (int i = 0; i < meta->further_input_count; i++)
        json_append(&list, preprocess_json(&meta->further_inputs[i]));
    return list;
}

static json_t *label_json(const struct label *label)
{
    if (!label->id && !label->has_colour)
        return label->name ? json_of_text(label->name) : json_null();
    json_t *json = json_object();
    put_text(&json, "label", label->name);
    put_text(&json, "id", label->id);
    struct colour colour = label->colour;
    if (label->has_colour)
        json_put(&json, "color_bgr", json_pack("[iii]", colour.blue, colour.green, colour.red));
    return json;
}

static json_t *layer_json(const struct meta_layer *layer)
{
    json_t *json = json_object(), *outputs = json_array();
    put_text(&json, "name", layer->name);
    for (int i = 0; i < layer->output_count; i++) {
        const struct meta_tensor *tensor = &layer->outputs[i];
        json_t *output = json_object();
        put_text(&output, "name", tensor->name);
        put_text(&output, "source", tensor->source);
        put_floats(&output, "gains", tensor->gains, tensor->channels);
        put_floats(&output, "offsets", tensor->offsets, tensor->channels);
        json_append(&outputs, output);
    }
    json_put(&json, "outputs", outputs);
    return json;
}

static void put_lists(json_t **json, const struct meta *meta)
{
    if (meta->labels.count) {
        json_t *labels = json_array();
        for (size_t i = 0; i < meta->labels.count; i++)
            json_append(&labels, label_json(&meta->labels.items[i]));
        json_put(json, "labels", labels);
    }
    if (meta->layer_count) {
        json_t *layers = json_array();
        for (int i = 0; i < meta->layer_count; i++)
            json_append(&layers, layer_json(&meta->layers[i]));
        json_put(json, "layers", layers);
    }
}

json_t *meta_to_json(const struct meta *meta, struct error *err)
{
    bool is_new = tail_exists(&meta->tail) || meta->decode.decoder != DECODE_AUTO ||
                  meta->further_input_count;
    json_t *json = json_pack("{si}", "format", is_new ? 2 : 1);
    put_text(&json, "name", meta->name);
    if (meta->has_preprocess)
        json_put(&json, "preprocess", inputs_json(meta));
    if (meta->decode.decoder != DECODE_AUTO)
        json_put(&json, "decode", decode_to_json(&meta->decode));
    if (meta->net_digest.hex[0] || meta->param_digest.hex[0])
        json_put(&json, "digests",
                 json_pack("{ss* ss*}", PACKAGE_NET_FILE,
                           meta->net_digest.hex[0] ? meta->net_digest.hex : NULL,
                           PACKAGE_PARAM_FILE,
                           meta->param_digest.hex[0] ? meta->param_digest.hex : NULL));
    if (meta->raw_planes)
        json_put(&json, "raw_planes", json_integer(meta->raw_planes));
    if (meta->has_source) {
        json_t *source = json_object();
        put_text(&source, "file", meta->source_file);
        if (meta->random_weights)
            json_put(&source, "random_seed", json_integer(meta->random_seed));
        put_normalisation(&source, &meta->source_input);
        json_put(&json, "source", source);
    }
    put_lists(&json, meta);
    if (tail_exists(&meta->tail))
        json_put(&json, "tail", tail_to_json(&meta->tail));
    const char *text = meta->other_keys ? meta->other_keys : "{}";
    json_t *others = json_loads(text, 0, NULL);
    bool ok = json && others && json_object_update(json, others) == 0;
    json_decref(others);
    if (ok)
        return json;
    json_decref(json);
    error_no_memory(err, sizeof *meta);
    return NULL;
}

bool meta_format(const struct meta *meta, struct buffer *out, struct error *err)
{
    json_t *json = meta_to_json(meta, err);
    if (!json)
        return false;
    json_write(out, json, JSON_INDENT(2) | JSON_REAL_PRECISION(DIGITS));
    json_decref(json);
    buffer_printf(out, "\n");
    return buffer_check(out, err);
}
