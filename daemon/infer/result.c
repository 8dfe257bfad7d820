#include "daemon/infer/result.h"

#include <string.h>

enum { BYTES_PER_ROW = 256 };

struct result *result_create(struct instance *instance, struct error *err)
{
    struct pool pool = {0};
    struct result *result = POOL_NEW(&pool, struct result, 1, err);
    if (!result)
        return NULL;
    struct shape input = instance->outputs.input;
    /* A raw frame is its own picture. */
    *result =
        (struct result){pool, 1, instance, .region = {input.w, input.h, 0, 0, input.w, input.h}};
    instance->references++;
    return result;
}

void result_release(struct result *result)
{
    if (!result || --result->references > 0)
        return;
    for (int i = 0; i < result->part_count; i++)
        result_release(result->parts[i]);
    if (result->then)
        store_release(result->then);
    store_release(result->instance);
    struct pool pool = result->pool;
    pool_free(&pool);
}

const struct prediction *result_prediction(const struct result *result)
{
    for (int i = 0; i < result->outputs.count; i++)
        if (result->predictions[i].kind == result->instance->kind)
            return &result->predictions[i];
    return result->predictions;
}

static uint64_t row_bytes(const struct result *result, size_t label)
{
    const char *name = labels_name(&result->instance->meta.labels, label);
    return BYTES_PER_ROW + (name ? strlen(name) : 0);
}

uint64_t result_row_bytes(const struct result *result)
{
    uint64_t bytes = 0;
    for (int i = 0; result->predictions && i < result->outputs.count; i++) {
        const struct prediction *prediction = &result->predictions[i];
        for (size_t row = 0; row < prediction->class_count; row++)
            bytes += row_bytes(result, prediction->classes[row].index);
        for (size_t row = 0; row < prediction->box_count; row++)
            bytes += row_bytes(result, prediction->boxes[row].label);
        for (size_t row = 0; row < prediction->point_count; row++)
            bytes += row_bytes(result, row);
    }
    for (int i = 0; i < result->part_count; i++)
        bytes += result->parts[i] ? result_row_bytes(result->parts[i]) : 0;
    return bytes;
}

uint64_t result_bulk_bytes(const struct result *result, struct result_style style)
{
    uint64_t bytes = (uint64_t)result->preview.width * (uint64_t)result->preview.height * 3;
    for (int i = 0; i < result->outputs.count; i++) {
        bytes += style.tensors ? output_bytes(&result->outputs.items[i]) : 0;
        if (!style.labelled)
            continue;
        const struct prediction *prediction = &result->predictions[i];
        bytes +=
            style.draw ? (uint64_t)prediction->mask_width * (uint64_t)prediction->mask_height : 0;
    }
    for (int i = 0; i < result->trace_count; i++)
        bytes += output_bytes(&result->trace[i].tensor);
    for (int i = 0; i < result->part_count; i++)
        bytes += result->parts[i] ? result_bulk_bytes(result->parts[i], style) : 0;
    return bytes;
}
