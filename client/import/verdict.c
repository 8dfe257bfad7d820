/*
 * The aim is to refuse a package that loses 3 or 4 points of its task's score, which a handful of
 * pictures cannot show by counting. Boxes and pixels are many, and are counted. For classes the
 * loss is predicted: noise swaps the two best where their margin is smaller than itself, and a swap
 * costs more the wider that margin was, so the loss grows with the square of noise over margin.
 * tests/bench/classifier_accuracy.py --spoilt holds these limits against real losses.
 */
#include "client/import/verdict.h"

#include <math.h>
#include <stdio.h>

/* In points of top-1: the limit, and the loss if the noise were as large as the margin. */
#define MOST_LOSS 3.5
#define LOSS_FACTOR 46.0

/* The margin of a trained classifier on its own task, whatever these pictures give. */
#define LEAST_MARGIN 2.3
/* A few very clear pictures raise the mean margin by this factor. */
#define MARGIN_SKEW 1.5
/* A margin from this many frames counts half. */
#define FRAMES_FOR_TRUST 2

/* Where the values themselves are the answer. */
#define MOST_VALUE_ERROR 0.25
#define MOST_CHANNEL_ERROR 0.75
#define MOST_SLOPE_ERROR 0.2

/* Elsewhere most values do not matter, but the pictures may lack the objects that would. */
#define MOST_ERROR 0.6
/* Answers that differ with less error than this were ties. */
#define ERROR_OF_TIES 0.05

/*
 * Limits are wider for dull, alike and made-up pictures. A model's response varies less, so the
 * same noise is a larger share of the signal. They also cause a little more noise. Scores may
 * hardly vary at all, and are then judged by their noise alone.
 */
struct leniency {
    double errors, score_errors, score_noise;
};

static const struct leniency for_pictures[] = {
    [VARIETY_ORDINARY] = {1, 1, 1},
    [VARIETY_OF_ONE_KIND] = {1, INFINITY, 1},
    [VARIETY_LITTLE] = {1.6, INFINITY, 1.3},
};
static const struct leniency for_views = {1.6, 3, 1.05};

/*
 * Of each kind of answer, the share that may differ. By chance a number more may, and a share of
 * one frame's more, since its pixels or points go wrong together.
 */
static const struct {
    double share, number, of_frame;
} most_different[PREDICTION_KIND_COUNT] = {
    [PREDICTION_CLASSES] = {0.15, 3, 0},
    [PREDICTION_BOXES] = {0.1, 3, 0},
    [PREDICTION_MASK] = {0.06, 0, 0.15},
    [PREDICTION_POINTS] = {0.1, 2, 0.5},
};

struct judge {
    struct verdict *verdict;
    const struct closeness *closeness;
    const struct leniency *leniency;
    double most_severity; /* of the measure being weighed */
};

static void PRINTF_LIKE(3, 4)
    weigh(const struct judge *judge, double severity, const char *format, ...)
{
    struct verdict *verdict = judge->verdict;
    severity = isnan(severity) ? INFINITY : fmin(severity, judge->most_severity);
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
    /* The best class of a picture that shows none is a matter of chance. */
    if (agreement.answers == 0 ||
        (answer->kind == PREDICTION_CLASSES &&
         (!answer->are_classes || judge->leniency != &for_pictures[VARIETY_ORDINARY])))
        return;
    double share = most_different[answer->kind].share +
                   most_different[answer->kind].of_frame / (double)judge->closeness->frames;
    double limit = share * (double)agreement.answers + most_different[answer->kind].number;
    weigh(judge, (double)(agreement.answers - agreement.same) / (limit * judge->leniency->errors),
          "only %llu of %llu %s of %.80s agree with the float model's",
          (unsigned long long)agreement.same, (unsigned long long)agreement.answers,
          answer->kind == PREDICTION_CLASSES ? "top classes" : agreement_unit(answer->kind),
          answer->name);
}

static double usual_margin(const struct closeness *closeness, int port)
{
    double frames = (double)closeness->frames;
    return closeness->outputs[port].margin * frames / (frames + FRAMES_FOR_TRUST) / MARGIN_SKEW;
}

static void weigh_scores(const struct judge *judge, int port, const char *name)
{
    double noise = judge->closeness->outputs[port].score_noise;
    double margin = fmax(usual_margin(&judge->verdict->pictures, port),
                         fmax(usual_margin(&judge->verdict->views, port), LEAST_MARGIN));
    double loss = LOSS_FACTOR * pow(noise / margin, 2);
    weigh(judge, sqrt(loss / MOST_LOSS) / judge->leniency->score_noise,
          "the best scores of %.80s are off by %.2g, which would cost about %.0f points of top-1",
          name, noise, fmin(loss, 100));
}

static void weigh_errors(const struct judge *judge, const struct output_closeness *output,
                         const char *name, bool are_scores, bool is_indirect)
{
    double leniency = are_scores ? judge->leniency->score_errors : judge->leniency->errors;
    weigh(judge, output->error / ((is_indirect ? MOST_ERROR : MOST_VALUE_ERROR) * leniency),
          "the error in %.80s is %.0f%% of its signal", name, 100 * output->error);
    if (is_indirect)
        return;
    weigh(judge, output->worst_channel_error / (MOST_CHANNEL_ERROR * leniency),
          "the error in a channel of %.80s is %.0f%% of its signal", name,
          100 * output->worst_channel_error);
    weigh(judge, fabs(output->slope - 1) / (MOST_SLOPE_ERROR * leniency),
          "%.80s moves %.2f times as far as the float model's", name, output->slope);
}

static bool is_answer(const struct answer_closeness *answer)
{
    return answer->kind == PREDICTION_MASK || answer->are_classes;
}

/* Whether an output only leads to the answer. Through a tail, it is not known to which. */
static bool leads_to_answer(const struct closeness *closeness, const struct meta *meta, int port)
{
    bool finds_objects = verdict_reads_peaks(meta), all = true;
    for (int i = 0; i < closeness->answer_count; i++) {
        finds_objects |= closeness->answers[i].kind == PREDICTION_BOXES;
        all &= is_answer(&closeness->answers[i]);
    }
    return finds_objects || all ||
           (!tail_exists(&meta->tail) && is_answer(&closeness->answers[port]));
}

/* A long vector that nothing calls classes may be an embedding, whose values are the answer. */
static bool has_scores(const struct judge *judge, const struct meta *meta, int port)
{
    const struct verdict *verdict = judge->verdict;
    return judge->closeness->outputs[port].are_scores &&
           (leads_to_answer(judge->closeness, meta, port) ||
            verdict->pictures.outputs[port].look_like_logits ||
            verdict->views.outputs[port].look_like_logits ||
            (judge->leniency == &for_pictures[VARIETY_OF_ONE_KIND] &&
             verdict->probes.outputs[port].look_like_logits));
}

static void weigh_all(struct judge judge, const struct net *net, const struct meta *meta)
{
    const struct closeness *closeness = judge.closeness;
    bool has_heads = closeness->output_count > 2;
    double worst = 0, squares = 0, elements = 0;
    for (int i = 0; i < closeness->output_count; i++) {
        const struct output_closeness *output = &closeness->outputs[i];
        if (output->is_mean_score && has_scores(&judge, meta, 0))
            continue;
        bool are_scores = has_scores(&judge, meta, i);
        bool is_indirect = are_scores || leads_to_answer(closeness, meta, i);
        weigh_errors(&judge, output, meta_tensor_name(meta, net, net->outputs[i]), are_scores,
                     is_indirect || has_heads);
        double count = is_indirect ? 0 : (double)shape_count(net->tensors[net->outputs[i]].shape);
        squares += count * pow(fmin(output->error, 1e6), 2);
        elements += count;
        worst = fmax(worst, fmax(output->error, output->worst_channel_error));
    }
    /* Of a detector's undecoded heads, the smallest have too few values to be judged alone. */
    if (has_heads && elements > 0)
        weigh(&judge, sqrt(squares / elements) / (MOST_VALUE_ERROR * judge.leniency->errors),
              "the error in the outputs is %.0f%% of their signal", 100 * sqrt(squares / elements));
    for (const struct answer_closeness *answer = closeness->answers;
         answer < closeness->answers + closeness->answer_count; answer++) {
        double error = answer->agreement.variation == 0 ? 0 : agreement_error(answer->agreement);
        weigh(&judge,
              error / ((has_heads ? MOST_ERROR : MOST_VALUE_ERROR) * judge.leniency->errors),
              "after the float tail, the error in %.80s is %.0f%% of its signal", answer->name,
              100 * error);
    }
    judge.most_severity = worst / (ERROR_OF_TIES * judge.leniency->errors);
    for (int i = 0; i < closeness->answer_count; i++)
        weigh_answers(&judge, &closeness->answers[i]);
    for (int i = 0; i < closeness->output_count; i++)
        if (has_scores(&judge, meta, i))
            weigh_scores(&judge, i, meta_tensor_name(meta, net, net->outputs[i]));
}

void verdict_reach(struct verdict *verdict, const struct net *net, const struct meta *meta,
                   enum variety variety)
{
    verdict->severity = 0;
    weigh_all((struct judge){verdict, &verdict->pictures, &for_pictures[variety], INFINITY}, net,
              meta);
    weigh_all((struct judge){verdict, &verdict->views, &for_views, INFINITY}, net, meta);
    struct verdict probed = {verdict->pictures, verdict->probes};
    weigh_all((struct judge){&probed, &probed.views, &for_views, INFINITY}, net, meta);
    verdict->probe_severity = probed.severity;
}
