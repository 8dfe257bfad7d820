#include "engine/postprocess/model_outputs.h"

static struct frame_output network_output(const struct net *net, const struct meta *meta, int port)
{
    const struct tensor *tensor = &net->tensors[net->outputs[port]];
    return output_of_tensor(meta_tensor_name(meta, net, net->outputs[port]), tensor,
                            net->layers[tensor->producer].type, NULL);
}

/* Follows the values back through operators that only move or blend them. */
static enum output_meaning meaning_of_step(const struct net *net, const struct meta *meta,
                                           int index)
{
    const struct tail_step *step = &meta->tail.steps[index];
    for (;; step = &meta->tail.steps[step->operands[0]]) {
        enum tail_op op = step->operation.op;
        if (op == TAIL_SOFTMAX || op == TAIL_SIGMOID)
            return OUTPUT_PROBABILITIES;
        if (op == TAIL_ARGMAX)
            return OUTPUT_CLASS_NUMBERS;
        if (op == TAIL_INPUT)
            return network_output(net, meta, (int)step->operation.arguments[0]).meaning;
        if (op != TAIL_RESHAPE && op != TAIL_VIEW && op != TAIL_GATHER && op != TAIL_RESIZE &&
            op != TAIL_TRUNCATE)
            return OUTPUT_PLAIN;
    }
}

static struct frame_output tail_output(const struct net *net, const struct meta *meta, int index)
{
    const struct tail_output *own = &meta->tail.outputs[index];
    struct dims dims = tail_output_dims(&meta->tail, index);
    struct frame_output output = {
        own->name, -1,        meaning_of_step(net, meta, own->step), dims.rank, .dtype = DTYPE_F32,
        .q = 256,  .scale = 1};
    for (int i = 0; i < dims.rank; i++)
        output.dims[i] = (int32_t)dims.at[i];
    return output;
}

struct frame_outputs model_outputs_describe(const struct net *net, const struct meta *meta,
                                            struct frame_output items[NET_MAX_PORTS])
{
    bool has_tail = tail_exists(&meta->tail);
    int count = has_tail ? meta->tail.output_count : net->output_count;
    for (int i = 0; i < count; i++)
        items[i] = has_tail ? tail_output(net, meta, i) : network_output(net, meta, i);
    return (struct frame_outputs){items, count, net->tensors[net->inputs[0]].shape};
}

struct frame_outputs model_outputs_of_tail(const struct net *net, const struct meta *meta,
                                           const struct tail_input *inputs, void *tail_memory,
                                           struct frame_output items[NET_MAX_PORTS])
{
    struct frame_outputs outputs = model_outputs_describe(net, meta, items);
    bool has_tail = tail_exists(&meta->tail);
    if (has_tail)
        tail_run(&meta->tail, inputs, tail_memory);
    for (int i = 0; i < outputs.count; i++) {
        items[i].data = has_tail ? tail_output_values(&meta->tail, tail_memory, i) : inputs[i].data;
        if (!has_tail) {
            items[i].dtype = inputs[i].dtype;
            items[i].scale = inputs[i].dtype == DTYPE_F32 ? 1 : inputs[i].scale;
        }
    }
    return outputs;
}

struct frame_outputs model_outputs_of_frame(const struct net *net, const struct meta *meta,
                                            const struct tensor_slot *slots, void *tail_memory,
                                            struct frame_output items[NET_MAX_PORTS])
{
    struct tail_input inputs[NET_MAX_PORTS] = {0};
    for (int i = 0; i < net->output_count; i++)
        inputs[i] =
            meta_tail_input(meta, net, i, slots[net->outputs[i]].data, slots[net->outputs[i]].q);
    struct frame_outputs outputs = model_outputs_of_tail(net, meta, inputs, tail_memory, items);
    for (int i = 0; i < outputs.count && !tail_exists(&meta->tail); i++) {
        items[i].q = slots[net->outputs[i]].q;
        items[i].scale = q_scale(items[i].q);
    }
    return outputs;
}
