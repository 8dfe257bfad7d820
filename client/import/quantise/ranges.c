/*
 * How far each channel will reach on pictures that calibration has not seen.
 *
 * Its own extremes are a poor guide. A channel that answers to one class is quiet until that class
 * appears; amplified to fill its 8 bits, it would clip just when it matters. So a channel's range
 * is the wider of its extremes with a margin and some number of its standard deviations. Both
 * numbers are chosen for each tensor by leaving one picture out: the range that the other pictures
 * give is charged for what it clips of that one, and for its rounding noise.
 */
#include "client/import/quantise/ranges.h"

#include <math.h>

#include "client/import/quantise/bounds.h"
#include "client/import/quantise/centres.h"
#include "client/import/quantise/hints.h"
#include "client/import/quantise/tables.h"

/* Deviations take a channel only this far past the largest value of its whole tensor. */
#define TENSOR_MARGIN 1.25

#define RESULT_DEVIATIONS 24
/* How far a clear class stands out among many, if one picture is all that is known. */
#define CLEAR_SCORE_DEVIATIONS 28

/* Objects are a few cells of a map, and it is just their values that go furthest. */
#define CLIPPING_PENALTY_FOR_OBJECTS 10
#define CLIPPING_PENALTY 1.5
#define CUT_PENALTY_FOR_OBJECTS 5
#define CUT_PENALTY 2
/* The share of the frames that must have shown what a cut costs. */
#define LEAST_CUT_SHARE 0.3

/* A peak that no picture has shown, and its chance after one picture. More make it less likely. */
#define UNSEEN_PEAK ((struct rule){2, 36})
#define UNSEEN_CHANCE 0.001

static const double margins[] = {1, 1.1, 1.2, 1.35, 1.5, 1.75, 2, 2.5};
static const double deviation_counts[] = {0,  3,  4,  5,  6,  8,  10,  13,
                                          16, 20, 26, 34, 45, 64, 128, 1e9};

struct rule {
    double margin, deviations;
};

/* A channel before its activation. Lows are negated, so that both sides are treated alike. */
struct estimate {
    const struct channel_stats *stats;
    double mean, deviation;
    struct interval useful; /* beyond this, nothing after it changes */
    double slope;           /* of the activation below zero */
};

struct estimator {
    struct profile *profile;
    const struct node *node;
    struct estimate *estimates;
    int count;
    double area;
    bool is_unsigned, chooses_centres;
    const struct node *table; /* that alone reads the tensor, or NULL */
    bool reads_input;
    double caps[SIDE_COUNT];
};

static struct interval useful_to_table(const struct node *table, int c,
                                       const struct estimate *estimate)
{
    struct interval seen = {-estimate->stats->extremes[SIDE_LOW][0],
                            estimate->stats->extremes[SIDE_HIGH][0]};
    double beyond = fmax(seen.high - seen.low, 6 * estimate->deviation) / 2;
    return table_useful_input(table, c, seen,
                              (struct interval){seen.low - beyond, seen.high + beyond});
}

static struct estimate start_estimate(const struct estimator *e, int c)
{
    const struct channel_stats *stats = &output_channels(e->profile, e->node)[c];
    double limit = graph_tensor_limit(&e->profile->graph->tensors[e->node->outputs[0]]);
    struct estimate estimate = {stats, .useful = {-limit, limit}, .slope = 1};
    double pictures = (double)e->profile->pictures, values = (double)e->profile->frames * e->area;
    struct sums sums = stats->before;
    if (pictures > 2) { /* or the picture that is left out would vouch for itself */
        sums.values -= stats->highest.values;
        sums.squares -= stats->highest.squares;
        values *= 1 - 1 / pictures;
    }
    estimate.mean = sums.values / values;
    estimate.deviation =
        fmax(sqrt(sums_variance(sums, values)),
             bounds_deviation(e->profile, e->node, (size_t)c) * 0.5 / sqrt(e->profile->evidence));
    if (e->node->activation == ACT_PRELU)
        estimate.slope = e->node->slopes.data[c];
    else if (e->node->activation != ACT_NONE)
        estimate.useful = (struct interval){0, e->node->activation == ACT_RELU6 ? 6 : INFINITY};
    else if (e->table)
        estimate.useful = useful_to_table(e->table, c, &estimate);
    struct interval possible =
        e->node->type == NODE_TABLE
            ? table_image(e->node, c, input_channels(e->profile, e->node)[c].expected)
            : bounds_possible(e->profile, e->node, (size_t)c);
    estimate.useful =
        (struct interval){CLAMP(possible.low, estimate.useful.low, estimate.useful.high),
                          CLAMP(possible.high, estimate.useful.low, estimate.useful.high)};
    return estimate;
}

static double activated(const struct estimate *estimate, double value)
{
    value = CLAMP(value, estimate->useful.low, estimate->useful.high);
    return value < 0 ? value * estimate->slope : value;
}

static struct interval after_activation(const struct estimate *estimate, const double *ends)
{
    double high = activated(estimate, ends[SIDE_HIGH]), low = activated(estimate, -ends[SIDE_LOW]);
    bool folds = estimate->slope < 0 && ends[SIDE_HIGH] > 0 && ends[SIDE_LOW] > 0;
    return (struct interval){folds ? 0 : MIN(low, high), MAX(low, high)};
}

/* With `rank` 1, the picture that went furthest is left out. */
static struct interval expect(const struct estimator *e, const struct estimate *estimate,
                              struct rule rule, int rank)
{
    double ends[SIDE_COUNT];
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        double mean = side == SIDE_HIGH ? estimate->mean : -estimate->mean;
        double extreme = estimate->stats->extremes[side][rank];
        double by_deviation = MIN(mean + rule.deviations * estimate->deviation, e->caps[side]);
        double by_extreme = extreme + (rule.margin - 1) * fabs(extreme - mean);
        ends[side] = MAX(by_extreme, by_deviation);
    }
    return after_activation(estimate, ends);
}

static struct interval held_by(const struct estimator *e, const struct channel_stats *channel,
                               struct interval expected)
{
    double reach = MAX(channel->centre - expected.low, expected.high - channel->centre);
    return e->chooses_centres ? expected
                              : (struct interval){channel->centre - (e->is_unsigned ? 0 : reach),
                                                  channel->centre + reach};
}

static double rounding_error(const struct channel_stats *channel, struct interval held)
{
    double step = (held.high - held.low) / UINT8_MAX;
    return channel->sensitivity * channel->active * step * step / 12;
}

static double squared_excess(struct interval values, struct interval held)
{
    return pow(MAX(values.high - held.high, 0), 2) + pow(MAX(held.low - values.low, 0), 2);
}

static double error_of(const struct estimator *e, struct rule rule)
{
    double rounding = 0, clipping = 0, pictures = (double)e->profile->pictures;
    double unseen_chance = UNSEEN_CHANCE / pow(e->profile->evidence, 2.5);
    double penalty =
        e->profile->task == TASK_OBJECTS ? CLIPPING_PENALTY_FOR_OBJECTS : CLIPPING_PENALTY;
    for (const struct estimate *each = e->estimates; each < e->estimates + e->count; each++) {
        struct interval held = held_by(e, each->stats, expect(e, each, rule, pictures > 1));
        struct interval seen = expect(e, each, (struct rule){1, 0}, 0);
        struct interval unseen = expect(e, each, UNSEEN_PEAK, 0);
        rounding += rounding_error(each->stats, held);
        clipping += each->stats->sensitivity * (penalty / pictures * squared_excess(seen, held) +
                                                unseen_chance * squared_excess(unseen, held));
    }
    return rounding * e->area + clipping;
}

/* Few pictures, or few channels, can agree by chance, so the rule has lower limits. */
static struct rule choose_rule(const struct estimator *e)
{
    double uncertainty = 1 / sqrt(e->profile->evidence);
    struct rule least = {1 + 0.2 * uncertainty, 3 + 8 * uncertainty}, best = least;
    double least_error = INFINITY;
    for (size_t i = 0; i < COUNT_OF(margins); i++)
        for (size_t j = 0; j < COUNT_OF(deviation_counts); j++) {
            struct rule rule = {MAX(margins[i], least.margin),
                                MAX(deviation_counts[j], least.deviations)};
            double error = error_of(e, rule);
            if (error < least_error) {
                least_error = error;
                best = rule;
            }
        }
    return best;
}

static void set_expected(struct channel_stats *channel, struct interval expected)
{
    channel->expected = expected;
    double reach = MAX(expected.high - channel->centre, channel->centre - expected.low);
    /* A constant still needs a step, and one that the floats of its centre can resolve. */
    channel->reach = (float)MAX(reach, fabsf(channel->centre) / 64 + 1e-30);
    /* Correcting the biases takes away most of what the mean would add. */
    channel->spread = MAX(channel->variance + channel->mean * channel->mean * 0.25,
                          channel->reach * channel->reach / 1000);
}

static void consider_hint(struct estimator *e)
{
    const struct graph_tensor *tensor = &e->profile->graph->tensors[e->node->outputs[0]];
    struct interval seen = NO_INTERVAL, repeated = NO_INTERVAL;
    for (const struct estimate *each = e->estimates; each < e->estimates + e->count; each++) {
        seen = interval_union(seen, expect(e, each, (struct rule){1, 0}, 0));
        repeated = interval_union(repeated,
                                  expect(e, each, (struct rule){1, 0}, e->profile->pictures > 1));
    }
    if (!hints_consider(e->profile, tensor, seen, repeated))
        return;
    e->caps[SIDE_HIGH] = tensor->high;
    e->caps[SIDE_LOW] = -tensor->low;
}

static struct interval within(struct interval interval, struct interval limits)
{
    return (struct interval){fmax(interval.low, limits.low), fmin(interval.high, limits.high)};
}

/* Where a side may end, and what that costs. The first of them cuts nothing that was seen. */
struct end {
    double level, error;
};

static struct end end_at_cut(const struct estimator *e, const struct channel_stats *channel,
                             enum side side, int cut)
{
    /* Where most frames come near the extreme, others will not go far beyond it. */
    if (channel->cuts[side][MAX(cut, 1)].share < LEAST_CUT_SHARE)
        return (struct end){side == SIDE_HIGH ? INFINITY : -INFINITY};
    double penalty = e->profile->task == TASK_OBJECTS ? CUT_PENALTY_FOR_OBJECTS : CUT_PENALTY;
    return (struct end){profile_cut_level(channel, side, cut ? cut : -0.5),
                        penalty * channel->cuts[side][cut].error};
}

/* In some channels faint values matter more than the strongest do, as with edges near the input. */
static struct interval cut_short(const struct estimator *e, const struct channel_stats *channel,
                                 struct interval expected)
{
    struct end lows[CUT_COUNT];
    for (int i = 0; i < CUT_COUNT; i++)
        lows[i] = end_at_cut(e, channel, SIDE_LOW, i);
    struct interval best = expected;
    double least = INFINITY;
    for (int i = 0; i < CUT_COUNT; i++) {
        struct end high = end_at_cut(e, channel, SIDE_HIGH, i);
        for (const struct end *low = lows; low < lows + CUT_COUNT; low++) {
            struct interval kept = within(expected, (struct interval){low->level, high.level});
            double error =
                rounding_error(channel, held_by(e, channel, kept)) + high.error + low->error;
            if (error < least) {
                least = error;
                best = kept;
            }
        }
    }
    return best;
}

static void settle_channel(const struct estimator *e, const struct estimate *estimate,
                           struct rule rule, struct channel_stats *channel)
{
    struct interval expected = expect(e, estimate, rule, 0);
    /* A channel that never rose above zero still needs room to. */
    if (e->node->activation == ACT_RELU || e->node->activation == ACT_RELU6)
        expected.high = fmax(expected.high, fmin(2 * estimate->deviation, e->caps[SIDE_HIGH]));
    /* Of few pictures, the clearest may be far from clear. */
    if (e->profile->tensors[e->node->outputs[0]].fixed_gain != 0) {
        double more = 1 + 1 / e->profile->evidence;
        struct interval seen = expect(e, estimate, (struct rule){rule.margin, 0}, 0);
        expected = interval_union(expected, (struct interval){seen.low * more, seen.high * more});
    }
    if (e->profile->tensors[e->node->outputs[0]].is_result && e->area == 1) {
        double deviations =
            fmin(CLEAR_SCORE_DEVIATIONS, 2 * sqrt(e->count)) / sqrt(e->profile->evidence);
        expected.high = fmax(expected.high, estimate->mean + deviations * estimate->deviation);
    }
    struct interval possible =
        after_activation(estimate, (const double[]){estimate->useful.high, -estimate->useful.low});
    /* Few pictures say less of a table's output than its input's range does. */
    if (e->node->type == NODE_TABLE) {
        double uncertainty = fmin(3 / e->profile->evidence, 1);
        expected.low += (possible.low - expected.low) * uncertainty;
        expected.high += (possible.high - expected.high) * uncertainty;
    }
    if (e->reads_input)
        channel->possible = possible;
    if (e->reads_input && e->profile->is_flat && isfinite(possible.high - possible.low))
        expected = possible;
    expected = cut_short(e, channel, within(expected, possible));
    if (e->profile->tensors[e->node->outputs[0]].is_padded)
        expected = interval_union(expected, (struct interval){0, 0});
    if (e->chooses_centres)
        channel->centre =
            (float)(e->is_unsigned ? expected.low : (expected.low + expected.high) / 2);
    set_expected(channel, expected);
}

static void estimate_tensor(struct estimator *e)
{
    const struct profiled_tensor *tensor = &e->profile->tensors[e->node->outputs[0]];
    double uncertainty = 1 / sqrt(e->profile->evidence);
    double values = (double)e->profile->frames * e->area * e->count;
    e->caps[SIDE_HIGH] = e->caps[SIDE_LOW] = 0;
    for (int c = 0; c < e->count; c++) {
        const struct estimate *estimate = &e->estimates[c];
        e->estimates[c] = start_estimate(e, c);
        for (enum side side = 0; side < SIDE_COUNT; side++) {
            /* Few values say less than their deviation does of what is possible. */
            double likely = (side == SIDE_HIGH ? 1 : -1) * estimate->mean +
                            estimate->deviation * (1 + 5 * 200 / (200 + values));
            double seen = estimate->stats->extremes[side][0] * (TENSOR_MARGIN + uncertainty);
            e->caps[side] = MAX(e->caps[side], MAX(seen, likely));
        }
    }
    consider_hint(e);
    /* Results that share a scale need one range, and the largest scores are the answer. */
    struct rule rule = tensor->fixed_gain != 0
                           ? (struct rule){1.05 + 0.8 * uncertainty, 3 + 4 * uncertainty}
                           : choose_rule(e);
    /* A class that no picture shows has low scores, until one does. */
    if (tensor->is_result && tensor->fixed_gain == 0)
        rule.deviations = fmax(rule.deviations, RESULT_DEVIATIONS);
    for (int c = 0; c < e->count; c++)
        settle_channel(e, &e->estimates[c], rule, &tensor->channels[c]);
}

static void pass_on(void *context, struct channel_stats *from, struct channel_stats *to)
{
    (void)context;
    set_expected(to, from->expected);
}

/* A tensor that is not rounded anew holds what its inputs hold, or else what was seen. */
static void follow_inputs(const struct profile *profile, const struct node *node)
{
    for (int i = 0; i < node->output_count; i++) {
        struct channel_stats *channels = profile->tensors[node->outputs[i]].channels;
        for (int c = 0; channels && c < node_output_shape(profile->graph, node, i).c; c++)
            set_expected(&channels[c], channels[c].seen);
    }
    profile_visit_links(profile, node, pass_on, NULL);
}

bool ranges_estimate(struct profile *profile, const struct lowered *lowered, struct error *err)
{
    const struct graph *graph = profile->graph;
    bounds_note_inputs(profile, lowered);
    for (const struct node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
        centres_pass_on(profile, node);
        if (!node_chooses_range(node)) {
            follow_inputs(profile, node);
            continue;
        }
        struct pool pool = {0};
        struct shape shape = node_output_shape(graph, node, 0);
        int reader = graph_sole_reader(graph, node->outputs[0]);
        struct estimator e = {profile,
                              node,
                              POOL_NEW(&pool, struct estimate, (uint64_t)shape.c, err),
                              shape.c,
                              (double)shape_area(shape),
                              profile->tensors[node->outputs[0]].is_unsigned,
                              centres_are_chosen(profile, node)};
        if (!e.estimates)
            return false;
        if (reader >= 0 && graph->nodes[reader].type == NODE_TABLE)
            e.table = &graph->nodes[reader];
        e.reads_input =
            graph->nodes[graph_producer(graph, node->inputs[0])].type == NODE_INPUT && !e.table;
        estimate_tensor(&e);
        pool_free(&pool);
    }
    return true;
}
