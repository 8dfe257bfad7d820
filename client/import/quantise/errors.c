#include "client/import/quantise/errors.h"

#include <math.h>

enum {
    MOST_CHANNELS = 32768, /* a longer vector is a detector's flattened heads */
    FEW_CHANNELS = 32,     /* among more, some are all but dead and do no harm */
    BEST_SCORES = 10,
    LEAST_VALUES = 8, /* of a channel, to tell its error */
};

#define LEAST_LOGIT_DEVIATION 0.3
#define MOST_LOGIT_DEVIATION 15
#define LEAST_LEAD 1.15

bool tensor_errors_start(struct pool *pool, const struct graph_tensor *tensor, bool are_scores,
                         struct tensor_errors *errors, struct error *err)
{
    struct shape shape = tensor->shape;
    size_t count = shape.c > MOST_CHANNELS ? 1 : (size_t)shape.c;
    *errors = (struct tensor_errors){POOL_NEW(pool, struct channel_errors, count, err),
                                     count,
                                     shape_count(shape) / count,
                                     graph_tensor_limit(tensor),
                                     are_scores && count > 1,
                                     .worst_cosine = 1};
    return errors->channels;
}

/*
 * Only errors among a frame's best classes can change its answer, and only once. So frames add
 * their deviations and not their variances, which one odd picture would rule.
 */
static void measure_best_scores(struct tensor_errors *errors)
{
    struct channel_errors best[BEST_SCORES + 1] = {0};
    size_t count = 0;
    for (size_t c = 0; c < errors->channel_count; c++) {
        size_t at = count;
        for (; at > 0 && best[at - 1].f < errors->channels[c].f; at--)
            best[at] = best[at - 1];
        best[at] = errors->channels[c];
        count = MIN(count + 1, BEST_SCORES);
    }
    double sum = 0, squares = 0;
    for (size_t i = 0; i < count; i++) {
        sum += best[i].e;
        squares += best[i].ee;
    }
    errors->score_noises = sqrt(fmax(squares - sum * sum / (double)count, 0) / (double)(count - 1));
    errors->margins = best[0].f - best[1].f;
}

/* Leaves what the scores of a frame differ from their mean. They have one value each. */
static void centre_scores(struct tensor_errors *errors)
{
    struct channel_errors *first = errors->channels, *end = first + errors->channel_count;
    double mean = 0, mean_error = 0, squares = 0, best = 0;
    for (const struct channel_errors *each = first; each < end; each++) {
        mean += each->f / (double)errors->channel_count;
        mean_error += each->e / (double)errors->channel_count;
    }
    for (struct channel_errors *each = first; each < end; each++) {
        double f = each->f - mean, e = each->e - mean_error;
        *each = (struct channel_errors){f, e, f * f, f * e, e * e};
        squares += f * f;
        best = fmax(best, f);
    }
    errors->deviations = sqrt(squares / (double)errors->channel_count);
    errors->leads = best;
}

void tensor_errors_measure(struct tensor_errors *errors, const float *wanted,
                           const struct tail_input *got)
{
    const uint8_t *element = got->data;
    double ff = 0, fe = 0, ee = 0;
    for (size_t c = 0; c < errors->channel_count; c++) {
        size_t own = got->channels == errors->channel_count ? c : 0;
        double gain = got->gains ? got->gains[own] : 1, step = got->scale / gain;
        double offset = got->offsets ? got->offsets[own] / gain : 0;
        struct channel_errors sums = {0};
        for (size_t i = 0; i < errors->area; i++) {
            double f = *wanted++, value = element_value(got->dtype, *element++) * step - offset;
            f = isnan(f) ? f : CLAMP(f, -errors->limit, errors->limit);
            double e = CLAMP(value, -errors->limit, errors->limit) - f;
            sums = (struct channel_errors){sums.f + f, sums.e + e, sums.ff + f * f, sums.fe + f * e,
                                           sums.ee + e * e};
        }
        errors->channels[c] = sums;
        ff += sums.ff;
        fe += sums.fe;
        ee += sums.ee;
    }
    double norms = ff * (ff + 2 * fe + ee);
    errors->frames = 1;
    errors->cosines = errors->worst_cosine = norms > 0 ? (ff + fe) / sqrt(norms) : ee == 0;
    if (errors->are_scores) {
        measure_best_scores(errors);
        centre_scores(errors);
    }
}

void tensor_errors_add(struct tensor_errors *total, const struct tensor_errors *more)
{
    for (size_t c = 0; c < total->channel_count; c++) {
        struct channel_errors a = total->channels[c], b = more->channels[c];
        total->channels[c] =
            (struct channel_errors){a.f + b.f, a.e + b.e, a.ff + b.ff, a.fe + b.fe, a.ee + b.ee};
    }
    total->frames += more->frames;
    total->cosines += more->cosines;
    total->score_noises += more->score_noises;
    total->margins += more->margins;
    total->deviations += more->deviations;
    total->leads += more->leads;
    total->worst_cosine = MIN(total->worst_cosine, more->worst_cosine);
}

/* Logits have a deviation of a few units, and their best stands out more than by chance. */
static bool look_like_logits(const struct tensor_errors *errors)
{
    double deviation = errors->deviations / (double)errors->frames;
    double lead_by_chance = sqrt(2 * log((double)errors->channel_count)) - 0.55;
    return deviation > LEAST_LOGIT_DEVIATION && deviation < MOST_LOGIT_DEVIATION &&
           errors->leads > LEAST_LEAD * lead_by_chance * errors->deviations;
}

struct output_closeness tensor_errors_summarise(const struct tensor_errors *errors)
{
    double count = (double)errors->frames * (double)errors->area;
    double signal = 0, noise = 0, covariance = 0, worst = 0;
    /* One or two values do not tell a channel's mean. */
    bool has_means = count > 2;
    for (size_t c = 0; c < errors->channel_count; c++) {
        struct channel_errors sums = errors->channels[c];
        double mean = has_means ? sums.f / count : 0;
        double variation = (sums.ff - mean * sums.f) * (has_means ? count / (count - 1) : 1);
        variation =
            fmax(variation, sums.ff * AGREEMENT_LEAST_VARIATION * AGREEMENT_LEAST_VARIATION);
        signal += variation;
        noise += sums.ee;
        covariance += sums.fe - mean * sums.e;
        if (!errors->are_scores && count >= LEAST_VALUES && errors->channel_count <= FEW_CHANNELS &&
            variation > 0)
            worst = fmax(worst, sqrt(sums.ee / variation));
    }
    double frames = (double)errors->frames, error = signal > 0 ? sqrt(noise / signal) : noise > 0;
    return (struct output_closeness){
        .error = isfinite(signal + noise) ? error : INFINITY,
        .worst_channel_error = worst,
        .slope = 1 + (signal > 0 ? covariance / signal : 0),
        .cosine = errors->cosines / frames,
        .worst_cosine = errors->worst_cosine,
        .are_scores = errors->are_scores,
        .look_like_logits = look_like_logits(errors),
        .score_noise = errors->score_noises / frames,
        .margin = errors->margins / frames,
    };
}
