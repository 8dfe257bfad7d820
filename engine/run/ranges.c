#include "engine/run/ranges.h"

#include "engine/run/runner.h"

/* False if any depends on the frame. */
static bool known_input_qs(const struct net *net, const struct layer *layer, int32_t *qs)
{
    bool known = true;
    for (int i = 0; i < layer->input_count; i++) {
        qs[i] = layer_input(net, layer, i)->q;
        known &= qs[i] > 0;
    }
    return known;
}

static int32_t derive_q(const struct net *net, const struct layer *layer)
{
    int32_t qs[LAYER_MAX_TENSORS] = {0};
    known_input_qs(net, layer, qs);
    return arith_stored_q(net, layer, qs);
}

void net_derive_qs(struct net *net)
{
    for (const struct layer *layer = net->layers; layer < net->layers + net->layer_count; layer++)
        for (int i = 0; i < layer->output_count && layer->type != LAYER_DATA; i++)
            net->tensors[layer->outputs[i]].q = derive_q(net, layer);
}

bool layer_range_is_suspect(const struct net *net, int index, struct error *why)
{
    const struct layer *layer = &net->layers[index];
    int32_t qs[LAYER_MAX_TENSORS] = {0};
    if (layer->type != LAYER_CONCAT || !known_input_qs(net, layer, qs))
        return false;
    const struct tensor *output = layer_output(net, layer, 0);
    int64_t stored = MAX(-(int64_t)output->min, output->max);
    int64_t possible = arith_concat_range(net, layer, qs).high;
    if (output->min > output->max || stored <= 4 * possible)
        return false;
    error_set(why, ERR_INVALID_MODEL,
              "stores a range of %lld, but its inputs reach only %lld, so the ranges stored after "
              "it are wrong too",
              (long long)stored, (long long)possible);
    return true;
}

struct calibration {
    struct net *net;
    const uint8_t *frames;
    size_t count;
    struct tensor_slot *slots; /* every tensor of each frame in turn */
    struct pool memory;
};

static bool hold_every_tensor(struct calibration *calibration, struct error *err)
{
    const struct net *net = calibration->net;
    calibration->slots = POOL_NEW(&calibration->memory, struct tensor_slot,
                                  (uint64_t)calibration->count * net->tensor_count, err);
    for (size_t frame = 0; calibration->slots && frame < calibration->count; frame++) {
        struct tensor_slot *slots = calibration->slots + frame * (size_t)net->tensor_count;
        runner_bind_frame(net, slots, calibration->frames + frame * net_frame_bytes(net));
        for (int i = 0; i < net->tensor_count; i++) {
            if (!slots[i].data)
                slots[i].data =
                    pool_alloc(&calibration->memory, tensor_bytes(&net->tensors[i]), 1, err);
            if (!slots[i].data)
                return false;
        }
    }
    return calibration->slots != NULL;
}

static struct range run_on_every_frame(const struct calibration *calibration,
                                       const struct plan *plan, struct run run, int layer)
{
    struct range seen = EMPTY_RANGE;
    for (size_t frame = 0; frame < calibration->count; frame++) {
        run.tensors = calibration->slots + frame * (size_t)calibration->net->tensor_count;
        plan_run(plan, &run);
        seen = range_joined(seen, (struct range){run.samples[layer].low, run.samples[layer].high});
    }
    return seen;
}

/* A layer's range fixes its Q, and so the accumulators of the layers after it. */
static bool calibrate_layer(struct calibration *calibration, struct pool *pool, int index,
                            struct error *err)
{
    struct net *net = calibration->net;
    const struct layer *layer = &net->layers[index];
    struct tensor *output = &net->tensors[layer->outputs[0]];
    output->min = UNCALIBRATED_MIN;
    output->max = UNCALIBRATED_MAX;
    struct layer_set only = {0};
    layer_set_add(&only, index);
    struct plan *plan =
        plan_create(pool, net, (struct plan_options){&only, RANGE_STORED, isa_best()}, err);
    if (!plan)
        return false;
    struct run run = {.arena = pool_alloc(pool, plan_arena_bytes(plan), 1, err),
                      .samples = POOL_NEW(pool, struct layer_sample, net->layer_count, err)};
    if (!run.arena || !run.samples)
        return false;

    struct range seen = run_on_every_frame(calibration, plan, run, index);
    int32_t qs[LAYER_MAX_TENSORS] = {0};
    for (int i = 0; i < layer->input_count; i++)
        qs[i] = calibration->slots[layer->inputs[i]].q;
    if (arith_accumulator_q(net, layer, qs)) {
        output->min = seen.low;
        output->max = seen.high;
        run_on_every_frame(calibration, plan, run, index);
    }
    return true;
}

bool net_calibrate(struct net *net, const uint8_t *frames, size_t count, struct error *err)
{
    if (count == 0)
        return fail(err, ERR_INVALID_ARGUMENT, "there is no frame to calibrate on; give some");
    struct calibration calibration = {net, frames, count};
    bool ok = hold_every_tensor(&calibration, err);
    for (int i = 0; ok && i < net->layer_count; i++) {
        struct pool pool = {0};
        ok = net->layers[i].type == LAYER_DATA || calibrate_layer(&calibration, &pool, i, err);
        pool_free(&pool);
    }
    pool_free(&calibration.memory);
    net_derive_qs(net);
    return ok;
}
