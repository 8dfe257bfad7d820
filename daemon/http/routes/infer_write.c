/* KServe's inference response. Tensors go straight into the reply, and never into a JSON tree. */
#include <math.h>
#include <string.h>

#include "daemon/http/routes/infer.h"
#include "daemon/http/routes/routes.h"

/* The most that one element takes, with room for the buffer's growth. */
enum { BYTE_AS_TEXT = 8, REAL_AS_TEXT = 32, CLASS_AS_TEXT = 256 };

struct answering {
    struct http_request *request;
    const struct infer_request *infer;
    struct buffer *json;
    struct buffer binary; /* what follows the JSON */
};

bool infer_output(const struct http_request *request, int index, struct frame_output *output,
                  struct error *err)
{
    const struct instance *instance = request->call.instance;
    const struct net *net = instance->net;
    const msgpack_object *served = &map_find(request->result, "outputs")->via.array.ptr[index];
    const struct tensor *tensor = &net->tensors[net->outputs[index]];
    struct bytes data;
    *output = output_of_tensor(instance->tensor_names[net->outputs[index]], tensor,
                               net->layers[tensor->producer].type, NULL);
    if (!read_bytes(served, "data", &data, err) || !read_real(served, "scale", &output->scale, err))
        return false;
    output->data = data.data;
    return !map_find(served, "q") || read_int32(served, "q", INT32_MIN, INT32_MAX, &output->q, err);
}

static void begin_output(struct answering *answering, const char *name, const char *datatype)
{
    buffer_printf(answering->json, "{\"name\":");
    reply_json(answering->request, json_of_text(name));
    buffer_printf(answering->json, ",\"datatype\":\"%s\",\"shape\":[%s", datatype,
                  answering->infer->batched ? "1," : "");
}

static float real_at(const struct frame_output *output, size_t index)
{
    return output_at(output, index);
}

static void append_binary(struct buffer *out, const struct frame_output *output, bool as_reals)
{
    size_t count = output_count(output);
    if (!as_reals) {
        buffer_append(out, output->data, count);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        uint8_t bytes[sizeof(float)];
        store_le_float(bytes, real_at(output, i));
        buffer_append(out, bytes, sizeof bytes);
    }
}

static void append_number(struct buffer *out, double value)
{
    if (isfinite(value))
        buffer_printf(out, "%.9g", value);
    else
        buffer_printf(out, "null");
}

/* An 8-bit tensor has 256 values to print, however large it is. */
static void append_as_text(struct buffer *out, const struct frame_output *output, bool as_reals)
{
    enum dtype dtype = output->dtype;
    char texts[UINT8_MAX + 1][REAL_AS_TEXT] = {{0}};
    for (size_t i = 0; i < output_count(output); i++) {
        buffer_append(out, ",", i > 0);
        if (dtype == DTYPE_F32) {
            append_number(out, real_at(output, i));
            continue;
        }
        char *text = texts[((const uint8_t *)output->data)[i]];
        if (!*text)
            snprintf(text, REAL_AS_TEXT, "%.9g",
                     as_reals ? real_at(output, i)
                              : (float)element_value(dtype, ((const uint8_t *)output->data)[i]));
        buffer_append(out, text, strlen(text));
    }
}

static bool write_tensor(struct answering *answering, const struct wanted_output *wanted,
                         const struct frame_output *output, struct error *err)
{
    struct buffer *json = answering->json;
    const struct tensor *tensor = &(struct tensor){
        .dtype = output->dtype, .shape = {output->dims[0], output->dims[1], output->dims[2]}};
    bool as_reals = wanted->dequantize || tensor->dtype == DTYPE_F32;
    uint64_t count = shape_count(tensor->shape), width = as_reals ? sizeof(float) : 1;
    uint64_t each = wanted->binary ? 3 * width : as_reals ? REAL_AS_TEXT : BYTE_AS_TEXT;
    if (!request_reserve(answering->request, count * each, "the answer", err))
        return false;

    begin_output(answering, output->name, datatype_name(as_reals ? DTYPE_F32 : tensor->dtype));
    buffer_printf(json, "%d,%d,%d],\"parameters\":{\"scale\":%.17g", SHAPE_ARGS(tensor->shape),
                  as_reals ? 1 : output->scale);
    if (wanted->binary) {
        buffer_printf(json, ",\"binary_data_size\":%llu}}", (unsigned long long)count * width);
        append_binary(&answering->binary, output, as_reals);
    } else {
        buffer_printf(json, "},\"data\":[");
        append_as_text(json, output, as_reals);
        buffer_printf(json, "]}");
    }
    return true;
}

/* "SCORE:INDEX", and ":LABEL" if the class has one. */
static void write_class(struct answering *answering, struct ranked_class class, bool binary)
{
    const char *label = labels_name(&answering->request->call.instance->meta.labels, class.index);
    struct buffer text = {0};
    buffer_printf(&text, "%f:%zu%s%s", isnan(class.score) ? 1 : class.score, class.index,
                  label ? ":" : "", label ? label : "");
    answering->json->failed |= text.failed;
    if (binary) {
        uint8_t length[4];
        store_le32(length, (uint32_t)text.size);
        buffer_append(&answering->binary, length, sizeof length);
        buffer_append(&answering->binary, text.data, text.size);
    } else {
        reply_json(answering->request, json_of_text(buffer_text(&text)));
    }
    buffer_free(&text);
}

static bool write_classes(struct answering *answering, const struct wanted_output *wanted,
                          const struct frame_output *output, struct error *err)
{
    struct call *call = &answering->request->call;
    struct shape shape = {output->dims[0], output->dims[1], output->dims[2]};
    size_t top = MIN((size_t)wanted->classes, shape_count(shape));
    if (!request_reserve(answering->request, (uint64_t)top * CLASS_AS_TEXT + shape_area(shape),
                         "the answer", err))
        return false;
    const struct prediction *made =
        predictions_make(&call->pool, (struct frame_outputs){output, 1},
                         &(struct meta){.labels = call->instance->meta.labels},
                         (struct postprocess_options){top}, err);
    struct prediction prediction = made ? *made : (struct prediction){0};
    if (!made || (prediction.kind == PREDICTION_VALUES &&
                  !prediction_rank(&call->pool, &prediction, top, err)))
        return false;

    size_t count = MIN(top, prediction.class_count), before = answering->binary.size;
    begin_output(answering, output->name, "BYTES");
    buffer_printf(answering->json, "%zu],%s", count, wanted->binary ? "" : "\"data\":[");
    for (size_t i = 0; i < count; i++) {
        buffer_append(answering->json, ",", i > 0 && !wanted->binary);
        write_class(answering, prediction.classes[i], wanted->binary);
    }
    if (wanted->binary)
        buffer_printf(answering->json, "\"parameters\":{\"binary_data_size\":%zu}}",
                      answering->binary.size - before);
    else
        buffer_printf(answering->json, "]}");
    return true;
}

static bool write_outputs(struct answering *answering, struct error *err)
{
    const struct infer_request *infer = answering->infer;
    int named = infer->output_count;
    int count = named ? named : answering->request->call.instance->net->output_count;
    for (int i = 0; i < count; i++) {
        const struct wanted_output *wanted = named ? &infer->outputs[i] : &infer->usual;
        struct frame_output output;
        buffer_append(answering->json, ",", i > 0);
        if (!infer_output(answering->request, named ? wanted->index : i, &output, err) ||
            !(wanted->classes ? write_classes : write_tensor)(answering, wanted, &output, err))
            return false;
    }
    return buffer_check(&answering->binary, err);
}

bool infer_write(struct http_request *request, struct error *err)
{
    struct answering answering = {request, request->state, &request->reply};
    int32_t version;
    if (answering.infer->labelled)
        return labelled_write(request, err);
    if (!read_int32(request->result, "version", 1, INT32_MAX, &version, err))
        return false;

    buffer_printf(answering.json, "{\"model_name\":");
    reply_json(request, json_of_text(request->name));
    buffer_printf(answering.json, ",\"model_version\":\"%d\",", (int)version);
    if (answering.infer->id) {
        buffer_printf(answering.json, "\"id\":");
        reply_json(request, json_of_text(answering.infer->id));
        buffer_printf(answering.json, ",");
    }
    buffer_printf(answering.json, "\"outputs\":[");
    bool ok = write_outputs(&answering, err);
    buffer_printf(answering.json, "]}");
    if (answering.binary.size > 0) {
        request->content_type = "application/octet-stream";
        request->reply_json_size = request->reply.size;
        buffer_append(&request->reply, answering.binary.data, answering.binary.size);
    }
    buffer_free(&answering.binary);
    return ok;
}
