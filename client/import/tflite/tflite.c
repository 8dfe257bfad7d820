/* A TFLite model as a whole: its inputs, operators and outputs. */
#include "client/import/tflite/tflite.h"

#include <string.h>

#include "client/import/frontend/message.h"

enum { MODEL_OPERATOR_CODES = 1, MODEL_SUBGRAPHS };
enum { SUBGRAPH_TENSORS, SUBGRAPH_INPUTS, SUBGRAPH_OUTPUTS, SUBGRAPH_OPERATORS };
enum { OPERATOR_CODE, OPERATOR_INPUTS, OPERATOR_OUTPUTS, OPERATOR_OPTIONS = 4, OPERATOR_CUSTOM };
enum { CODE_BELOW_128, CODE_CUSTOM, CODE_ANY = 3 };
enum { TENSOR_SHAPE_SIGNATURE = 7, MAX_PORTS = 1024 };

static bool read_input(struct tflite_reader *r, int32_t index)
{
    struct builder *b = r->b;
    struct flat_table stored = flat_table_at(r->stored_tensors, index);
    struct flat_vector signature = flat_vector(stored, TENSOR_SHAPE_SIGNATURE, 4);
    struct dims dims = tflite_tensor_dims(r, index);
    if (!stored.at || !(b->layer = b->output = tflite_tensor_name(r, index)))
        return false;
    b->type = "Input";
    for (int i = 0; i < dims.rank && (size_t)i < signature.count; i++)
        dims.at[i] = flat_int_at(signature, i) < 0 && dims.at[i] == 1 ? 0 : dims.at[i];
    /* Converters from PyTorch keep its planes, and transpose them first. */
    bool planar = dims.rank == 4 && dims.at[1] > 0 && dims.at[1] <= 4 &&
                  (dims.at[3] > 4 || dims.at[3] == 0) && (dims.at[2] > 4 || dims.at[2] == 0) &&
                  (dims.at[1] > 1 || dims.at[2] == dims.at[3]);
    const struct value *x = emit_input(b, dims, dims.rank == 4 && !planar);
    struct value *typed = x ? value_copy(b, x) : NULL;
    if (!typed)
        return fail_within(b->err, "input '%s'", b->layer);
    float low, high;
    if (!tflite_tensor_range(r, index, &low, &high))
        typed->type = tflite_number_type(flat_int(stored, TENSOR_TYPE, 1, 0));
    r->tensors[index] = (struct tflite_tensor){typed, .made_as_planes = dims.rank == 4 && !planar};
    return !r->tensors[index].made_as_planes || tflite_tensor(r, index, true);
}

static const struct tflite_operator *find_operator(int64_t code, const char *custom)
{
    static const struct tflite_operator *const tables[] = {tflite_layers, tflite_arithmetic,
                                                           tflite_shaping};
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        for (const struct tflite_operator *row = tables[i]; row->name; row++)
            if (row->code == code && (code != TFLITE_CUSTOM || strcmp(row->name, custom) == 0))
                return row;
    return NULL;
}

/* Planes, if an input was made as planes and the others can follow it. */
static bool takes_planes(const struct tflite_reader *r)
{
    bool any = false;
    for (size_t i = 0; r->op->layout == LAYOUT_EITHER && i < r->inputs.count; i++) {
        int32_t index = flat_int_at(r->inputs, (int64_t)i);
        if (index < 0 || (size_t)index >= r->stored_tensors.count)
            continue;
        if (r->tensors[index].as_stored && r->tensors[index].as_stored->dims.rank > 4)
            return false;
        any |= r->tensors[index].made_as_planes;
    }
    return any || r->op->layout == LAYOUT_PLANES;
}

static bool inputs_known(const struct tflite_reader *r)
{
    for (size_t i = 0; i < r->inputs.count; i++) {
        int32_t index = flat_int_at(r->inputs, (int64_t)i);
        if (index >= 0 && (size_t)index < r->stored_tensors.count &&
            !values_known(ONLY(r->tensors[index].as_stored)))
            return false;
    }
    return true;
}

/* Sets the blocks, and returns whether the operator can follow a SPACE_TO_BATCH_ND if it does. */
static bool take_blocks(struct tflite_reader *r)
{
    static const char *const followers[] = {"CONV_2D", "DEPTHWISE_CONV_2D", "BATCH_TO_SPACE_ND"};
    r->block_rows = r->block_columns = 0;
    for (size_t i = 0; i < r->inputs.count; i++) {
        int32_t index = flat_int_at(r->inputs, (int64_t)i);
        if (index >= 0 && (size_t)index < r->stored_tensors.count && r->tensors[index].block_rows) {
            r->block_rows = r->tensors[index].block_rows;
            r->block_columns = r->tensors[index].block_columns;
        }
    }
    for (size_t i = 0; i < COUNT_OF(followers); i++)
        if (strcmp(r->op->name, followers[i]) == 0)
            return true;
    return r->block_rows == 0;
}

static const struct value *activate(struct tflite_reader *r, const struct value *x)
{
    enum { NONE, RELU, RELU_N1_TO_1, RELU6 };
    int field = r->op->activation_field;
    switch (field == NO_ACTIVATION ? NONE : flat_int(r->options, field, 1, NONE)) {
    case NONE:
        return x;
    case RELU:
        return emit_leaky_relu(r->b, x, 0);
    case RELU_N1_TO_1:
        return emit_clip(r->b, x, -1, 1);
    case RELU6:
        return emit_clip(r->b, x, 0, 6);
    default: /* which TFLite's own kernels leave out */
        return invalid(r->b, "its fused activation is not one of the ReLUs");
    }
}

static bool read_operator(struct tflite_reader *r, struct flat_table stored)
{
    struct builder *b = r->b;
    struct flat_table kind = flat_table_at(flat_vector(r->model, MODEL_OPERATOR_CODES, 4),
                                           flat_int(stored, OPERATOR_CODE, 4, 0));
    int64_t code = MAX(flat_int(kind, CODE_BELOW_128, 1, 0), flat_int(kind, CODE_ANY, 4, 0));
    struct bytes custom = flat_bytes(kind, CODE_CUSTOM);
    r->inputs = flat_vector(stored, OPERATOR_INPUTS, 4);
    r->outputs = flat_vector(stored, OPERATOR_OUTPUTS, 4);
    r->options = flat_table(stored, OPERATOR_OPTIONS);
    r->custom_options = flat_bytes(stored, OPERATOR_CUSTOM);
    const char *name = tflite_tensor_name(r, flat_int_at(r->outputs, 0));
    const char *type = code == TFLITE_CUSTOM
                           ? pool_copy(&b->scratch, custom.data, MIN(custom.size, 100), b->err)
                           : pool_printf(&b->scratch, b->err, "operator %d", (int)code);
    if (!name || !type || stored.file->damaged)
        return false;
    r->op = find_operator(code, type);
    b->layer = b->output = name;
    b->type = r->op ? r->op->name : type;
    if (MAX(r->inputs.count, r->outputs.count) > MAX_PORTS)
        return fail(b->err, ERR_INVALID_MODEL, "it has %zu inputs and %zu outputs", r->inputs.count,
                    r->outputs.count);
    if (!r->op || !r->op->build || !inputs_known(r))
        return tflite_refuse(r, "there is no such layer") != NULL;
    if (!take_blocks(r))
        return tflite_refuse(r, "only a convolution can follow SPACE_TO_BATCH_ND") != NULL;
    r->planes = takes_planes(r);
    const struct value *made = r->op->build(r);
    return made == &tflite_outputs_set || (made && tflite_set_output(r, 0, activate(r, made)));
}

static bool read_output(struct tflite_reader *r, int32_t index)
{
    struct builder *b = r->b;
    if (!(b->layer = b->output = tflite_tensor_name(r, index)))
        return false;
    b->type = "Output";
    const struct value *x = emit_identity(b, tflite_tensor(r, index, false));
    if (!x)
        return false;
    if (r->tensors[index].block_rows)
        return fail(b->err, ERR_UNSUPPORTED,
                    "the output '%s' is a batch of blocks; convert the model again", b->output);
    if (x->numbers)
        return builder_warn(b, "the output '%s' is a constant, and is left out", b->output);
    b->description->decode.channels_last |= r->tensors[index].made_as_planes;
    return builder_add_output(b, x);
}

static bool read_model(struct tflite_reader *r)
{
    struct builder *b = r->b;
    struct flat_table graph = flat_table_at(flat_vector(r->model, MODEL_SUBGRAPHS, 4), 0);
    struct flat_vector inputs = flat_vector(graph, SUBGRAPH_INPUTS, 4);
    struct flat_vector outputs = flat_vector(graph, SUBGRAPH_OUTPUTS, 4);
    struct flat_vector operators = flat_vector(graph, SUBGRAPH_OPERATORS, 4);
    r->stored_tensors = flat_vector(graph, SUBGRAPH_TENSORS, 4);
    if (operators.count > GRAPH_MAX_NODES)
        return fail(b->err, ERR_TOO_LARGE, "it has more than %d operators", GRAPH_MAX_NODES);
    if (!(r->tensors = SCRATCH(b, struct tflite_tensor, r->stored_tensors.count)))
        return false;
    for (size_t i = 0; i < inputs.count; i++)
        if (!read_input(r, flat_int_at(inputs, (int64_t)i)))
            return false;
    for (size_t i = 0; i < operators.count; i++)
        if (!read_operator(r, flat_table_at(operators, (int64_t)i)))
            return builder_blame_layer(b);
    bool added;
    if (!tflite_add_described_outputs(r, outputs, &added))
        return false;
    for (size_t i = 0; !added && i < MIN(outputs.count, MAX_PORTS); i++)
        if (!read_output(r, flat_int_at(outputs, (int64_t)i)))
            return false;
    return tflite_describe(r, inputs);
}

static bool tflite_recognise(struct bytes start)
{
    return start.size >= 8 && memcmp(start.data + 4, "TFL3", 4) == 0;
}

static bool tflite_read(struct builder *b, const struct frontend_input *input)
{
    struct flat_file file = {input->network, .damaged = !tflite_recognise(input->network)};
    struct tflite_reader reader = {b, flat_root(&file)};
    *b->err = (struct error){0};
    bool ok = !file.damaged && read_model(&reader);
    if (file.damaged || (!ok && b->err->code == ERR_NONE))
        ok = message_refuse(input->network, "a TFLite model", b->err);
    return ok || fail_within(b->err, "%s", input->path);
}

const struct frontend tflite_frontend = {"TFLite", ".tflite", NULL, tflite_recognise, tflite_read};
