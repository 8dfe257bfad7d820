/* One frame through a plan. */
#include "engine/run/steps.h"

/* Saturation is counted in stretches spread over a layer's output, and in all of a list of scores.
 */
enum { STRETCH = 32, STRETCHES = 64, MOST_SCORES = 1 << 15 };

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
        range = arith_concat_range(call->net, call->layer, call->input_qs);
    else
        call->measure = step->can_measure && (plan->range == RANGE_FRAME || range.low > range.high);
    if (!call->measure)
        call->requant = arith_requant_for(call->net, call->layer, call->acc_q, range);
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

/* Of at most 255 stretches. A fixed length and sums of a byte let the compiler use vectors. */
static uint32_t count_in_stretches(const uint8_t *bytes, size_t count, size_t apart, uint8_t top,
                                   uint8_t bottom)
{
    uint8_t lanes[STRETCH] = {0};
    for (size_t at = 0; count > 0; count--, at += apart)
        _Pragma("GCC unroll 2") for (int i = 0; i < STRETCH; i++) lanes[i] +=
            (bytes[at + (size_t)i] == top) | (bytes[at + (size_t)i] == bottom);
    uint32_t sum = 0;
    for (int i = 0; i < STRETCH; i++)
        sum += lanes[i];
    return sum;
}

static void sample_saturation(const struct step *step, const struct layer_call *call,
                              struct layer_sample *sample)
{
    const struct requant *requant = &call->requant;
    size_t count = shape_count(call_output(call, 0)->shape);
    bool whole = count <= (step->holds_scores ? MOST_SCORES : STRETCHES * STRETCH);
    /* An odd distance does not fall into step with the rows. */
    size_t apart = whole ? STRETCH : MAX(((count - STRETCH) / (STRETCHES - 1) - 1) | 1, STRETCH);
    size_t stretches = whole ? count / STRETCH : STRETCHES;
    sample->sampled = (uint32_t)(whole ? count : STRETCHES * STRETCH);
    if (!can_clip(step, call))
        return;
    uint8_t top = (uint8_t)requant->highest;
    uint8_t bottom = requant->lowest < 0 ? (uint8_t)requant->lowest : top;
    for (size_t i = 0; i < stretches; i += STRETCHES)
        sample->saturated += count_in_stretches(call->out[0] + i * apart,
                                                MIN(stretches - i, STRETCHES), apart, top, bottom);
    for (size_t i = stretches * STRETCH; whole && i < count; i++)
        sample->saturated += call->out[0][i] == top || call->out[0][i] == bottom;
}

static struct layer_sample run_step(const struct plan *plan, const struct step *step,
                                    const struct run *run)
{
    const struct layer *layer = &plan->net->layers[step->layer];
    struct layer_call call = {plan->net, layer, .kernel = &step->kernel,
                              .scratch = run->arena + plan->scratch_offset,
                              .helper = step->helped ? run->helper : NULL};
    for (int i = 0; i < layer->input_count; i++) {
        call.in[i] = tensor_memory(plan, run, layer->inputs[i]);
        call.input_qs[i] = run->tensors[layer->inputs[i]].q;
    }
    for (int i = 0; i < layer->output_count; i++)
        call.out[i] = tensor_memory(plan, run, layer->outputs[i]);
    call.acc_q = arith_accumulator_q(plan->net, layer, call.input_qs);
    if (call.acc_q)
        choose_range(plan, step, &call);

    step->kernel.run(&call);

    int32_t q = call.acc_q ? call.requant.q : arith_passed_q(layer, call.input_qs[0]);
    for (int i = 0; i < layer->output_count; i++)
        run->tensors[layer->outputs[i]].q = q;
    struct layer_sample sample = {.low = call.requant.range.low, .high = call.requant.range.high};
    if (run->count_saturation)
        sample_saturation(step, &call, &sample);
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
