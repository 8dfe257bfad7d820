#include "client/import/quantise/quantise.h"

#include <math.h>
#include <string.h>

#include "client/import/quantise/centres.h"
#include "client/import/quantise/closeness.h"
#include "client/import/quantise/describe.h"
#include "client/import/quantise/encode.h"
#include "client/import/quantise/gains.h"
#include "client/import/quantise/hints.h"
#include "client/import/quantise/observe.h"
#include "client/import/quantise/pictures.h"
#include "client/import/quantise/ranges.h"
#include "client/import/quantise/sensitivity.h"
#include "client/import/quantise/skips.h"
#include "client/import/quantise/sweep.h"
#include "engine/postprocess/model_outputs.h"

/* Wide weights run at about half the speed, so they must be needed, and must help this much. */
#define SEVERITY_TO_WIDEN 0.8
#define GAIN_OF_WIDENING 0.75

/*
 * On synthetic pictures, packages from photographs stay below `unusual`, and those that lose 3
 * points go above it. Fitting to such pictures too must help, and cost the user's own little. A
 * detector finds nothing in them, so it shows less.
 */
static const struct {
    double unusual, harmless;
} severities[] = {
    [TASK_VALUES] = {0.9, 0.75}, [TASK_MASK] = {0.9, 0.75}, [TASK_OBJECTS] = {0.4, 0.5}};
#define GAIN_OF_SYNTHETIC 0.75
#define MOST_COST_OF_SYNTHETIC 1.3

enum { MOST_FAILED_FRAMES = 4 };

struct calibration {
    struct import *import;
    struct import_progress progress;
    struct pool pool;
    struct picture_plan plan;
    struct profile profile;
};

static bool quantise_to(struct calibration *c, int bits, struct error *err)
{
    struct import *import = c->import;
    struct verdict *verdict = &import->verdict;
    struct sweep_inputs inputs = {
        &c->profile, {c->plan.fitted.items, c->plan.sampled}, bits, c->progress};
    import->weight_bits = bits;
    struct pool replaced = import->parameters;
    import->parameters = (struct pool){0};
    bool swept = gains_equalise(&c->profile, bits, err) &&
                 sweep_layers(&import->parameters, import->lowered, &inputs, err);
    pool_free(&replaced);
    if (!swept || !describe_layers(import, &c->profile, err) ||
        !closeness_measure(import, c->plan.judged, c->progress, &verdict->pictures, err) ||
        !closeness_measure(import, c->plan.judged_views, c->progress, &verdict->views, err) ||
        !closeness_measure(import, c->plan.probes, c->progress, &verdict->probes, err))
        return false;
    const struct import_pictures *summary = &c->plan.summary;
    import->pictures = *summary;
    verdict_reach(verdict, import->net, &import->meta,
                  (summary->dull || summary->alike) && c->plan.judged_views.count ? VARIETY_LITTLE
                  : summary->unusual ? VARIETY_OF_ONE_KIND
                                     : VARIETY_ORDINARY);
    return true;
}

static bool consider_wide_weights(struct calibration *c, struct error *err)
{
    struct import *import = c->import;
    if (import->verdict.severity <= SEVERITY_TO_WIDEN || import->source.random_weights)
        return true;
    double narrow = import->verdict.severity;
    const char *reason = pool_printf(&c->pool, err, "%s", import->verdict.reason);
    if (!reason || !quantise_to(c, IMPORT_MAX_WEIGHT_BITS, err))
        return false;
    bool rescues = narrow > 1 && verdict_passes(&import->verdict);
    if (!rescues && import->verdict.severity > GAIN_OF_WIDENING * narrow)
        return quantise_to(c, 8, err);
    return import_warn(import, err,
                       "with 8-bit weights %s, so these have %d bits and run about half as fast; "
                       "--weight-bits 8 keeps the speed",
                       reason, IMPORT_MAX_WEIGHT_BITS);
}

static bool note_task(struct calibration *c, struct error *err)
{
    const struct meta *meta = &c->import->meta;
    struct frame_output items[NET_MAX_PORTS];
    struct frame_outputs outputs = model_outputs_describe(c->import->net, meta, items);
    const struct prediction_form *forms = prediction_forms(&c->pool, outputs, meta, err);
    for (int i = 0; forms && i < outputs.count; i++) {
        enum prediction_kind kind = forms[i].kind;
        bool undecoded_heads = kind == PREDICTION_VALUES && outputs.count > 1;
        enum answer_kind task =
            kind == PREDICTION_BOXES || undecoded_heads || verdict_reads_peaks(meta) ? TASK_OBJECTS
            : kind == PREDICTION_MASK                                                ? TASK_MASK
                                                                                     : TASK_VALUES;
        c->profile.task = MAX(c->profile.task, task);
    }
    return forms;
}

static bool keep_failed_frames(const struct calibration *c, struct error *err)
{
    struct import *import = c->import;
    struct frame_choices frames = import->verdict.by_views ? c->plan.judged_views : c->plan.judged;
    size_t count = verdict_passes(&import->verdict) ? 0 : MIN(frames.count, MOST_FAILED_FRAMES);
    size_t size = net_frame_bytes(import->net);
    uint8_t *bytes = pool_alloc(&import->pool, count, size, err);
    for (size_t i = 0; bytes && i < count; i++)
        if (!frames_read(frames.items[i * frames.count / count], bytes + i * size, err))
            return false;
    import->failed_frames = (struct bytes){bytes, count * size};
    return bytes;
}

static bool make_profile(struct calibration *c, struct error *err)
{
    struct lowered *lowered = c->import->lowered;
    struct profile *profile = &c->profile;
    bool has_tail = tail_exists(&c->import->meta.tail);
    if (!profile_create(&c->pool, &lowered->graph, has_tail, profile, err) || !note_task(c, err))
        return false;
    struct import_pictures summary = c->plan.summary;
    profile->may_cut = net_is_extended(&lowered->net) && !import_pictures_shortcoming(&summary) &&
                       !summary.unusual;
    profile->is_flat = summary.flat;
    profile->evidence = c->plan.evidence;
    centres_choose_tensors(profile, lowered);
    return observe_pictures(&c->pool, profile, lowered, &c->plan, c->progress, err) &&
           sensitivity_measure(profile, lowered, c->plan.fitted, c->progress, err) &&
           ranges_estimate(profile, lowered, err);
}

/* Added layers make a new network, which is profiled anew. */
static bool rescale_skips(struct calibration *c, struct error *err)
{
    struct import *import = c->import;
    struct lowered *lowered = import->lowered;
    int nodes = lowered->graph.node_count;
    if (!skips_add_rescaling(&c->profile, lowered, err))
        return false;
    if (lowered->graph.node_count == nodes)
        return true;
    memset(&lowered->net, 0, sizeof lowered->net);
    memset(lowered->nodes, 0, sizeof lowered->nodes);
    if (!lower_to_layers(lowered, err))
        return false;
    memcpy(import->names, lowered->names, sizeof import->names);
    return encode_plainly(&import->pool, lowered, 8, err) && make_profile(c, err);
}

static bool plan_and_profile(struct calibration *c, const struct quantise_options *options,
                             enum synthetic_use use, struct error *err)
{
    return picture_plan_make(&c->pool, &options->calibration, &options->validation, use, &c->plan,
                             err) &&
           make_profile(c, err);
}

/* The float model itself may have no answer to synthetic pictures, as with a logarithm of black. */
static bool overflowed(const struct calibration *c, const struct error *err)
{
    return c->plan.summary.made_up > 0 && err->code == ERR_INVALID_MODEL;
}

/*
 * Pictures can be sharp and varied, and still leave out much of what a network answers to, as grey
 * ones do. Those held out share the gap, so only others show it.
 */
static bool consider_synthetic(struct calibration *c, const struct quantise_options *options,
                               struct error *err)
{
    struct import *import = c->import;
    const struct verdict *verdict = &import->verdict;
    double own = verdict->severity, before = verdict->probe_severity;
    if (before <= severities[c->profile.task].unusual)
        return true;
    double harmless = severities[c->profile.task].harmless;
    struct picture_plan plain_plan = c->plan;
    struct profile plain_profile = c->profile;
    bool fitted = plan_and_profile(c, options, SYNTHETIC_ALWAYS, err) &&
                  quantise_to(c, import->weight_bits, err);
    if (!fitted && !overflowed(c, err))
        return false;
    double bearable = own > 1 ? own : CLAMP(MOST_COST_OF_SYNTHETIC * own, harmless, 1);
    if (fitted && verdict->probe_severity < GAIN_OF_SYNTHETIC * before &&
        verdict->severity <= bearable)
        return true;
    c->plan = plain_plan;
    c->profile = plain_profile;
    return quantise_to(c, import->weight_bits, err);
}

bool quantise(struct import *import, const struct quantise_options *options, enum output_need *need,
              struct error *err)
{
    struct calibration c = {import, options->progress};
    bool ok = plan_and_profile(&c, options, SYNTHETIC_IF_NEEDED, err) ||
              (overflowed(&c, err) && plan_and_profile(&c, options, SYNTHETIC_NEVER, err));
    import->pictures = c.plan.summary;
    *need = ok && options->may_ask_for_tail
                ? outputs_need(import, &c.profile, options->may_add_layers)
                : NEED_NOTHING;
    if (ok && *need == NEED_NOTHING)
        ok = (!options->may_add_layers || rescale_skips(&c, err)) &&
             hints_check(import, &c.profile, options->forced, err) &&
             quantise_to(&c, options->weight_bits ? options->weight_bits : 8, err) &&
             consider_synthetic(&c, options, err) &&
             (options->weight_bits || consider_wide_weights(&c, err)) &&
             keep_failed_frames(&c, err);
    pool_free(&c.pool);
    return ok;
}
