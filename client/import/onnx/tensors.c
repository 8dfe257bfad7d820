/* Stored tensors, in any of ONNX's encodings, as constants. */
#include "client/import/onnx/onnx.h"

#include <string.h>

#include "base/file.h"
#include "base/text.h"

struct number_type onnx_number_type(int64_t type)
{
    static const struct number_type types[] = {
        [1] = {NUMBER_FLOAT, 4},    [2] = {NUMBER_UNSIGNED, 1},  [3] = {NUMBER_SIGNED, 1},
        [4] = {NUMBER_UNSIGNED, 2}, [5] = {NUMBER_SIGNED, 2},    [6] = {NUMBER_SIGNED, 4},
        [7] = {NUMBER_SIGNED, 8},   [9] = {NUMBER_BOOL, 1},      [10] = {NUMBER_HALF, 2},
        [11] = {NUMBER_DOUBLE, 8},  [12] = {NUMBER_UNSIGNED, 4}, [13] = {NUMBER_UNSIGNED, 8},
        [16] = {NUMBER_BFLOAT, 2},
    };
    return types[type > 0 && type < (int64_t)COUNT_OF(types) ? type : 0];
}

static bool leaves_folder(const char *path)
{
    for (const char *part = path; (part = strstr(part, "..")); part += 2)
        if ((part == path || part[-1] == '/') && (part[2] == '/' || !part[2]))
            return true;
    return *path == '/' || !*path;
}

/* A file beside the model, read once however many tensors it holds. */
static const struct bytes *external_file(struct onnx_node *node, const char *name)
{
    struct builder *b = node->b;
    const struct bytes *known = names_get(&node->external_files, name);
    if (known)
        return known;
    if (leaves_folder(name) || !node->file->may_read_files)
        return invalid(b, "its data is in '%s', which is not in the model's folder", name);
    const char *folder = file_parent(&b->scratch, node->file->path, b->err);
    const char *path = folder ? pool_printf(&b->scratch, b->err, "%s/%s", folder, name) : NULL;
    struct bytes *content = path ? SCRATCH(b, struct bytes, 1) : NULL;
    if (!content || !file_read(&b->scratch, path, content, b->err) ||
        !names_put(&b->scratch, &node->external_files, name, content, b->err))
        return NULL;
    return content;
}

static bool external_bytes(struct onnx_node *node, const Onnx__Tensor *tensor, uint64_t size,
                           struct bytes *bytes)
{
    const char *name = onnx_entry(tensor->external_data, tensor->n_external_data, "location", "");
    const struct bytes *file = external_file(node, name);
    int64_t offset;
    if (!file ||
        !text_to_int(onnx_entry(tensor->external_data, tensor->n_external_data, "offset", "0"), 0,
                     INT64_MAX, &offset, node->b->err))
        return false;
    if ((uint64_t)offset + size > file->size)
        return fail(node->b->err, ERR_INVALID_MODEL,
                    "%s ends at byte %zu, before its data does; copy it again", name, file->size);
    *bytes = (struct bytes){file->data + offset, (size_t)size};
    return true;
}

static long double listed_number(const Onnx__Tensor *tensor, struct number_type type, size_t i)
{
    if (i < tensor->n_float_data)
        return tensor->float_data[i];
    if (i < tensor->n_double_data)
        return tensor->double_data[i];
    if (i < tensor->n_int64_data)
        return (long double)tensor->int64_data[i];
    if (i < tensor->n_uint64_data)
        return (long double)tensor->uint64_data[i];
    return number_from_bits(type, (uint32_t)tensor->int32_data[i]);
}

const struct value *onnx_tensor(struct onnx_node *node, const Onnx__Tensor *tensor)
{
    struct builder *b = node->b;
    struct number_type type = onnx_number_type(tensor->data_type);
    if (!type.size || tensor->n_dims > DIMS_MAX_RANK)
        return invalid(b, "a tensor of type %d with %zu axes cannot be read",
                       (int)tensor->data_type, tensor->n_dims);
    struct dims dims = {(int)tensor->n_dims};
    for (int i = 0; i < dims.rank; i++)
        dims.at[i] = tensor->dims[i];
    if (!dims_check(dims, b->err))
        return NULL;
    size_t count = (size_t)dims_count(dims);
    uint64_t size = (uint64_t)count * type.size;
    struct bytes raw = {tensor->raw_data.data, tensor->raw_data.len};
    if (tensor->data_location == 1 && !external_bytes(node, tensor, size, &raw))
        return NULL;
    size_t listed = tensor->n_float_data + tensor->n_double_data + tensor->n_int64_data +
                    tensor->n_uint64_data + tensor->n_int32_data;
    bool one_list = count == tensor->n_float_data || count == tensor->n_double_data ||
                    count == tensor->n_int64_data || count == tensor->n_uint64_data ||
                    count == tensor->n_int32_data;
    if (raw.size != size && !(one_list && listed == count))
        return invalid(b, "it does not hold the %zu numbers of its shape %s; the file is damaged",
                       count, dims_text(dims).text);

    if (raw.size == size)
        return emit_stored(b, dims, type, raw.data);
    struct value *constant = emit_typed(b, dims, type);
    for (size_t i = 0; constant && i < count; i++)
        constant_set(constant, (int64_t)i, listed_number(tensor, type, i));
    return constant;
}
