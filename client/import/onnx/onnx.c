/* An ONNX model as a whole: its opset, inputs, nodes and outputs. */
#include "client/import/onnx/onnx.h"

#include <string.h>

#include "client/import/frontend/message.h"

enum { FIRST_OPSET = 7, LAST_OPSET = 25, MAX_NODE_PORTS = 1024 };

struct onnx_reader {
    struct onnx_node node;
    const Onnx__Graph *graph;
    struct name_table declared; /* ports, by name */
};

static const char *or_empty(const char *text)
{
    return text ? text : "";
}

static bool is_standard(const char *domain)
{
    return !domain || !*domain || strcmp(domain, "ai.onnx") == 0;
}

static bool read_opset(struct onnx_node *node, const Onnx__Model *model)
{
    for (size_t i = 0; i < model->n_opset_import; i++)
        if (is_standard(model->opset_import[i]->domain))
            node->opset = model->opset_import[i]->version;
    if (!model->graph || node->opset == 0)
        return fail(node->b->err, ERR_INVALID_MODEL,
                    "it has no %s, so it is cut short or no ONNX model; copy it again",
                    model->graph ? "opset" : "graph");
    if (node->opset < FIRST_OPSET)
        return fail(
            node->b->err, ERR_UNSUPPORTED,
            "it has opset %lld; export it again, or convert it, with an opset from %d to %d",
            (long long)node->opset, FIRST_OPSET, LAST_OPSET);
    return node->opset <= LAST_OPSET ||
           builder_warn(node->b, "the model has opset %lld, and is read by the rules of opset %d",
                        (long long)node->opset, LAST_OPSET);
}

/* Symbolic sizes are 0. */
static struct dims port_dims(const Onnx__Port *port)
{
    const Onnx__Shape *shape =
        port && port->type && port->type->tensor ? port->type->tensor->shape : NULL;
    if (!shape || shape->n_dim > DIMS_MAX_RANK)
        return UNKNOWN_DIMS;
    struct dims dims = {(int)shape->n_dim};
    for (int i = 0; i < dims.rank; i++)
        dims.at[i] = MAX(shape->dim[i]->size, 0);
    return dims;
}

/* Whether a picture comes as NHWC, as in models converted from TensorFlow. */
static bool is_channels_last(const struct onnx_reader *r, const char *name, struct dims dims)
{
    static const int64_t to_planes[] = {0, 3, 1, 2};
    if (dims.rank != 4 || dims.at[3] == 0)
        return false;
    for (size_t i = 0; i < r->graph->n_node; i++) {
        struct onnx_node next = {.proto = r->graph->node[i]};
        if (next.proto->n_input == 0 || strcmp(next.proto->input[0], name) != 0)
            continue;
        const Onnx__Attribute *order = onnx_attribute(&next, "perm", ATTRIBUTE_INTS);
        if (order && order->n_ints == 4 && memcmp(order->ints, to_planes, sizeof to_planes) == 0)
            return true;
        if (onnx_attribute(&next, "kernel_shape", ATTRIBUTE_INTS) ||
            strstr(or_empty(next.proto->op_type), "Conv"))
            return false;
    }
    /* Going by sizes alone: few channels last, and rows and columns that are many, or open. */
    return dims.at[3] <= 4 && (dims.at[1] > 4 || dims.at[1] == 0) &&
           (dims.at[2] > 4 || dims.at[2] == 0);
}

/* Whether an Unsqueeze or a Reshape is known to leave the first axis a batch. */
static bool adds_later_axis(const struct onnx_reader *r, const Onnx__Node *proto)
{
    struct onnx_node next = {.proto = proto};
    const Onnx__Attribute *axes = onnx_attribute(&next, "axes", ATTRIBUTE_INTS);
    const struct value *given =
        proto->n_input > 1 ? names_get(&r->node.b->values, proto->input[1]) : NULL;
    if (axes && axes->n_ints > 0)
        return axes->ints[0] != 0;
    if (!given || !given->numbers || dims_count(given->dims) == 0)
        return false;
    return strcmp(proto->op_type, "Unsqueeze") == 0 ? given->numbers[0] != 0
                                                    : dims_count(given->dims) != 4;
}

/* Whether the graph itself gives an input of three axes a fourth, before any layer reads it. */
static bool lacks_batch(const struct onnx_reader *r, const char *name)
{
    for (size_t i = 0; i < r->graph->n_node; i++) {
        const Onnx__Node *reader = r->graph->node[i];
        const char *type = or_empty(reader->op_type);
        bool reads = false;
        for (size_t j = 0; j < reader->n_input; j++)
            reads |= strcmp(reader->input[j], name) == 0;
        if (!reads || reader->n_output == 0 || strcmp(type, "Shape") == 0)
            continue;
        if (!onnx_is_listed("Add Sub Mul Div Cast Identity Transpose", type))
            return onnx_is_listed("Unsqueeze Reshape Expand", type) && !adds_later_axis(r, reader);
        name = reader->output[0];
    }
    return false;
}

static const struct value *emit_onnx_input(struct onnx_reader *r, const char *name,
                                           struct dims dims)
{
    struct builder *b = r->node.b;
    bool last = dims.at[2] > 0 && dims.at[2] <= 4 && (dims.at[0] == 0 || dims.at[0] > 4);
    bool first = dims.at[0] > 0 && dims.at[0] <= 4;
    if (dims.rank != 3 || !(first || last) || !lacks_batch(r, name)) {
        r->node.batch = dims.at[0];
        return emit_input(b, dims, is_channels_last(r, name, dims));
    }
    const struct value *x =
        emit_input(b, (struct dims){4, {1, dims.at[0], dims.at[1], dims.at[2]}}, last);
    struct source_step step;
    if (!x || !step_begin(b, "unbatched", &step))
        return NULL;
    x = emit_reshape(b, x, (struct dims){3, {x->dims.at[1], x->dims.at[2], x->dims.at[3]}});
    step_end(b, &step);
    return x;
}

static bool read_input(struct onnx_reader *r, const Onnx__Port *port)
{
    struct builder *b = r->node.b;
    const char *name = or_empty(port->name);
    if (names_get(&b->values, name)) /* weights may be listed as inputs too */
        return true;
    struct dims dims = port_dims(port);
    b->layer = b->output = name;
    b->type = "Input";
    if (dims.rank == DIMS_UNKNOWN)
        return fail(b->err, ERR_UNSUPPORTED, "input '%s' has no shape; export the model with one",
                    name);
    const struct value *x = emit_onnx_input(r, name, dims);
    struct value *typed = x ? value_copy(b, x) : NULL;
    if (typed)
        typed->type = onnx_number_type(port->type->tensor->elem_type);
    if (typed && b->graph->input_count == 1 && typed->type.format == NUMBER_UNSIGNED &&
        typed->type.size == 1) {
        b->description->has_normalisation = true; /* it takes the pixels themselves */
        b->description->normalisation = NORMALISATION_NONE;
    }
    return builder_bind(b, name, typed) || fail_within(b->err, "input '%s'", name);
}

static const struct onnx_operator *find_operator(const Onnx__Node *proto)
{
    const char *name = or_empty(proto->op_type);
    const struct onnx_operator *row = onnx_operator_named(onnx_quantised, name);
    if (!row)
        row = onnx_operator_named(onnx_integer, name);
    if (is_standard(proto->domain))
        return row ? row : onnx_float_operator(name);
    return strcmp(proto->domain, "com.microsoft") == 0 ? row : NULL;
}

/* The shape that the file declares for a tensor, unless it is open or for another input size. */
static struct dims declared_dims(const struct onnx_reader *r, const char *name)
{
    struct dims dims = port_dims(names_get(&r->declared, name));
    struct error ignored;
    if (dims.rank > 0 && dims.at[0] == r->node.batch)
        dims.at[0] = 1;
    bool usable = !r->node.b->size_changed && dims_check(dims, &ignored) && dims_count(dims) > 0;
    return usable && dims.rank > 0 ? dims : UNKNOWN_DIMS;
}

static const struct value *build_operator(struct onnx_reader *r, const struct onnx_operator *op)
{
    struct onnx_node *node = &r->node;
    struct builder *b = node->b;
    int required = op->required == ALL_INPUTS ? MAX(node->inputs.count, 1) : op->required;
    for (int i = 0; i < required; i++)
        if (!onnx_input(node, i))
            return invalid(b, "input %d is missing", i + 1);
    if (!values_known(node->inputs))
        return emit_unknown(b, op->nominal, node->inputs);
    for (int i = op->computed; op->computed != ALL_INPUTS && i < node->inputs.count; i++)
        if (node->inputs.items[i] && !node->inputs.items[i]->numbers)
            return emit_unsupported(b, node->inputs, declared_dims(r, b->output),
                                    "its input '%s' must be a constant", node->proto->input[i]);
    node->op = op;
    node->attributes_read = 0;
    int before = b->graph->node_count;
    const struct value *made =
        onnx_moves_integers(node) ? onnx_build_with_reals(node) : op->build(node);
    return made && (builder_refused_since(b, before) || onnx_check_attributes(node)) ? made : NULL;
}

static bool bind_outputs(struct onnx_reader *r, const struct onnx_operator *op,
                         const struct value *made)
{
    struct builder *b = r->node.b;
    const Onnx__Node *proto = r->node.proto;
    if (!builder_bind(b, proto->output[0], made))
        return false;
    /* Further outputs, such as a Dropout's mask, are refused only if something reads them. */
    for (size_t i = 1; i < proto->n_output; i++) {
        b->output = proto->output[i];
        const struct value *more = made->numbers || (op && made->dims.rank != DIMS_UNKNOWN)
                                       ? emit_unsupported(b, r->node.inputs, UNKNOWN_DIMS,
                                                          "only its first output is computed")
                                       : emit_unknown(b, NODE_IDENTITY, ONLY(made));
        if (!builder_bind(b, proto->output[i], more))
            return false;
    }
    return true;
}

static bool note_if_measured(struct onnx_node *node)
{
    struct builder *b = node->b;
    const Onnx__Node *proto = node->proto;
    bool measured = strcmp(b->type, "Shape") == 0;
    size_t leading = onnx_is_listed("Concat Gather Slice", b->type) ? 1 : proto->n_input;
    for (size_t i = 0; i < MIN(leading, proto->n_input); i++)
        measured |= names_get(&node->measured, proto->input[i]) && node->inputs.items[i] &&
                    node->inputs.items[i]->numbers;
    return !measured || names_put(&b->scratch, &node->measured, b->output, proto, b->err);
}

static bool read_node(struct onnx_reader *r, const Onnx__Node *proto)
{
    struct onnx_node *node = &r->node;
    struct builder *b = node->b;
    node->proto = proto;
    b->output = proto->n_output ? proto->output[0] : "";
    b->layer = proto->name && *proto->name ? proto->name : b->output;
    b->type = or_empty(proto->op_type);
    if (proto->n_output < 1 || MAX(proto->n_input, proto->n_output) > MAX_NODE_PORTS)
        return fail(b->err, ERR_INVALID_MODEL, "it has %zu inputs and %zu outputs", proto->n_input,
                    proto->n_output);
    node->inputs =
        (struct value_list){SCRATCH(b, const struct value *, proto->n_input), (int)proto->n_input};
    if (!node->inputs.items)
        return false;
    for (size_t i = 0; i < proto->n_input; i++)
        if (*proto->input[i] && !(node->inputs.items[i] = builder_find(b, proto->input[i])))
            return false;
    node->x = onnx_input(node, 0);
    if (node->batch > 1 && !note_if_measured(node))
        return false;

    const struct onnx_operator *op = find_operator(proto);
    const struct value *made =
        op ? build_operator(r, op) : onnx_lacking(node, declared_dims(r, b->output));
    return made == &onnx_outputs_bound || (made && bind_outputs(r, op, made));
}

static bool read_outputs(struct onnx_reader *r)
{
    struct builder *b = r->node.b;
    for (size_t i = 0; i < r->graph->n_output; i++) {
        const char *name = or_empty(r->graph->output[i]->name);
        const struct value *value = names_get(&b->values, name);
        if (!value)
            return fail(b->err, ERR_INVALID_MODEL, "no node writes the output '%s'", name);
        if (!(value->numbers
                  ? builder_warn(b, "the output '%s' is a constant, and is left out", name)
                  : builder_add_output(b, value)))
            return false;
    }
    return true;
}

static bool read_graph(struct onnx_reader *r)
{
    struct builder *b = r->node.b;
    const Onnx__Graph *graph = r->graph;
    for (size_t i = 0; i < graph->n_initializer; i++) {
        b->layer = b->output = or_empty(graph->initializer[i]->name);
        if (!builder_bind(b, b->output, onnx_tensor(&r->node, graph->initializer[i])))
            return fail_within(b->err, "initializer '%s'", b->output);
    }
    for (size_t i = 0; i < graph->n_value_info + graph->n_output; i++) {
        const Onnx__Port *port =
            i < graph->n_output ? graph->output[i] : graph->value_info[i - graph->n_output];
        if (!names_put(&b->scratch, &r->declared, or_empty(port->name), port, b->err))
            return false;
    }
    for (size_t i = 0; i < graph->n_input; i++)
        if (!read_input(r, graph->input[i]))
            return false;
    for (size_t i = 0; i < graph->n_node; i++)
        if (!read_node(r, graph->node[i]))
            return builder_blame_layer(b);
    bool ended = false;
    return (b->is_cut || onnx_end_at_candidates(b, graph, &ended)) && (ended || read_outputs(r));
}

static bool onnx_read(struct builder *b, const struct frontend_input *input)
{
    const Onnx__Model *model = message_unpack(&b->scratch, &onnx__model__descriptor, input->network,
                                              "an ONNX model", b->err);
    struct onnx_reader reader = {{b, input}, model ? model->graph : NULL};
    return (model && read_opset(&reader.node, model) && onnx_describe(b, model) &&
            read_graph(&reader)) ||
           fail_within(b->err, "%s", input->path);
}

/* A model starts with field 1, its small IR version, and goes on with one of fields 2 to 8. */
static bool onnx_recognise(struct bytes start)
{
    return start.size > 3 && start.data[0] == 0x08 && start.data[1] >= 1 && start.data[1] < 32 &&
           start.data[2] != 0 && strchr("\x12\x1a\x22\x28\x32\x3a\x42", start.data[2]);
}

const struct frontend onnx_frontend = {"ONNX", ".onnx", NULL, onnx_recognise, onnx_read};
