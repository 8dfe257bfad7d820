/* Comparing two 8-bit runs, layer by layer. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "client/compare/measure.h"

#define PLAIN_FAULT 0.05 /* an added error that is a fault whatever the other layers add */

struct run_pair {
    struct pool *pool;
    struct trace *sides[2]; /* the reference, and the run under test */
    const struct trace *model;
    enum range_mode range;
};

/* Two imports of one source may number their tensors differently. */
static struct traced *counterpart(const struct trace *trace, const struct traced *like)
{
    const char *source = like->described.source;
    struct traced *found = trace_find(trace, like->tensor.id);
    if (found && source && found->described.source && strcmp(found->described.source, source) != 0)
        found = NULL;
    for (int i = 0; !found && source && i < trace->count; i++)
        if (trace->items[i].described.source &&
            strcmp(trace->items[i].described.source, source) == 0)
            found = &trace->items[i];
    return found && tensor_bytes(&found->tensor) == tensor_bytes(&like->tensor) ? found : NULL;
}

/*
 * Dumps do not say whether they are signed. Small values abound, so the bytes of a signed tensor
 * gather around its zero from below as well. Where only one side has the offset, the two types
 * also differ in how well the sides agree, which settles it unless the layer is garbage.
 */
static enum dtype guess_type(const struct traced *a, const struct traced *b)
{
    const double weight_of_agreement = 4, signed_span = 2; /* signed values reach half as far */
    double as_unsigned = 0, as_signed = 0,
           weight = a->plus_128 != b->plus_128 ? weight_of_agreement : 0;
    for (size_t i = 0; i < shape_count(a->tensor.shape); i++) {
        int x = element_value(DTYPE_S8, a->data[i] ^ (a->plus_128 ? 0x80 : 0));
        int y = element_value(DTYPE_S8, b->data[i] ^ (b->plus_128 ? 0x80 : 0));
        as_unsigned += a->data[i] + b->data[i] + weight * abs(a->data[i] - b->data[i]);
        as_signed += signed_span * (abs(x) + abs(y)) + weight * abs(x - y);
    }
    return as_signed < as_unsigned ? DTYPE_S8 : DTYPE_U8;
}

static void settle_types(struct traced *a, struct traced *b)
{
    enum dtype dtype = !a->untyped   ? a->tensor.dtype
                       : !b->untyped ? b->tensor.dtype
                                     : guess_type(a, b);
    traced_set_type(a, dtype);
    traced_set_type(b, dtype);
    a->tensor.q = a->tensor.q ? a->tensor.q : b->tensor.q;
    b->tensor.q = b->tensor.q ? b->tensor.q : a->tensor.q;
}

static bool same_channel_values(const float *a, const float *b, size_t count)
{
    return a == b || (a && b && memcmp(a, b, count * sizeof *a) == 0);
}

static bool same_gains(const struct traced *a, const struct traced *b)
{
    const struct meta_tensor *x = &a->described, *y = &b->described;
    return !x->source || !y->source ||
           (x->channels == y->channels && same_channel_values(x->gains, y->gains, x->channels) &&
            same_channel_values(x->offsets, y->offsets, x->channels));
}

static float *in_steps_of(struct pool *pool, const struct traced *from, const struct traced *unit,
                          struct error *err)
{
    size_t count = shape_count(unit->tensor.shape);
    float *values = POOL_NEW(pool, float, count, err);
    bool plain = same_gains(from, unit);
    double ratio = traced_step(from) / traced_step(unit);
    for (size_t i = 0; values && i < count; i++) {
        double steps = traced_element(from, i);
        values[i] = (float)(plain ? steps * ratio
                                  : traced_from_source(unit, i, traced_to_source(from, i, steps)));
    }
    return values;
}

/* Gives a layer's input as one side has it, in the form that the model's layer takes. */
static bool bind_input(struct pool *scratch, const struct traced *given, const struct traced *own,
                       struct tensor_slot *slot, struct error *err)
{
    *slot = (struct tensor_slot){given->data, given->tensor.q};
    if (given->tensor.dtype == own->tensor.dtype && same_gains(given, own))
        return true;
    size_t count = shape_count(own->tensor.shape);
    const float *values = in_steps_of(scratch, given, own, err);
    *slot = (struct tensor_slot){pool_alloc(scratch, count, 1, err), own->tensor.q};
    for (size_t i = 0; values && slot->data && i < count; i++)
        slot->data[i] = (uint8_t)(int)fmin(fmax(rintf(values[i]), dtype_lowest(own->tensor.dtype)),
                                           dtype_highest(own->tensor.dtype));
    return values && slot->data;
}

/* Runs the model's layer on one side's inputs. `result->data` is NULL if that side lacks one. */
static bool rerun(struct pool *scratch, const struct run_pair *runs, const struct trace *side,
                  const struct traced *output, struct traced *result, struct error *err)
{
    const struct net *net = runs->model->net;
    const struct layer *layer = &net->layers[output->tensor.producer];
    struct run run = {POOL_NEW(scratch, struct tensor_slot, net->tensor_count, err)};
    *result = *output;
    result->data = NULL;
    if (!run.tensors)
        return false;
    for (int i = 0; i < layer->input_count; i++) {
        const struct traced *own = trace_find(runs->model, layer_input(net, layer, i)->id);
        const struct traced *given = counterpart(side, own);
        if (!given || given->untyped || given->tensor.q <= 0)
            return true;
        if (!bind_input(scratch, given, own, &run.tensors[layer->inputs[i]], err))
            return false;
    }
    return trace_run_layer(scratch, net, runs->range, &run, result, err);
}

/*
 * What a faultless layer would give: the reference, plus the change that the tested side's inputs
 * cause in the model's own layer.
 */
static bool expect(struct pool *scratch, const struct run_pair *runs, const struct traced *tested,
                   bool is_input, struct versions *versions, struct error *err)
{
    const struct traced *own = runs->model ? counterpart(runs->model, tested) : NULL;
    if (is_input)
        versions->expected = versions->reference;
    if (!own || is_input)
        return true;
    float *again[2];
    for (int side = 0; side < 2; side++) {
        struct traced result;
        if (!rerun(scratch, runs, runs->sides[side], own, &result, err))
            return false;
        if (!result.data)
            return true;
        again[side] = in_steps_of(scratch, &result, tested, err);
        if (!again[side])
            return false;
    }
    for (size_t i = 0; i < shape_count(own->tensor.shape); i++)
        again[1][i] += versions->reference[i] - again[0][i];
    versions->expected = again[1];
    return true;
}

static bool has_type(const struct traced *traced, enum layer_type type)
{
    return traced->type && strcmp(traced->type, layer_type_name(type)) == 0;
}

static bool compare_layer(const struct run_pair *runs, const struct traced *reference,
                          const struct traced *tested, struct compared_layer *layer,
                          struct error *err)
{
    if (!layer->traced) {
        *layer = (struct compared_layer){.name = tested->name ? tested->name : reference->name,
                                         .is_input = tested->type ? has_type(tested, LAYER_DATA)
                                                                  : tested->tensor.id == 0,
                                         .is_softmax = has_type(tested, LAYER_SOFTMAX)};
        if (!measure_start(runs->pool, layer, tested, err))
            return false;
    }
    struct pool scratch = {0};
    struct versions versions = {.reference = in_steps_of(&scratch, reference, tested, err),
                                .tested = in_steps_of(&scratch, tested, tested, err),
                                .classes = has_type(tested, LAYER_ARGMAX)};
    bool ok = versions.reference && versions.tested &&
              expect(&scratch, runs, tested, layer->is_input, &versions, err);
    if (ok)
        measure_frame(layer, versions);
    layer->evidence.other_q = reference->tensor.q == tested->tensor.q ? 0 : reference->tensor.q;
    pool_free(&scratch);
    return ok;
}

/*
 * Any added error is a fault, unless it is slight beside another layer's. Where errors cannot be
 * split, the first layer that differs is at fault; but if that is only rounding and the error later
 * leaps, the leap is.
 */
static void find_faults(struct comparison *comparison)
{
    struct compared_layer *layers = comparison->layers, *end = layers + comparison->count;
    const double slight_share = 0.25, leap = 8, one_step = 1.01;
    double most_added = 0, most_error = 0;
    for (const struct compared_layer *layer = layers; layer < end; layer++)
        most_added = fmax(most_added, layer->added);
    struct compared_layer *first = NULL;
    for (struct compared_layer *layer = layers; layer < end; layer++) {
        if (layer->added > 0 && layer->added >= fmin(PLAIN_FAULT, slight_share * most_added))
            layer->verdict = VERDICT_FAULT;
        bool leaps = first && first->evidence.farthest <= one_step && layer->error > PLAIN_FAULT &&
                     layer->error > leap * most_error;
        if (isnan(layer->added) && layer->error > 0 && (most_error == 0 || leaps))
            first = layer;
        most_error = fmax(most_error, layer->error);
    }
    if (first)
        first->verdict = VERDICT_FAULT;
}

bool compare_runs(struct pool *pool, struct trace *reference, struct trace *tested,
                  const struct trace *model, enum range_mode range, struct comparison *comparison,
                  struct error *err)
{
    struct run_pair runs = {pool, {reference, tested}, model, range};
    if (comparison->frames++ == 0 &&
        !(comparison->layers = POOL_NEW(pool, struct compared_layer, tested->count, err)))
        return false;
    comparison->wired = model != NULL;
    comparison->count = comparison->unmatched = 0;
    for (struct traced *traced = tested->items; traced < tested->items + tested->count; traced++) {
        struct traced *other = counterpart(reference, traced);
        comparison->unmatched += !other;
        if (!other)
            continue;
        settle_types(other, traced);
        if (!compare_layer(&runs, other, traced, &comparison->layers[comparison->count++], err))
            return false;
    }
    find_faults(comparison);
    struct suspects suspects = {tested->net ? tested->net
                                : model     ? model->net
                                            : NULL,
                                reference->net, .maybe_on_board = !reference->net || !tested->net};
    return compare_diagnose(pool, comparison, suspects, err);
}
