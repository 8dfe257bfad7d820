/* Reports on the layers that can run nowhere, with advice on where to cut. */
#include "client/import/graph/graph.h"

#include <string.h>

#include "base/text.h"
#include "base/wording.h"

enum { NAMES_IN_A_GROUP = 3, MAX_GROUPS = 32 };

int graph_count_unsupported(const struct graph *graph)
{
    int count = 0;
    for (int i = 0; i < graph->node_count; i++)
        count += graph->nodes[i].type == NODE_UNSUPPORTED;
    return count;
}

bool *graph_find_lost(const struct graph *graph, bool tail_is_chosen, struct pool *pool,
                      struct error *err)
{
    bool *lost = POOL_NEW(pool, bool, (uint64_t)graph->tensor_count, err);
    for (int i = 0; lost && i < graph->node_count; i++) {
        const struct node *node = &graph->nodes[i];
        if ((node->type == NODE_UNSUPPORTED && (tail_is_chosen || !node->host)) ||
            tensors_any_marked(lost, node->inputs, node->input_count))
            tensors_mark(lost, node->outputs, node->output_count);
    }
    return lost;
}

int graph_advise_cut(const struct graph *graph, struct pool *pool, int **tensors, struct error *err)
{
    uint64_t size = (uint64_t)graph->tensor_count;
    bool *lost = graph_find_lost(graph, true, pool, err);
    bool *wanted = lost ? POOL_NEW(pool, bool, size, err) : NULL;
    if (!wanted || !(*tensors = POOL_NEW(pool, int, size, err)))
        return -1;
    tensors_mark(wanted, graph->outputs, graph->output_count);
    for (const struct node *node = graph->nodes; node < graph->nodes + graph->node_count; node++)
        if (lost[node->outputs[0]])
            tensors_mark(wanted, node->inputs, node->input_count);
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

/* Says nothing where a lost layer's work is unknown, since that may be most of it. */
static void append_share_kept(const struct graph *graph, const bool *lost, struct buffer *out)
{
    double kept = 0, all = 0;
    for (const struct node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
        bool multiplies = node->type >= NODE_CONVOLUTION && node->type <= NODE_INNER_PRODUCT;
        if (multiplies && node->weights.count == 0)
            return;
        all += (double)node_macs(graph, node);
        kept += lost[node->outputs[0]] ? 0 : (double)node_macs(graph, node);
    }
    if (all > 0)
        buffer_printf(out, ", which is %d%% of the work", (int)(100 * kept / all));
}

static bool has_attention(const struct graph *graph)
{
    for (const struct node *node = graph->nodes; node < graph->nodes + graph->node_count; node++)
        if (node->type == NODE_UNSUPPORTED && node->host && node->input_count == 2 &&
            node->host->operation.op == TAIL_MATMUL)
            return true;
    return false;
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
    const bool *lost = graph_find_lost(graph, true, &pool, &err);
    if (has_attention(graph))
        buffer_printf(out, "this is attention, so choose a model without it, such as YOLOv8 in "
                           "place of YOLOv10 or YOLO11; or ");
    if (count > 0 && lost) {
        buffer_printf(out, "to import the rest");
        append_share_kept(graph, lost, out);
        buffer_printf(out, ", add --outputs ");
        append_quoted(out, buffer_text(&names));
    } else {
        buffer_printf(out, "nothing before them can be imported, so change the model");
    }
    out->failed |= count < 0 || names.failed;
    buffer_free(&names);
    pool_free(&pool);
}

/* Layers of one type that are refused for one reason, whatever their shapes. */
struct group {
    const struct node *nodes[NAMES_IN_A_GROUP];
    int count;
};

static int find_groups(const struct graph *graph, struct group groups[MAX_GROUPS])
{
    int count = 0;
    for (const struct node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
        if (node->type != NODE_UNSUPPORTED)
            continue;
        struct group *group = groups;
        while (group < groups + count &&
               (strcmp(group->nodes[0]->source_type, node->source_type) != 0 ||
                group->nodes[0]->reason_key != node->reason_key))
            group++;
        if (group == groups + MAX_GROUPS)
            continue;
        if (group == groups + count)
            groups[count++] = (struct group){0};
        if (group->count++ < NAMES_IN_A_GROUP)
            group->nodes[group->count - 1] = node;
    }
    return count;
}

static void append_group(const struct group *group, int names, struct buffer *out)
{
    for (int i = 0; i < MIN(group->count, names); i++) {
        buffer_printf(out, "%s", i ? ", " : "");
        text_append_printable(out, group->nodes[i]->name);
    }
    if (group->count > names)
        buffer_printf(out, " and %d more", group->count - names);
    const char *parts[] = {" (", group->nodes[0]->source_type, "): ", group->nodes[0]->reason};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        text_append_printable(out, parts[i]);
}

void graph_describe_unsupported(const struct graph *graph, struct buffer *out)
{
    struct group groups[MAX_GROUPS];
    int left = graph_count_unsupported(graph);
    for (int i = 0, count = find_groups(graph, groups); i < count; left -= groups[i++].count) {
        buffer_printf(out, "  ");
        append_group(&groups[i], NAMES_IN_A_GROUP, out);
        buffer_printf(out, "\n");
    }
    if (left)
        buffer_printf(out, "  and %d more\n", left);
    append_advice(graph, out);
    buffer_printf(out, "\n");
}

bool graph_check_supported(const struct graph *graph, struct error *err)
{
    int count = graph_count_unsupported(graph), left = count;
    if (count == 0)
        return true;
    struct buffer advice = {0}, causes = {0};
    struct group groups[MAX_GROUPS];
    append_advice(graph, &advice);
    size_t room = sizeof err->message - 400; /* for one more group, and for a caller's prefix */
    for (int i = 0, kinds = find_groups(graph, groups);
         i < kinds && (i == 0 || causes.size + advice.size < room); i++) {
        append_group(&groups[i], 1, &causes);
        buffer_printf(&causes, "; ");
        left -= groups[i].count;
    }
    if (left)
        buffer_printf(&causes, "and %d more; ", left);
    if (buffer_check(&advice, err) && buffer_check(&causes, err))
        error_set(err, ERR_UNSUPPORTED, "%d layer%s cannot be run: %s%s", count, plural(count),
                  buffer_text(&causes), buffer_text(&advice));
    buffer_free(&advice);
    buffer_free(&causes);
    return false;
}
