/*
 * A handful of pictures cannot show a loss of a few points, so the limits on classes are on the
 * scores' error, which follows that loss closely. tests/bench/classifier_accuracy.py tries them on
 * healthy and spoilt imports. Boxes and pixels are many, and are counted.
 */
#include "client/import/verdict.h"

#include <math.h>
#include <stdio.h>

#define MOST_ERROR 0.47
#define MOST_VALUE_ERROR 0.25 /* where the values themselves are the answer */
#define MOST_CHANNEL_ERROR 0.75
#define MOST_SLOPE_ERROR 0.2
#define MOST_CONFIDENCE_CHANGE 0.12
/* A model is less sure of made-up pictures, so the same noise counts for more. */
#define VIEW_LENIENCY 1.6

/* Of each kind of answer, the share that may differ, and a number more that may by chance. */
static const struct {
    double share, chance;
} most_different[PREDICTION_KIND_COUNT] = {
    [PREDICTION_CLASSES] = {0.15, 3},
    [PREDICTION_BOXES] = {0.1, 3},
    [PREDICTION_MASK] = {0.06, 0},
    [PREDICTION_POINTS] = {0.1, 2},
};

struct judge {
    struct verdict *verdict;
    const struct closeness *closeness;
    double leniency; /* multiplies the limits */
};

static void PRINTF_LIKE(4, 5)
    weigh(const struct judge *judge, double measure, double limit, const char *format, ...)
{
    struct verdict *verdict = judge->verdict;
    double severity = isnan(measure) ? INFINITY : measure / (limit * judge->leniency);
    if (severity <= verdict->severity)
        return;
    verdict->severity = severity;
    verdict->by_views = judge->closeness == &verdict->views;
    va_list args;
    va_start(args, format);
    vsnprintf(verdict->reason, sizeof verdict->reason, format, args);
    va_end(args);
}

static void weigh_answers(const struct judge *judge, const struct answer_closeness *answer)
{
    struct agreement agreement = answer->agreement;
    if (agreement.answers == 0 || (answer->kind == PREDICTION_CLASSES && !answer->are_classes))
        return;
    double limit = most_different[answer->kind].share * (double)agreement.answers +
                   most_different[answer->kind].chance;
    weigh(judge, (double)(agreement.answers - agreement.same), limit,
          "only %llu of %llu %s of %.80s agree with the float model's",
          (unsigned long long)agreement.same, (unsigned long long)agreement.answers,
          answer->kind == PREDICTION_CLASSES ? "top classes" : agreement_unit(answer->kind),
          answer->name);
    if (answer->are_classes)
        weigh(judge, fabs(answer->confidence - answer->float_confidence),
              MOST_CONFIDENCE_CHANGE + 0.2 / (double)judge->closeness->frames,
              "the best class of %.80s has a mean probability of %.2f, and in float %.2f",
              answer->name, answer->confidence, answer->float_confidence);
}

static void weigh_all(const struct judge *judge, const struct net *net, const struct meta *meta)
{
    const struct closeness *closeness = judge->closeness;
    bool has_answers = false;
    for (int i = 0; i < closeness->answer_count; i++) {
        enum prediction_kind kind = closeness->answers[i].kind;
        has_answers |= kind != PREDICTION_VALUES && kind != PREDICTION_POINTS;
        weigh_answers(judge, &closeness->answers[i]);
    }
    for (int i = 0; i < closeness->output_count; i++) {
        const struct output_closeness *output = &closeness->outputs[i];
        const char *name = meta_tensor_name(meta, net, net->outputs[i]);
        weigh(judge, output->error, has_answers ? MOST_ERROR : MOST_VALUE_ERROR,
              "the error in %.80s is %.0f%% of its signal", name, 100 * output->error);
        weigh(judge, output->worst_channel_error, MOST_CHANNEL_ERROR,
              "the error in a channel of %.80s is %.0f%% of its signal", name,
              100 * output->worst_channel_error);
        weigh(judge, fabs(output->slope - 1), MOST_SLOPE_ERROR,
              "%.80s moves %.2f times as far as the float model's", name, output->slope);
    }
}

void verdict_reach(struct verdict *verdict, const struct net *net, const struct meta *meta)
{
    verdict->severity = 0;
    weigh_all(&(struct judge){verdict, &verdict->pictures, 1}, net, meta);
    weigh_all(&(struct judge){verdict, &verdict->views, VIEW_LENIENCY}, net, meta);
}
