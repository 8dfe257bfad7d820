/* An instance as model.get reports it. docs/protocol.md lists the fields. */
#include "base/clock.h"
#include "daemon/store/instance.h"
#include "engine/run/ranges.h"
#include "proto/json/json.h"

static void write_shape_and_dtype(const struct tensor *tensor, struct writer *out)
{
    write_array(out, "shape");
    write_int(out, NULL, tensor->shape.c);
    write_int(out, NULL, tensor->shape.h);
    write_int(out, NULL, tensor->shape.w);
    write_end(out);
    write_text(out, "dtype", dtype_name(tensor->dtype));
}

void instance_describe_tensor(const struct instance *instance, int index, int32_t q,
                              struct writer *out)
{
    const struct tensor *tensor = &instance->net->tensors[index];
    write_text(out, "name", instance->tensor_names[index]);
    write_int(out, "layer", tensor->producer);
    write_int(out, "id", tensor->id);
    write_shape_and_dtype(tensor, out);
    write_int_or_nil(out, "q", q);
    if (tensor->dtype == DTYPE_F32)
        write_real(out, "scale", 1);
    else if (q)
        write_real(out, "scale", q_scale(q));
    else
        write_nil(out, "scale");
}

void instance_describe_layer(const struct instance *instance, int layer, struct writer *out)
{
    const struct placement *placement = instance->placement;
    int group = placement->group_of[layer];
    write_int(out, "index", layer);
    write_text(out, "name", instance->layer_names[layer]);
    write_text(out, "type", layer_type_name(instance->net->layers[layer].type));
    write_int(out, "group", group + 1);
    write_text(out, "core", core_kind_name(placement->groups[group].kind));
    write_int(out, "macs", (int64_t)instance->work[layer].macs);
    write_int(out, "nonzero_macs", (int64_t)instance->work[layer].nonzero_macs);
    write_real(out, "estimated_board_us", us_of_ns(placement->layer_estimated_ns[layer]));
}

static void write_ports(const struct instance *instance, const char *key, const int *tensors,
                        int count, struct writer *out)
{
    write_array(out, key);
    for (int i = 0; i < count; i++) {
        const struct tensor *tensor = &instance->net->tensors[tensors[i]];
        bool fixed = instance->content.range == RANGE_STORED ||
                     instance->net->layers[tensor->producer].type == LAYER_DATA;
        write_map(out, NULL);
        instance_describe_tensor(instance, tensors[i], fixed ? tensor->q : 0, out);
        write_end(out);
    }
    write_end(out);
}

static void write_layers(const struct instance *instance, struct writer *out)
{
    const struct net *net = instance->net;
    struct layer_set all = net_all_layers(net);
    write_array(out, "layers");
    FOR_EACH_LAYER (index, &all) {
        const struct layer *layer = &net->layers[index];
        write_map(out, NULL);
        instance_describe_layer(instance, index, out);
        write_shape_and_dtype(layer_output(net, layer, 0), out);
        write_array(out, "inputs");
        for (int i = 0; i < layer->input_count; i++)
            write_int(out, NULL, layer_input(net, layer, i)->producer);
        write_end(out);
        write_end(out);
    }
    write_end(out);
}

static void write_groups(const struct placement *placement, struct writer *out)
{
    write_array(out, "groups");
    for (int i = 0; i < placement->range_count; i++) {
        const struct layer_range *range = &placement->ranges[i];
        write_map(out, NULL);
        write_int(out, "first", range->first);
        write_int(out, "last", range->last);
        write_text(out, "core", core_kind_name(range->core));
        if (placement->range_count > placement->group_count)
            write_int(out, "group", range->group);
        write_end(out);
    }
    write_end(out);
}

static bool write_warnings(const struct instance *instance, struct writer *out, struct error *err)
{
    const struct net *net = instance->net;
    const struct findings *findings = &instance->placement->findings;
    const char *const *names = instance->meta.layer_count ? instance->layer_names : NULL;
    struct pool scratch = {0};
    bool ok = true;
    write_array(out, "warnings");
    for (int i = 0; ok && i < findings->count; i++) {
        if (findings->items[i].severity == SEVERITY_NOTE)
            continue;
        const char *text = finding_text(&scratch, &findings->items[i], net, names, err);
        write_text(out, NULL, text);
        ok = text;
    }
    for (int i = 0; instance->content.range == RANGE_STORED && i < net->layer_count; i++) {
        struct error why;
        if (layer_range_is_suspect(net, i, &why))
            write_text(out, NULL, why.message);
    }
    write_end(out);
    pool_free(&scratch);
    return ok;
}

static bool write_meta(const struct instance *instance, struct writer *out, struct error *err)
{
    json_t *json = meta_to_json(&instance->meta, err);
    if (!json)
        return false;
    write_json(out, "meta", json, false);
    json_decref(json);

    const struct net *net = instance->net;
    const struct tensor *input = &net->tensors[net->inputs[0]];
    struct preprocess preprocess = meta_preprocess(&instance->meta, input);
    struct buffer words = {0};
    preprocess_describe(&preprocess, input->shape, &words);
    write_text(out, "preprocessing", buffer_text(&words));
    bool ok = buffer_check(&words, err);
    buffer_free(&words);
    return ok;
}

bool instance_describe(const struct instance *instance, struct writer *out, struct error *err)
{
    const struct net *net = instance->net;
    const struct placement *placement = instance->placement;
    write_text(out, "range", range_mode_name(instance->content.range));
    write_ports(instance, "inputs", net->inputs, net->input_count, out);
    write_ports(instance, "outputs", net->outputs, net->output_count, out);
    write_int(out, "frame_bytes", (int64_t)net_frame_bytes(net));
    write_layers(instance, out);
    write_groups(placement, out);
    write_int(out, "memory_bytes", (int64_t)instance_bytes(instance));
    write_real(out, "estimated_board_us", us_of_ns(placement->estimated_latency_ns));
    write_real(out, "estimated_board_period_us", us_of_ns(placement->estimated_period_ns));
    return write_warnings(instance, out, err) && write_meta(instance, out, err) &&
           writer_check(out, err);
}
