#include "client/import/quantise/clipping.h"

#include <math.h>

enum { CANDIDATES = 32 };

/* Clipping errors do not cancel as rounding errors do, and they hit the strongest signals. */
#define CLIPPING_PENALTY 3.0

/* From 1 down to about a quarter. */
static double candidate_fraction(int i)
{
    return exp2(-i / 16.0);
}

static int least_of(const double *errors)
{
    int best = 0;
    for (int i = 1; i < CANDIDATES; i++)
        if (errors[i] < errors[best])
            best = i;
    return best;
}

static void add_clipping_errors(double *errors, const double *limits, double value, double weight)
{
    for (int i = CANDIDATES - 1; i >= 0 && value > limits[i]; i--)
        errors[i] += CLIPPING_PENALTY * weight * (value - limits[i]) * (value - limits[i]);
}

struct interval clipping_interval(const float *values, size_t count)
{
    struct interval interval = {0, 0};
    for (size_t i = 0; i < count; i++) {
        interval.low = MIN(interval.low, values[i]);
        interval.high = MAX(interval.high, values[i]);
    }
    return interval;
}

static struct interval cut_to(struct interval interval, double limit)
{
    return (struct interval){MAX(interval.low, -limit), MIN(interval.high, limit)};
}

struct interval clipping_choose_range(const struct profile *profile, const struct node *node,
                                      const float *weights, int levels)
{
    struct interval whole = clipping_interval(weights, node->weights.count);
    struct weight_layout layout = weight_layout(profile->graph, node);
    double limits[CANDIDATES], errors[CANDIDATES] = {0}, rounded = 0;
    for (int i = 0; i < CANDIDATES; i++)
        limits[i] = MAX(-whole.low, whole.high) * candidate_fraction(i);
    for (size_t o = 0; o < layout.outputs; o++) {
        const struct channel_stats *out = &output_channels(profile, node)[o];
        const struct channel_stats *in = input_channels(profile, node) + first_input_of(&layout, o);
        double row_harm = out->sensitivity * out->active / (out->gain * out->gain);
        for (size_t i = 0; i < layout.inputs; i++) {
            double harm = row_harm * in[i].spread * in[i].gain * in[i].gain;
            for (size_t tap = 0; tap < layout.taps; tap++, weights++) {
                add_clipping_errors(errors, limits, fabsf(*weights), harm);
                rounded += *weights != 0 ? harm : 0;
            }
        }
    }
    for (int i = 0; i < CANDIDATES; i++) {
        struct interval cut = cut_to(whole, limits[i]);
        errors[i] += rounded * pow((cut.high - cut.low) / levels, 2) / 12;
    }
    return cut_to(whole, limits[least_of(errors)]);
}
