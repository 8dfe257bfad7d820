#include "client/cli/infer/reading.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum { MASK_CLASSES = 256 };

struct tensor tensor_of(const struct tidld_tensor *served)
{
    static const enum dtype dtypes[] = {
        [TIDLD_U8] = DTYPE_U8, [TIDLD_S8] = DTYPE_S8, [TIDLD_F32] = DTYPE_F32};
    struct shape shape = {served->channels, served->height, served->width};
    return (struct tensor){served->id, served->layer,    dtypes[served->dtype], shape,
                           served->q,  UNCALIBRATED_MIN, UNCALIBRATED_MAX};
}

struct class_name class_name(const struct described *described, size_t index)
{
    struct class_name name;
    const char *label = labels_name(&described->meta.labels, index);
    if (label)
        snprintf(name.text, sizeof name.text, "%s", label);
    else
        snprintf(name.text, sizeof name.text, "class %zu", index);
    return name;
}

static bool comes_from(const struct tidld_model *model, const struct tidld_tensor *tensor,
                       enum layer_type type)
{
    for (size_t i = 0; i < model->layer_count; i++)
        if (model->layers[i]->index == tensor->layer)
            return strcmp(model->layers[i]->type, layer_type_name(type)) == 0;
    return false;
}

static bool read_classes(struct pool *pool, struct reading *reading, size_t top, struct error *err)
{
    top = MIN(top, reading->tensor->count);
    size_t *indexes = POOL_NEW(pool, size_t, top, err);
    reading->classes = POOL_NEW(pool, struct ranked_class, top, err);
    if (!indexes || !reading->classes)
        return false;
    reading->class_count = tidld_top(reading->tensor, indexes, top);
    for (size_t i = 0; i < reading->class_count; i++)
        reading->classes[i] =
            (struct ranked_class){indexes[i], tidld_value(reading->tensor, indexes[i])};
    return true;
}

static bool read_chosen_class(struct pool *pool, struct reading *reading, struct error *err)
{
    struct ranked_class chosen = {*(const uint8_t *)reading->tensor->data, NAN};
    reading->classes = pool_copy(pool, &chosen, sizeof chosen, err);
    reading->class_count = 1;
    return reading->classes;
}

static bool read_boxes(struct pool *pool, struct reading *reading, double threshold,
                       struct error *err)
{
    reading->kind = READING_BOXES;
    reading->boxes = POOL_NEW(pool, struct tidld_box, reading->tensor->count / DETECTION_ROW, err);
    struct tidld_box box;
    for (size_t i = 0; reading->boxes && tidld_get_box(reading->tensor, i, &box); i++) {
        if (box.score >= threshold)
            reading->boxes[reading->box_count++] = box;
        else
            reading->weak_box_count++;
    }
    return reading->boxes;
}

/* For a segmenter that leaves the ArgMax to its user. */
static const uint8_t *best_planes(struct pool *pool, const struct tidld_tensor *tensor, size_t area,
                                  struct error *err)
{
    uint8_t *best = pool_alloc(pool, area, 1, err);
    const uint8_t *elements = tensor->data;
    enum dtype dtype = tensor_of(tensor).dtype;
    for (size_t plane = 1; best && plane < (size_t)tensor->channels; plane++)
        for (size_t i = 0; i < area; i++)
            if (element_value(dtype, elements[plane * area + i]) >
                element_value(dtype, elements[best[i] * area + i]))
                best[i] = (uint8_t)plane;
    return best;
}

static bool read_mask(struct pool *pool, struct reading *reading, struct error *err)
{
    const struct tidld_tensor *tensor = reading->tensor;
    size_t area = tensor->count / (size_t)tensor->channels;
    reading->kind = READING_MASK;
    reading->is_probability = true;
    reading->mask = tensor->channels == 1 ? tensor->data : best_planes(pool, tensor, area, err);
    reading->classes = POOL_NEW(pool, struct ranked_class, MASK_CLASSES, err);
    if (!reading->mask || !reading->classes)
        return false;

    size_t cells[MASK_CLASSES] = {0};
    for (size_t i = 0; i < area; i++)
        cells[reading->mask[i]]++;
    for (size_t index = 0; index < MASK_CLASSES; index++) {
        if (!cells[index])
            continue;
        struct ranked_class class = {index, (double)cells[index] / (double)area};
        size_t place = reading->class_count++;
        for (; place > 0 && reading->classes[place - 1].score < class.score; place--)
            reading->classes[place] = reading->classes[place - 1];
        reading->classes[place] = class;
    }
    return true;
}

static void read_features(struct reading *reading)
{
    reading->kind = READING_FEATURES;
    reading->min = INFINITY;
    reading->max = -INFINITY;
    for (size_t i = 0; i < reading->tensor->count; i++) {
        double value = tidld_value(reading->tensor, i);
        reading->min = MIN(reading->min, value);
        reading->max = MAX(reading->max, value);
        reading->mean += value;
    }
    reading->mean /= (double)reading->tensor->count;
}

static bool read_output(struct pool *pool, const struct described *described,
                        struct reading *reading, struct reading_options options, struct error *err)
{
    const struct tidld_tensor *tensor = reading->tensor;
    size_t channels = (size_t)tensor->channels;
    if (tensor->dtype == TIDLD_F32)
        return read_boxes(pool, reading, options.threshold, err);
    if (comes_from(described->model, tensor, LAYER_ARGMAX) && channels == 1)
        return tensor->count == 1 ? read_chosen_class(pool, reading, err)
                                  : read_mask(pool, reading, err);

    reading->is_probability = comes_from(described->model, tensor, LAYER_SOFTMAX);
    if (tensor->count == channels || tensor->count == (size_t)tensor->width)
        return read_classes(pool, reading, options.top, err);
    if (channels > 1 && channels <= MASK_CLASSES &&
        (reading->is_probability || channels == described->meta.labels.count))
        return read_mask(pool, reading, err);
    read_features(reading);
    return true;
}

struct reading *readings_make(struct pool *pool, const struct described *described,
                              const struct tidld_result *result, struct reading_options options,
                              struct error *err)
{
    struct reading *readings = POOL_NEW(pool, struct reading, result->output_count, err);
    for (size_t i = 0; readings && i < result->output_count; i++) {
        readings[i].tensor = result->outputs[i];
        if (!read_output(pool, described, &readings[i], options, err))
            return NULL;
    }
    return readings;
}
