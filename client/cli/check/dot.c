/* `tidlctl check --dot`: a box for each layer, inside a box for each group. */
#include "base/text.h"
#include "client/cli/check/check.h"
#include "client/cli/output/terminal.h"

/* Within a quoted label, where Graphviz reads backslashes and HTML entities. */
static void append_label_text(struct buffer *out, const char *text)
{
    struct buffer printable = {0};
    text_append_printable(&printable, text);
    for (const char *at = buffer_text(&printable); *at; at++) {
        if (*at == '&')
            buffer_printf(out, "&amp;");
        else
            buffer_printf(out, "%s%c", *at == '"' || *at == '\\' ? "\\" : "", *at);
    }
    out->failed |= printable.failed;
    buffer_free(&printable);
}

static void draw_data_layer(const struct check_report *report, int index, struct buffer *out)
{
    buffer_printf(out, "  l%d [shape=oval, label=\"%s", index,
                  report->net->layers[index].output_count ? "input" : "output");
    if (report->names[index]) {
        buffer_printf(out, "\\n");
        append_label_text(out, report->names[index]);
    }
    buffer_printf(out, "\"];\n");
}

static void draw_layer(const struct check_report *report, int index, struct buffer *out)
{
    static const char *const fills[] = {"white", "#ffe08a", "#ff9c94"};
    const struct layer *layer = &report->net->layers[index];
    const struct finding *worst = findings_worst_of_layer(&report->placement->findings, index);
    buffer_printf(out, "    l%d [fillcolor=\"%s\", label=\"%d ", index,
                  fills[worst ? worst->severity : SEVERITY_NOTE], index);
    if (report->names[index]) {
        append_label_text(out, report->names[index]);
        buffer_printf(out, "\\n");
    }
    buffer_printf(out, "%s", layer_type_name(layer->type));
    if (layer->window.kw)
        buffer_printf(out, " %dx%d", (int)layer->window.kh, (int)layer->window.kw);
    if (layer->window.kw && layer->window.sw > 1)
        buffer_printf(out, "/%d", (int)layer->window.sw);
    if (layer->type == LAYER_CONVOLUTION && layer->pooling != POOLING_NONE)
        buffer_printf(out, " + pooling");
    buffer_printf(out, "\\n%s", check_time(report->placement->layer_estimated_ns[index]).text);
    if (worst && worst->severity > SEVERITY_NOTE)
        buffer_printf(out, "\\n%s: %s", findings_severity_name(worst->severity), worst->rule);
    buffer_printf(out, "\"];\n");
}

static void draw_group(const struct check_report *report, int index, struct buffer *out)
{
    static const char *const fills[CORE_KIND_COUNT] = {"#dcebfa", "#dff2dc", "#ece2f6"};
    const struct placed_group *group = &report->placement->groups[index];
    buffer_printf(out,
                  "  subgraph cluster_%d {\n"
                  "    label=\"group %d on %s, %s\"; labeljust=l;\n"
                  "    style=\"filled,rounded\"; color=gray70; fillcolor=\"%s\";\n",
                  index + 1, index + 1, core_kind_name(group->kind),
                  check_time(group->estimated_ns).text, fills[group->kind]);
    FOR_EACH_LAYER (layer, &group->layers)
        draw_layer(report, layer, out);
    buffer_printf(out, "  }\n");
}

/* Edges between two groups are bold. */
static void draw_edges_into(const struct check_report *report, int index, struct buffer *out)
{
    const struct layer *layer = &report->net->layers[index];
    const int *group_of = report->placement->group_of;
    for (int i = 0; i < layer->input_count; i++) {
        const struct tensor *tensor = layer_input(report->net, layer, i);
        bool crosses = group_of[tensor->producer] != group_of[index];
        buffer_printf(out, "  l%d -> l%d [label=\" " SHAPE_FORMAT "\"%s];\n", tensor->producer,
                      index, SHAPE_ARGS(tensor->shape), crosses ? ", penwidth=2" : "");
    }
}

void check_format_dot(const struct check_report *report, struct buffer *out)
{
    buffer_printf(out, "digraph network {\n"
                       "  graph [fontname=Helvetica, fontsize=12, ranksep=0.25, newrank=true,\n"
                       "         labelloc=t, label=\"Times are estimates for a board\"];\n"
                       "  node [fontname=Helvetica, fontsize=10, shape=box, fillcolor=white,\n"
                       "        style=\"filled,rounded\"];\n"
                       "  edge [fontname=Helvetica, fontsize=9, color=gray35, arrowsize=0.7];\n");
    for (int group = 0; group < report->placement->group_count; group++)
        draw_group(report, group, out);
    for (int layer = 0; layer < report->net->layer_count; layer++) {
        if (report->net->layers[layer].type == LAYER_DATA)
            draw_data_layer(report, layer, out);
        draw_edges_into(report, layer, out);
    }
    buffer_printf(out, "}\n");
}
