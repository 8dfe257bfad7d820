#include "board/ti_opencl/history.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/log.h"
#include "base/rng.h"
#include "base/text.h"
#include "engine/run/runner.h"

/* The second weight takes over after ten frames. */
enum { DIM_FRAMES = 12 };

static bool parse_weights(const char *text, struct ti_history *weights, struct error *err)
{
    char copy[32];
    char *comma =
        snprintf(copy, sizeof copy, "%s", text) < (int)sizeof copy ? strchr(copy, ',') : NULL;
    if (!comma)
        return false;
    *comma = '\0';
    int64_t early, late;
    if (!text_to_int(text_trim(copy), 0, 100, &early, err) ||
        !text_to_int(text_trim(comma + 1), 0, 100, &late, err))
        return false;
    weights->early = (int32_t)early;
    weights->late = (int32_t)late;
    return true;
}

bool ti_history_parse(const struct ti_opencl_options *options, struct history_setting *setting,
                      struct error *err)
{
    *setting = (struct history_setting){.weights = TI_USUAL_HISTORY};
    setting->weights.margin = options->margin;
    setting->following = setting->weights;
    if (strcasecmp(options->history, "auto") == 0) {
        setting->mode = HISTORY_AUTO;
    } else if (strcasecmp(options->history, "fresh") == 0) {
        setting->mode = HISTORY_FRESH;
        setting->frozen = true;
    } else if (parse_weights(options->history, &setting->weights, err)) {
        setting->mode = HISTORY_GIVEN;
        setting->following = setting->weights;
    } else {
        return fail(err, ERR_INVALID_ARGUMENT,
                    "'%.40s' is no history; use auto, fresh, or two numbers from 0 to 100 "
                    "such as 20,5",
                    options->history);
    }
    return true;
}

/* The sample group, whose output shows any change of range. */
struct probe {
    struct ti_group *group;
    struct ti_history weights;
    struct group_job job;
    struct tensor_slot *output;
    size_t output_bytes;
    uint8_t *bright, *dim, *first_output;
};

static bool make_probe(struct pool *pool, enum core_kind kind, struct probe *probe,
                       struct error *err)
{
    probe->group = ti_group_create_sample(pool, kind, err);
    if (!probe->group)
        return false;
    const struct net *net = probe->group->prepared.spec.net;
    int last = 0;
    FOR_EACH_LAYER (layer, &probe->group->prepared.spec.layers)
        last = layer;

    size_t frame_bytes = net_frame_bytes(net);
    probe->output_bytes = tensor_bytes(layer_output(net, &net->layers[last], 0));
    probe->job.tensors = POOL_NEW(pool, struct tensor_slot, net->tensor_count, err);
    probe->bright = pool_alloc(pool, 2, frame_bytes + probe->output_bytes, err);
    if (!probe->job.tensors || !probe->bright)
        return false;
    probe->dim = probe->bright + frame_bytes;
    probe->first_output = probe->dim + frame_bytes;
    probe->output = &probe->job.tensors[net->layers[last].outputs[0]];
    probe->output->data = probe->first_output + probe->output_bytes;

    struct rng rng = {1};
    for (size_t i = 0; i < frame_bytes; i++) {
        probe->bright[i] = (uint8_t)rng_next(&rng);
        probe->dim[i] = 112 + probe->bright[i] / 8;
    }
    return true;
}

static bool run_frame(struct probe *probe, struct ti_core *core, const uint8_t *frame,
                      struct error *err)
{
    runner_bind_frame(probe->group->prepared.spec.net, probe->job.tensors, frame);
    return ti_core_run(core, probe->group, probe->weights, &probe->job, err);
}

/* Frozen weights give a frame the same result at first and after each of many unlike it. */
static bool try_weights(struct probe *probe, struct ti_core *core, struct ti_history weights,
                        bool *frozen, struct error *err)
{
    probe->weights = weights;
    if (!ti_core_load(core, probe->group, weights, err) ||
        !run_frame(probe, core, probe->bright, err))
        return false;
    int32_t first_q = probe->output->q;
    memcpy(probe->first_output, probe->output->data, probe->output_bytes);
    for (int i = 0; i < DIM_FRAMES; i++) {
        if (!run_frame(probe, core, probe->dim, err) || !run_frame(probe, core, probe->bright, err))
            return false;
        if (probe->output->q != first_q ||
            memcmp(probe->output->data, probe->first_output, probe->output_bytes) != 0)
            return true;
    }
    *frozen = true;
    return true;
}

static bool try_core(struct ti_core *core, struct ti_history weights, bool *frozen,
                     struct error *err)
{
    struct pool pool = {0};
    struct probe probe = {0};
    *frozen = false;
    bool ran = make_probe(&pool, core->claim.kind, &probe, err) &&
               try_weights(&probe, core, weights, frozen, err);
    if (probe.group)
        ti_group_destroy(probe.group);
    pool_free(&pool);
    return ran;
}

void ti_history_settle(struct history_setting *setting, struct ti_core *cores, int count)
{
    if (setting->mode != HISTORY_AUTO)
        return;
    struct error err;
    bool ran = true;
    for (int weight = 100; ran && !setting->frozen && weight >= 0; weight -= 100) {
        struct ti_history weights = {weight, weight, setting->weights.margin};
        /* Each kind of core has its own build of TI's library. */
        setting->frozen = true;
        for (int i = 0; setting->frozen && i < count; i++)
            if (i == 0 || cores[i].claim.kind != cores[i - 1].claim.kind)
                ran = try_core(&cores[i], weights, &setting->frozen, &err);
        if (setting->frozen)
            setting->weights = weights;
    }
    if (!setting->frozen) {
        log_warning("found no setting that freezes the ranges%s%s, so a model with stored ranges "
                    "is loaded anew for each frame; --ti-history 20,5 is faster, but its results "
                    "depend on earlier frames",
                    ran ? "" : ": ", ran ? "" : err.message);
        setting->mode = HISTORY_FRESH;
        setting->frozen = true;
    }
}
