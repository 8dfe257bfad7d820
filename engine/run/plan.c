/* Choosing each layer's kernel. */
#include <string.h>

#include "engine/run/steps.h"

enum { LEAST_SHARED_MACS = 100000 }; /* a smaller layer is over before a helper has begun */

const char *range_mode_name(enum range_mode mode)
{
    return mode == RANGE_FRAME ? "frame" : "stored";
}

bool range_mode_named(const char *name, enum range_mode *mode, struct error *err)
{
    *mode = strcmp(name, range_mode_name(RANGE_FRAME)) == 0 ? RANGE_FRAME : RANGE_STORED;
    return strcmp(name, range_mode_name(*mode)) == 0 ||
           fail(err, ERR_INVALID_ARGUMENT, "'%.40s' is no range mode; use stored or frame", name);
}

/* Sets each tensor's Q as the stored ranges give it. */
static void expect_qs(const struct net *net, int32_t *qs)
{
    for (const struct layer *layer = net->layers; layer < net->layers + net->layer_count; layer++) {
        int32_t input_qs[LAYER_MAX_TENSORS] = {0};
        for (int i = 0; i < layer->input_count; i++)
            input_qs[i] = qs[layer->inputs[i]];
        for (int i = 0; i < layer->output_count; i++)
            qs[layer->outputs[i]] = layer->type == LAYER_DATA
                                        ? layer_output(net, layer, i)->q
                                        : arith_stored_q(net, layer, input_qs);
    }
}

/* Whether the network gives the tensor as it is, or through a SoftMax. */
static bool holds_scores(const struct net *net, int tensor)
{
    for (int i = net->tensors[tensor].producer + 1; i < net->layer_count; i++) {
        const struct layer *layer = &net->layers[i];
        for (int k = 0; k < layer->input_count; k++)
            if (layer->inputs[k] == tensor &&
                (layer->type == LAYER_DATA || layer->type == LAYER_SOFTMAX))
                return true;
    }
    return false;
}

static bool add_step(struct pool *pool, struct plan *plan, int index, const struct isa *isa,
                     const int32_t *qs, struct error *err)
{
    const struct layer *layer = &plan->net->layers[index];
    if (layer->type == LAYER_DATA)
        return true;
    const struct tensor *output = layer_output(plan->net, layer, 0);
    struct step *step = &plan->steps[plan->step_count++];
    step->layer = index;
    step->can_measure = plan->range == RANGE_FRAME || output->min > output->max;
    step->holds_scores = holds_scores(plan->net, layer->outputs[0]);
    step->helped = plan->helped && layer_work(plan->net, layer).nonzero_macs >= LEAST_SHARED_MACS;
    step->kernel = reference_kernel(plan->net, layer);
    struct kernel_request request = {pool,
                                     plan->net,
                                     layer,
                                     step->can_measure,
                                     isa->micro,
                                     isa->variant,
                                     qs[layer->inputs[0]],
                                     step->helped};
    return !isa->choose_kernel || isa->choose_kernel(&request, &step->kernel, err) ||
           fail_within(err, "layer %d (%s)", index, layer_type_name(layer->type));
}

struct plan *plan_create(struct pool *pool, const struct net *net, struct plan_options options,
                         struct error *err)
{
    if (!net->has_params) {
        error_set(err, ERR_INVALID_MODEL, "a net.bin cannot run alone; give its param.bin too");
        return NULL;
    }
    struct layer_set layers = options.layers ? *options.layers : net_all_layers(net);
    struct plan *plan = POOL_NEW(pool, struct plan, 1, err);
    struct step *steps = POOL_NEW(pool, struct step, net->layer_count, err);
    size_t *offsets = POOL_NEW(pool, size_t, net->tensor_count, err);
    int32_t *qs = POOL_NEW(pool, int32_t, net->tensor_count, err);
    if (!plan || !steps || !offsets || !qs)
        return NULL;
    if (options.range == RANGE_STORED)
        expect_qs(net, qs);
    *plan = (struct plan){net, options.range, steps, .offsets = offsets, .helped = options.helped};
    FOR_EACH_LAYER (index, &layers)
        if (!add_step(pool, plan, index, options.isa, qs, err))
            return NULL;
    return plan_lay_out_arena(plan, &layers, err) ? plan : NULL;
}

size_t plan_arena_bytes(const struct plan *plan)
{
    return plan->arena_bytes;
}
