#include <float.h>
#include <math.h>
#include <string.h>
#include <strings.h>

#include "base/json.h"
#include "base/text.h"
#include "engine/meta/fields.h"
#include "engine/meta/meta_keys.h"
#include "engine/model/validate.h"

const char *const meta_order_names[] = {"bgr", "rgb", NULL};
const char *const meta_fit_names[] = {"stretch", "crop", "cover", "centre", "letterbox", NULL};

/* The first release did not know the first LATER_KEYS, and stored them as a user's own. */
enum { LATER_KEYS = 3 };
static const char *const top_keys[] = {"decode", "digests",    "tail",       "format",
                                       "name",   "preprocess", "raw_planes", "labels",
                                       "layers", "source",     NULL};
static const char *const preprocess_keys[] = {
    "ti_type", "order", "fit", "resize", "crop_fraction", "pad", "top_left", "mean", "scale", NULL};

/* One number stands for every plane. */
static bool read_planes(const json_t *object, const char *key, double *planes, struct error *err)
{
    const json_t *value = field_get(object, key);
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
    return (field_to_int(pair ? json_array_get(value, 0) : value, "a side", 1, IMAGE_MAX_SIDE,
                         &preprocess->resize_width, err) &&
            field_to_int(pair ? json_array_get(value, 1) : value, "a side", 1, IMAGE_MAX_SIDE,
                         &preprocess->resize_height, err)) ||
           fail_within(err, "resize is [width, height]");
}

static bool check_preprocess_keys(const json_t *json, struct error *err)
{
    if (!field_check_keys(json, preprocess_keys, err))
        return false;
    for (const char *const *key = preprocess_keys + 1; *key; key++)
        if (field_get(json, *key) && field_get(json, "ti_type"))
            return invalid(err, "ti_type settles everything; leave out either it or %s", *key);
    return true;
}

static bool read_preprocess(const json_t *json, struct preprocess *preprocess, struct error *err)
{
    if (!json_is_object(json))
        return invalid(err, "it must be a map, such as {\"ti_type\": 0}");
    int type = -1;
    if (!check_preprocess_keys(json, err) ||
        !field_int(json, "ti_type", 0, TI_PREPROCESS_TYPES - 1, &type, err))
        return false;
    *preprocess = type >= 0 ? preprocess_ti(type) : preprocess_plain(ORDER_BGR);
    if (type >= 0)
        return true;

    const json_t *resize = field_get(json, "resize"), *fraction = field_get(json, "crop_fraction");
    int order = ORDER_BGR, pad = 0, fit = resize ? FIT_CROP : fraction ? FIT_CENTRE : FIT_STRETCH;
    if (!field_to_choice(field_get(json, "order"), "order", meta_order_names, &order, err) ||
        !field_to_choice(field_get(json, "fit"), "fit", meta_fit_names, &fit, err) ||
        !field_int(json, "pad", 0, 255, &pad, err) || !read_resize(resize, preprocess, err) ||
        !field_bool(json, "top_left", &preprocess->top_left, err) ||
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
    return fit == FIT_LETTERBOX || !preprocess->top_left ||
           invalid(err, "top_left goes with fit letterbox");
}

/* A network with several inputs has a list. */
static bool read_inputs(struct pool *pool, const json_t *json, struct meta *meta, struct error *err)
{
    size_t count = json_array_size(json);
    if (!count)
        return read_preprocess(json, &meta->preprocess, err);
    if (count > NET_MAX_PORTS)
        return invalid(err, "it lists %zu inputs and the limit is %d", count, NET_MAX_PORTS);
    struct preprocess *inputs = POOL_NEW(pool, struct preprocess, count, err);
    if (!inputs)
        return false;
    for (size_t i = 0; i < count; i++)
        if (!read_preprocess(json_array_get(json, i), &inputs[i], err))
            return fail_within(err, "input %zu", i);
    meta->preprocess = inputs[0];
    meta->further_inputs = inputs + 1;
    meta->further_input_count = (int)count - 1;
    return true;
}

static bool read_digest(const json_t *digests, const char *file, struct file_digest *digest,
                        struct error *err)
{
    const json_t *value = field_get(digests, file);
    if (value && json_string_length(value) != sizeof digest->hex - 1)
        return invalid(err, "%s must be a SHA-256 in hexadecimal", file);
    if (value)
        memcpy(digest->hex, json_string_value(value), sizeof digest->hex);
    return true;
}

static bool read_channels(struct pool *pool, const json_t *object, const char *key,
                          const float **list, size_t *channels, struct error *err)
{
    const json_t *json = field_get(object, key);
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
        return field_to_text(pool, json, "a name", &tensor->name, err);
    return field_text(pool, json, "name", &tensor->name, err) &&
           field_text(pool, json, "source", &tensor->source, err) &&
           read_channels(pool, json, "gains", &tensor->gains, &tensor->channels, err) &&
           read_channels(pool, json, "offsets", &tensor->offsets, &tensor->channels, err);
}

static bool read_layer(struct pool *pool, const json_t *json, struct meta_layer *layer,
                       struct error *err)
{
    if (json_is_string(json))
        return field_to_text(pool, json, "a name", &layer->name, err);
    if (!json_is_object(json) && !json_is_null(json))
        return invalid(err, "it must be a name or a map");
    const json_t *outputs = field_get(json, "outputs");
    if (outputs && (!json_is_array(outputs) || json_array_size(outputs) > LAYER_MAX_TENSORS))
        return invalid(err, "outputs must be a list of at most %d", LAYER_MAX_TENSORS);
    layer->output_count = (int)json_array_size(outputs);
    layer->outputs = POOL_NEW(pool, struct meta_tensor, layer->output_count, err);
    bool ok = layer->outputs && field_text(pool, json, "name", &layer->name, err);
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

static bool keep_other_keys(struct pool *pool, const json_t *json, const char *const *known,
                            struct meta *meta, struct error *err)
{
    json_t *others = json_object();
    bool ok = others && json_object_update(others, (json_t *)json) == 0;
    for (const char *const *key = known; ok && *key; key++)
        json_object_del(others, *key);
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

/* Users may add keys of their own, such as "date", so a short key must be nearer than a long one.
 */
static bool check_other_key(const char *key, struct error *err)
{
    static const char *const synonyms[][2] = {
        {"classes", "labels"},          {"class_names", "labels"}, {"names", "labels"},
        {"id2label", "labels"},         {"preproc", "preprocess"}, {"preProcType", "preprocess"},
        {"preprocessing", "preprocess"}};
    const char *meant = NULL;
    for (const char *const *known = top_keys; *known; known++)
        if (text_distance(key, *known) <= (strlen(*known) > 4 ? 2 : 1))
            meant = *known;
    for (size_t i = 0; i < COUNT_OF(synonyms); i++)
        if (strcasecmp(key, synonyms[i][0]) == 0)
            meant = synonyms[i][1];
    for (const char *const *inner = preprocess_keys; *inner; inner++)
        if (strcasecmp(key, *inner) == 0 || strcasecmp(key, "std") == 0)
            return invalid(err, "the key '%s' would be ignored here; say it within \"preprocess\"",
                           key);
    return !meant ||
           invalid(err, "the key '%.60s' would be ignored; if it is not meant as \"%s\", rename it",
                   key, meant);
}

bool meta_check_spelling(const struct meta *meta, struct error *err)
{
    json_t *others = meta->other_keys ? json_loads(meta->other_keys, 0, NULL) : NULL, *value;
    const char *key;
    bool ok = true;
    json_object_foreach(others, key, value)
    {
        ok = ok && check_other_key(key, err);
    }
    json_decref(others);
    return ok;
}

static bool read_meta(struct pool *pool, const json_t *json, bool is_stored, struct meta *meta,
                      struct error *err)
{
    *meta = (struct meta){0};
    if (!json_is_object(json))
        return invalid(err, "it must be a map, such as {\"preprocess\": {\"ti_type\": 0}}");
    int format = META_FORMAT;
    if (!field_int(json, "format", 1, INT32_MAX, &format, err))
        return false;
    if (format > META_FORMAT)
        return fail(err, ERR_UNSUPPORTED,
                    "it has format %d and this release reads up to %d; upgrade tidld", format,
                    META_FORMAT);
    const json_t *preprocess = field_get(json, "preprocess"), *labels = field_get(json, "labels");
    const json_t *layers = field_get(json, "layers"), *source = field_get(json, "source");
    meta->has_preprocess =
        preprocess && !(json_is_object(preprocess) && !json_object_size(preprocess));
    meta->has_source = source != NULL;
    meta->random_weights = field_get(source, "random_seed") != NULL;
    if (meta->has_preprocess && !read_inputs(pool, preprocess, meta, err))
        return fail_within(err, "preprocess");
    const json_t *later = is_stored && format == 1 ? NULL : json;
    const json_t *decode = field_get(later, "decode"), *digests = field_get(later, "digests");
    if (decode && !decode_from_json(decode, &meta->decode, err))
        return fail_within(err, "decode");
    if (!read_digest(digests, PACKAGE_NET_FILE, &meta->net_digest, err) ||
        !read_digest(digests, PACKAGE_PARAM_FILE, &meta->param_digest, err))
        return fail_within(err, "digests");
    if (labels && !labels_from_json(pool, labels, &meta->labels, err))
        return fail_within(err, "labels");
    if (field_get(later, "tail") &&
        !tail_from_json(pool, field_get(json, "tail"), &meta->tail, err))
        return fail_within(err, "tail");
    if (source && !(field_text(pool, source, "file", &meta->source_file, err) &&
                    field_int(source, "random_seed", 0, INT32_MAX, &meta->random_seed, err) &&
                    read_normalisation(source, &meta->source_input, err)))
        return fail_within(err, "source");
    return field_text(pool, json, "name", &meta->name, err) &&
           field_int(json, "raw_planes", 0, INT32_MAX, &meta->raw_planes, err) &&
           (!layers || read_layers(pool, layers, meta, err)) &&
           keep_other_keys(pool, json, later ? top_keys : top_keys + LATER_KEYS, meta, err);
}

bool meta_from_json(struct pool *pool, const json_t *json, struct meta *meta, struct error *err)
{
    return read_meta(pool, json, false, meta, err);
}

static bool parse(struct pool *pool, struct bytes text, bool is_stored, struct meta *meta,
                  struct error *err)
{
    json_t *json = json_parse_file(text, err);
    if (!json)
        err->code = ERR_INVALID_MODEL;
    bool ok = json && read_meta(pool, json, is_stored, meta, err);
    json_decref(json);
    return ok;
}

bool meta_parse(struct pool *pool, struct bytes text, struct meta *meta, struct error *err)
{
    return parse(pool, text, false, meta, err);
}

bool meta_parse_stored(struct pool *pool, struct bytes text, struct meta *meta, struct error *err)
{
    return parse(pool, text, true, meta, err);
}
