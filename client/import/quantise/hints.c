/*
 * A stored range was found on more pictures than ours. Some files have ruinous ones, so it is
 * believed only if it holds what was seen and not much more.
 */
#include "client/import/quantise/hints.h"

#include <math.h>

#define MOST_EXCESS 4
/* Values past an end by this share of the width were not there when the range was measured. */
#define FAR_BEYOND 0.25

/* A round end, such as 1, 2.5 or 0.75, is a multiple of this. */
static double round_unit(double end, double step)
{
    return pow(10, floor(log10(fabs(end) + step / 2))) / 2;
}

/*
 * A quantiser removes a Clip that the range makes needless. If the values never came to one of its
 * bounds, only the other shows: a round end that they go far beyond. Later tensors then differ from
 * the source's, so only the first that leaves its range says anything.
 */
static void look_for_clip(struct stored_ranges *ranges, const struct graph_tensor *tensor,
                          struct interval repeated)
{
    double width = tensor->high - tensor->low;
    bool above = repeated.high > tensor->high + FAR_BEYOND * width;
    bool below = repeated.low < tensor->low - FAR_BEYOND * width;
    if (ranges->one_is_passed || !(above || below))
        return;
    ranges->one_is_passed = true;
    double end = above ? tensor->high : tensor->low, step = width / UINT8_MAX;
    double shift = remainder(end, round_unit(end, step));
    /* A range is shifted by up to half a step to make 0 a level. */
    if (above != below && fabs(shift) <= step / 2) {
        ranges->clipped = tensor;
        ranges->bound = end - shift;
        ranges->reached = above ? repeated.high : repeated.low;
    }
}

bool hints_consider(struct profile *profile, const struct graph_tensor *tensor,
                    struct interval seen, struct interval repeated)
{
    double hinted = fmaxf(tensor->high, -tensor->low);
    if (hinted == 0)
        return false;
    look_for_clip(&profile->stored, tensor, repeated);
    bool suits = seen.high <= tensor->high + hinted / 10 && seen.low >= tensor->low - hinted / 10 &&
                 hinted <= MOST_EXCESS * fmax(seen.high, -seen.low);
    profile->stored.count++;
    profile->stored.used += suits;
    return suits;
}

static const char *name_of_layer(const struct graph *graph, const struct graph_tensor *output)
{
    return graph->nodes[graph_producer(graph, (int)(output - graph->tensors))].name;
}

bool hints_check(struct import *import, const struct profile *profile, bool forced,
                 struct error *err)
{
    const struct stored_ranges *ranges = &profile->stored;
    /* Made-up views are meant to go beyond the pictures, and so say nothing of a Clip. */
    bool has_views = import_pictures_shortcoming(&import->pictures);
    if (ranges->clipped && !has_views && !forced && !import->source.random_weights)
        return fail(
            err, ERR_INVALID_ARGUMENT,
            "the source cuts layer %.80s off at %.3g, and these pictures take it to %.3g, so its "
            "quantiser seems to have removed a Clip; import the float model, or check the "
            "mean and scale. --force imports it with no Clip",
            name_of_layer(profile->graph, ranges->clipped), ranges->bound, ranges->reached);
    return ranges->used * 2 >= ranges->count ||
           import_warn(import, err,
                       "only %d of the %d ranges that the source stores suit these pictures, and "
                       "the others were not used; if the source works well in its own runtime, "
                       "check the mean and scale",
                       ranges->used, ranges->count);
}
