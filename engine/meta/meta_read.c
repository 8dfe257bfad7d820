#include <float.h>
#include <math.h>
#include <string.h>
#include <strings.h>

#include "base/json.h"
#include "base/text.h"
#include "base/wording.h"
#include "engine/meta/meta_keys.h"

const char *const meta_order_names[] = {"bgr", "rgb", NULL};
const char *const meta_fit_names[] = {"stretch", "crop", "cover", "centre", "letterbox", NULL};

#define invalid(err, ...) fail(err, ERR_INVALID_MODEL, __VA_ARGS__)

/* A null counts as left out. The readers below keep the default then. */
static json_t *member(const json_t *object, const char *key)
{
    json_t *value = json_object_get(object, key);
    return json_is_null(value) ? NULL : value;
}

static bool copy_text(struct pool *pool, const json_t *value, const char **text, struct error *err)
{
    *text = pool_copy(pool, json_string_value(value), json_string_length(value), err);
    return *text != NULL;
}

static bool read_text(struct pool *pool, const json_t *object, const char *key, const char **text,
                      struct error *err)
{
    const json_t *value = member(object, key);
    if (value && !json_is_string(value))
        return invalid(err, "%s must be text", key);
    return !value || copy_text(pool, value, text, err);
}

static bool to_int(const json_t *value, const char *key, int min, int max, int *number,
                   struct error *err)
{
    if (!value)
        return true;
    double real = json_number_value(value);
    if (!json_is_number(value) || real != floor(real) || real < min || real > max)
        return invalid(err, "%s must be a whole number from %d to %d", key, min, max);
    *number = (int)real;
    return true;
}

static bool read_int(const json_t *object, const char *key, int min, int max, int *number,
                     struct error *err)
{
    return to_int(member(object, key), key, min, max, number, err);
}

static bool read_choice(const json_t *object, const char *key, const char *const *names,
                        int *choice, struct error *err)
{
    const json_t *value = member(object, key);
    if (!value)
        return true;
    struct buffer all = {0};
    bool found = false;
    for (int i = 0; names[i] && !found; i++) {
        buffer_printf(&all, "%s%s", !i ? "" : names[i + 1] ? ", " : " or ", names[i]);
        found = json_is_string(value) && strcasecmp(json_string_value(value), names[i]) == 0;
        *choice = i;
    }
    if (!found)
        error_set(err, ERR_INVALID_MODEL, "%s must be %s", key, buffer_text(&all));
    buffer_free(&all);
    return found;
}

/* One number stands for every plane. */
static bool read_planes(const json_t *object, const char *key, double *planes, struct error *err)
{
    const json_t *value = member(object, key);
    bool each = json_array_size(value) == PREPROCESS_PLANES;
    if (json_array_size(value) == 1)
        value = json_array_get(value, 0);
    for (size_t p = 0; value && p < PREPROCESS_PLANES; p++) {
        const json_t *number = each ? json_array_get(value, p) : value;
        if (!json_is_number(number))
            return invalid(err, "%s must be a number or a list of %d", key, PREPROCESS_PLANES);
        planes[p] = json_number_value(number);
    }
    return true;
}

static bool read_normalisation(const json_t *object, struct normalisation *normalisation,
                               struct error *err)
{
    *normalisation = NORMALISATION_NONE;
    if (!read_planes(object, "mean", normalisation->mean, err) ||
        !read_planes(object, "scale", normalisation->scale, err))
        return false;
    for (int p = 0; p < PREPROCESS_PLANES; p++)
        if (normalisation->scale[p] == 0)
            return invalid(err, "scale must not be 0");
    return true;
}

static bool read_resize(const json_t *value, struct preprocess *preprocess, struct error *err)
{
    bool pair = json_array_size(value) == 2;
    return (to_int(pair ? json_array_get(value, 0) : value, "a side", 1, IMAGE_MAX_SIDE,
                   &preprocess->resize_width, err) &&
            to_int(pair ? json_array_get(value, 1) : value, "a side", 1, IMAGE_MAX_SIDE,
                   &preprocess->resize_height, err)) ||
           fail_within(err, "resize is [width, height]");
}

/* A key that changes the pixels must not be misspelt in silence, so unknown ones are refused. */
static bool check_preprocess_keys(const json_t *json, struct error *err)
{
    static const char *const keys[] = {"ti_type",       "order", "fit",  "resize",
                                       "crop_fraction", "pad",   "mean", "scale"};
    const char *key;
    json_t *value;
    json_object_foreach((json_t *)json, key, value)
    {
        struct nearest nearest = {key};
        for (size_t i = 0; i < COUNT_OF(keys); i++)
            nearest_offer(&nearest, keys[i]);
        if (strcmp(key, nearest.name) != 0)
            return invalid(err, "unknown key '%.60s'; the nearest is %s", key, nearest.name);
        if (strcmp(key, "ti_type") != 0 && !json_is_null(value) && member(json, "ti_type"))
            return invalid(err, "ti_type settles everything; leave out either it or %s", key);
    }
    return true;
}

static bool read_preprocess(const json_t *json, struct preprocess *preprocess, struct error *err)
{
    if (!json_is_object(json))
        return invalid(err, "it must be a map, such as {\"ti_type\": 0}");
    int type = -1;
    if (!check_preprocess_keys(json, err) ||
        !read_int(json, "ti_type", 0, TI_PREPROCESS_TYPES - 1, &type, err))
        return false;
    *preprocess = type >= 0 ? preprocess_ti(type) : preprocess_plain(ORDER_BGR);
    if (type >= 0)
        return true;

    const json_t *resize = member(json, "resize"), *fraction = member(json, "crop_fraction");
    int order = ORDER_BGR, pad = 0, fit = resize ? FIT_CROP : fraction ? FIT_CENTRE : FIT_STRETCH;
    if (!read_choice(json, "order", meta_order_names, &order, err) ||
        !read_choice(json, "fit", meta_fit_names, &fit, err) ||
        !read_int(json, "pad", 0, 255, &pad, err) || !read_resize(resize, preprocess, err) ||
        !read_normalisation(json, &preprocess->to_element, err))
        return false;
    preprocess->order = (enum channel_order)order;
    preprocess->fit = (enum picture_fit)fit;
    preprocess->pad = (uint8_t)pad;
    preprocess->crop_fraction = json_number_value(fraction);
    if (fit == FIT_CENTRE && !(preprocess->crop_fraction > 0 && preprocess->crop_fraction <= 1))
        return invalid(err, "crop_fraction must be above 0 and at most 1");
    if ((resize && fit != FIT_CROP && fit != FIT_COVER) || (fraction && fit != FIT_CENTRE))
        return invalid(err, "resize goes with fit crop or cover, and crop_fraction with centre");
    return true;
}

static bool read_channels(struct pool *pool, const json_t *object, const char *key,
                          const float **list, size_t *channels, struct error *err)
{
    const json_t *json = member(object, key);
    size_t count = json_array_size(json);
    if (!json)
        return true;
    if (!count || (*channels && count != *channels))
        return invalid(err, "%s must be a list with a number for each channel", key);
    float *values = POOL_NEW(pool, float, count, err);
    for (size_t i = 0; values && i < count; i++) {
        const json_t *item = json_array_get(json, i);
        if (!json_is_number(item) || fabs(json_number_value(item)) > FLT_MAX)
            return invalid(err, "item %zu of %s is not a number", i, key);
        values[i] = (float)json_number_value(item);
    }
    *list = values;
    *channels = count;
    return values != NULL;
}

static bool read_tensor(struct pool *pool, const json_t *json, struct meta_tensor *tensor,
                        struct error *err)
{
    if (json_is_string(json))
        return copy_text(pool, json, &tensor->name, err);
    return read_text(pool, json, "name", &tensor->name, err) &&
           read_text(pool, json, "source", &tensor->source, err) &&
           read_channels(pool, json, "gains", &tensor->gains, &tensor->channels, err) &&
           read_channels(pool, json, "offsets", &tensor->offsets, &tensor->channels, err);
}

static bool read_layer(struct pool *pool, const json_t *json, struct meta_layer *layer,
                       struct error *err)
{
    if (json_is_string(json))
        return copy_text(pool, json, &layer->name, err);
    if (!json_is_object(json) && !json_is_null(json))
        return invalid(err, "it must be a name or a map");
    const json_t *outputs = member(json, "outputs");
    if (outputs && (!json_is_array(outputs) || json_array_size(outputs) > LAYER_MAX_TENSORS))
        return invalid(err, "outputs must be a list of at most %d", LAYER_MAX_TENSORS);
    layer->output_count = (int)json_array_size(outputs);
    layer->outputs = POOL_NEW(pool, struct meta_tensor, layer->output_count, err);
    bool ok = layer->outputs && read_text(pool, json, "name", &layer->name, err);
    for (int i = 0; ok && i < layer->output_count; i++)
        ok = read_tensor(pool, json_array_get(outputs, i), &layer->outputs[i], err);
    return ok;
}

static bool read_layers(struct pool *pool, const json_t *json, struct meta *meta, struct error *err)
{
    if (!json_is_array(json) || json_array_size(json) > NET_MAX_LAYERS)
        return invalid(err, "layers must be a list of at most %d", NET_MAX_LAYERS);
    meta->layer_count = (int)json_array_size(json);
    meta->layers = POOL_NEW(pool, struct meta_layer, meta->layer_count, err);
    for (int i = 0; meta->layers && i < meta->layer_count; i++)
        if (!read_layer(pool, json_array_get(json, i), &meta->layers[i], err))
            return fail_within(err, "layer %d", i);
    return meta->layers != NULL;
}

static bool keep_other_keys(struct pool *pool, const json_t *json, struct meta *meta,
                            struct error *err)
{
    static const char *const known[] = {"format", "name",   "preprocess", "raw_planes",
                                        "labels", "layers", "source",     "tail"};
    json_t *others = json_object();
    bool ok = others && json_object_update(others, (json_t *)json) == 0;
    for (size_t i = 0; ok && i < COUNT_OF(known); i++)
        json_object_del(others, known[i]);
    if (ok && json_object_size(others)) {
        const size_t flags = JSON_COMPACT | JSON_SORT_KEYS;
        size_t size = json_dumpb(others, NULL, 0, flags);
        char *text = pool_alloc(pool, (uint64_t)size + 1, 1, err);
        ok = text && size && json_dumpb(others, text, size, flags) == size;
        meta->other_keys = text;
    }
    json_decref(others);
    if (!ok)
        error_no_memory(err, sizeof *meta);
    return ok;
}

bool meta_from_json(struct pool *pool, const json_t *json, struct meta *meta, struct error *err)
{
    *meta = (struct meta){0};
    if (!json_is_object(json))
        return invalid(err, "it must be a map, such as {\"preprocess\": {\"ti_type\": 0}}");
    int format = META_FORMAT;
    if (!read_int(json, "format", 1, INT32_MAX, &format, err))
        return false;
    if (format > META_FORMAT)
        return fail(err, ERR_UNSUPPORTED,
                    "it has format %d and this release reads up to %d; upgrade tidld", format,
                    META_FORMAT);
    const json_t *preprocess = member(json, "preprocess"), *labels = member(json, "labels");
    const json_t *layers = member(json, "layers"), *source = member(json, "source");
    meta->has_preprocess =
        preprocess && !(json_is_object(preprocess) && !json_object_size(preprocess));
    meta->has_source = source != NULL;
    meta->random_weights = member(source, "random_seed") != NULL;
    if (meta->has_preprocess && !read_preprocess(preprocess, &meta->preprocess, err))
        return fail_within(err, "preprocess");
    if (labels && !labels_from_json(pool, labels, &meta->labels, err))
        return fail_within(err, "labels");
    if (member(json, "tail") && !tail_from_json(pool, member(json, "tail"), &meta->tail, err))
        return fail_within(err, "tail");
    if (source && !(read_text(pool, source, "file", &meta->source_file, err) &&
                    read_int(source, "random_seed", 0, INT32_MAX, &meta->random_seed, err) &&
                    read_normalisation(source, &meta->source_input, err)))
        return fail_within(err, "source");
    return read_text(pool, json, "name", &meta->name, err) &&
           read_int(json, "raw_planes", 0, INT32_MAX, &meta->raw_planes, err) &&
           (!layers || read_layers(pool, layers, meta, err)) &&
           keep_other_keys(pool, json, meta, err);
}

bool meta_parse(struct pool *pool, struct bytes text, struct meta *meta, struct error *err)
{
    json_t *json = json_parse_file(text, err);
    if (!json)
        err->code = ERR_INVALID_MODEL;
    bool ok = json && meta_from_json(pool, json, meta, err);
    json_decref(json);
    return ok;
}
