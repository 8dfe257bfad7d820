/*
 * Detectors that choose their boxes in the graph, with NonMaxSuppression, TopK or a mask. How many
 * they keep depends on the picture, which no layer allows. So the model ends at the candidates'
 * scores and corners, and the post-processor chooses among those as for any other detector.
 */
#include "client/import/onnx/onnx.h"

#include <string.h>

enum { BOX = 4, FEWEST_CANDIDATES = 16 };

struct candidate_search {
    struct builder *b;
    const Onnx__Graph *graph;
    struct name_table producers;
    const bool *lost; /* tensors that cannot be computed */
};

static bool is_one_of(const Onnx__Node *node, const char *types)
{
    return node && node->op_type && node->n_input > 0 && onnx_is_listed(types, node->op_type);
}

#define PICKS "Gather GatherND GatherElements "
#define SUPPRESSIONS "NonMaxSuppression EfficientNMS_TRT BatchedNMS_TRT BatchedNMSDynamic_TRT"

static bool is_lost(const struct candidate_search *s, const char *name)
{
    const struct value *value = names_get(&s->b->values, name);
    return value && !value->numbers && s->lost[value->tensor];
}

/* NULL unless it depends on the picture and can be computed. */
static const struct value *computed(const struct candidate_search *s, const char *name)
{
    const struct value *value = names_get(&s->b->values, name);
    return value && !value->numbers && !s->lost[value->tensor] ? value : NULL;
}

/* Adds what the named values are made of. The indexes that a suppression gives count as none. */
static bool add_ancestors(const struct candidate_search *s, struct name_table *names)
{
    for (size_t n = s->graph->n_node; n-- > 0;) {
        const Onnx__Node *node = s->graph->node[n];
        bool needed = false;
        for (size_t i = 0; i < node->n_output; i++)
            needed |= names_get(names, node->output[i]) != NULL;
        for (size_t i = 0;
             needed && !is_one_of(node, "NonMaxSuppression Shape") && i < node->n_input; i++)
            if (!names_put(&s->b->scratch, names, node->input[i], node, s->b->err))
                return false;
    }
    return true;
}

static int64_t rows_of_boxes(const struct value *x)
{
    bool fits = x && x->dims.rank > 1 && x->dims.at[x->dims.rank - 1] == BOX &&
                dims_count(x->dims) >= BOX * FEWEST_CANDIDATES;
    return fits ? dims_count(x->dims) / BOX : 0;
}

/* The first table of boxes that rows are picked from on the way to the outputs; or NULL. */
static const char *find_boxes(const struct candidate_search *s, const struct name_table *needed)
{
    const char *found = NULL;
    for (size_t n = 0; n < s->graph->n_node; n++) {
        const Onnx__Node *node = s->graph->node[n];
        if (!is_lost(s, node->output[0]))
            continue;
        if (is_one_of(node, "Conv Gemm QLinearConv")) /* a second stage, which would be dropped */
            return NULL;
        if (!found && is_one_of(node, PICKS SUPPRESSIONS) &&
            rows_of_boxes(computed(s, node->input[0])) && names_get(needed, node->input[0]))
            found = node->input[0];
    }
    /* PaddleDetection divides by a second input to get the picture's pixels, as our results do. */
    const Onnx__Node *last = found ? names_get(&s->producers, found) : NULL;
    const struct value *factor =
        is_one_of(last, "Div") && last->n_input == 2 ? computed(s, last->input[1]) : NULL;
    return factor && dims_count(factor->dims) <= BOX && rows_of_boxes(computed(s, last->input[0]))
               ? last->input[0]
               : found;
}

/* From one number for each candidate, back to the scores of all its classes. */
static const char *scores_behind(const struct candidate_search *s, const char *name, int64_t rows)
{
    for (size_t steps = 0; steps < s->graph->n_node; steps++) {
        const Onnx__Node *node = names_get(&s->producers, name);
        if (dims_count(computed(s, name)->dims) != rows ||
            !is_one_of(node,
                       "Greater GreaterOrEqual ReduceMax Gather Cast Identity Reshape Squeeze "
                       "Unsqueeze Flatten Transpose") ||
            !computed(s, node->input[0]))
            break;
        name = node->input[0];
    }
    return name;
}

/* The scores that every choice of candidates goes by, or NULL. */
static const char *find_scores(const struct candidate_search *s, int64_t rows)
{
    const char *found = NULL;
    for (size_t n = 0; n < s->graph->n_node; n++) {
        const Onnx__Node *node = s->graph->node[n];
        size_t input = is_one_of(node, SUPPRESSIONS);
        if (!is_one_of(node, "NonZero TopK " SUPPRESSIONS) || input >= node->n_input ||
            !computed(s, node->input[input]))
            continue;
        const char *name = scores_behind(s, node->input[input], rows);
        if (found && strcmp(found, name) != 0)
            return NULL;
        found = name;
    }
    return found;
}

/* As 1 x candidates x classes. False if no axis has the candidates. */
static bool walk_scores(struct dims dims, int64_t rows, struct walk *walk)
{
    int64_t classes = dims_count(dims) / rows;
    bool classes_first = dims.rank > 0 && dims.at[dims.rank - 1] == rows;
    *walk = (struct walk){
        {3, {1, rows, classes}}, 0, {0, classes_first ? 1 : classes, classes_first ? rows : 1}};
    return dims_count(dims) % rows == 0 &&
           (classes_first || (dims.rank > 1 && dims.at[dims.rank - 2] == rows));
}

/* Anchors, with which boxes are decoded after they are chosen; or classes beside a lone score. */
static bool is_further_table(const struct value *x, int64_t rows, int64_t classes)
{
    int64_t columns = dims_count(x->dims) % rows ? 0 : dims_count(x->dims) / rows;
    return x->numbers ? !number_is_integer(x->type) && columns >= 2 && columns <= BOX
                      : classes == 1 && columns > 0 && columns != BOX;
}

/* Sets `*more` if the result takes something of the candidates that scores and boxes lack. */
static bool find_further_tables(const struct candidate_search *s, const struct name_table *needed,
                                const char *scores, struct dims table, bool *more)
{
    struct name_table of_scores = {0};
    bool ok = names_put(&s->b->scratch, &of_scores, scores, s, s->b->err);
    for (size_t n = 0; ok && n < s->graph->n_node; n++) {
        const Onnx__Node *node = s->graph->node[n];
        for (size_t i = 0; ok && i < node->n_input; i++)
            if (names_get(&of_scores, node->input[i]) && !is_one_of(node, "Shape"))
                ok = names_put(&s->b->scratch, &of_scores, node->output[0], s, s->b->err);
        if (!is_one_of(node, PICKS) || !is_lost(s, node->output[0]) ||
            !names_get(needed, node->output[0]) || is_lost(s, node->input[0]) ||
            names_get(&of_scores, node->input[0]))
            continue;
        const struct value *picked = names_get(&s->b->values, node->input[0]);
        *more |= picked && is_further_table(picked, table.at[1], table.at[2]);
    }
    return ok;
}

/* Passes the suppression's overlap on, and returns whether its boxes are centres and sizes. */
static bool read_suppression(const struct candidate_search *s, const char *boxes)
{
    for (size_t n = 0; n < s->graph->n_node; n++) {
        struct onnx_node node = {s->b, .proto = s->graph->node[n]};
        if (!is_one_of(node.proto, SUPPRESSIONS))
            continue;
        const struct value *given =
            node.proto->n_input > 3 ? names_get(&s->b->values, node.proto->input[3]) : NULL;
        float overlap = given && given->numbers && dims_count(given->dims) == 1
                            ? given->numbers[0]
                            : onnx_real(&node, "iou_threshold", 0);
        s->b->description->decode.overlap = overlap > 0 && overlap <= 1 ? overlap : 0;
        return strcmp(node.proto->input[0], boxes) == 0 &&
               (onnx_int(&node, "center_point_box", 0) || onnx_int(&node, "box_coding", 0));
    }
    return false;
}

static const struct value *corners_of_centres(struct builder *b, const struct value *boxes)
{
    static const float weights[] = {1, 0, 1, 0, 0, 1, 0, 1, -0.5F, 0, 0.5F, 0, 0, -0.5F, 0, 0.5F};
    float *numbers;
    const struct value *matrix = emit_constant(b, (struct dims){2, {BOX, BOX}}, &numbers);
    if (matrix)
        memcpy(numbers, weights, sizeof weights);
    return emit_matmul(b, boxes, matrix);
}

static bool add_outputs(const struct candidate_search *s, const char *boxes, const char *scores,
                        const struct walk *walk)
{
    struct builder *b = s->b;
    b->type = "Output";
    b->layer = b->output = "scores";
    const struct value *made = emit_walk(b, computed(s, scores), walk);
    if (!made || !builder_add_output(b, made))
        return false;
    b->layer = b->output = "boxes";
    made = emit_reshape(b, computed(s, boxes), (struct dims){3, {1, -1, BOX}});
    if (read_suppression(s, boxes))
        made = corners_of_centres(b, made);
    return made && builder_add_output(b, made) &&
           builder_warn(b,
                        "the model chooses its boxes itself, which tidld does after the network; "
                        "so its outputs here are the 'scores' and 'boxes' of all %lld candidates",
                        (long long)walk->dims.at[1]);
}

bool onnx_end_at_candidates(struct builder *b, const Onnx__Graph *graph, bool *ended)
{
    struct candidate_search s = {b, graph,
                                 .lost = graph_find_lost(b->graph, false, &b->scratch, b->err)};
    struct name_table needed = {0}, before_boxes = {0};
    bool ok = s.lost, any_lost = false;
    for (size_t i = 0; ok && i < graph->n_output; i++) {
        const char *name = graph->output[i]->name ? graph->output[i]->name : "";
        any_lost |= is_lost(&s, name);
        ok = names_put(&b->scratch, &needed, name, graph, b->err);
    }
    for (size_t n = 0; ok && any_lost && n < graph->n_node; n++)
        ok =
            names_put(&b->scratch, &s.producers, graph->node[n]->output[0], graph->node[n], b->err);
    if (!ok || !any_lost || !add_ancestors(&s, &needed))
        return ok && !any_lost;
    const char *boxes = find_boxes(&s, &needed);
    int64_t rows = boxes ? rows_of_boxes(computed(&s, boxes)) : 0;
    const char *scores = rows ? find_scores(&s, rows) : NULL;
    struct walk walk;
    if (!scores || !walk_scores(computed(&s, scores)->dims, rows, &walk))
        return true;
    bool needs_more = false;
    if (!names_put(&b->scratch, &before_boxes, boxes, graph, b->err) ||
        !add_ancestors(&s, &before_boxes) ||
        !find_further_tables(&s, &needed, scores, walk.dims, &needs_more))
        return false;
    /* A table that holds the boxes too is not one of scores. */
    *ended = !names_get(&before_boxes, scores) && !needs_more;
    return !*ended || add_outputs(&s, boxes, scores, &walk);
}
