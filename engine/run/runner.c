#include "engine/run/runner.h"

void runner_bind_frame(const struct net *net, struct tensor_slot *slots, const uint8_t *frame)
{
    for (int i = 0; i < net->input_count; i++) {
        const struct tensor *input = &net->tensors[net->inputs[i]];
        /* A run never writes to the tensors that it takes. */
        slots[net->inputs[i]] = (struct tensor_slot){(uint8_t *)frame, input->q};
        frame += tensor_bytes(input);
    }
}

static bool keep_tensors(struct pool *pool, struct runner *runner, bool all, struct error *err)
{
    const struct net *net = runner->net;
    struct layer_set layers = net_all_layers(net);
    for (int i = 0; i < net->tensor_count; i++) {
        if (all ? !layer_set_has(&layers, net->tensors[i].producer)
                : !layer_set_gives(net, &layers, i))
            continue;
        runner->run.tensors[i].data = pool_alloc(pool, tensor_bytes(&net->tensors[i]), 1, err);
        if (!runner->run.tensors[i].data)
            return false;
    }
    return true;
}

struct runner *runner_create(struct pool *pool, const struct net *net,
                             struct runner_options options, struct error *err)
{
    struct plan_options planning = {NULL, options.range, options.isa ? options.isa : isa_best(),
                                    options.helper != NULL};
    const struct plan *plan = plan_create(pool, net, planning, err);
    struct runner *runner = plan ? POOL_NEW(pool, struct runner, 1, err) : NULL;
    if (!runner)
        return NULL;
    struct run run = {
        .tensors = POOL_NEW(pool, struct tensor_slot, net->tensor_count, err),
        .arena = plan_alloc_arena(pool, plan, err),
        .samples = POOL_NEW(pool, struct layer_sample, net->layer_count, err),
        .helper = options.helper,
    };
    *runner = (struct runner){net, plan, run};
    bool ok = run.tensors && run.arena && run.samples;
    return ok && keep_tensors(pool, runner, options.keep_all, err) ? runner : NULL;
}

void runner_run(struct runner *runner, const uint8_t *frame)
{
    runner_bind_frame(runner->net, runner->run.tensors, frame);
    plan_run(runner->plan, &runner->run);
}
