/* Holds a request's tensors against the version that is about to run it. */
#include <string.h>

#include "daemon/http/routes/infer.h"
#include "daemon/http/routes/routes.h"
#include "daemon/methods/arguments.h"
#include "daemon/methods/inference.h"

/* The position of a name among the model's inputs or outputs, or -1. */
static int find_port(const struct instance *instance, const char *kind, const int *tensors,
                     int count, const char *name, struct error *err)
{
    for (int i = 0; i < count; i++)
        if (strcmp(instance->tensor_names[tensors[i]], name) == 0)
            return i;
    struct buffer known = {0};
    for (int i = 0; i < count; i++)
        buffer_printf(&known, "%s\"%s\"", i ? ", " : "", instance->tensor_names[tensors[i]]);
    error_set(err, ERR_INVALID_ARGUMENT, "the model has no %s \"%.100s\"; it has %s", kind, name,
              buffer_text(&known));
    buffer_free(&known);
    return -1;
}

static bool check_input(const struct given_input *input, const struct tensor *tensor,
                        struct error *err)
{
    const int32_t *sides = input->shape + (input->rank == 4);
    if (input->rank >= 3 && input->dtype == tensor->dtype &&
        shape_equal((struct shape){sides[0], sides[1], sides[2]}, tensor->shape))
        return true;
    return fail(err, ERR_INVALID_ARGUMENT,
                "input \"%s\" must be %s of shape [%d, %d, %d], channels first; or send a JPEG or "
                "PNG file as BYTES",
                input->name, datatype_name(tensor->dtype), SHAPE_ARGS(tensor->shape));
}

/* A raw frame is the model's inputs end to end. */
static bool join_inputs(struct call *call, const struct bytes *parts, struct bytes *frame,
                        struct error *err)
{
    const struct net *net = call->instance->net;
    *frame = parts[0];
    if (net->input_count == 1)
        return true;
    size_t size = net_frame_bytes(net);
    uint8_t *joined = charge_take(call->peer, &call->charge, size, "the frame", err)
                          ? pool_alloc(&call->pool, size, 1, err)
                          : NULL;
    *frame = (struct bytes){joined, size};
    for (int i = 0; joined && i < net->input_count; joined += parts[i++].size)
        memcpy(joined, parts[i].data, parts[i].size);
    return frame->data;
}

static bool fit_inputs(struct http_request *request, struct error *err)
{
    const struct infer_request *infer = request->state;
    const struct instance *instance = request->call.instance;
    const struct net *net = instance->net;
    if (infer->input_count != net->input_count)
        return fail(err, ERR_INVALID_ARGUMENT, "the request has %d inputs, and the model takes %d",
                    infer->input_count, net->input_count);
    struct bytes parts[NET_MAX_PORTS] = {0}, frame;
    for (int i = 0; i < infer->input_count; i++) {
        const struct given_input *input = &infer->inputs[i];
        int port = find_port(instance, "input", net->inputs, net->input_count, input->name, err);
        if (port < 0 || !check_input(input, &net->tensors[net->inputs[port]], err))
            return false;
        if (parts[port].data)
            return fail(err, ERR_INVALID_ARGUMENT, "input \"%s\" is given twice", input->name);
        parts[port] = input->data;
    }
    if (!join_inputs(&request->call, parts, &frame, err))
        return false;
    fields_put(&request->input, "format", value_of_text("raw"));
    fields_put(&request->input, "data", value_of_bytes(frame));
    return true;
}

static bool fit_outputs(struct http_request *request, struct error *err)
{
    struct infer_request *infer = request->state;
    const struct instance *instance = request->call.instance;
    const struct net *net = instance->net;
    for (int i = 0; i < infer->output_count; i++) {
        struct wanted_output *output = &infer->outputs[i];
        output->index =
            find_port(instance, "output", net->outputs, net->output_count, output->name, err);
        if (output->index < 0)
            return false;
        if (output->classes && net->tensors[net->outputs[output->index]].dtype == DTYPE_F32)
            return fail(err, ERR_INVALID_ARGUMENT,
                        "output \"%s\" holds boxes; ask for it without \"classification\"",
                        output->name);
    }
    return true;
}

static void run(struct call *call)
{
    struct http_request *request = request_of(call);
    if ((request->input.count == 0 && !fit_inputs(request, &call->error)) ||
        !fit_outputs(request, &call->error)) {
        call_finish(call, false);
        return;
    }
    fields_put(&request->arguments, "input", *fields_map(&request->input));
    inference_start(call);
}

void infer_start(struct call *call)
{
    with_instance(call, named_version(call, "model"), run);
}
