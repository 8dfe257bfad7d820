/*
 * A stored range was found on more pictures than ours. Some files have ruinous ones, so it is
 * believed only if it holds what was seen and not much more.
 */
#include "client/import/quantise/hints.h"

#include <math.h>

#define MOST_EXCESS 4
/* Values that pass an end by this share of the range's width were not there when it was measured.
 */
#define FAR_BEYOND 0.25

/* Such as 1, 2.5 or 0.75. A range is shifted by up to half a step to make 0 a level. */
static bool is_round(double end, double step)
{
    double unit = pow(10, floor(log10(fabs(end) + step / 2))) / 2;
    return fabs(remainder(end, unit)) <= step / 2;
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
    double end = above ? tensor->high : tensor->low;
    if (above != below && is_round(end, width / UINT8_MAX)) {
        ranges->clipped = tensor;
        ranges->bound = end;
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

bool hints_check(struct import *import, const struct profile *profile, bool forced,
                 struct error *err)
{
    const struct stored_ranges *ranges = &profile->stored;
    if (ranges->clipped && !forced && !import->source.random_weights)
        return fail(err, ERR_INVALID_ARGUMENT,
                    "the source cuts %.80s off at %.2g, and these pictures take it to %.3g, so its "
                    "quantiser seems to have removed a Clip; import the float model, or check the "
                    "mean and scale. --force imports it with no Clip",
                    ranges->clipped->name, ranges->bound, ranges->reached);
    return ranges->used * 2 >= ranges->count ||
           import_warn(import, err,
                       "only %d of the %d ranges that the source stores suit these pictures, and "
                       "the others were not used; if the source works well in its own runtime, "
                       "check the mean and scale",
                       ranges->used, ranges->count);
}
