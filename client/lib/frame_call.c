#include "client/lib/frame_call.h"

#include <string.h>

#include "base/clock.h"
#include "base/file.h"

/* ---- Holding the bytes ---- */

/* The daemon decodes no file out of memory that could change under it. */
static bool is_bare_pixels(const struct tidld_frame *input)
{
    return input->width || (input->format && strcmp(input->format, "raw") == 0);
}

static bool hold_input(struct tidld *client, struct held_frame *held, struct tidld_frame *input,
                       bool may_borrow, struct error *err)
{
    if (!input->path == !input->data)
        return fail(err, ERR_INVALID_ARGUMENT, "a frame needs either a path or data");
    struct payload *payload = held->payload;
    struct bytes bytes = {input->data, input->size};
    if (input->path && !file_read(&payload->pool, input->path, &bytes, err))
        return false;
    if (input->data && held->input_count == 1 && is_bare_pixels(input) &&
        payload_share(payload, &client->shared, bytes))
        bytes.data = payload->block->data;
    else if (input->data && !may_borrow)
        bytes.data = payload_copy(payload, bytes, err);
    input->data = bytes.data;
    input->size = bytes.size;
    return input->data;
}

bool frame_hold(struct tidld *client, const struct tidld_frame *given, size_t size, bool may_borrow,
                struct held_frame *held, struct error *err)
{
    struct tidld_frame *frame = &held->frame;
    *held = (struct held_frame){
        .inputs = frame, .input_count = 1, .payload = payload_make(&client->spare)};
    if (!client_adopt(frame, sizeof *frame, given, size, err))
        return false;
    if (!frame->model)
        return fail(err, ERR_INVALID_ARGUMENT, "a frame needs a model");
    if (frame->input_count > FRAME_MAX_INPUTS || frame->also_count >= FRAME_MAX_MODELS)
        return fail(err, ERR_TOO_LARGE, "a frame has at most %d inputs and %d models",
                    FRAME_MAX_INPUTS, FRAME_MAX_MODELS);
    if (!frame->input_count)
        return hold_input(client, held, frame, may_borrow, err);

    held->input_count = frame->input_count;
    held->inputs = POOL_NEW(&held->payload->pool, struct tidld_frame, frame->input_count, err);
    for (size_t i = 0; held->inputs && i < frame->input_count; i++) {
        struct tidld_frame *input = &held->inputs[i];
        if (!client_adopt(input, sizeof *input, (const char *)frame->inputs + i * size, size,
                          err) ||
            !hold_input(client, held, input, may_borrow, err))
            return fail_within(err, "inputs[%zu]", i);
    }
    return held->inputs;
}

/* ---- Writing the arguments ---- */

static void write_nonzero(struct writer *request, const char *key, int64_t value)
{
    if (value)
        writer_int(request, key, value);
}

static void write_flag(struct writer *request, const char *key, bool is_set)
{
    if (is_set)
        writer_bool(request, key, true);
}

static void write_layout(struct writer *request, const struct tidld_frame *input)
{
    if (input->width || input->height) {
        writer_int(request, "width", input->width);
        writer_int(request, "height", input->height);
    }
    write_nonzero(request, "stride", input->stride);
    size_t planes = 0;
    while (planes < COUNT_OF(input->strides) && input->strides[planes])
        planes++;
    if (planes) {
        writer_array(request, "strides");
        for (size_t i = 0; i < planes; i++)
            writer_int(request, NULL, input->strides[i]);
        writer_end(request);
    }
    if (planes && (input->offsets[0] || input->offsets[1] || input->offsets[2])) {
        writer_array(request, "offsets");
        for (size_t i = 0; i < planes; i++)
            writer_int(request, NULL, (int64_t)input->offsets[i]);
        writer_end(request);
    }
    if (input->bt709 || input->full_range) {
        writer_map(request, "color");
        writer_text(request, "matrix", input->bt709 ? "bt709" : "bt601");
        writer_text(request, "range", input->full_range ? "full" : "limited");
        writer_end(request);
    }
}

static void write_inputs(struct writer *request, const struct held_frame *held,
                         const struct shared_block *block)
{
    bool are_named = held->frame.input_count > 0;
    if (are_named)
        writer_array(request, "inputs");
    for (const struct tidld_frame *input = held->inputs; input < held->inputs + held->input_count;
         input++) {
        writer_map(request, are_named ? NULL : "input");
        if (are_named)
            writer_text(request, "name", input->input_name);
        writer_text(request, "format", input->format);
        write_layout(request, input);
        if (block) {
            writer_map(request, "memory");
            writer_text(request, "id", block->id);
            writer_int(request, "offset", 0);
            writer_int(request, "size", (int64_t)input->size);
            writer_end(request);
        } else {
            writer_bin_lent(request, "data", (struct bytes){input->data, input->size});
        }
        writer_end(request);
    }
    if (are_named)
        writer_end(request);
}

const char *frame_model(const struct tidld_frame *frame, size_t index)
{
    return index ? frame->also[index - 1] : frame->model;
}

static void write_then(struct writer *request, const struct tidld_frame *frame)
{
    writer_map(request, "then");
    writer_text(request, "model", frame->then);
    write_nonzero(request, "top", frame->top);
    write_nonzero(request, "max", frame->then_max);
    if (frame->then_class_count) {
        writer_array(request, "classes");
        for (size_t i = 0; i < frame->then_class_count; i++)
            writer_text(request, NULL, frame->then_classes[i]);
        writer_end(request);
    }
    writer_end(request);
}

static void write_model(struct writer *request, const struct tidld_frame *frame, size_t index)
{
    writer_text(request, "model", frame_model(frame, index));
    write_nonzero(request, "top", frame->top);
    if (frame->threshold != 0)
        writer_real(request, "threshold", MAX(frame->threshold, 0));
    if (index > 0)
        return;
    if (frame->identity)
        writer_text(request, "version", frame->identity);
    else
        write_nonzero(request, "version", frame->version);
    if (frame->then)
        write_then(request, frame);
}

static void write_regions(struct writer *request, const struct tidld_frame *frame)
{
    writer_array(request, "regions");
    for (size_t i = 0; i < frame->region_count; i++) {
        writer_map(request, NULL);
        writer_real(request, "x", frame->regions[i].x);
        writer_real(request, "y", frame->regions[i].y);
        writer_real(request, "width", frame->regions[i].width);
        writer_real(request, "height", frame->regions[i].height);
        writer_end(request);
    }
    writer_end(request);
}

static void write_options(struct writer *request, const struct tidld_frame *frame, size_t first,
                          size_t count)
{
    if (count == 1) {
        write_model(request, frame, first);
    } else {
        writer_array(request, "models");
        for (size_t i = first; i < first + count; i++) {
            writer_map(request, NULL);
            write_model(request, frame, i);
            writer_end(request);
        }
        writer_end(request);
    }
    if (frame->camera)
        writer_text(request, "camera", frame->camera);
    write_nonzero(request, "priority", frame->priority);
    write_nonzero(request, "frame_id", frame->frame_id);
    write_nonzero(request, "deadline_ms", frame->deadline_ms);
    write_flag(request, "latest", frame->latest);
    write_flag(request, "labelled", !frame->no_labels);
    write_flag(request, "draw", frame->draw);
    if (frame->no_tensors)
        writer_bool(request, "tensors", false);
    if (frame->core)
        writer_int(request, "core", *frame->core);
    if (frame->region_count)
        write_regions(request, frame);
    if (frame->trace_layer_count) {
        writer_array(request, "trace");
        for (size_t i = 0; i < frame->trace_layer_count; i++)
            writer_int(request, NULL, frame->trace_layers[i]);
        writer_end(request);
    } else {
        write_flag(request, "trace", frame->trace);
    }
}

bool frame_start_call(struct tidld *client, const struct held_frame *held, size_t first,
                      size_t count, struct client_call *call, struct error *err)
{
    const struct tidld_frame *frame = &held->frame;
    const struct shared_block *block = held->payload->block;
    client_begin(client, call, "infer");
    write_options(&call->request, frame, first, count);
    write_inputs(&call->request, held, block);
    if (block) {
        client_begin_request(client, call->id, "infer", &call->by_socket);
        write_options(&call->by_socket, frame, first, count);
        write_inputs(&call->by_socket, held, NULL);
        message_end_request(&call->by_socket);
    }
    call->payload = held->payload;
    call->payload->references++;
    call->priority = frame->priority;
    if (frame->latest) {
        buffer_printf(&call->stream, "%s/%d/%s", frame->camera ? frame->camera : "", frame->version,
                      frame->identity ? frame->identity : "");
        for (size_t i = first; i < first + count; i++)
            buffer_printf(&call->stream, "/%s", frame_model(frame, i));
    }
    if (frame->no_retry || frame->latest)
        call->retry_ns = 0;
    else if (frame->deadline_ms)
        call->retry_ns = frame->deadline_ms * NS_PER_MS;
    return client_start(client, call, err);
}
