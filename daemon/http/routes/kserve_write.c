/* KServe's inference response. Tensors go straight into the reply, and never into a JSON tree. */
#include <math.h>
#include <string.h>

#include "base/endian.h"
#include "daemon/http/routes/kserve.h"
#include "daemon/http/routes/routes.h"

/* The most that one element takes, with room for the buffer's growth. */
enum { BYTE_AS_TEXT = 8, REAL_AS_TEXT = 32, CLASS_AS_TEXT = 256 };

struct answering {
    struct http_request *request;
    const struct kserve_request *kserve;
    const struct result *result;
    struct encoder json;
    struct buffer binary; /* what follows the JSON */
};

static void begin_output(struct answering *answering, const struct frame_output *output,
                         const char *datatype, const int32_t *dims, int rank)
{
    struct encoder *out = &answering->json;
    encode_map(out, NULL);
    encode_text(out, "name", output->name);
    encode_text(out, "datatype", datatype);
    encode_array(out, "shape");
    /* The tail's own shapes begin with the source model's batch. */
    if (answering->kserve->batched && (output->layer >= 0 || dims != output->dims))
        encode_int(out, NULL, 1);
    for (int i = 0; i < rank; i++)
        encode_int(out, NULL, dims[i]);
    encode_end(out);
}

/* Rounded once, so that it equals what a client makes of `scale`. */
static float real_at(const struct frame_output *output, size_t index)
{
    if (output->dtype == DTYPE_F32)
        return output_at(output, index);
    return (float)(element_value(output->dtype, ((const uint8_t *)output->data)[index]) *
                   output->scale);
}

static void append_binary(struct buffer *out, const struct frame_output *output, bool as_reals)
{
    if (!as_reals || output->dtype == DTYPE_F32) {
        buffer_append(out, output->data, output_bytes(output));
        return;
    }
    for (size_t i = 0, count = output_count(output); i < count; i++) {
        uint8_t bytes[sizeof(float)];
        store_le_float(bytes, real_at(output, i));
        buffer_append(out, bytes, sizeof bytes);
    }
}

/* An 8-bit tensor has 256 values to print, however large it is. */
static void append_as_text(struct buffer *out, const struct frame_output *output, bool as_reals)
{
    const uint8_t *bytes = output->data;
    char texts[UINT8_MAX + 1][REAL_AS_TEXT] = {{0}};
    buffer_append(out, "[", 1);
    for (size_t i = 0, count = output_count(output); i < count; i++) {
        char *text = texts[output->dtype == DTYPE_F32 ? 0 : bytes[i]];
        if (!*text || output->dtype == DTYPE_F32) {
            float value =
                as_reals ? real_at(output, i) : (float)element_value(output->dtype, bytes[i]);
            snprintf(text, REAL_AS_TEXT, isfinite(value) ? "%.9g" : "null", value);
        }
        buffer_append(out, ",", i > 0);
        buffer_append(out, text, strlen(text));
    }
    buffer_append(out, "]", 1);
}

static bool write_tensor(struct answering *answering, const struct wanted_output *wanted, int index,
                         struct error *err)
{
    struct encoder *out = &answering->json;
    const struct frame_output *output = &answering->result->outputs.items[index];
    bool as_reals = wanted->dequantize || output->dtype == DTYPE_F32;
    uint64_t count = output_count(output), width = as_reals ? sizeof(float) : 1;
    uint64_t each = wanted->binary ? 3 * width : as_reals ? REAL_AS_TEXT : BYTE_AS_TEXT;
    if (!request_reserve(answering->request, count * each, "the answer", err))
        return false;

    begin_output(answering, output, kserve_datatype(as_reals ? DTYPE_F32 : output->dtype),
                 output->dims, output->rank);
    encode_map(out, "parameters");
    encode_real(out, "scale", as_reals ? 1 : output->scale);
    if (wanted->binary)
        encode_int(out, "binary_data_size", (int64_t)(count * width));
    encode_end(out);
    if (wanted->binary)
        append_binary(&answering->binary, output, as_reals);
    else
        append_as_text(encode_verbatim(out, "data"), output, as_reals);
    encode_end(out);
    return true;
}

/* "SCORE:INDEX", and ":LABEL" if the class has one. */
static void write_class(struct answering *answering, struct ranked_class class, bool binary)
{
    const char *label = labels_name(&answering->result->instance->meta.labels, class.index);
    struct buffer text = {0};
    buffer_printf(&text, "%f:%zu%s%s", isnan(class.score) ? 1 : class.score, class.index,
                  label ? ":" : "", label ? label : "");
    answering->binary.failed |= text.failed;
    if (binary) {
        uint8_t length[4];
        store_le32(length, (uint32_t)text.size);
        buffer_append(&answering->binary, length, sizeof length);
        buffer_append(&answering->binary, text.data, text.size);
    } else {
        encode_text(&answering->json, NULL, buffer_text(&text));
    }
    buffer_free(&text);
}

static const struct prediction *rank(struct answering *answering, int index, size_t top,
                                     struct error *err)
{
    const struct result *result = answering->result;
    struct pool *pool = &answering->request->call.pool;
    if (!request_reserve(answering->request,
                         (uint64_t)top * CLASS_AS_TEXT + result->instance->output_bytes,
                         "the answer", err))
        return NULL;
    struct postprocess_options options = {top, PREDICTION_USUAL_THRESHOLD, &result->region};
    struct prediction *all =
        predictions_make(pool, result->outputs, &result->instance->meta, options, err);
    if (all && all[index].kind == PREDICTION_BOXES) {
        error_set(err, ERR_INVALID_ARGUMENT,
                  "output \"%s\" holds boxes; ask for it without \"classification\"",
                  all[index].output.name);
        return NULL;
    }
    return all && (all[index].classes || prediction_rank(pool, &all[index], top, err)) ? &all[index]
                                                                                       : NULL;
}

static bool write_classes(struct answering *answering, const struct wanted_output *wanted,
                          int index, struct error *err)
{
    struct encoder *out = &answering->json;
    const struct frame_output *output = &answering->result->outputs.items[index];
    size_t top = MIN((size_t)wanted->classes, output_count(output)),
           before = answering->binary.size;
    const struct prediction *prediction = rank(answering, index, top, err);
    if (!prediction)
        return false;
    int32_t count = (int32_t)MIN(top, prediction->class_count);
    begin_output(answering, output, "BYTES", &count, 1);
    (wanted->binary ? encode_map : encode_array)(out, wanted->binary ? "parameters" : "data");
    for (int i = 0; i < count; i++)
        write_class(answering, prediction->classes[i], wanted->binary);
    if (wanted->binary)
        encode_int(out, "binary_data_size", (int64_t)(answering->binary.size - before));
    encode_end(out);
    encode_end(out);
    return true;
}

/* Its position, or -1. */
static int find_output(struct frame_outputs outputs, const char *name, struct error *err)
{
    for (int i = 0; i < outputs.count; i++)
        if (strcmp(outputs.items[i].name, name) == 0)
            return i;
    struct buffer known = {0};
    for (int i = 0; i < outputs.count; i++)
        buffer_printf(&known, "%s\"%s\"", i ? ", " : "", outputs.items[i].name);
    error_set(err, ERR_INVALID_ARGUMENT, "the model has no output \"%.100s\"; it has %s", name,
              buffer_text(&known));
    buffer_free(&known);
    return -1;
}

static bool write_outputs(struct answering *answering, struct error *err)
{
    const struct kserve_request *kserve = answering->kserve;
    struct frame_outputs outputs = answering->result->outputs;
    int named = kserve->outputs.count;
    encode_array(&answering->json, "outputs");
    for (int i = 0; i < (named ? named : outputs.count); i++) {
        const struct wanted_output *wanted =
            named ? (const struct wanted_output *)kserve->outputs.items + i : &kserve->usual;
        int index = named ? find_output(outputs, wanted->name, err) : i;
        if (index < 0 ||
            !(wanted->classes ? write_classes : write_tensor)(answering, wanted, index, err))
            return false;
    }
    encode_end(&answering->json);
    return buffer_check(&answering->binary, err);
}

bool kserve_write(struct http_request *request, struct error *err)
{
    if (!request->state)
        return passthrough_write(request, err);
    const struct result *result =
        ((const struct infer_result *)request->call.result)->tasks->result;
    struct answering answering = {request, request->state, result, reply_encoder(request)};
    struct encoder *out = &answering.json;
    encode_map(out, NULL);
    encode_text(out, "model_name", request->name);
    buffer_printf(encode_verbatim(out, "model_version"), "\"%d\"",
                  result->instance->version->number);
    if (answering.kserve->id)
        encode_text(out, "id", answering.kserve->id);
    bool ok = write_outputs(&answering, err);
    encode_end(out);
    if (answering.binary.size > 0) {
        request->content_type = "application/octet-stream";
        request->reply_json_size = request->reply.size;
        buffer_append(&request->reply, answering.binary.data, answering.binary.size);
    }
    buffer_free(&answering.binary);
    return ok;
}
