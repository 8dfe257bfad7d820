/* Tensors and their elements. */
#include <math.h>

#include "base/endian.h"
#include "client/lib/include/tidld.h"
#include "client/lib/results/record.h"

enum { BOX_VALUES = 7 }; /* image, label, score, left, top, right, bottom */

bool record_read_shape(const msgpack_object *map, int *channels, int *height, int *width,
                       struct error *err)
{
    const msgpack_object_array *shape = unpack_array(map, "shape", err);
    if (!shape)
        return false;
    *channels = *height = *width = 1;
    uint64_t count = 1;
    for (uint32_t i = 0; i < shape->size; i++) {
        int32_t side;
        if (!unpack_int32(&shape->ptr[i], NULL, 1, INT32_MAX, &side, err))
            return fail_within(err, "shape");
        count *= (uint64_t)side;
        if (count > INT32_MAX)
            return fail(err, ERR_INVALID_ARGUMENT, "a shape has over 2^31 elements");
        *channels *= *height;
        *height = *width;
        *width = side;
    }
    return true;
}

static bool read_layout(const msgpack_object *map, struct tidld_tensor *tensor, struct error *err)
{
    const msgpack_object *dtype = unpack_find(map, "dtype");
    if (unpack_is_text(dtype, "s8"))
        tensor->dtype = TIDLD_S8;
    else if (unpack_is_text(dtype, "f32"))
        tensor->dtype = TIDLD_F32;
    else if (!unpack_is_text(dtype, "u8"))
        return fail(err, ERR_INVALID_ARGUMENT, "a dtype is not u8, s8 or f32");

    if (!record_read_shape(map, &tensor->channels, &tensor->height, &tensor->width, err))
        return false;
    tensor->count = (size_t)tensor->channels * (size_t)tensor->height * (size_t)tensor->width;
    size_t width = tensor->dtype == TIDLD_F32 ? sizeof(float) : 1;
    if (tensor->count > INT32_MAX / width)
        return fail(err, ERR_INVALID_ARGUMENT, "a tensor has over 2 GB");
    tensor->size = tensor->count * width;
    return true;
}

static bool finish_tensor(struct pool *pool, const msgpack_object *map, void *object,
                          struct error *err)
{
    struct tidld_tensor *tensor = object;
    struct bytes data;
    if (!read_layout(map, tensor, err))
        return false;
    if (!unpack_find(map, "data"))
        return true;
    if (!unpack_bytes(map, "data", &data, err) || !unpack_real(map, "scale", &tensor->scale, err))
        return false;
    if (data.size != tensor->size)
        return fail(err, ERR_INVALID_ARGUMENT, "a %dx%dx%d tensor has %zu bytes, not %zu",
                    tensor->channels, tensor->height, tensor->width, data.size, tensor->size);
    tensor->data = data.data;
    if (tensor->dtype != TIDLD_F32)
        return true;

    /* In the message, floats are not aligned. */
    float *floats = POOL_NEW(pool, float, tensor->count, err);
    for (size_t i = 0; floats && i < tensor->count; i++)
        floats[i] = load_le_float(data.data + i * sizeof(float));
    tensor->data = floats;
    return floats;
}

#define AT(field) offsetof(struct tidld_tensor, field)
static const struct record_field tensor_fields[] = {
    {"name", FIELD_TEXT, AT(name)},
    {"layer", FIELD_INDEX, AT(layer)},
    {"id", FIELD_INDEX, AT(id)},
    {"q", FIELD_INT, AT(q)},
    {"scale", FIELD_REAL, AT(scale)},
    {"shape", FIELD_INTS, AT(shape)},
    {0},
};
#undef AT

const struct record record_of_tensor = {sizeof(struct tidld_tensor), tensor_fields, finish_tensor};

static double element(const struct tidld_tensor *tensor, size_t index)
{
    switch (tensor->dtype) {
    case TIDLD_S8:
        return ((const int8_t *)tensor->data)[index];
    case TIDLD_F32:
        return ((const float *)tensor->data)[index];
    default:
        return ((const uint8_t *)tensor->data)[index];
    }
}

double tidld_value(const struct tidld_tensor *tensor, size_t index)
{
    return tensor->data && index < tensor->count ? element(tensor, index) * tensor->scale : NAN;
}

size_t tidld_top(const struct tidld_tensor *tensor, size_t *indexes, size_t capacity)
{
    size_t found = 0;
    for (size_t i = 0; tensor->data && i < tensor->count; i++) {
        double value = element(tensor, i);
        size_t place = found;
        for (; place > 0 && value > element(tensor, indexes[place - 1]); place--)
            if (place < capacity)
                indexes[place] = indexes[place - 1];
        if (place < capacity)
            indexes[place] = i;
        found = MIN(found + 1, capacity);
    }
    return found;
}

bool tidld_get_box(const struct tidld_tensor *tensor, size_t index, struct tidld_box *box)
{
    if (!tensor->data || tensor->dtype != TIDLD_F32 || tensor->width != BOX_VALUES ||
        index >= tensor->count / BOX_VALUES)
        return false;
    const float *row = (const float *)tensor->data + index * BOX_VALUES;
    if (!(row[0] >= 0 && row[1] >= 0 && row[1] < 0x1p31f))
        return false;
    *box = (struct tidld_box){(int)row[1], row[2], row[3], row[4], row[5], row[6]};
    return true;
}
