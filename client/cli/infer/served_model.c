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

struct prediction *served_predictions(struct pool *pool, const struct served_model *served,
                                      const struct tidld_result *result,
                                      struct postprocess_options options, struct error *err)
{
    struct frame_output *outputs = POOL_NEW(pool, struct frame_output, result->output_count, err);
    for (size_t i = 0; outputs && i < result->output_count; i++) {
        const struct tidld_tensor *served_tensor = result->outputs[i];
        struct tensor tensor = tensor_of(served_tensor);
        enum layer_type made_by = LAYER_DATA;
        if (comes_from(served->model, served_tensor, LAYER_ARGMAX))
            made_by = LAYER_ARGMAX;
        if (comes_from(served->model, served_tensor, LAYER_SOFTMAX))
            made_by = LAYER_SOFTMAX;
        outputs[i] = output_of_tensor(served_tensor->name, &tensor, made_by, served_tensor->data);
    }
    struct frame_outputs all = {outputs, (int)result->output_count,
                                tensor_of(served->model->inputs[0]).shape};
    return outputs ? predictions_make(pool, all, &served->meta, options, err) : NULL;
}
