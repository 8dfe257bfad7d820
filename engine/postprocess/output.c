#include "engine/postprocess/output.h"

#include <stdio.h>
#include <string.h>

static enum output_meaning meaning_of_layer(enum layer_type type)
{
    if (type == LAYER_SOFTMAX)
        return OUTPUT_PROBABILITIES;
    if (type == LAYER_ARGMAX)
        return OUTPUT_CLASS_NUMBERS;
    return type == LAYER_DETECTION_OUTPUT ? OUTPUT_DETECTIONS : OUTPUT_PLAIN;
}

struct frame_output output_of_tensor(const char *name, const struct tensor *tensor,
                                     enum layer_type made_by, const void *data)
{
    bool is_float = tensor->dtype == DTYPE_F32;
    return (struct frame_output){
        .name = name,
        .layer = tensor->producer,
        .meaning = meaning_of_layer(is_float ? LAYER_DETECTION_OUTPUT : made_by),
        .rank = 3,
        .dims = {tensor->shape.c, tensor->shape.h, tensor->shape.w},
        .dtype = tensor->dtype,
        .q = tensor->q,
        .scale = tensor->q > 0 ? q_scale(tensor->q) : 1,
        .data = data,
    };
}

size_t output_count(const struct frame_output *output)
{
    size_t count = 1;
    for (int i = 0; i < output->rank; i++)
        count *= (size_t)output->dims[i];
    return count;
}

void output_read(const struct frame_output *output, size_t first, size_t stride, size_t count,
                 float *values)
{
    const uint8_t *bytes = output->data;
    float scale = (float)output->scale;
    if (output->dtype == DTYPE_F32 && stride == 1)
        memcpy(values, bytes + first * sizeof(float), count * sizeof(float));
    else if (output->dtype == DTYPE_F32)
        for (size_t i = 0; i < count; i++)
            memcpy(&values[i], bytes + (first + i * stride) * sizeof(float), sizeof(float));
    else if (output->dtype == DTYPE_S8)
        for (size_t i = 0; i < count; i++)
            values[i] = (float)(int8_t)bytes[first + i * stride] * scale;
    else
        for (size_t i = 0; i < count; i++)
            values[i] = (float)bytes[first + i * stride] * scale;
}

float output_at(const struct frame_output *output, size_t index)
{
    float value;
    output_read(output, index, 1, 1, &value);
    return value;
}

bool output_dims(const struct frame_output *output, int rank, int32_t *dims)
{
    int extra = output->rank - rank;
    for (int i = 0; i < rank; i++)
        dims[i] = i + extra >= 0 ? output->dims[i + extra] : 1;
    for (int i = 0; i < extra; i++)
        if (output->dims[i] != 1)
            return false;
    return true;
}

struct output_shape_text output_shape_text(const struct frame_output *output)
{
    struct output_shape_text shape = {"1"};
    for (int i = 0, at = 0; i < output->rank; i++)
        at += snprintf(shape.text + at, sizeof shape.text - (size_t)at, "%s%d", i ? "x" : "",
                       (int)output->dims[i]);
    return shape;
}
