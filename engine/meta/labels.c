#include "engine/meta/labels.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/text.h"

bool labels_create(struct pool *pool, size_t count, struct labels *labels, struct error *err)
{
    if (count > LABELS_MAX)
        return fail(err, ERR_INVALID_MODEL, "there are %zu classes and the limit is %d", count,
                    LABELS_MAX);
    *labels = (struct labels){POOL_NEW(pool, struct label, count, err), count};
    return labels->items != NULL;
}

static bool read_colour(const json_t *json, struct label *label, struct error *err)
{
    const json_t *bgr = json_object_get(json, "color_bgr");
    if (!bgr)
        return true;
    uint8_t parts[3];
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        const json_t *part = json_array_get(bgr, i);
        if (!json_is_number(part) || json_number_value(part) < 0 || json_number_value(part) > 255)
            return fail(err, ERR_INVALID_MODEL, "color_bgr must be three numbers from 0 to 255");
        parts[i] = (uint8_t)json_number_value(part);
    }
    label->has_colour = true;
    label->colour = (struct colour){parts[2], parts[1], parts[0]};
    return true;
}

static bool read_label(struct pool *pool, const json_t *json, struct label *label,
                       struct error *err)
{
    const json_t *name = json, *id = NULL;
    if (json_is_object(json)) {
        name = json_object_get(json, json_object_get(json, "label") ? "label" : "name");
        id = json_object_get(json, "id");
    } else if (json_array_size(json) == 2) { /* Keras's [synset, name] */
        id = json_array_get(json, 0);
        name = json_array_get(json, 1);
    }
    if (name && !json_is_string(name) && !json_is_null(name))
        return fail(err, ERR_INVALID_MODEL, "its name must be text");
    const json_t *texts[] = {name, id};
    const char **fields[] = {&label->name, &label->id};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        if (!json_string_length(texts[i]))
            continue;
        *fields[i] =
            pool_copy(pool, json_string_value(texts[i]), json_string_length(texts[i]), err);
        if (!*fields[i])
            return false;
    }
    return read_colour(json, label, err);
}

static bool read_index_map(struct pool *pool, json_t *json, struct labels *labels,
                           struct error *err)
{
    const char *key;
    json_t *value;
    int64_t index, count = 0;
    json_object_foreach(json, key, value)
    {
        if (!text_to_int(key, 0, LABELS_MAX - 1, &index, err))
            return fail(err, ERR_INVALID_MODEL, "'%.60s' is not the index of a class", key);
        count = MAX(count, index + 1);
    }
    if (!labels_create(pool, (size_t)count, labels, err))
        return false;
    json_object_foreach(json, key, value)
    {
        if (!read_label(pool, value, &labels->items[strtol(key, NULL, 10)], err))
            return fail_within(err, "class %s", key);
    }
    return true;
}

bool labels_from_json(struct pool *pool, const json_t *json, struct labels *labels,
                      struct error *err)
{
    static const char *const wrappers[] = {"objects", "labels", "id2label"};
    for (size_t i = 0; i < COUNT_OF(wrappers); i++)
        if (json_object_get(json, wrappers[i]))
            json = json_object_get(json, wrappers[i]);
    if (json_is_object(json))
        return read_index_map(pool, (json_t *)json, labels, err);
    if (!json_is_array(json))
        return fail(err, ERR_INVALID_MODEL, "the classes must be a list of names");
    if (!labels_create(pool, json_array_size(json), labels, err))
        return false;
    for (size_t i = 0; i < labels->count; i++)
        if (!read_label(pool, json_array_get(json, i), &labels->items[i], err))
            return fail_within(err, "class %zu", i);
    return true;
}

const char *labels_name(const struct labels *labels, size_t index)
{
    return index < labels->count ? labels->items[index].name : NULL;
}

static struct colour palette_colour(size_t index)
{
    if (index == 0) /* usually the background */
        return (struct colour){96, 96, 96};
    /* Steps of the golden angle keep hues apart, however many there are. */
    double hue = 2 * M_PI * fmod(0.381966 * (double)(index - 1), 1);
    double middle = (index - 1) / 8 % 2 ? 100 : 140;
    uint8_t parts[3];
    for (int c = 0; c < 3; c++)
        parts[c] = (uint8_t)fmin(fmax(middle + 150 * cos(hue - c * 2 * M_PI / 3), 0), 255);
    return (struct colour){parts[0], parts[1], parts[2]};
}

struct colour labels_colour(const struct labels *labels, size_t index)
{
    bool own = index < labels->count && labels->items[index].has_colour;
    return own ? labels->items[index].colour : palette_colour(index);
}

struct colour labels_box_colour(const struct labels *labels, size_t index)
{
    bool is_grey = index == 0 && !(labels->count && labels->items[0].has_colour);
    return is_grey ? (struct colour){255, 210, 0} : labels_colour(labels, index);
}
