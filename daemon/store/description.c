#include "daemon/store/description.h"

#include <sodium.h>
#include <string.h>

#include "base/endian.h"
#include "daemon/codec/value.h"
#include "engine/run/ranges.h"

enum { TREE_BYTES_PER_TEXT_BYTE = 6, LABELS_SHOWN = 3 };

const char *aspect_name(enum aspect aspect)
{
#define ASPECT_NAME(constant, name) name,
    static const char *const names[] = {ASPECTS(ASPECT_NAME)};
    return names[aspect];
}

static bool keep_text(struct description *description, const char **kept, const char *text,
                      struct error *err)
{
    *kept = text ? pool_copy(&description->pool, text, strlen(text), err) : NULL;
    return *kept || !text;
}

/* Frees the words. */
static bool keep_aspect(struct description *description, enum aspect aspect, struct buffer *words,
                        struct error *err)
{
    bool ok = buffer_check(words, err) &&
              keep_text(description, &description->aspects[aspect], buffer_text(words), err);
    buffer_free(words);
    return ok;
}

static struct port port_of_tensor(const struct instance *instance, int index)
{
    const struct tensor *tensor = &instance->net->tensors[index];
    bool fixed = instance->content.range == CONTENT_STORED ||
                 instance->net->layers[tensor->producer].type == LAYER_DATA;
    return (struct port){instance_tensor(instance, index, fixed ? tensor->q : 0, NULL), tensor->id};
}

static bool keep_ports(struct description *description, enum aspect aspect, struct port *ports,
                       int count, struct error *err)
{
    struct buffer words = {0};
    for (int i = 0; i < count; i++) {
        struct frame_output *tensor = &ports[i].tensor;
        buffer_printf(&words, "%s%s %s", i ? ", " : "", output_shape_text(tensor).text,
                      dtype_name(tensor->dtype));
        words.failed |= !keep_text(description, &tensor->name, tensor->name, err);
    }
    return keep_aspect(description, aspect, &words, err);
}

static bool describe_ports(struct description *description, const struct instance *instance,
                           struct error *err)
{
    const struct net *net = instance->net;
    int inputs = description->input_count = net->input_count;
    int outputs = description->output_count = instance->outputs.count;
    description->inputs = POOL_NEW(&description->pool, struct port, inputs + outputs, err);
    if (!description->inputs)
        return false;
    description->outputs = description->inputs + inputs;
    for (int i = 0; i < inputs; i++)
        description->inputs[i] = port_of_tensor(instance, net->inputs[i]);
    for (int i = 0; i < outputs; i++)
        description->outputs[i] = tail_exists(&instance->meta.tail)
                                      ? (struct port){instance->outputs.items[i]}
                                      : port_of_tensor(instance, net->outputs[i]);
    return keep_ports(description, ASPECT_INPUTS, description->inputs, inputs, err) &&
           keep_ports(description, ASPECT_OUTPUTS, description->outputs, outputs, err);
}

static bool describe_layers(struct description *description, const struct instance *instance,
                            struct error *err)
{
    const struct net *net = instance->net;
    const struct placement *placement = instance->placement;
    description->layers =
        POOL_NEW(&description->pool, struct layer_description, net->layer_count, err);
    if (!description->layers)
        return false;
    struct layer_set all = net_all_layers(net);
    FOR_EACH_LAYER (index, &all) {
        const struct layer *layer = &net->layers[index];
        struct layer_description *described = &description->layers[description->layer_count++];
        *described = (struct layer_description){
            .index = index,
            .group = placement->group_of[index] + 1,
            .type = layer->type,
            .core = placement->groups[placement->group_of[index]].kind,
            .work = layer_work(net, layer),
            .estimated_ns = placement->layer_estimated_ns[index],
            .shape = layer_output(net, layer, 0)->shape,
            .dtype = layer_output(net, layer, 0)->dtype,
            .inputs = POOL_NEW(&description->pool, int32_t, layer->input_count, err),
            .input_count = layer->input_count,
        };
        if (!described->inputs ||
            !keep_text(description, &described->name, instance->layer_names[index], err))
            return false;
        for (int i = 0; i < layer->input_count; i++)
            described->inputs[i] = layer_input(net, layer, i)->producer;
    }
    description->ranges =
        pool_copy(&description->pool, placement->ranges,
                  (size_t)placement->range_count * sizeof *placement->ranges, err);
    return description->ranges;
}

/* The words end with a checksum, so that a change anywhere in a long list shows. */
static bool describe_labels(struct description *description, const struct labels *labels,
                            struct error *err)
{
    description->label_count = (int)labels->count;
    description->labels = POOL_NEW(&description->pool, const char *, labels->count, err);
    if (!description->labels)
        return false;
    struct buffer words = {0};
    uint8_t sum[crypto_shorthash_KEYBYTES] = {0};
    for (size_t i = 0; i < labels->count; i++) {
        words.failed |=
            !keep_text(description, &description->labels[i], labels_name(labels, i), err);
        const char *name = description->labels[i] ? description->labels[i] : "";
        crypto_shorthash(sum, (const uint8_t *)name, strlen(name), sum);
        if (i < LABELS_SHOWN)
            buffer_printf(&words, "%s%s", i ? ", " : "", name);
    }
    if (labels->count > LABELS_SHOWN)
        buffer_printf(&words, " and %zu more (checksum %08x)", labels->count - LABELS_SHOWN,
                      load_le32(sum));
    if (labels->count == 0)
        buffer_printf(&words, "none");
    return keep_aspect(description, ASPECT_LABELS, &words, err);
}

static bool describe_preprocessing(struct description *description, const struct instance *instance,
                                   struct error *err)
{
    const struct net *net = instance->net;
    struct buffer words = {0};
    for (int i = 0; i < net->input_count; i++) {
        if (net->input_count > 1)
            buffer_printf(&words, "%s%s: ", i ? "; " : "", instance->tensor_names[net->inputs[i]]);
        struct preprocess preprocess = meta_input_preprocess(&instance->meta, net, i);
        preprocess_describe(&preprocess, net->tensors[net->inputs[i]].shape, &words);
    }
    return keep_aspect(description, ASPECT_PREPROCESSING, &words, err);
}

static bool add_warning(struct description *description, const char *text, struct error *err)
{
    return text &&
           keep_text(description, &description->warnings[description->warning_count++], text, err);
}

static bool describe_warnings(struct description *description, const struct instance *instance,
                              struct error *err)
{
    const struct net *net = instance->net;
    const struct findings *findings = &instance->placement->findings;
    const char *const *names = instance->meta.layer_count ? instance->layer_names : NULL;
    description->warnings =
        POOL_NEW(&description->pool, const char *, findings->count + net->layer_count + 1, err);
    bool ok = description->warnings;
    if (ok && instance->meta.random_weights)
        ok = add_warning(description,
                         "the weights are random, so the results mean nothing; import the trained "
                         "model to use them",
                         err);
    struct pool scratch = {0};
    for (int i = 0; ok && i < findings->count; i++)
        if (findings->items[i].severity != SEVERITY_NOTE &&
            !findings_repeats(findings, &findings->items[i]))
            ok = add_warning(
                description,
                findings_text(&scratch, findings, &findings->items[i], net, names, err), err);
    for (int i = 0; ok && instance->content.range == CONTENT_STORED && i < net->layer_count; i++) {
        struct error why;
        if (layer_range_is_suspect(net, i, &why))
            ok = add_warning(description,
                             pool_printf(&scratch, err, "%s %s; " SUSPECT_RANGE_WAY_OUT,
                                         place_label(net, NULL, i).text, why.message),
                             err);
    }
    pool_free(&scratch);
    return ok;
}

struct description *description_create(const struct instance *instance, struct error *err)
{
    const struct placement *placement = instance->placement;
    enum content_range range = instance->content.range;
    if (range == CONTENT_HISTORY && !pipeline_has_history(instance->pipeline))
        range = CONTENT_FRAME;
    struct pool pool = {0};
    struct description *description = POOL_NEW(&pool, struct description, 1, err);
    if (!description)
        return NULL;
    *description = (struct description){
        .pool = pool,
        .kind = instance->kind,
        .aspects = {[ASPECT_KIND] = prediction_kind_name(instance->kind),
                    [ASPECT_RANGE] = content_range_name(range)},
        .range_count = placement->range_count,
        .group_count = placement->group_count,
        .meta = meta_to_json(&instance->meta, err),
        .frame_bytes = net_frame_bytes(instance->net),
        .memory_bytes = instance_bytes(instance),
        .estimated_latency_ns = placement->estimated_latency_ns,
        .estimated_period_ns = placement->estimated_period_ns,
    };
    if (description->meta && value_check_depth(description->meta, err) &&
        describe_ports(description, instance, err) && describe_layers(description, instance, err) &&
        describe_labels(description, &instance->meta.labels, err) &&
        describe_preprocessing(description, instance, err) &&
        describe_warnings(description, instance, err)) {
        description->bytes =
            description->pool.size + instance->content.meta.size * TREE_BYTES_PER_TEXT_BYTE;
        return description;
    }
    description_free(description);
    return NULL;
}

void description_free(struct description *description)
{
    if (!description)
        return;
    json_decref(description->meta);
    struct pool pool = description->pool;
    pool_free(&pool);
}
