/*
 * Weights that the prototxt has no use for mean that it describes another network than the one
 * trained, such as one without its Scale layers. Only a head that served training may be left over.
 */
#include "client/import/caffe/caffe.h"

#include <string.h>

static bool any_named(const struct name_table *table, char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (names_get(table, names[i]))
            return true;
    return false;
}

static bool put_all(struct builder *b, struct name_table *table, char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!names_put(&b->scratch, table, names[i], table, b->err))
            return false;
    return true;
}

/* Follows the wiring that the weights file has, backwards from the used layers and the losses. */
static bool find_training_layers(struct builder *b, struct caffe_weights *weights)
{
    struct name_table for_used = {0}, for_loss = {0};
    for (size_t i = weights->count; i-- > 0;) {
        struct stored_layer *layer = &weights->layers[i];
        bool used = (layer->user && layer->blob_count) ||
                    any_named(&for_used, layer->tops, layer->top_count);
        bool loss =
            strcasestr(layer->type, "loss") || any_named(&for_loss, layer->tops, layer->top_count);
        layer->only_trains = loss && !used;
        if ((used && !put_all(b, &for_used, layer->bottoms, layer->bottom_count)) ||
            (loss && !put_all(b, &for_loss, layer->bottoms, layer->bottom_count)))
            return false;
    }
    return true;
}

bool caffe_check_all_used(struct builder *b, struct caffe_weights *weights, const char *path)
{
    struct name_table in_heads = {0};
    if (!find_training_layers(b, weights))
        return false;
    for (const struct stored_layer *layer = weights->layers;
         layer < weights->layers + weights->count; layer++) {
        bool starts_head = strcasestr(layer->type, "convolution") ||
                           strcmp(layer->type, "InnerProduct") == 0 ||
                           strcasestr(layer->type, "loss");
        bool in_head = layer->only_trains &&
                       (starts_head || any_named(&in_heads, layer->bottoms, layer->bottom_count));
        if (in_head && !put_all(b, &in_heads, layer->tops, layer->top_count))
            return false;
        if (layer->blob_count && !layer->user && !layer->skipped && !in_head)
            return fail(b->err, ERR_INVALID_MODEL,
                        "%s has weights for a layer '%s', and no layer here uses them; give the "
                        "prototxt that they were trained with, and end it early with --outputs",
                        path, layer->name);
    }
    return true;
}
