/* KServe's inference request, as far as it can be read without the model. */
#include "daemon/http/json_body.h"
#include "daemon/http/routes/infer.h"
#include "daemon/http/routes/routes.h"

enum { LENGTH_BYTES = 4 /* before each element of a binary BYTES tensor */ };

struct parsing {
    struct http_request *request;
    struct infer_request *infer;
    struct pool *pool;
    struct json_body body;
    struct bytes binary; /* what is left after the JSON */
};

const char *datatype_name(enum dtype dtype)
{
    return dtype == DTYPE_U8 ? "UINT8" : dtype == DTYPE_S8 ? "INT8" : "FP32";
}

bool infer_give_picture(struct http_request *request, struct bytes data, struct error *err)
{
    struct picture picture;
    if (!picture_identify(data, &picture, err))
        return false;
    fields_put(&request->input, "format", value_of_text(picture_format_name(picture.format)));
    fields_put(&request->input, "data", value_of_bytes(data));
    return true;
}

static bool read_datatype(const msgpack_object *item, struct given_input *input, struct error *err)
{
    const msgpack_object *datatype = map_find(item, "datatype");
    input->is_picture = value_is_text(datatype, "BYTES");
    input->dtype = value_is_text(datatype, datatype_name(DTYPE_S8)) ? DTYPE_S8 : DTYPE_U8;
    return input->is_picture || value_is_text(datatype, datatype_name(input->dtype)) ||
           fail(err, ERR_INVALID_ARGUMENT,
                "\"datatype\" must be UINT8 or INT8, as the model's metadata says, or BYTES for a "
                "JPEG or PNG file");
}

static bool read_shape(const msgpack_object *item, struct given_input *input, uint64_t *count,
                       struct error *err)
{
    const msgpack_object_array *shape = read_array(item, "shape", err);
    if (!shape)
        return false;
    if (shape->size > COUNT_OF(input->shape))
        return fail(err, ERR_INVALID_ARGUMENT, "\"shape\" has %u sides; give [C, H, W]",
                    shape->size);
    input->rank = shape->size;
    *count = 1;
    for (uint32_t i = 0; i < shape->size; i++) {
        if (!read_int32(&shape->ptr[i], NULL, 1, INT32_MAX, &input->shape[i], err))
            return fail_within(err, "\"shape\"");
        *count = MIN(*count * (uint64_t)input->shape[i], UINT32_MAX);
    }
    uint64_t frames = input->is_picture ? *count : input->rank == 4 ? (uint64_t)input->shape[0] : 1;
    return frames == 1 || fail(err, ERR_UNSUPPORTED,
                               "it is a batch of %llu; send one frame in each request, and several "
                               "requests at once",
                               (unsigned long long)frames);
}

static bool take_binary(struct parsing *parsing, const msgpack_object *parameters,
                        struct given_input *input, struct error *err)
{
    struct bytes *rest = &parsing->binary;
    int64_t size;
    if (!read_int(parameters, "binary_data_size", 1, INT64_MAX, &size, err))
        return false;
    if ((uint64_t)size > rest->size)
        return fail(err, ERR_INVALID_ARGUMENT,
                    "\"binary_data_size\" is %lld, and %zu bytes are left after the JSON; check it "
                    "and Inference-Header-Content-Length",
                    (long long)size, rest->size);
    input->data = (struct bytes){rest->data, (size_t)size};
    *rest = (struct bytes){rest->data + size, rest->size - (size_t)size};
    if (!input->is_picture)
        return true;
    if (size < LENGTH_BYTES || load_le32(input->data.data) != size - LENGTH_BYTES)
        return fail(err, ERR_INVALID_ARGUMENT,
                    "a binary BYTES element must be its length in 4 little-endian bytes, and then "
                    "the file");
    input->data = (struct bytes){input->data.data + LENGTH_BYTES, input->data.size - LENGTH_BYTES};
    return true;
}

static bool read_data(struct parsing *parsing, const msgpack_object *item,
                      struct given_input *input, struct error *err)
{
    const msgpack_object *parameters = map_find(item, "parameters"), *data = map_find(item, "data");
    if (map_find(parameters, "shared_memory_region"))
        return fail(err, ERR_UNSUPPORTED, "shared memory is not served; send the bytes");
    if (!data && map_find(parameters, "binary_data_size"))
        return take_binary(parsing, parameters, input, err);
    return (input->is_picture
                ? json_body_base64(&parsing->body, data, &input->data, err)
                : json_body_elements(&parsing->body, data, input->dtype, &input->data, err)) ||
           fail_within(err, "\"data\"");
}

static bool read_input(struct parsing *parsing, const msgpack_object *item,
                       struct given_input *input, struct error *err)
{
    uint64_t count;
    input->name = read_map(item, NULL, err) ? read_text(parsing->pool, item, "name", err) : NULL;
    if (!input->name || !read_datatype(item, input, err) || !read_shape(item, input, &count, err) ||
        !read_data(parsing, item, input, err))
        return false;
    parsing->infer->batched |= input->rank == (input->is_picture ? 2 : 4);
    if (input->is_picture && parsing->infer->input_count > 1)
        return fail(err, ERR_INVALID_ARGUMENT, "a picture must be the only input");
    if (input->is_picture)
        return infer_give_picture(parsing->request, input->data, err);
    return input->data.size == count ||
           fail(err, ERR_INVALID_ARGUMENT, "it has %zu elements, and its shape has %llu",
                input->data.size, (unsigned long long)count);
}

static const msgpack_object_array *read_ports(const struct parsing *parsing, const char *key,
                                              struct error *err)
{
    const msgpack_object_array *items = read_array(parsing->body.root, key, err);
    if (items && items->size > NET_MAX_PORTS) {
        error_set(err, ERR_INVALID_ARGUMENT, "\"%s\" has %u items, and no model has over %d", key,
                  items->size, NET_MAX_PORTS);
        return NULL;
    }
    return items;
}

static bool read_inputs(struct parsing *parsing, struct error *err)
{
    struct infer_request *infer = parsing->infer;
    const msgpack_object_array *items = read_ports(parsing, "inputs", err);
    infer->inputs = items ? POOL_NEW(parsing->pool, struct given_input, items->size, err) : NULL;
    if (!infer->inputs)
        return false;
    infer->input_count = (int)items->size;
    for (int i = 0; i < infer->input_count; i++)
        if (!read_input(parsing, &items->ptr[i], &infer->inputs[i], err))
            return fail_within(err, "inputs[%d]", i);
    return parsing->binary.size == 0 ||
           fail(err, ERR_INVALID_ARGUMENT,
                "%zu bytes after the JSON belong to no input; check each \"binary_data_size\"",
                parsing->binary.size);
}

static bool read_flag(const msgpack_object *parameters, const char *key, bool *value,
                      struct error *err)
{
    return !map_find(parameters, key) || read_bool(parameters, key, value, err);
}

static bool read_output(struct pool *pool, const msgpack_object *item, struct wanted_output *output,
                        struct error *err)
{
    const msgpack_object *parameters = map_find(item, "parameters");
    if (map_find(parameters, "shared_memory_region"))
        return fail(err, ERR_UNSUPPORTED, "shared memory is not served; ask for the bytes");
    output->name = read_map(item, NULL, err) ? read_text(pool, item, "name", err) : NULL;
    return output->name && read_flag(parameters, "binary_data", &output->binary, err) &&
           read_flag(parameters, "dequantize", &output->dequantize, err) &&
           (!map_find(parameters, "classification") ||
            read_int32(parameters, "classification", 0, INT32_MAX, &output->classes, err));
}

static bool read_outputs(struct parsing *parsing, struct error *err)
{
    struct infer_request *infer = parsing->infer;
    if (!map_find(parsing->body.root, "outputs"))
        return true;
    const msgpack_object_array *items = read_ports(parsing, "outputs", err);
    infer->outputs = items ? POOL_NEW(parsing->pool, struct wanted_output, items->size, err) : NULL;
    if (!infer->outputs)
        return false;
    infer->output_count = (int)items->size;
    for (int i = 0; i < infer->output_count; i++) {
        infer->outputs[i] = infer->usual;
        if (!read_output(parsing->pool, &items->ptr[i], &infer->outputs[i], err))
            return fail_within(err, "outputs[%d]", i);
    }
    return true;
}

/* The protocol has a server pass over the parameters that it does not know. */
static bool read_parameters(struct parsing *parsing, struct error *err)
{
    const msgpack_object *parameters = map_find(parsing->body.root, "parameters");
    struct fields *arguments = &parsing->request->arguments;
    int64_t timeout_us = 0;
    if (map_find(parameters, "timeout") &&
        !read_int(parameters, "timeout", 0, INT64_MAX, &timeout_us, err))
        return false;
    if (timeout_us > 0)
        fields_put(arguments, "deadline_ms", value_of_real((double)timeout_us / 1000));
    if (map_find(parameters, "latest"))
        fields_put(arguments, "latest", *map_find(parameters, "latest"));
    return read_flag(parameters, "binary_data_output", &parsing->infer->usual.binary, err) &&
           read_flag(parameters, "dequantize", &parsing->infer->usual.dequantize, err);
}

static bool read_tensors(struct http_request *request, struct error *err)
{
    static const char *const bulky[] = {"inputs/data", NULL};
    struct span all = request->body;
    size_t json_size = request->has_json_size ? request->json_size : all.size;
    if (json_size > all.size)
        return fail(err, ERR_INVALID_ARGUMENT,
                    "Inference-Header-Content-Length is %zu, and the whole body has %zu bytes",
                    json_size, all.size);
    struct parsing parsing = {request, request->state, &request->call.pool,
                              .binary = {all.data + json_size, all.size - json_size}};
    if (!json_body_read(request, (struct span){all.data, json_size}, bulky, &parsing.body, err))
        return false;
    if (map_find(parsing.body.root, "id")) {
        parsing.infer->id = read_text(parsing.pool, parsing.body.root, "id", err);
        if (!parsing.infer->id)
            return false;
    }
    return read_parameters(&parsing, err) && read_inputs(&parsing, err) &&
           read_outputs(&parsing, err);
}

/* At most. A picture or a frame has none, and so need not wait for a reader. */
size_t infer_json_bytes(const struct http_request *request)
{
    if (request->has_json_size)
        return request->json_size;
    bool is_bare = request_option(request, "format") || !json_body_may_be_object(request->body);
    return is_bare ? 0 : request->body.size;
}

/* Content types are no guide: curl calls a picture a form, and tritonclient sends none. */
bool infer_read(struct http_request *request, struct error *err)
{
    struct infer_request *infer = REQUEST_STATE(request, struct infer_request);
    if (!infer)
        return false;
    request_name_model(request, "model");
    if (request->has_json_size && request->json_size == 0) {
        infer->usual.binary = true;
        fields_put(&request->input, "format", value_of_text("raw"));
        fields_put(&request->input, "data", value_of_bytes(span_bytes(request->body)));
        return true;
    }
    if (request->has_json_size ||
        (!request_option(request, "format") && json_body_is_object(request->body)))
        return read_tensors(request, err);
    return labelled_read(request, err);
}
