/* The results of the model.* methods, as docs/protocol.md lists their fields. */
#include <string.h>

#include "base/clock.h"
#include "daemon/infer/result.h"
#include "daemon/methods/models.h"

static void encode_summary(const struct model_summary *model, struct encoder *out)
{
    encode_text(out, "name", model->name);
    encode_int_or_nil(out, "active", model->active);
    encode_int_or_nil(out, "previous", model->previous);
    encode_int_or_nil(out, "shadow", model->shadow);
    encode_array(out, "versions");
    for (int i = 0; i < model->version_count; i++)
        encode_int(out, NULL, model->versions[i].number);
    encode_end(out);
    encode_array(out, "identities");
    for (int i = 0; i < model->version_count; i++)
        encode_text(out, NULL, model->versions[i].fingerprint.identity);
    encode_end(out);
    encode_text(out, "problem", model->problem);
}

void model_encode_list(const void *data, struct encoder *out)
{
    const struct model_list_result *result = data;
    encode_array(out, "models");
    for (int i = 0; i < result->count; i++) {
        encode_map(out, NULL);
        encode_summary(&result->models[i], out);
        encode_end(out);
    }
    encode_end(out);
}

static void encode_ports(const char *key, const struct port *ports, int count, struct encoder *out)
{
    encode_array(out, key);
    for (int i = 0; i < count; i++) {
        encode_map(out, NULL);
        result_encode_port(&ports[i], out);
        encode_end(out);
    }
    encode_end(out);
}

void model_encode_layer(const struct layer_description *layer, struct encoder *out)
{
    encode_int(out, "index", layer->index);
    encode_text(out, "name", layer->name);
    encode_text(out, "type", layer_type_name(layer->type));
    encode_int(out, "group", layer->group);
    encode_text(out, "core", core_kind_name(layer->core));
    encode_int(out, "macs", (int64_t)layer->work.macs);
    encode_int(out, "nonzero_macs", (int64_t)layer->work.nonzero_macs);
    encode_real(out, "estimated_board_us", us_of_ns(layer->estimated_ns));
}

static void encode_layers(const struct description *description, struct encoder *out)
{
    encode_array(out, "layers");
    for (int i = 0; i < description->layer_count; i++) {
        const struct layer_description *layer = &description->layers[i];
        encode_map(out, NULL);
        model_encode_layer(layer, out);
        encode_ints(out, "shape", (int32_t[]){SHAPE_ARGS(layer->shape)}, 3);
        encode_text(out, "dtype", dtype_name(layer->dtype));
        encode_ints(out, "inputs", layer->inputs, layer->input_count);
        encode_end(out);
    }
    encode_end(out);
}

static void encode_groups(const struct description *description, struct encoder *out)
{
    encode_array(out, "groups");
    for (int i = 0; i < description->range_count; i++) {
        const struct layer_range *range = &description->ranges[i];
        encode_map(out, NULL);
        encode_int(out, "first", range->first);
        encode_int(out, "last", range->last);
        encode_text(out, "core", core_kind_name(range->core));
        if (description->range_count > description->group_count)
            encode_int(out, "group", range->group);
        encode_end(out);
    }
    encode_end(out);
}

static void encode_texts(const char *key, const char *const *texts, int count, struct encoder *out)
{
    encode_array(out, key);
    for (int i = 0; i < count; i++)
        encode_text(out, NULL, texts[i]);
    encode_end(out);
}

static void encode_description(const struct description *description, struct encoder *out)
{
    encode_text(out, "kind", description->aspects[ASPECT_KIND]);
    encode_ports("inputs", description->inputs, description->input_count, out);
    encode_ports("outputs", description->outputs, description->output_count, out);
    encode_int(out, "frame_bytes", (int64_t)description->frame_bytes);
    encode_layers(description, out);
    encode_groups(description, out);
    encode_int(out, "memory_bytes", (int64_t)description->memory_bytes);
    encode_real(out, "estimated_board_us", us_of_ns(description->estimated_latency_ns));
    encode_real(out, "estimated_board_period_us", us_of_ns(description->estimated_period_ns));
    encode_texts("warnings", description->warnings, description->warning_count, out);
    encode_texts("labels", description->labels, description->label_count, out);
    encode_tree(out, "meta", description->meta);
    encode_text(out, "preprocessing", description->aspects[ASPECT_PREPROCESSING]);
}

static void encode_changes(const struct version *from, const struct version *to,
                           struct encoder *out)
{
    encode_array(out, "changes");
    for (enum aspect aspect = 0; from && aspect < ASPECT_COUNT; aspect++) {
        const char *old = from->description->aspects[aspect],
                   *new = to->description->aspects[aspect];
        if (strcmp(old, new) == 0)
            continue;
        encode_map(out, NULL);
        encode_text(out, "what", aspect_name(aspect));
        encode_text(out, "from", old);
        encode_text(out, "to", new);
        encode_end(out);
    }
    encode_end(out);
}

void model_encode_result(const void *data, struct encoder *out)
{
    const struct model_result *result = data;
    encode_summary(&result->model, out);
    if (result->is_change)
        encode_bool(out, "repeated", result->repeated);
    if (!result->version)
        return;
    result_encode_version(result->version, out);
    encode_description(result->version->description, out);
    if (result->is_change)
        encode_changes(result->was_active, result->version, out);
}
