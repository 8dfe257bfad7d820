#include "client/cli/infer/served_model.h"

#include <stdio.h>
#include <string.h>

struct tensor tensor_of(const struct tidld_tensor *served)
{
    static const enum dtype dtypes[] = {
        [TIDLD_U8] = DTYPE_U8, [TIDLD_S8] = DTYPE_S8, [TIDLD_F32] = DTYPE_F32};
    struct shape shape = {served->channels, served->height, served->width};
    return (struct tensor){served->id, served->layer,    dtypes[served->dtype], shape,
                           served->q,  UNCALIBRATED_MIN, UNCALIBRATED_MAX};
}

struct class_name class_name(const struct served_model *served, size_t index)
{
    struct class_name name;
    const char *label = labels_name(&served->meta.labels, index);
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

struct prediction *predictions_make(struct pool *pool, const struct served_model *served,
                                    const struct tidld_result *result,
                                    struct postprocess_options options, struct error *err)
{
    struct prediction *predictions = POOL_NEW(pool, struct prediction, result->output_count, err);
    for (size_t i = 0; predictions && i < result->output_count; i++) {
        const struct tidld_tensor *tensor = result->outputs[i];
        struct frame_output output = {tensor->name, tensor_of(tensor), LAYER_DATA, tensor->scale,
                                      tensor->data};
        if (comes_from(served->model, tensor, LAYER_ARGMAX))
            output.made_by = LAYER_ARGMAX;
        if (comes_from(served->model, tensor, LAYER_SOFTMAX))
            output.made_by = LAYER_SOFTMAX;
        if (!prediction_make(pool, &output, &served->meta.labels, options, &predictions[i], err))
            return NULL;
    }
    return predictions;
}
