/* The blobs of a .caffemodel, by the name of their layer. */
#include "client/import/caffe/caffe.h"

#include "base/wording.h"
#include "client/import/frontend/message.h"

static struct stored_layer *find_layer(const struct caffe_weights *weights, const char *name)
{
    return weights ? (struct stored_layer *)names_get(&weights->by_name, name) : NULL;
}

static bool add_layer(struct builder *b, struct caffe_weights *weights, struct stored_layer layer)
{
    layer.name = layer.name ? layer.name : "";
    layer.type = layer.type ? layer.type : "";
    struct stored_layer *added = &weights->layers[weights->count++];
    *added = layer;
    struct stored_layer *first = layer.blob_count ? find_layer(weights, layer.name) : NULL;
    if (first)
        first->repeated = true;
    return first || !layer.blob_count ||
           names_put(&b->scratch, &weights->by_name, layer.name, added, b->err);
}

bool caffe_index_weights(struct builder *b, struct bytes content, struct caffe_weights *weights)
{
    const Caffe__Net *net =
        message_unpack(&b->scratch, &caffe__net__descriptor, content, "Caffe weights", b->err);
    bool ok =
        net && (weights->layers = SCRATCH(b, struct stored_layer, net->n_layer + net->n_layers));
    for (size_t i = 0; ok && i < net->n_layer; i++) {
        const Caffe__Layer *l = net->layer[i];
        ok = add_layer(b, weights,
                       (struct stored_layer){l->name, l->type, l->blobs, l->bottom, l->top,
                                             l->n_blobs, l->n_bottom, l->n_top});
    }
    for (size_t i = 0; ok && i < net->n_layers; i++) {
        const Caffe__OldLayer *l = net->layers[i];
        struct stored_layer layer = {l->name,     caffe_numbered_type((unsigned long)l->type),
                                     l->blobs,    l->bottom,
                                     l->top,      l->n_blobs,
                                     l->n_bottom, l->n_top};
        if (l->layer) {
            layer.name = l->layer->name;
            layer.blobs = l->layer->blobs;
            layer.blob_count = l->layer->n_blobs;
        }
        ok = add_layer(b, weights, layer);
    }
    return ok;
}

int caffe_blob_count(const struct caffe_weights *weights, const char *layer)
{
    const struct stored_layer *stored = find_layer(weights, layer);
    return stored ? (int)MIN(stored->blob_count, CAFFE_MAX_BLOBS) : 0;
}

static const Caffe__Blob *find_blob(const struct caffe_weights *weights, const char *layer,
                                    int index)
{
    return find_layer(weights, layer)->blobs[index];
}

bool caffe_blobs_are_raw(const struct caffe_weights *weights, const char *layer)
{
    return find_layer(weights, layer) && find_blob(weights, layer, 0)->has_raw_data;
}

void caffe_skip_blobs(struct caffe_layer *layer, const char *name)
{
    struct stored_layer *stored = find_layer(layer->weights, name);
    if (stored)
        stored->skipped = true;
}

struct dims caffe_blob_dims(const struct caffe_weights *weights, const char *layer, int index)
{
    const Caffe__Blob *blob = find_blob(weights, layer, index);
    if (blob->has_num || blob->has_channels || blob->has_height || blob->has_width)
        return (struct dims){4, {blob->num, blob->channels, blob->height, blob->width}};
    struct dims dims = {blob->shape ? (int)MIN(blob->shape->n_dim, DIMS_MAX_RANK) : 0};
    for (int i = 0; i < dims.rank; i++)
        dims.at[i] = blob->shape->dim[i];
    return dims;
}

bool caffe_expect_blobs(struct caffe_layer *layer, int count)
{
    struct builder *b = layer->b;
    const char *path = layer->input->weights_path;
    int found = caffe_blob_count(layer->weights, b->layer);
    struct stored_layer *stored = find_layer(layer->weights, b->layer);
    if (stored && (stored->repeated || stored->user))
        return fail(b->err, ERR_INVALID_MODEL,
                    "weights are matched by name, and %s has two layers of this one; give each a "
                    "name of its own",
                    stored->repeated ? path : "the prototxt");
    if (stored)
        stored->user = layer->block;
    if (found == count || (!layer->weights && layer->input->may_lack_weights))
        return true;
    if (!layer->weights)
        return fail(b->err, ERR_NOT_FOUND,
                    "it needs weights; name the .caffemodel after the prototxt, or use "
                    "--random-weights");
    if (found)
        return fail(b->err, ERR_INVALID_MODEL,
                    "it takes %d blob%s of weights, and %s has %d for it; check its bias_term, and "
                    "that the two files belong together",
                    count, plural(count), path, found);
    const char *nearest = names_nearest(&layer->weights->by_name, b->layer);
    if (!nearest)
        return fail(b->err, ERR_INVALID_MODEL, "it needs weights, and %s holds none at all", path);
    return fail(b->err, ERR_INVALID_MODEL,
                "it needs weights, and %s has none under its name; the nearest name there is '%s'",
                path, nearest);
}

static struct dims without_ones(struct dims dims)
{
    struct dims kept = {0};
    for (int i = 0; i < dims.rank; i++)
        if (dims.at[i] != 1)
            kept.at[kept.rank++] = dims.at[i];
    return kept;
}

static bool read_numbers(const Caffe__Blob *blob, size_t count, float *numbers)
{
    static const struct number_type raw_types[] = {
        {NUMBER_DOUBLE, 8}, {NUMBER_FLOAT, 4}, {NUMBER_HALF, 2}};
    if (blob->n_double_data == count || blob->n_data == count) {
        for (size_t i = 0; i < count; i++)
            numbers[i] = blob->n_double_data == count ? (float)blob->double_data[i] : blob->data[i];
        return true;
    }
    size_t type = (size_t)blob->raw_data_type;
    if (type >= COUNT_OF(raw_types) || blob->raw_data.len != count * raw_types[type].size)
        return false;
    for (size_t i = 0; i < count; i++)
        numbers[i] = (float)number_from_bytes(raw_types[type], blob->raw_data.data, i);
    return true;
}

const struct value *caffe_blob(struct caffe_layer *layer, int index, struct dims dims)
{
    struct builder *b = layer->b;
    const char *path = layer->input->weights_path;
    if (layer->weights) {
        struct dims stored = caffe_blob_dims(layer->weights, b->layer, index);
        if (!dims_equal(without_ones(stored), without_ones(dims)))
            return invalid(b,
                           "it needs weights of %s, and blob %d in %s is %s; check that the two "
                           "files belong together",
                           dims_text(dims).text, index, path, dims_text(stored).text);
    }
    float *numbers;
    const struct value *constant = emit_constant(b, dims, &numbers);
    if (!constant)
        return NULL;
    size_t count = (size_t)dims_count(dims);
    for (size_t i = 0; !layer->weights && i < count; i++)
        numbers[i] = 1;
    if (layer->weights && !read_numbers(find_blob(layer->weights, b->layer, index), count, numbers))
        return invalid(
            b, "blob %d in %s does not hold the %zu numbers of its shape; the file is damaged",
            index, path, count);
    return constant;
}
