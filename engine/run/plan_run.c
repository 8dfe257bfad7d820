/* One frame through a plan. */
#include "engine/run/steps.h"

enum { SATURATION_SAMPLES = 2048 };

static uint8_t *tensor_memory(const struct plan *plan, const struct run *run, int tensor)
{
    uint8_t *given = run->tensors[tensor].data;
    return given ? given : run->arena + plan->offsets[tensor];
}

static void choose_range(const struct plan *plan, const struct step *step, struct layer_call *call)
{
    const struct tensor *output = call_output(call, 0);
    struct range range = {output->min, output->max};
    if (call->layer->type == LAYER_CONCAT)
        range = concat_range(call->net, call->layer, call->input_qs);
    else
        call->measure = step->can_measure && (plan->range == RANGE_FRAME || range.low > range.high);
    if (!call->measure)
        call->requant = requant_for(call->net, call->layer, call->acc_q, range);
}

/*
 * Outputs at the end of a range lose nothing if the range was taken from them, if it is a Concat's,
 * which holds all that its inputs can, or if it reaches a ReLU6's cap.
 */
static bool can_clip(const struct step *step, const struct layer_call *call)
{
    return call->acc_q && !step->can_measure && call->layer->type != LAYER_CONCAT &&
           call->requant.range.high < call->requant.activation.high;
}

static void sample_saturation(const struct layer_call *call, bool may_clip,
                              struct layer_sample *sample)
{
    const struct requant *requant = &call->requant;
    size_t count = shape_count(call_output(call, 0)->shape);
    /* An odd stride does not fall into step with the rows. */
    size_t stride = count / SATURATION_SAMPLES | 1;
    sample->sampled = (uint32_t)DIVIDE_UP(count, stride);
    if (!may_clip)
        return;
    uint8_t top = (uint8_t)requant->highest;
    uint8_t bottom = requant->lowest < 0 ? (uint8_t)requant->lowest : top;
    uint32_t saturated = 0;
    for (size_t i = 0; i < count; i += stride)
        saturated += call->out[0][i] == top || call->out[0][i] == bottom;
    sample->saturated = saturated;
}

static struct layer_sample run_step(const struct plan *plan, const struct step *step,
                                    const struct run *run)
{
    const struct layer *layer = &plan->net->layers[step->layer];
    struct layer_call call = {plan->net, layer, .kernel = &step->kernel,
                              .scratch = run->arena + step->scratch_offset};
    for (int i = 0; i < layer->input_count; i++) {
        call.in[i] = tensor_memory(plan, run, layer->inputs[i]);
        call.input_qs[i] = run->tensors[layer->inputs[i]].q;
    }
    for (int i = 0; i < layer->output_count; i++)
        call.out[i] = tensor_memory(plan, run, layer->outputs[i]);
    call.acc_q = accumulator_q(plan->net, layer, call.input_qs);
    if (call.acc_q)
        choose_range(plan, step, &call);

    step->kernel.run(&call);

    int32_t q = call.acc_q ? call.requant.q : passed_q(layer, call.input_qs[0]);
    for (int i = 0; i < layer->output_count; i++)
        run->tensors[layer->outputs[i]].q = q;
    struct layer_sample sample = {.low = call.requant.range.low, .high = call.requant.range.high};
    if (run->count_saturation)
        sample_saturation(&call, can_clip(step, &call), &sample);
    return sample;
}

void plan_run(const struct plan *plan, const struct run *run)
{
    uint64_t before = run->clock ? run->clock() : 0;
    for (const struct step *step = plan->steps; step < plan->steps + plan->step_count; step++) {
        struct layer_sample sample = run_step(plan, step, run);
        if (run->clock) {
            sample.ticks = run->clock() - before;
            before += sample.ticks;
        }
        if (run->samples)
            run->samples[step->layer] = sample;
    }
}
