/* A network's wiring. The rules of each layer are in validate_shapes.c and validate_params.c. */
#include "engine/model/validate.h"

#include <string.h>

static bool check_edge_counts(const struct layer *layer, struct error *err)
{
    enum layer_type type = layer->type;
    if (type == LAYER_DATA)
        return (layer->input_count > 0) != (layer->output_count > 0) ||
               damaged(err, "it has %d inputs and %d outputs, and must have only one of the two",
                       layer->input_count, layer->output_count);
    const struct layer_type_info *info = &layer_type_info[type];
    bool product = type == LAYER_ELTWISE && layer->op == ELTWISE_PRODUCT;
    return check_range("the number of inputs", layer->input_count, product ? 2 : info->least_inputs,
                       product ? 2 : info->most_inputs, err) &&
           check_range("the number of outputs", layer->output_count, 1, info->most_outputs, err);
}

static bool check_edges(const struct net *net, int index, struct error *err)
{
    const struct layer *layer = &net->layers[index];
    for (int i = 0; i < layer->input_count; i++) {
        if (!check_range("an input's index", layer->inputs[i], 0, net->tensor_count - 1, err))
            return false;
        const struct tensor *input = layer_input(net, layer, i);
        if (input->producer >= index)
            return damaged(err, "input %d comes from layer %d, which has not run yet", i,
                           input->producer);
        if (input->dtype == DTYPE_F32 && layer->type != LAYER_DATA)
            return damaged(err, "input %d is the boxes of layer %d, which no layer can read", i,
                           input->producer);
    }
    for (int i = 0; i < layer->output_count; i++) {
        const struct tensor *output = layer_output(net, layer, i);
        if ((output->dtype == DTYPE_F32) != (layer->type == LAYER_DETECTION_OUTPUT))
            return damaged(err, "its output cannot be %s", dtype_name(output->dtype));
        if (!validate_shape("its output", output->shape, err))
            return false;
    }
    return true;
}

static bool add_ports(int *ports, int *count, const int *tensors, int more, struct error *err)
{
    if (*count + more > NET_MAX_PORTS)
        return fail(err, ERR_TOO_LARGE,
                    "a network has at most %d inputs and as many outputs; import fewer",
                    NET_MAX_PORTS);
    memcpy(ports + *count, tensors, (size_t)more * sizeof *ports);
    *count += more;
    return true;
}

static bool take_data_layer(struct net *net, const struct layer *layer, struct error *err)
{
    for (int i = 0; i < layer->output_count; i++) {
        const struct tensor *input = layer_output(net, layer, i);
        if (!check_range("dataQ", input->q, 1, NET_MAX_Q, err))
            return false;
        if (net_frame_bytes(net) + tensor_bytes(input) > MAX_ELEMENTS)
            return fail(err, ERR_TOO_LARGE,
                        "a frame holds at most %d bytes; import the model for a smaller picture",
                        MAX_ELEMENTS);
        if (!add_ports(net->inputs, &net->input_count, &layer->outputs[i], 1, err))
            return false;
    }
    return add_ports(net->outputs, &net->output_count, layer->inputs, layer->input_count, err);
}

static bool validate_layer(struct net *net, int index, struct error *err)
{
    const struct layer *layer = &net->layers[index];
    if (!validate_layer_type(layer, err) || !check_edge_counts(layer, err) ||
        !check_edges(net, index, err))
        return false;
    if (layer->type == LAYER_DATA)
        return take_data_layer(net, layer, err);
    return validate_shapes(net, layer, err) && validate_params(net, layer, err);
}

bool net_validate(struct net *net, struct error *err)
{
    net->input_count = net->output_count = 0;
    bool computes = false;
    for (int i = 0; i < net->layer_count; i++) {
        if (!validate_layer(net, i, err))
            return fail_in_layer(err, net, i);
        computes |= net->layers[i].type != LAYER_DATA;
    }
    if (net->output_count == 0)
        return damaged(err, "none of the %d layers is a Data layer that names an output",
                       net->layer_count);
    return computes || damaged(err, "the network has only Data layers");
}
