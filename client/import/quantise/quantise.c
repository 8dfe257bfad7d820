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

enum { MOST_OUTPUT_RATIO = 16, MANY_CHANNELS = 32, MOST_FAILED_FRAMES = 4 };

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
    if (!gains_equalise(&c->profile, bits, err) ||
        !sweep_layers(&import->pool, import->lowered, &inputs, err) ||
        !describe_layers(import, &c->profile, err) ||
        !closeness_measure(import, c->plan.judged, c->progress, &verdict->pictures, err) ||
        !closeness_measure(import, c->plan.judged_views, c->progress, &verdict->views, err))
        return false;
    verdict_reach(verdict, import->net, &import->meta,
                  (c->plan.summary.dull || c->plan.summary.alike) && c->plan.judged_views.count);
    return true;
}

static bool choose_bits(struct calibration *c, struct error *err)
{
    struct import *import = c->import;
    if (!quantise_to(c, 8, err))
        return false;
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

/* Whether an output has a live channel that would get only a few levels, as beside coordinates. */
static bool has_unequal_output(const struct import *import, const struct profile *profile)
{
    const struct graph *graph = profile->graph;
    for (int port = 0; port < graph->output_count; port++) {
        const struct node *last = &graph->nodes[graph_producer(graph, graph->outputs[port])];
        bool joins = last->type == NODE_CONCAT;
        const int *parts = joins ? last->inputs : &graph->outputs[port];
        /* Among the channels of a rectified feature map, some are always quiet. */
        if (last->type == NODE_SOFTMAX || last->type == NODE_ARGMAX ||
            last->type == NODE_DETECTION ||
            (graph->tensors[graph->outputs[port]].shape.c > MANY_CHANNELS && !joins &&
             import->net->tensors[import->net->outputs[port]].dtype == DTYPE_U8))
            continue;
        double least = INFINITY, most = 0;
        for (int i = 0; i < (joins ? last->input_count : 1); i++) {
            const struct node *part = &graph->nodes[graph_producer(graph, parts[i])];
            int tensor = part->type == NODE_FLATTEN ? part->inputs[0] : parts[i];
            const struct channel_stats *channels = profile->tensors[tensor].channels;
            for (int c = 0; channels && c < graph->tensors[tensor].shape.c; c++) {
                least = fmin(least, channels[c].after.squares > 0 ? channels[c].reach : INFINITY);
                most = fmax(most, channels[c].reach);
            }
        }
        if (most > MOST_OUTPUT_RATIO * least)
            return true;
    }
    return false;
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

static bool make_profile(struct calibration *c, bool has_tail, struct error *err)
{
    struct lowered *lowered = c->import->lowered;
    struct profile *profile = &c->profile;
    if (!profile_create(&c->pool, &lowered->graph, has_tail, profile, err) || !note_task(c, err))
        return false;
    struct import_pictures summary = c->plan.summary;
    profile->may_cut = net_is_extended(&lowered->net) && !import_pictures_shortcoming(&summary);
    profile->is_flat = summary.flat;
    centres_choose_tensors(profile, lowered);
    return observe_pictures(&c->pool, profile, lowered, c->plan.fitted, c->plan.sampled,
                            c->progress, err) &&
           sensitivity_measure(profile, lowered, c->plan.fitted, c->progress, err) &&
           ranges_estimate(profile, lowered, err);
}

/* Added layers make a new network, which is profiled anew. */
static bool rescale_skips(struct calibration *c, bool has_tail, struct error *err)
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
    return encode_plainly(&import->pool, lowered, 8, err) && make_profile(c, has_tail, err);
}

bool quantise(struct import *import, const struct quantise_options *options, bool *wants_tail,
              struct error *err)
{
    struct calibration c = {import, options->progress};
    bool has_tail = tail_exists(&import->meta.tail);
    bool ok =
        picture_plan_make(&c.pool, &options->calibration, &options->validation, &c.plan, err) &&
        make_profile(&c, has_tail, err);
    import->pictures = c.plan.summary;
    *wants_tail =
        ok && options->may_ask_for_tail && !has_tail && has_unequal_output(import, &c.profile);
    if (ok && !*wants_tail)
        ok = (!options->may_add_layers || rescale_skips(&c, has_tail, err)) &&
             hints_check(import, &c.profile, options->forced, err) &&
             (options->weight_bits ? quantise_to(&c, options->weight_bits, err)
                                   : choose_bits(&c, err)) &&
             keep_failed_frames(&c, err);
    pool_free(&c.pool);
    return ok;
}
