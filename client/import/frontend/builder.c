#include "client/import/frontend/builder.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { MAX_WARNINGS = 100 };

bool builder_bind(struct builder *b, const char *name, const struct value *value)
{
    return value && names_put(&b->scratch, &b->values, name, value, b->err);
}

const struct value *builder_find(struct builder *b, const char *name)
{
    const struct value *value = names_get(&b->values, name);
    if (value)
        return value;
    const char *nearest = names_nearest(&b->values, name);
    if (!nearest)
        return invalid(b, "it reads '%s', but no input has been declared", name);
    return invalid(b, "it reads '%s', which no earlier layer writes; the nearest name is '%s'",
                   name, nearest);
}

static char *graph_vprintf(struct builder *b, const char *format, va_list args)
{
    char text[sizeof b->err->message];
    vsnprintf(text, sizeof text, format, args);
    return pool_copy(&b->graph->pool, text, strlen(text), b->err);
}

bool builder_warn(struct builder *b, const char *format, ...)
{
    if (b->warnings->count >= MAX_WARNINGS)
        return true;
    va_list args;
    va_start(args, format);
    const char *text = graph_vprintf(b, format, args);
    va_end(args);
    return text && text_list_add(&b->graph->pool, b->warnings, text, b->err);
}

bool builder_blame_layer(struct builder *b)
{
    if (b->size_changed && b->err->code == ERR_INVALID_MODEL) {
        size_t used = strlen(b->err->message);
        snprintf(b->err->message + used, sizeof b->err->message - used,
                 " (the model was saved for another input size than %dx%d)", (int)b->width,
                 (int)b->height);
    }
    return fail_within(b->err, "layer '%s' (%s)", b->layer, b->type);
}

bool step_begin(struct builder *b, const char *suffix, struct source_step *step)
{
    *step = (struct source_step){b->layer, b->output};
    const char *layer = pool_printf(&b->scratch, b->err, "%s/%s", b->layer, suffix);
    const char *output =
        layer ? pool_printf(&b->scratch, b->err, "%s/%s", b->output, suffix) : NULL;
    if (!output)
        return false;
    b->layer = layer;
    b->output = output;
    return true;
}

void step_end(struct builder *b, const struct source_step *step)
{
    b->layer = step->layer;
    b->output = step->output;
}

struct value *value_copy(struct builder *b, const struct value *x)
{
    struct value *copy = SCRATCH(b, struct value, 1);
    if (copy) {
        *copy = *x;
        copy->name = b->output;
        copy->layer = b->layer;
    }
    return copy;
}

const struct value *value_with_sign_of(struct builder *b, const struct value *made,
                                       const struct value *x)
{
    struct value *copy = made ? value_copy(b, made) : NULL;
    if (copy) {
        copy->nonnegative = x->nonnegative;
        copy->type = x->type;
    }
    return copy;
}

struct value *value_new(struct builder *b, const char *name, struct dims dims, struct shape shape)
{
    if (!dims_check(dims, b->err))
        return NULL;
    if (dims_count(dims) == 0)
        return invalid(b, "its output would be %s, which is empty", dims_text(dims).text);
    int tensor = graph_add_tensor(b->graph, name, shape, b->err);
    if (tensor < 0)
        return NULL;
    b->graph->tensors[tensor].dims = dims;
    return value_copy(b, &(struct value){dims, .tensor = tensor, .origin = tensor});
}

bool builder_append(struct builder *b, struct node *node)
{
    struct pool *pool = &b->graph->pool;
    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i] < 0)
            return fail(b->err, ERR_UNSUPPORTED,
                        "its input is a constant; simplify the model so that it is computed ahead");
    return (node->name = pool_copy(pool, b->layer, strlen(b->layer), b->err)) &&
           (node->source_type = pool_copy(pool, b->type, strlen(b->type), b->err)) &&
           graph_insert_node(b->graph, b->graph->node_count, node, b->err);
}

struct value *emit_node(struct builder *b, struct node *node, struct dims dims, struct shape shape)
{
    struct value *value = value_new(b, b->output, dims, shape);
    if (!value)
        return NULL;
    node->output_count = 1;
    node->outputs[0] = value->tensor;
    return builder_append(b, node) ? value : NULL;
}

static struct value *build_opaque(struct builder *b, struct node *node, struct value_list inputs,
                                  struct dims dims)
{
    for (int i = 0; i < inputs.count && node->input_count < NODE_MAX_TENSORS; i++)
        if (inputs.items[i] && !inputs.items[i]->numbers)
            node->inputs[node->input_count++] = inputs.items[i]->tensor;
    return dims_check(dims, b->err) ? emit_node(b, node, dims, dims_shape(dims)) : NULL;
}

struct value *emit_refused(struct builder *b, struct value_list inputs, struct dims dims,
                           struct reason reason)
{
    struct value *made = emit_unsupported(b, inputs, dims, "%s", reason.text);
    if (made)
        b->graph->nodes[b->graph->node_count - 1].reason_key = reason.key;
    return made;
}

struct value *emit_unsupported(struct builder *b, struct value_list inputs, struct dims dims,
                               const char *format, ...)
{
    va_list args;
    va_start(args, format);
    struct node node = {NODE_UNSUPPORTED, .reason = graph_vprintf(b, format, args),
                        .reason_key = format};
    va_end(args);
    return node.reason ? build_opaque(b, &node, inputs, dims) : NULL;
}

bool builder_refused_since(const struct builder *b, int first)
{
    for (int i = first; i < b->graph->node_count; i++)
        if (b->graph->nodes[i].type == NODE_UNSUPPORTED && !b->graph->nodes[i].host)
            return true;
    return false;
}

const struct value *emit_unknown(struct builder *b, enum node_type type, struct value_list inputs)
{
    struct node node = {type};
    int computed = 0;
    for (int i = 0; i < inputs.count; i++)
        computed += inputs.items[i] && !inputs.items[i]->numbers;
    if (type == NODE_IDENTITY && computed > 1) /* tidying would forget all inputs but the first */
        node.type = NODE_FLATTEN;
    return build_opaque(b, &node, inputs, UNKNOWN_DIMS);
}

bool values_known(struct value_list values)
{
    for (int i = 0; i < values.count; i++)
        if (values.items[i] && values.items[i]->dims.rank == DIMS_UNKNOWN)
            return false;
    return true;
}

bool builder_add_output(struct builder *b, const struct value *value)
{
    struct graph *graph = b->graph;
    if (graph->output_count == NET_MAX_PORTS)
        return fail(b->err, ERR_TOO_LARGE, "there are more than %d outputs", NET_MAX_PORTS);
    graph->outputs[graph->output_count++] = value->tensor;
    return true;
}

/* Enters a name, which is first changed to name@hint, or name@2 and so on, if it is taken. */
static bool claim_name(struct builder *b, struct name_table *taken, const char **name,
                       const char *hint)
{
    const char *unique = *name;
    if (hint && names_get(taken, unique))
        unique = pool_printf(&b->graph->pool, b->err, "%s@%s", *name, hint);
    for (size_t number = taken->count; unique && names_get(taken, unique); number++)
        unique = pool_printf(&b->graph->pool, b->err, "%s@%zu", *name, number);
    *name = unique;
    return unique && names_put(&b->scratch, taken, unique, unique, b->err);
}

/* Before any cut, so that the names in one run's advice mean the same in the next. */
static bool name_tensors(struct builder *b)
{
    struct name_table taken = {0};
    for (int i = b->graph->node_count - 1; i >= 0; i--) {
        const struct node *node = &b->graph->nodes[i];
        for (int j = 0; j < node->output_count; j++)
            if (!claim_name(b, &taken, &b->graph->tensors[node->outputs[j]].name, node->name))
                return false;
    }
    return true;
}

static bool name_nodes(struct builder *b)
{
    struct name_table taken = {0};
    for (int i = 0; i < b->graph->node_count; i++)
        if (!claim_name(b, &taken, &b->graph->nodes[i].name, NULL))
            return false;
    return true;
}

/* Items are split at commas, unless a tensor has a comma in its name. */
static bool cut_at(struct builder *b, struct text_list outputs)
{
    struct text_list names = {0};
    for (int i = 0; i < outputs.count; i++) {
        char *rest = pool_copy(&b->scratch, outputs.items[i], strlen(outputs.items[i]), b->err);
        if (!rest)
            return false;
        while (rest) {
            char *name = strsep(&rest, graph_find_tensor(b->graph, rest) >= 0 ? "" : ",");
            name += strspn(name, " ");
            if (*name && !text_list_add(&b->scratch, &names, name, b->err))
                return false;
        }
    }
    if (names.count == 0)
        return graph_tidy(b->graph, b->err);
    /* What the source says of its outputs does not hold for others. */
    b->description->decode = (struct decode){0};
    b->description->labels = (struct labels){0};
    return graph_cut(b->graph, names.items, names.count, b->err) ||
           fail_within(b->err, "--outputs");
}

bool builder_close(struct builder *b, struct text_list outputs)
{
    if (!name_tensors(b) || !cut_at(b, outputs) || !name_nodes(b))
        return false;
    if (b->graph->node_count <= b->graph->input_count)
        return fail(b->err, ERR_INVALID_MODEL, "there is no layer between its inputs and outputs");
    for (int i = 0; i < b->graph->node_count; i++) {
        const struct node *node = &b->graph->nodes[i];
        if (!node_is_finite(node))
            return fail(b->err, ERR_INVALID_MODEL,
                        "layer '%s' (%s) has weights that are infinite or not numbers; the file is "
                        "damaged, or training diverged",
                        node->name, node->source_type);
    }
    return true;
}
