/* Tensors: stored constants, and what operators take and give. */
#include "base/endian.h"
#include "base/text.h"
#include "client/import/tflite/tflite.h"

enum { TENSOR_SPARSITY = 6 };
enum { QUANTISATION_SCALES = 2, QUANTISATION_ZEROS, QUANTISATION_DETAILS, QUANTISATION_AXIS = 6 };
enum { BUFFER_DATA, BUFFER_OFFSET, BUFFER_SIZE };

const struct value tflite_outputs_set;

struct number_type tflite_number_type(int64_t type)
{
    static const struct number_type types[] = {
        [0] = {NUMBER_FLOAT, 4},     [1] = {NUMBER_HALF, 2},      [2] = {NUMBER_SIGNED, 4},
        [3] = {NUMBER_UNSIGNED, 1},  [4] = {NUMBER_SIGNED, 8},    [6] = {NUMBER_BOOL, 1},
        [7] = {NUMBER_SIGNED, 2},    [9] = {NUMBER_SIGNED, 1},    [10] = {NUMBER_DOUBLE, 8},
        [12] = {NUMBER_UNSIGNED, 8}, [15] = {NUMBER_UNSIGNED, 4}, [16] = {NUMBER_UNSIGNED, 2},
        [18] = {NUMBER_BFLOAT, 2},
    };
    return type >= 0 && type < (int64_t)COUNT_OF(types) ? types[type] : (struct number_type){0};
}

const char *tflite_tensor_name(struct tflite_reader *r, int32_t tensor)
{
    enum { LONGEST = 200 }; /* a converter joins the names of all that it has fused with ';' */
    struct bytes name = flat_bytes(flat_table_at(r->stored_tensors, tensor), TENSOR_NAME);
    if (name.size == 0)
        return pool_printf(&r->b->scratch, r->b->err, "tensor%d", (int)tensor);
    return pool_copy(&r->b->scratch, name.data, text_whole_length(name, LONGEST), r->b->err);
}

struct dims tflite_tensor_dims(struct tflite_reader *r, int32_t tensor)
{
    struct flat_vector shape =
        flat_vector(flat_table_at(r->stored_tensors, tensor), TENSOR_SHAPE, 4);
    struct dims dims = {shape.count <= DIMS_MAX_RANK ? (int)shape.count : DIMS_UNKNOWN};
    for (int i = 0; i < dims.rank; i++)
        dims.at[i] = flat_int_at(shape, i);
    return dims;
}

struct bytes tflite_buffer(struct tflite_reader *r, int64_t index)
{
    struct flat_table buffer = flat_table_at(flat_vector(r->model, MODEL_BUFFERS, 4), index);
    struct bytes file = r->model.file->content;
    uint64_t offset = (uint64_t)flat_int(buffer, BUFFER_OFFSET, 8, 0);
    uint64_t size = (uint64_t)flat_int(buffer, BUFFER_SIZE, 8, 0);
    if (offset > 1 && offset <= file.size && size <= file.size - offset)
        return (struct bytes){file.data + offset, (size_t)size};
    return flat_bytes(buffer, BUFFER_DATA);
}

bool tflite_tensor_range(struct tflite_reader *r, int32_t tensor, float *low, float *high)
{
    struct flat_table stored = flat_table_at(r->stored_tensors, tensor);
    struct flat_table quantisation = flat_table(stored, TENSOR_QUANTISATION);
    struct flat_vector scales = flat_vector(quantisation, QUANTISATION_SCALES, 4);
    struct flat_vector zeros = flat_vector(quantisation, QUANTISATION_ZEROS, 8);
    struct number_type type = tflite_number_type(flat_int(stored, TENSOR_TYPE, 1, 0));
    if (scales.count != 1 || !number_is_integer(type) || load_le_float(flat_items(scales)) == 0)
        return false;
    float scale = load_le_float(flat_items(scales));
    float zero = zeros.count ? (float)number_from_bytes(NUMBERS_INT64, flat_items(zeros), 0) : 0;
    *low = (number_least(type) - zero) * scale;
    *high = (number_greatest(type) - zero) * scale;
    return true;
}

static const struct value *dequantise(struct builder *b, const struct value *x,
                                      struct flat_table quantisation)
{
    struct flat_vector scales = flat_vector(quantisation, QUANTISATION_SCALES, 4);
    struct flat_vector zeros = flat_vector(quantisation, QUANTISATION_ZEROS, 8);
    if (!x || !number_is_integer(x->type) || scales.count == 0 ||
        (scales.count == 1 && load_le_float(flat_items(scales)) == 0))
        return x;
    /* Some converters leave a bias with the axis of its weights. */
    int64_t axis = x->dims.rank == 1 ? 0 : flat_int(quantisation, QUANTISATION_AXIS, 4, 0);
    struct dims dims = {0};
    if (scales.count > 1 &&
        (axis < 0 || axis >= x->dims.rank || x->dims.at[axis] != (int64_t)scales.count))
        return invalid(b, "its %zu scales do not fit %s", scales.count, dims_text(x->dims).text);
    if (scales.count > 1)
        dims = (struct dims){x->dims.rank - (int)axis, {x->dims.at[axis], 1, 1, 1, 1, 1, 1, 1}};
    const struct value *zero =
        zeros.count ? emit_stored(b, zeros.count == scales.count ? dims : (struct dims){0},
                                  NUMBERS_INT64, flat_items(zeros))
                    : emit_scalar(b, 0);
    return zero ? emit_dequantised(b, x, emit_stored(b, dims, NUMBERS_FLOAT, flat_items(scales)),
                                   zero)
                : NULL;
}

static const struct value *read_constant(struct tflite_reader *r, int32_t tensor)
{
    struct builder *b = r->b;
    struct flat_table stored = flat_table_at(r->stored_tensors, tensor);
    struct flat_table quantisation = flat_table(stored, TENSOR_QUANTISATION);
    struct number_type type = tflite_number_type(flat_int(stored, TENSOR_TYPE, 1, 0));
    struct bytes data = tflite_buffer(r, flat_int(stored, TENSOR_BUFFER, 4, 0));
    struct dims dims = tflite_tensor_dims(r, tensor);
    if (!type.size || dims.rank == DIMS_UNKNOWN ||
        flat_int(quantisation, QUANTISATION_DETAILS, 1, 0)) {
        error_set(
            b->err, ERR_UNSUPPORTED,
            "it is quantised in blocks, or of a type that is not read; convert the model with "
            "weights of 8 bits or more");
        return NULL;
    }
    if (!dims_check(dims, b->err))
        return NULL;
    if (flat_has(stored, TENSOR_SPARSITY)) {
        const struct value *values =
            emit_stored(b, (struct dims){1, {(int64_t)(data.size / type.size)}}, type, data.data);
        return dequantise(b, tflite_densify(b, flat_table(stored, TENSOR_SPARSITY), values, dims),
                          quantisation);
    }
    if (data.size != (uint64_t)dims_count(dims) * type.size)
        return invalid(
            b, "no earlier operator writes it, and it does not hold the numbers of its shape %s",
            dims_text(dims).text);
    return dequantise(b, emit_stored(b, dims, type, data.data), quantisation);
}

static const struct value *to_planes(struct builder *b, const struct value *x)
{
    if (x->dims.rank > 4)
        return invalid(b, "%s has more than four axes", dims_text(x->dims).text);
    struct dims dims = {4, {1, 1, 1, 1}};
    for (int i = 0; i < x->dims.rank; i++)
        dims.at[4 - x->dims.rank + i] = x->dims.at[i];
    return emit_transpose(b, emit_reshape(b, x, dims), TO_PLANES);
}

const struct value *tflite_tensor(struct tflite_reader *r, int32_t index, bool planes)
{
    struct builder *b = r->b;
    if (index < 0 || (size_t)index >= r->stored_tensors.count)
        return invalid(b, "there is no tensor %d; the file is damaged", (int)index);
    struct tflite_tensor *tensor = &r->tensors[index];
    if (!tensor->as_stored && !tensor->as_planes &&
        !(tensor->as_stored = read_constant(r, index))) {
        struct error cause = *b->err;
        const char *name = tflite_tensor_name(r, index);
        *b->err = cause;
        error_prefix(b->err, "tensor '%s'", name ? name : "");
        return NULL;
    }
    const struct value **wanted = planes ? &tensor->as_planes : &tensor->as_stored;
    struct source_step step;
    if (*wanted || !step_begin(b, planes ? "planes" : "nhwc", &step))
        return *wanted;
    *wanted = planes ? to_planes(b, tensor->as_stored)
                     : emit_transpose(b, tensor->as_planes, TO_CHANNELS_LAST);
    step_end(b, &step);
    return *wanted;
}

bool tflite_has_input(const struct tflite_reader *r, int index)
{
    return (size_t)index < r->inputs.count && flat_int_at(r->inputs, index) >= 0;
}

const struct value *tflite_input(struct tflite_reader *r, int index)
{
    if (!tflite_has_input(r, index))
        return invalid(r->b, "input %d is missing", index + 1);
    return tflite_tensor(r, flat_int_at(r->inputs, index), r->planes);
}

const struct value *tflite_constant(struct tflite_reader *r, int index)
{
    if (!tflite_has_input(r, index))
        return invalid(r->b, "input %d is missing", index + 1);
    const struct value *x = tflite_tensor(r, flat_int_at(r->inputs, index), false);
    if (!x || x->numbers)
        return x;
    error_set(r->b->err, ERR_UNSUPPORTED,
              "input %d depends on the picture, and must be a constant; convert the model with "
              "fixed shapes and weights",
              index + 1);
    return NULL;
}

bool tflite_list(struct tflite_reader *r, int index, struct dims *list)
{
    const struct value *x = tflite_constant(r, index);
    if (!x)
        return false;
    if (dims_count(x->dims) > DIMS_MAX_RANK)
        return fail(r->b->err, ERR_UNSUPPORTED, "input %d lists more than %d axes", index + 1,
                    DIMS_MAX_RANK);
    *list = (struct dims){(int)dims_count(x->dims)};
    for (int i = 0; i < list->rank; i++)
        list->at[i] = constant_whole(x, i);
    return true;
}

bool tflite_axis(struct tflite_reader *r, int rank, int64_t given, int *axis)
{
    if (!dims_axis(rank, given, axis, r->b->err))
        return false;
    if (r->planes)
        *axis = (int)TO_CHANNELS_LAST.at[*axis];
    return true;
}

bool tflite_set_output(struct tflite_reader *r, int index, const struct value *value)
{
    int32_t tensor = flat_int_at(r->outputs, index);
    float low, high;
    if (!value)
        return false;
    if (tensor < 0 || (size_t)tensor >= r->stored_tensors.count)
        return fail(r->b->err, ERR_INVALID_MODEL, "there is no tensor %d; the file is damaged",
                    (int)tensor);
    if (!value->numbers && value->dims.rank != DIMS_UNKNOWN &&
        tflite_tensor_range(r, tensor, &low, &high) &&
        !(value = emit_stored_range(r->b, value, low, high)))
        return false;
    r->tensors[tensor] =
        r->planes && value->dims.rank == 4
            ? (struct tflite_tensor){NULL, value, true, r->block_rows, r->block_columns}
            : (struct tflite_tensor){value};
    return true;
}

const struct value *tflite_refuse(struct tflite_reader *r, const char *reason)
{
    struct builder *b = r->b;
    const struct value *items[NODE_MAX_TENSORS];
    struct value_list inputs = {items};
    r->block_rows = r->block_columns = 0;
    for (size_t i = 0; i < r->inputs.count && inputs.count < NODE_MAX_TENSORS; i++) {
        int32_t index = flat_int_at(r->inputs, (int64_t)i);
        const struct tflite_tensor *tensor =
            index >= 0 && (size_t)index < r->stored_tensors.count ? &r->tensors[index] : NULL;
        if (tensor)
            items[inputs.count++] = tensor->made_as_planes ? tensor->as_planes : tensor->as_stored;
    }
    for (size_t i = 0; i < r->outputs.count; i++) {
        int32_t output = flat_int_at(r->outputs, (int64_t)i);
        struct dims dims = tflite_tensor_dims(r, output);
        r->planes = dims.rank == 4; /* so that no transposition is reported with it */
        if (r->planes)
            dims = (struct dims){4, {dims.at[0], dims.at[3], dims.at[1], dims.at[2]}};
        if (!(b->output = tflite_tensor_name(r, output)) ||
            !tflite_set_output(r, (int)i, emit_refused(b, inputs, dims, reason_of(reason))))
            return NULL;
    }
    return &tflite_outputs_set;
}
