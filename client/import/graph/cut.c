/* Which part of a graph is kept: tidying, cutting at named tensors, and advice on where to cut. */
#include "client/import/graph/graph.h"

#include <string.h>

#include "base/text.h"
#include "base/wording.h"

static void remove_identity(struct graph *graph, const struct node *node)
{
    int from = node->outputs[0];
    int to = node->inputs[0];
    if (graph_is_output(graph, from) && !graph_is_output(graph, to)) {
        graph->tensors[to].name = graph->tensors[from].name;
        graph->tensors[to].dims = graph->tensors[from].dims;
    }
    if (graph->tensors[to].low == graph->tensors[to].high) {
        graph->tensors[to].low = graph->tensors[from].low;
        graph->tensors[to].high = graph->tensors[from].high;
    }
    graph_redirect(graph, from, to);
}

bool tensors_any_marked(const bool *marks, const int *tensors, int count)
{
    for (int i = 0; i < count; i++)
        if (marks[tensors[i]])
            return true;
    return false;
}

void tensors_mark(bool *marks, const int *tensors, int count)
{
    for (int i = 0; i < count; i++)
        marks[tensors[i]] = true;
}

/* Keeps the first of each tensor that is marked, and clears the marks. Returns how many. */
static int keep_marked(bool *marks, int *tensors, int count)
{
    int kept = 0;
    for (int i = 0; i < count; i++) {
        int tensor = tensors[i];
        if (marks[tensor])
            tensors[kept++] = tensor;
        marks[tensor] = false;
    }
    return kept;
}

bool graph_tidy(struct graph *graph, struct error *err)
{
    bool *needed = POOL_NEW(&graph->pool, bool, (uint64_t)graph->tensor_count, err);
    if (!needed)
        return false;
    for (int i = 0; i < graph->node_count; i++)
        if (graph->nodes[i].type == NODE_IDENTITY)
            remove_identity(graph, &graph->nodes[i]);

    tensors_mark(needed, graph->outputs, graph->output_count);
    for (int i = graph->node_count - 1; i >= 0; i--) {
        const struct node *node = &graph->nodes[i];
        if (node->type != NODE_IDENTITY &&
            tensors_any_marked(needed, node->outputs, node->output_count))
            tensors_mark(needed, node->inputs, node->input_count);
    }
    int kept = 0;
    for (int i = 0; i < graph->node_count; i++) {
        const struct node *node = &graph->nodes[i];
        if (node->type != NODE_IDENTITY &&
            tensors_any_marked(needed, node->outputs, node->output_count))
            graph->nodes[kept++] = *node;
    }
    graph->node_count = kept;
    graph->input_count = keep_marked(needed, graph->inputs, graph->input_count);
    tensors_mark(needed, graph->outputs, graph->output_count);
    graph->output_count = keep_marked(needed, graph->outputs, graph->output_count);
    return true;
}

static const char *nearest_tensor(const struct graph *graph, const char *name)
{
    struct nearest nearest = {name};
    for (int i = 0; i < graph->tensor_count; i++)
        nearest_offer(&nearest, graph->tensors[i].name);
    return nearest.name ? nearest.name : "";
}

bool graph_cut(struct graph *graph, const char *const *names, int count, struct error *err)
{
    int outputs[NET_MAX_PORTS];
    if (count > NET_MAX_PORTS)
        return fail(err, ERR_TOO_LARGE, "%d outputs are more than the limit of %d", count,
                    NET_MAX_PORTS);
    for (int i = 0; i < count; i++)
        if ((outputs[i] = graph_find_tensor(graph, names[i])) < 0)
            return fail(err, ERR_NOT_FOUND,
                        "no tensor or layer is named '%s'; the nearest name is '%s'", names[i],
                        nearest_tensor(graph, names[i]));
    memcpy(graph->outputs, outputs, (size_t)count * sizeof *outputs);
    graph->output_count = count;
    return graph_tidy(graph, err);
}

int graph_count_unsupported(const struct graph *graph)
{
    int count = 0;
    for (int i = 0; i < graph->node_count; i++)
        count += graph->nodes[i].type == NODE_UNSUPPORTED;
    return count;
}

int graph_advise_cut(const struct graph *graph, struct pool *pool, int **tensors, struct error *err)
{
    uint64_t size = (uint64_t)graph->tensor_count;
    bool *lost = POOL_NEW(pool, bool, size, err);
    bool *wanted = lost ? POOL_NEW(pool, bool, size, err) : NULL;
    if (!wanted || !(*tensors = POOL_NEW(pool, int, size, err)))
        return -1;
    tensors_mark(wanted, graph->outputs, graph->output_count);
    for (int i = 0; i < graph->node_count; i++) {
        const struct node *node = &graph->nodes[i];
        if (node->type == NODE_UNSUPPORTED ||
            tensors_any_marked(lost, node->inputs, node->input_count)) {
            tensors_mark(lost, node->outputs, node->output_count);
            tensors_mark(wanted, node->inputs, node->input_count);
        }
    }
    int count = 0;
    for (int i = 0; i < graph->node_count; i++) {
        const struct node *node = &graph->nodes[i];
        for (int j = 0; node->type != NODE_INPUT && j < node->output_count; j++)
            if (wanted[node->outputs[j]] && !lost[node->outputs[j]])
                (*tensors)[count++] = node->outputs[j];
    }
    return count;
}

static bool is_plain_word(const char *text)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                "0123456789_-./:@+=,";
    return text[strspn(text, plain)] == '\0';
}

/* So that it can be pasted into a shell. */
static void append_quoted(struct buffer *out, const char *text)
{
    if (is_plain_word(text)) {
        buffer_printf(out, "%s", text);
        return;
    }
    buffer_printf(out, "'");
    for (; *text; text++)
        buffer_printf(out, *text == '\'' ? "'\\''" : "%c", *text);
    buffer_printf(out, "'");
}

static void append_advice(const struct graph *graph, struct buffer *out)
{
    struct pool pool = {0};
    struct buffer names = {0};
    struct error err;
    int *tensors;
    int count = graph_advise_cut(graph, &pool, &tensors, &err);
    for (int i = 0; i < count; i++) {
        buffer_printf(&names, "%s", i ? "," : "");
        text_append_printable(&names, graph->tensors[tensors[i]].name);
    }
    if (count > 0) {
        buffer_printf(out, "to import the rest, add --outputs ");
        append_quoted(out, buffer_text(&names));
    } else {
        buffer_printf(out, "nothing before them can be imported, so change the model");
    }
    out->failed |= count < 0 || names.failed;
    buffer_free(&names);
    pool_free(&pool);
}

void graph_describe_unsupported(const struct graph *graph, struct buffer *out)
{
    for (int i = 0; i < graph->node_count; i++) {
        const struct node *node = &graph->nodes[i];
        if (node->type != NODE_UNSUPPORTED)
            continue;
        const char *parts[] = {"  ", node->name, " (", node->source_type, "): ", node->reason};
        for (size_t j = 0; j < COUNT_OF(parts); j++)
            text_append_printable(out, parts[j]);
        buffer_printf(out, "\n");
    }
    append_advice(graph, out);
    buffer_printf(out, "\n");
}

bool graph_check_supported(const struct graph *graph, struct error *err)
{
    int count = graph_count_unsupported(graph);
    if (count == 0)
        return true;
    struct buffer advice = {0};
    struct buffer names = {0};
    append_advice(graph, &advice);
    size_t room = sizeof err->message - 200; /* for the words around, and for a caller's prefix */
    int named = 0;
    for (int i = 0; i < graph->node_count; i++) {
        const struct node *node = &graph->nodes[i];
        if (node->type != NODE_UNSUPPORTED)
            continue;
        if (named && names.size + advice.size + strlen(node->name) > room)
            break;
        buffer_printf(&names, "%s%s (%s)", named++ ? ", " : "", node->name, node->source_type);
    }
    if (count == 1)
        for (int i = 0; i < graph->node_count; i++)
            if (graph->nodes[i].type == NODE_UNSUPPORTED)
                buffer_printf(&names, ": %s", graph->nodes[i].reason);
    if (named < count)
        buffer_printf(&names, " and %d more", count - named);
    if (buffer_check(&advice, err) && buffer_check(&names, err))
        error_set(err, ERR_UNSUPPORTED, "TIDL cannot run %d layer%s: %s; %s", count, plural(count),
                  buffer_text(&names), buffer_text(&advice));
    buffer_free(&advice);
    buffer_free(&names);
    return false;
}
