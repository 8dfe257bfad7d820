#include "client/import/quantise/clipping.h"

#include <math.h>

enum { CANDIDATES = 32, FEW_VALUES = 200 };

/* Rounding errors cancel one another. Clipping errors do not, and they hit the strongest signals.
 */
#define CLIPPING_PENALTY 6.0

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

double choose_output_range(const struct profile *profile, const struct node *node, int levels)
{
    const struct channel_stats *channels = output_channels(profile, node);
    int count = node_output_shape(profile->graph, node, 0).c;
    double margin = profile_margin(profile), widest = 0, possible = 0;
    for (int c = 0; c < count; c++) {
        widest = MAX(widest, MIN(channels[c].peak * margin, channels[c].reach) * channels[c].gain);
        possible = MAX(possible, channels[c].reach * channels[c].gain);
    }
    /* Dull pictures, or few values, say less than the weights do of what is possible. */
    double values =
        (double)profile->frames * (double)shape_count(node_output_shape(profile->graph, node, 0));
    double least = possible * MAX(FEW_VALUES / (FEW_VALUES + values), 1 / 8.0);
    widest = MAX(widest, least);
    /* The largest scores are the answer, and another picture may give a clearer one. */
    if (profile->tensors[node->outputs[0]].is_result)
        return widest * margin;

    double limits[CANDIDATES], errors[CANDIDATES] = {0}, rounded = 0;
    for (int i = 0; i < CANDIDATES; i++)
        limits[i] = widest * candidate_fraction(i);
    for (const struct channel_stats *channel = channels; channel < channels + count; channel++) {
        double harm = channel->sensitivity / (channel->gain * channel->gain);
        for (int bin = 0; bin < HISTOGRAM_BINS; bin++) {
            if (channel->histogram[bin] == 0)
                continue;
            double value =
                MIN(histogram_bin_centre(channel, bin) * margin, channel->reach) * channel->gain;
            add_clipping_errors(errors, limits, value, harm * channel->histogram[bin]);
            rounded += harm * channel->histogram[bin];
        }
    }
    for (int i = 0; i < CANDIDATES; i++)
        errors[i] += rounded * pow(limits[i] / levels, 2) / 12;
    return fmax(limits[least_of(errors)], least);
}

struct interval interval_of(const float *values, size_t count)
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

struct interval choose_weight_range(const struct profile *profile, const struct node *node,
                                    const float *weights, int levels)
{
    struct interval whole = interval_of(weights, node->weights.count);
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
