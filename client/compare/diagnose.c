/* Why a layer is at fault. The first explanation that fits is given, the surest first. */
#include <math.h>
#include <string.h>

#include "client/compare/measure.h"
#include "engine/kernels/arithmetic.h"
#include "engine/place/groups.h"
#include "engine/place/limits.h"

const char *compared_verdict_name(enum layer_verdict verdict)
{
    static const char *const names[] = {"same", "close", "inherits", "fault"};
    return names[verdict];
}

struct fault {
    struct pool *pool;
    struct compared_layer *layer;
    struct suspects suspects;
    const struct layer *stored; /* the layer in suspects.net, or NULL */
    struct error *err;
};

/* Each explanation returns whether it fits. It leaves `reason` NULL if memory ran out. */
#define conclude(fault, name, way_out, ...)                              \
    ((fault)->layer->cause = (name), (fault)->layer->remedy = (way_out), \
     (fault)->layer->reason = pool_printf((fault)->pool, (fault)->err, __VA_ARGS__), true)

static bool is_preprocessing(const struct fault *fault)
{
    if (!fault->layer->is_input)
        return false;
    if (fault->layer->evidence.reversed)
        return conclude(fault, "channel-order",
                        "feed both the order that the model was trained with, or import with the "
                        "other --order",
                        "one side has RGB where the other has BGR");
    return conclude(fault, "preprocessing",
                    "give both the same picture, and check its resizing, --mean and --scale",
                    "the inputs differ before any layer has run");
}

static bool params_differ(const struct params *a, const struct params *b)
{
    return a->count != b->count || a->width != b->width ||
           (a->count && (a->q != b->q || a->zero != b->zero ||
                         memcmp(a->data, b->data, a->count * (size_t)a->width) != 0));
}

static bool is_other_file(const struct fault *fault)
{
    static const char remedy[] = "use the same net.bin and param.bin on both sides, or compare "
                                 "each with the float model to see which is right";
    const struct net *net = fault->suspects.net, *other = fault->suspects.other_net;
    const struct layer *a = fault->stored;
    if (!a || !other || other == net || other->layer_count != net->layer_count)
        return false;
    const struct layer *b = &other->layers[a - net->layers];
    if (params_differ(&a->weights, &b->weights) || params_differ(&a->slopes, &b->slopes))
        return conclude(fault, "weights", remedy, "the two models have different weights here");
    if (params_differ(&a->biases, &b->biases))
        return conclude(fault, "bias", remedy, "the two models have different biases here");
    const struct tensor *x = layer_output(net, a, 0), *y = layer_output(other, b, 0);
    return (x->min != y->min || x->max != y->max) && fault->layer->evidence.clipping <= 0.5 &&
           conclude(fault, "range", remedy,
                    "the two models were calibrated differently here, to %d..%d and %d..%d",
                    (int)x->min, (int)x->max, (int)y->min, (int)y->max);
}

/* Only a run that we did not compute ourselves can have met TI's library. */
static bool is_ti_limit(const struct fault *fault)
{
    if (!fault->stored || !fault->suspects.maybe_on_board)
        return false;
    const struct net *net = fault->suspects.net;
    int index = (int)(fault->stored - net->layers);
    struct findings findings = {0};
    struct place_target board = place_target_of_board(NULL);
    if (!limits_check(fault->pool, &board, groups_file_kind(fault->stored->group), net, index,
                      &findings, fault->err))
        return true;
    const struct finding *worst = findings_worst_of_layer(&findings, index);
    return worst && worst->severity >= SEVERITY_WARNING &&
           conclude(fault, "ti-limit", worst->way_out, "%s", worst->reason);
}

static bool is_range(const struct fault *fault)
{
    const struct compared_layer *layer = fault->layer;
    static const char widen[] = "calibrate on more pictures like these, or load with --range frame";
    double excess = layer->evidence.largest / dtype_highest(layer->traced->tensor.dtype);
    if (layer->evidence.clipping > 0.5 && excess > 1)
        return conclude(
            fault, "clipping", widen,
            "the calibrated range is too narrow: %.2g%% of its outputs are cut off, and "
            "the largest is %.2g times what the range holds",
            100 * layer->evidence.clipped, excess);
    if (layer->evidence.clipping > 0.5)
        return conclude(fault, "clipping", widen,
                        "the calibrated range is too narrow: %.2g%% of its outputs lie below it",
                        100 * layer->evidence.clipped);
    return layer->evidence.rounding > 0.5 &&
           conclude(fault, "low-q",
                    "calibrate on typical pictures, without outliers, or load with --range frame",
                    "its Q is %d, and a step of %.3g is too coarse for its values",
                    (int)layer->traced->tensor.q, traced_step(layer->traced));
}

static bool is_scale(const struct fault *fault)
{
    const struct evidence *evidence = &fault->layer->evidence;
    /* An output that has nothing to do with the right one is best fitted by a factor of 0. */
    double factor = evidence->gain_factor;
    bool is_alike = (1 - evidence->gain) * (factor - 1) * (factor - 1) < 0.1 * factor * factor;
    return evidence->gain > 0.9 && is_alike && evidence->gain >= evidence->offsets &&
           !evidence->constant &&
           conclude(fault, "scale", "check the Qs of this layer and of its weights",
                    "its output is %.3g times what it should be", evidence->gain_factor);
}

static bool has_wrong_offsets(const struct evidence *evidence)
{
    /* Wrong weights shift a channel too, by what they make of the mean input, but not evenly. */
    if (evidence->offsets > (evidence->scatter < 1 ? 0.85 : 0.99))
        return true;
    bool is_measured = evidence->offsets > 0;
    return evidence->on_zeros > fmax(evidence->steps / 4, 1) &&
           (!is_measured || evidence->offsets > 0.5);
}

static bool is_bias(const struct fault *fault)
{
    const struct layer *stored = fault->stored;
    const struct evidence *evidence = &fault->layer->evidence;
    if (evidence->constant || !has_wrong_offsets(evidence))
        return false;
    if (stored && stored->biases.count && fault->suspects.against_float) {
        int32_t q = layer_input(fault->suspects.net, stored, 0)->q;
        int32_t ratio =
            arith_bias_ratio(stored, arith_accumulator_q(fault->suspects.net, stored, &q));
        if (q > 0 && ratio < 8)
            return conclude(fault, "bias", "import it with tidlctl, which picks a biasQ that fits",
                            "its biases are dropped or shrunk: TI's arithmetic truncates their "
                            "ratio to %d",
                            (int)ratio);
    }
    return conclude(fault, "bias",
                    "import again from this source, and check this layer's bias and BatchNorm",
                    "each channel is off by a constant, as when a bias is wrong or missing");
}

static bool is_pattern(const struct fault *fault)
{
    const struct evidence *evidence = &fault->layer->evidence;
    if (evidence->constant)
        return conclude(fault, "constant", "check its weights and range, and that its core ran",
                        "its output has one value throughout");
    if (evidence->border > 0.9)
        return conclude(fault, "padding", "check its padding and how its size is rounded",
                        "only the edges of its maps differ");
    return evidence->one_channel > 0.9 && fault->layer->traced->tensor.shape.c > 2 &&
           conclude(fault, "channel", "check that channel's weights and bias",
                    "nearly all of the error is in channel %d", evidence->channel);
}

static bool is_anything_else(const struct fault *fault)
{
    if (fault->suspects.against_float && fault->layer->traced->tensor.dtype == DTYPE_F32)
        return conclude(fault, "weights", "export both from the same snapshot",
                        "the two sources have different weights or settings here");
    if (fault->layer->evidence.other_q && fault->layer->error < FLOAT_TOLERANCE)
        return conclude(fault, "range",
                        "compare one import's first frames in one range mode, or compare each "
                        "with the float model",
                        "the two have different ranges here, with Qs of %d and %d",
                        (int)fault->layer->evidence.other_q, (int)fault->layer->traced->tensor.q);
    if (fault->suspects.against_float && (!fault->stored || fault->stored->weights.count))
        return conclude(fault, "weights",
                        "import again from this source, with --weight-bits 12 if the error stays",
                        "its weights are too coarse for their spread, or are not the source's");
    if (!fault->suspects.against_float && fault->layer->evidence.farthest <= 1.01)
        return conclude(fault, "rounding",
                        "compare first frames in the same range mode; TI's ranges drift after one",
                        "no value is off by more than one step");
    return conclude(
        fault, "arithmetic",
        "run tidlctl check on the model, and try this layer on another core with --groups",
        "it computes other values, which are off by up to %.0f steps",
        fault->layer->evidence.farthest);
}

static bool explain(struct pool *pool, struct compared_layer *layer, struct suspects suspects,
                    struct error *err)
{
    struct fault fault = {pool, layer, suspects, .err = err};
    for (int t = 0; suspects.net && t < suspects.net->tensor_count; t++)
        if (suspects.net->tensors[t].id == layer->traced->tensor.id)
            fault.stored = &suspects.net->layers[suspects.net->tensors[t].producer];
    static bool (*const explanations[])(const struct fault *) = {
        is_preprocessing, is_other_file, is_range,   is_ti_limit,
        is_scale,         is_bias,       is_pattern, is_anything_else};
    for (size_t i = 0; !explanations[i](&fault);)
        i++;
    return layer->reason != NULL;
}

bool compare_diagnose(struct pool *pool, struct comparison *comparison, struct suspects suspects,
                      struct error *err)
{
    if (comparison->count == 0)
        return fail(err, ERR_INVALID_ARGUMENT,
                    "the two have no layer in common; compare runs of the same network");
    comparison->first_fault = -1;
    for (int i = 0; i < comparison->count; i++) {
        struct compared_layer *layer = &comparison->layers[i];
        bool after_fault = comparison->first_fault >= 0;
        /* No range was made for what an earlier fault sends. */
        bool overrun = after_fault && suspects.against_float && layer->evidence.clipping > 0.5 &&
                       layer->inherited > layer->added;
        if (layer->verdict == VERDICT_FAULT && !overrun) {
            comparison->first_fault = after_fault ? comparison->first_fault : i;
            if (!explain(pool, layer, suspects, err))
                return false;
        } else if (layer->error != 0) {
            bool slight = suspects.against_float && layer->error < FLOAT_TOLERANCE;
            layer->verdict =
                after_fault && !slight && layer->inherited != 0 ? VERDICT_INHERITS : VERDICT_CLOSE;
        }
    }
    return true;
}
