#include "client/import/passes/lower.h"

static bool check_finite(const struct graph *graph, struct error *err)
{
    for (int i = 0; i < graph->node_count; i++) {
        const struct node *node = &graph->nodes[i];
        if (!node_is_finite(node))
            return fail(err, ERR_INVALID_MODEL,
                        "layer %s has weights that are infinite or not a number; use a snapshot "
                        "from before the training diverged",
                        node->name);
    }
    return true;
}

/* A network needs a layer that computes, and an input cannot double as an output. */
static bool check_outputs(const struct graph *graph, struct error *err)
{
    for (int i = 0; i < graph->node_count; i++)
        if (graph->nodes[i].type != NODE_INPUT)
            return true;
    return fail(err, ERR_INVALID_MODEL,
                "no layer lies between the input and the outputs; name later ones with --outputs");
}

bool lower(struct lowered *lowered, const struct graph *source, struct error *err)
{
    struct graph *graph = &lowered->graph;
    /* Folding comes first to find inner products, and again for what the averages add. */
    return graph_check_supported(source, err) && check_finite(source, err) &&
           graph_copy(graph, source, err) && pass_normalise_inputs(graph, lowered->inputs, err) &&
           pass_fold(graph, err) && pass_whole_averages(graph, &lowered->notes, err) &&
           pass_fold(graph, err) && pass_merge_shuffles(graph, err) &&
           pass_merge_convolutions(graph, err) && pass_pad_first_tables(graph, err) &&
           pass_even_padding(graph, err) && check_finite(graph, err) && check_outputs(graph, err) &&
           lower_to_layers(lowered, err);
}
