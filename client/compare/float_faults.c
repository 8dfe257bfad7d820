/*
 * Healthy layers round, clip a few outliers and have rounded weights, and each of these has its own
 * limit. The limits are tried by tests/bench/diff_trials.py, on sound imports and planted faults.
 */
#include "client/compare/float_faults.h"

#include <math.h>

#include "client/compare/measure.h"

#define COMPUTING_LIMIT 0.15 /* added error that is a fault even if it does not stand out */
#define CLIPPING_LIMIT 0.12  /* the same where many values are cut off */
#define OUTLIER_LIMIT 0.3    /* and where only a few are */
#define ROUNDING_LIMIT 0.03  /* and of rounding, in a range that this layer alone hardly uses */
#define INPUT_LIMIT 0.02
#define RUINED_RESULT 0.75 /* centred error at which some layer must be to blame */

enum { STANDS_OUT = 4, SOFTMAX_STEPS = 3 };

/* With fewer, one unusual picture or a handful of values can make a healthy layer look bad. */
enum { ENOUGH_FRAMES = 4, ENOUGH_SAMPLES = 512 };

/* A corrected bias differs from float on purpose, to undo error that came in. */
static double growth_of_error(const struct compared_layer *layer)
{
    return sqrt(fmax(layer->error * layer->error - layer->inherited * layer->inherited, 0));
}

/* What neither rounding nor clipping explains. */
static double unexplained(const struct compared_layer *layer)
{
    double share = fmax(1 - layer->evidence.rounding - layer->evidence.clipping, 0);
    return fmin(layer->added * sqrt(share), growth_of_error(layer));
}

static bool stands_out(const struct comparison *comparison, double error)
{
    int much_less = 0;
    for (int i = 0; i < comparison->count; i++)
        much_less += unexplained(&comparison->layers[i]) * STANDS_OUT < error;
    return 4 * much_less >= 3 * (comparison->count - 1);
}

static double range_used(const struct compared_layer *layer)
{
    return layer->evidence.largest / dtype_highest(layer->traced->tensor.dtype);
}

static double severity_of_computing(const struct comparison *comparison,
                                    const struct compared_layer *layer)
{
    double wrong = unexplained(layer);
    bool is_clear = layer->evidence.samples >= ENOUGH_SAMPLES && stands_out(comparison, wrong);
    /* The quantiser scales layers a little, and its shifts grow with the error that they undo. */
    is_clear &= layer->evidence.gain < 0.75;
    is_clear &= comparison->frames >= ENOUGH_FRAMES || layer->evidence.one_channel <= 0.9;
    double limit =
        is_clear ? CLAMP(layer->inherited / 3, FLOAT_TOLERANCE, COMPUTING_LIMIT) : COMPUTING_LIMIT;
    double steps = layer->added > 0 ? layer->evidence.steps * wrong / layer->added : 0;
    /*
     * In a tensor that is mostly near zero, a fraction of a step is a large share. In one that lies
     * far from zero, many steps are a small share.
     */
    return fmax(fmin(wrong / limit, layer->evidence.steps / 1.5), steps / 25);
}

/* A range that is too narrow cuts off many values by far. An unusual picture cuts off a few. */
static double severity_of_clipping(const struct comparison *comparison,
                                   const struct compared_layer *layer)
{
    const struct evidence *evidence = &layer->evidence;
    double error = fmin(layer->added * sqrt(evidence->clipping), layer->error);
    double limit = evidence->clipped > 0.002 ? CLIPPING_LIMIT : OUTLIER_LIMIT;
    if (comparison->frames >= ENOUGH_FRAMES)
        return error / limit;
    if (evidence->samples < ENOUGH_SAMPLES)
        return fmin(fmax(error / 0.2, evidence->clipped / 0.4), (range_used(layer) - 1) / 0.8);
    bool in_one_of_many = evidence->one_channel > 0.7 && layer->traced->tensor.shape.c > 8;
    return error / (in_one_of_many ? 0.6 : limit);
}

static bool error_fades(const struct comparison *comparison, const struct compared_layer *layer,
                        int layers_on)
{
    return layer - comparison->layers + layers_on < comparison->count &&
           layer[layers_on].error < layer->error / 2;
}

/* A dark picture leaves every layer's range unused, and a range that is too wide only its own. */
static double severity_of_rounding(const struct comparison *comparison,
                                   const struct compared_layer *layer)
{
    double used = fmax(range_used(layer), 1e-9);
    /* Only earlier layers tell, since a Q that is too low passes on to later ones. */
    int earlier = (int)(layer - comparison->layers), much_fuller = 0;
    for (int i = 0; i < earlier; i++)
        much_fuller += range_used(&comparison->layers[i]) > 6 * used;
    bool is_clear =
        2 * much_fuller > earlier && layer->evidence.largest >= 1 && layer->evidence.samples >= 8;
    if (layer->evidence.samples < ENOUGH_SAMPLES &&
        (layer->evidence.largest < 1 || layer->evidence.rounding < 0.5 ||
         layer->added < layer->inherited / 3))
        return 0; /* a few units, which are off or nearly off for this picture */
    /* A detector's head keeps room for objects that this picture lacks, at no cost to its scores.
     */
    double spare = !is_clear ? 12 : error_fades(comparison, layer, 1) ? 25 : 16;
    return fmin(layer->added * sqrt(layer->evidence.rounding) /
                    (is_clear ? ROUNDING_LIMIT : COMPUTING_LIMIT),
                1 / spare / used);
}

/*
 * A gate has no range for channels that hardly count. Their error is gone two layers on, after the
 * product and the layer that weighs it.
 */
static bool is_harmless_gate(const struct comparison *comparison,
                             const struct compared_layer *layer)
{
    return layer->is_table && shape_area(layer->traced->tensor.shape) == 1 &&
           error_fades(comparison, layer, 2);
}

/* Above 1 is a fault. */
static double severity_of(const struct comparison *comparison, const struct compared_layer *layer)
{
    if (layer->traced->tensor.dtype == DTYPE_F32)
        return isnan(layer->added) ? INFINITY : layer->added / 1e-4;
    if (layer->is_input) /* it is not rounded anew */
        return layer->added / INPUT_LIMIT;
    if (layer->is_softmax && layer->evidence.farthest <= SOFTMAX_STEPS) /* it rounds down */
        return 0;
    if (is_harmless_gate(comparison, layer))
        return 0;
    return fmax(
        severity_of_computing(comparison, layer),
        fmax(severity_of_clipping(comparison, layer), severity_of_rounding(comparison, layer)));
}

void float_faults_find(struct comparison *comparison)
{
    struct compared_layer *worst = NULL;
    double most = 0;
    bool ruined = false;
    for (int i = 0; i < comparison->count; i++) {
        struct compared_layer *layer = &comparison->layers[i];
        double severity = severity_of(comparison, layer);
        if (severity > 1)
            layer->verdict = VERDICT_FAULT;
        if (severity > most) {
            most = severity;
            worst = layer;
        }
        ruined |= layer->is_result && layer->centred_error > RUINED_RESULT &&
                  layer->error > FLOAT_TOLERANCE;
    }
    if (ruined && worst && comparison->frames >= ENOUGH_FRAMES)
        worst->verdict = VERDICT_FAULT;
}
