/* KServe's inference request. The protocol has unknown fields ignored. */
#include <string.h>

#include "base/endian.h"
#include "daemon/http/json_body.h"
#include "daemon/http/routes/kserve.h"
#include "daemon/http/routes/routes.h"

enum { LENGTH_BYTES = 4 /* before each element of a binary BYTES tensor */ };

struct given_input {
    const char *name, *datatype;
    struct field_list shape;
    struct wire_value data;
    int64_t binary_size;
};

struct given_request {
    struct kserve_request kserve;
    struct field_list inputs;
    struct field_list outputs;
    int64_t timeout_us;
};

const char *kserve_datatype(enum dtype dtype)
{
    return dtype == DTYPE_U8 ? "UINT8" : dtype == DTYPE_S8 ? "INT8" : "FP32";
}

static bool field_shared_memory(const struct field_input *in, struct error *err)
{
    (void)in;
    return fail(err, ERR_UNSUPPORTED, "shared memory is not served; send and ask for the bytes");
}

static const struct field input_parameters[] = {
    {"binary_data_size", offsetof(struct given_input, binary_size), field_as_int64, 1, INT64_MAX},
    {"shared_memory_region", 0, field_shared_memory},
    FIELDS_IGNORE_OTHERS,
};
static const struct field side_item = {.read = field_as_int, 1, INT32_MAX};
static const struct field input_fields[] = {
    {FIELD_OF(struct given_input, name), field_as_text, .required = true},
    {FIELD_OF(struct given_input, datatype), field_as_text, .required = true},
    {FIELD_OF(struct given_input, shape), field_as_list, .max = 4, .required = true, &side_item,
     sizeof(int32_t)},
    {FIELD_OF(struct given_input, data), field_as_value},
    {"parameters", 0, field_as_map, .members = input_parameters},
    FIELDS_IGNORE_OTHERS,
};
static const struct field input_item = {.read = field_as_map, .members = input_fields};

static const struct field output_parameters[] = {
    {"binary_data", offsetof(struct wanted_output, binary), field_as_bool},
    {FIELD_OF(struct wanted_output, dequantize), field_as_bool},
    {"classification", offsetof(struct wanted_output, classes), field_as_int, 0, INT32_MAX},
    {"shared_memory_region", 0, field_shared_memory},
    FIELDS_IGNORE_OTHERS,
};
static const struct field output_fields[] = {
    {FIELD_OF(struct wanted_output, name), field_as_text, .required = true},
    {"parameters", 0, field_as_map, .members = output_parameters},
    FIELDS_IGNORE_OTHERS,
};

static const struct field request_parameters[] = {
    {"timeout", offsetof(struct given_request, timeout_us), field_as_int64, 0, INT64_MAX},
    {"binary_data_output", offsetof(struct given_request, kserve.usual.binary), field_as_bool},
    {"dequantize", offsetof(struct given_request, kserve.usual.dequantize), field_as_bool},
    FIELDS_IGNORE_OTHERS,
};
static const struct field any_item = {.read = field_as_value};
static const struct field request_fields[] = {
    {"id", offsetof(struct given_request, kserve.id), field_as_text},
    {"parameters", 0, field_as_map, .members = request_parameters},
    {FIELD_OF(struct given_request, inputs), field_as_list, .max = NET_MAX_PORTS, .required = true,
     &input_item, sizeof(struct given_input)},
    {FIELD_OF(struct given_request, outputs), field_as_list, .max = NET_MAX_PORTS,
     .members = &any_item, sizeof(struct wire_value)},
    FIELDS_IGNORE_OTHERS,
};

/* `rest` is what is left after the JSON and the earlier inputs. */
static bool take_binary(const struct given_input *given, bool is_picture, struct bytes *rest,
                        struct bytes *data, struct error *err)
{
    if ((uint64_t)given->binary_size > rest->size)
        return fail(err, ERR_INVALID_ARGUMENT,
                    "\"binary_data_size\" is %lld, and %zu bytes are left after the JSON; check it "
                    "and Inference-Header-Content-Length",
                    (long long)given->binary_size, rest->size);
    size_t size = (size_t)given->binary_size;
    *data = (struct bytes){rest->data, size};
    *rest = (struct bytes){rest->data + size, rest->size - size};
    if (!is_picture)
        return true;
    if (size < LENGTH_BYTES || load_le32(data->data) != size - LENGTH_BYTES)
        return fail(err, ERR_INVALID_ARGUMENT,
                    "a binary BYTES element must be its length in 4 little-endian bytes, and then "
                    "the file");
    *data = (struct bytes){data->data + LENGTH_BYTES, size - LENGTH_BYTES};
    return true;
}

static bool read_input(struct json_body *body, const struct given_input *given, struct bytes *rest,
                       struct frame_input *input, struct error *err)
{
    bool is_picture = strcmp(given->datatype, "BYTES") == 0;
    enum dtype dtype =
        strcmp(given->datatype, kserve_datatype(DTYPE_S8)) == 0 ? DTYPE_S8 : DTYPE_U8;
    if (!is_picture && strcmp(given->datatype, kserve_datatype(dtype)) != 0)
        return fail(err, ERR_INVALID_ARGUMENT,
                    "\"datatype\" must be UINT8 or INT8, as the model's metadata says, or BYTES "
                    "for a JPEG or PNG file");
    const int32_t *sides = given->shape.items;
    uint64_t count = 1;
    for (int i = 0; i < given->shape.count; i++)
        count = MIN(count * (uint64_t)sides[i], UINT32_MAX);
    uint64_t frames = is_picture ? count : given->shape.count == 4 ? (uint64_t)sides[0] : 1;
    if (frames != 1)
        return fail(
            err, ERR_UNSUPPORTED,
            "it is a batch of %llu; send one frame in each request, and several requests at once",
            (unsigned long long)frames);

    struct bytes data;
    if (!given->data.json && given->binary_size) {
        if (!take_binary(given, is_picture, rest, &data, err))
            return false;
    } else if (!(is_picture ? body->blobs.read(&body->blobs, given->data.json, &data, err)
                            : json_body_elements(body, given->data.json, dtype, &data, err))) {
        return fail_within(err, "\"data\"");
    }
    *input = (struct frame_input){given->name, !is_picture, .picture.data = data,
                                  .shape = given->shape, dtype_name(dtype)};
    if (is_picture)
        return picture_identify(data, &input->picture, err);
    return data.size == count ||
           fail(err, ERR_INVALID_ARGUMENT, "it has %zu elements, and its shape has %llu", data.size,
                (unsigned long long)count);
}

static bool read_inputs(struct call *call, struct json_body *body, struct given_request *given,
                        struct bytes rest)
{
    struct error *err = &call->error;
    struct frame_input *inputs = CALL_NEW(call, struct frame_input, given->inputs.count);
    ((struct infer_arguments *)call->arguments)->inputs =
        (struct field_list){inputs, given->inputs.count};
    for (int i = 0; inputs && i < given->inputs.count; i++) {
        const struct given_input *input = (const struct given_input *)given->inputs.items + i;
        if (!read_input(body, input, &rest, &inputs[i], err))
            return fail_within(err, "inputs[%d]", i);
        given->kserve.batched |= input->shape.count == (inputs[i].is_raw ? 4 : 2);
    }
    /* The only picture may have any name. */
    if (inputs && given->inputs.count == 1 && !inputs->is_raw)
        inputs->name = NULL;
    return inputs &&
           (rest.size == 0 ||
            fail(err, ERR_INVALID_ARGUMENT,
                 "%zu bytes after the JSON belong to no input; check each \"binary_data_size\"",
                 rest.size));
}

/* Each starts from the request's own parameters. */
static bool read_outputs(struct call *call, struct given_request *given)
{
    struct wanted_output *outputs = CALL_NEW(call, struct wanted_output, given->outputs.count);
    given->kserve.outputs = (struct field_list){outputs, given->outputs.count};
    for (int i = 0; outputs && i < given->outputs.count; i++) {
        outputs[i] = given->kserve.usual;
        if (!fields_read(output_fields, NULL, ((const struct wire_value *)given->outputs.items)[i],
                         &call->pool, &outputs[i], &call->error))
            return fail_within(&call->error, "outputs[%d]", i);
    }
    return outputs;
}

static bool read_tensors(struct http_request *request, struct error *err)
{
    static const char *const bulky[] = {"inputs/data", NULL};
    struct call *call = &request->call;
    struct infer_arguments *arguments = call->arguments;
    struct body_span all = request->body;
    size_t json_size = request->has_json_size ? request->json_size : all.size;
    if (json_size > all.size)
        return fail(err, ERR_INVALID_ARGUMENT,
                    "Inference-Header-Content-Length is %zu, and the whole body has %zu bytes",
                    json_size, all.size);
    struct given_request *given = CALL_NEW(call, struct given_request, 1);
    struct json_body *body =
        given ? json_body_read(request, (struct body_span){all.data, json_size}, bulky, err) : NULL;
    if (!body || !fields_read(request_fields, NULL, body->root, &call->pool, given, err))
        return false;
    request->state = &given->kserve;
    arguments->deadline_ms =
        (struct optional_real){given->timeout_us > 0, (double)given->timeout_us / 1000};
    struct wire_value parameters =
        value_of_json(json_object_get(request->tree, "parameters"), NULL);
    return fields_read(infer_camera_fields, NULL, parameters, &call->pool, arguments, err) &&
           read_inputs(call, body, given,
                       (struct bytes){all.data + json_size, all.size - json_size}) &&
           read_outputs(call, given);
}

static bool read_raw_frame(struct http_request *request)
{
    struct kserve_request *kserve = REQUEST_STATE(request, struct kserve_request);
    struct frame_input *input = CALL_NEW(&request->call, struct frame_input, 1);
    if (!kserve || !input)
        return false;
    kserve->usual.binary = true;
    *input = (struct frame_input){.is_raw = true, .picture.data = span_bytes(request->body)};
    ((struct infer_arguments *)request->call.arguments)->inputs = (struct field_list){input, 1};
    return true;
}

/* At most. A picture or a frame has none, and so need not wait for a parser. */
size_t kserve_json_bytes(const struct http_request *request)
{
    if (request->has_json_size)
        return request->json_size;
    bool is_bare = request_option(request, "format") || !json_body_may_be_object(request->body);
    return is_bare ? 0 : request->body.size;
}

/* Content types are no guide: curl calls a picture a form, and tritonclient sends none. */
bool kserve_read(struct http_request *request, struct error *err)
{
    ((struct infer_arguments *)request->call.arguments)->only =
        (struct model_request){request->name, {request->version}};
    if (request->has_json_size && request->json_size == 0)
        return read_raw_frame(request);
    if (request->has_json_size ||
        (!request_option(request, "format") && json_body_is_object(request->body)))
        return read_tensors(request, err);
    return labelled_read(request, err);
}
