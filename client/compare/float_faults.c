/*
 * Healthy layers round, clip a few outliers and have rounded weights, and each of these has its own
 * limit. The limits are tried by tests/bench/diff_trials.py, on sound imports and planted faults.
 */
#include "client/compare/float_faults.h"

#include <math.h>

#include "client/compare/measure.h"

#define RUINED_RESULT 0.75 /* centred error at which some layer must be to blame */

enum { STANDS_OUT = 4, SOFTMAX_STEPS = 3 };

/* Corrected biases undo error that came in, and what does that is no harm. */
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

/* Above 1 is a fault. */
static double severity_of(const struct comparison *comparison, const struct compared_layer *layer)
{
    const struct evidence *evidence = &layer->evidence;
    if (layer->traced->tensor.dtype == DTYPE_F32)
        return isnan(layer->added) ? INFINITY : layer->added / 1e-4;
    if (layer->is_input) /* it is not rounded anew */
        return layer->added / 0.02;
    if (layer->is_softmax && evidence->farthest <= SOFTMAX_STEPS) /* it rounds down */
        return 0;
    double wrong = unexplained(layer), top = dtype_highest(layer->traced->tensor.dtype);
    /* In a tensor that is mostly near zero, a fraction of a step is a large share. */
    double computing = fmin(wrong / (stands_out(comparison, wrong) ? FLOAT_TOLERANCE : 0.15),
                            evidence->steps / 1.5);
    double clipping =
        layer->added * sqrt(evidence->clipping) / (evidence->clipped > 0.002 ? 0.12 : 0.3);
    double rounding = fmin(layer->added * sqrt(evidence->rounding) / 0.15,
                           top / 12 / fmax(evidence->largest, 1e-9));
    return fmax(computing, fmax(clipping, rounding));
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
    if (ruined && worst)
        worst->verdict = VERDICT_FAULT;
}
