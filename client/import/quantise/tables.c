#include "client/import/quantise/tables.h"

#include <float.h>
#include <math.h>

#include "engine/model/table.h"

enum {
    SAMPLES = 129,
    OWN_KNOTS = 257, /* of a function that only one channel has */
    MOST_SEGMENTS = 32,
    SAMPLES_IN_SEGMENT = 256,
    MOST_SAMPLES = MOST_SEGMENTS * SAMPLES_IN_SEGMENT + 1,
};

/* An input can pass what is expected of it, and beyond the last knot a table is a straight line. */
#define KNOT_MARGIN 1.5

#define FINEST_STEP q_scale(NET_MAX_Q)

static double position_in(struct interval interval, size_t index, size_t count)
{
    return interval.low + (interval.high - interval.low) * (double)index / (double)(count - 1);
}

/* Keeps values finite, as 1 / x is not at zero. */
static void sample(const struct node *node, int channel, struct interval interval, float *values,
                   size_t count)
{
    float arguments[MOST_SAMPLES];
    for (size_t i = 0; i < count; i++)
        arguments[i] = (float)position_in(interval, i, count);
    formula_run(node->formula, (size_t)channel, arguments, values, count);
    size_t first = 0;
    while (first + 1 < count && !isfinite(values[first]))
        first++;
    for (size_t i = 0; i < count; i++)
        if (!isfinite(values[i]))
            values[i] = i > first                              ? values[i - 1]
                        : i < first && isfinite(values[first]) ? values[first]
                                                               : 0;
}

struct interval table_image(const struct node *node, int channel, struct interval input)
{
    float values[SAMPLES];
    sample(node, channel, input, values, SAMPLES);
    struct interval image = {values[0], values[0]};
    for (size_t i = 1; i < SAMPLES; i++)
        image = (struct interval){MIN(image.low, values[i]), MAX(image.high, values[i])};
    return image;
}

/* How many samples, going from `end` by `step`, stay within `tolerance` of it. */
static size_t flat_run(const float *end, ptrdiff_t step, double tolerance)
{
    size_t run = 1;
    while (run < SAMPLES && fabsf(end[(ptrdiff_t)run * step] - *end) <= tolerance)
        run++;
    return run;
}

struct interval table_useful_input(const struct node *node, int channel, struct interval seen,
                                   struct interval wide)
{
    struct interval image = table_image(node, channel, seen);
    double tolerance = MAX(image.high, -image.low) / 512;
    float values[SAMPLES];
    sample(node, channel, wide, values, SAMPLES);
    size_t below = flat_run(values, 1, tolerance);
    size_t above = flat_run(values + SAMPLES - 1, -1, tolerance);
    if (below + above > SAMPLES)
        return UNBOUNDED;
    /* One or two samples may be alike by chance, or because the function is still slow there. */
    return (struct interval){below > 2 ? position_in(wide, below - 1, SAMPLES) : -INFINITY,
                             above > 2 ? position_in(wide, SAMPLES - above, SAMPLES) : INFINITY};
}

double table_steepest(const struct node *node, int channel, struct interval input)
{
    float values[SAMPLES];
    double step = (input.high - input.low) / (SAMPLES - 1), steepest = 0;
    sample(node, channel, input, values, SAMPLES);
    for (size_t i = 1; i < SAMPLES && step > 0; i++)
        steepest = MAX(steepest, fabsf(values[i] - values[i - 1]) / step);
    return steepest;
}

static struct interval knot_span(const struct channel_stats *input)
{
    double middle = (input->expected.low + input->expected.high) / 2;
    /* A dead channel may span far less than a step, and its factor would be too large to store. */
    double least = MAX(input->reach / 64.0, FINEST_STEP / input->gain);
    double half = MAX(input->expected.high - middle, least) * KNOT_MARGIN;
    return (struct interval){middle - half, middle + half};
}

/* How far the values lie from straight lines between every `stride`th one. */
static double interpolation_error(const float *values, size_t count, size_t stride)
{
    double worst = 0;
    for (size_t i = 0; i + 1 < count; i++) {
        const float *left = values + i / stride * stride;
        double line =
            *left + (double)(left[stride] - *left) * (double)(i % stride) / (double)stride;
        worst = fmax(worst, fabs(line - values[i]));
    }
    return worst;
}

/*
 * Finds the fewest knots that follow the function to within `tolerance`, if there is room for them.
 * They lie on multiples of a power of two, where hard-swish and its like have their corners.
 */
static bool choose_shared_knots(const struct node *node, struct interval span, double tolerance,
                                struct table_spec *spec)
{
    double widest = exp2(ceil(log2((span.high - span.low) / (MOST_SEGMENTS - 2))));
    double first = floor(span.low / widest), last = ceil(span.high / widest);
    size_t segments = (size_t)(last - first), count = segments * SAMPLES_IN_SEGMENT + 1;
    float values[MOST_SAMPLES];
    sample(node, 0, (struct interval){first * widest, last * widest}, values, count);
    for (size_t stride = SAMPLES_IN_SEGMENT; stride > 1; stride /= 2)
        if (interpolation_error(values, count, stride) <= tolerance) {
            spec->first = (float)(first * widest);
            spec->last = (float)(last * widest);
            spec->knot_count = (int32_t)(count / stride) + 1;
            spec->function_count = 1;
            return true;
        }
    return false;
}

/*
 * Scales knots to at most 1 by a power of two, and returns that. Where a network's values fade or
 * explode, its gains alone would pass what a layer can store.
 */
static double take_out_size(float *knots, size_t count)
{
    float largest = FLT_MIN;
    for (size_t i = 0; i < count; i++)
        largest = MAX(largest, fabsf(knots[i]));
    double size = exp2(ceil(log2((double)largest)));
    for (size_t i = 0; i < count; i++)
        knots[i] = (float)(knots[i] / size);
    return size;
}

static bool encode_table(struct pool *pool, struct pool *scratch, const struct profile *profile,
                         const struct node *node, double range, struct layer *layer,
                         struct error *err)
{
    const struct channel_stats *in = input_channels(profile, node);
    const struct channel_stats *out = output_channels(profile, node);
    size_t channels = (size_t)node_output_shape(profile->graph, node, 0).c;
    struct table_spec spec = {
        0, 1, OWN_KNOTS, channels, .mapping_count = channels, .reach = (float)range};
    struct interval all = knot_span(in);
    double most_gain = 0;
    for (size_t c = 0; c < channels; c++) {
        struct interval span = knot_span(&in[c]);
        all = (struct interval){MIN(all.low, span.low), MAX(all.high, span.high)};
        most_gain = MAX(most_gain, out[c].gain);
    }
    bool own = formula_differs_by_channel(node->formula) ||
               !choose_shared_knots(node, all, range / most_gain / 512, &spec);
    struct table_mapping *mappings = POOL_NEW(scratch, struct table_mapping, channels, err);
    float *knots = POOL_NEW(scratch, float, (uint64_t)spec.function_count *spec.knot_count, err);
    if (!mappings || !knots)
        return false;
    double size = 1;
    if (!own) {
        sample(node, 0, (struct interval){spec.first, spec.last}, knots, (size_t)spec.knot_count);
        size = take_out_size(knots, (size_t)spec.knot_count);
    }
    for (size_t c = 0; c < channels; c++) {
        /* A channel's own function takes 0 to 1 for its span. */
        struct interval span = own ? knot_span(&in[c]) : (struct interval){0, 1};
        double width = span.high - span.low;
        if (own) {
            sample(node, (int)c, span, knots + c * OWN_KNOTS, OWN_KNOTS);
            size = take_out_size(knots + c * OWN_KNOTS, OWN_KNOTS);
        }
        mappings[c] = (struct table_mapping){
            (float)(1 / in[c].gain / width), (float)((in[c].centre - span.low) / width),
            (float)(out[c].gain * size), (float)(-out[c].centre * out[c].gain)};
    }
    spec.knots = knots;
    spec.mappings = mappings;
    return table_encode(pool, layer, &spec, err);
}

bool table_quantise(struct pool *pool, const struct profile *profile, const struct node *node,
                    double range, struct layer *layer, struct error *err)
{
    struct pool scratch = {0};
    bool ok = encode_table(pool, &scratch, profile, node, range, layer, err);
    pool_free(&scratch);
    return ok;
}
