#include <math.h>
#include <string.h>

#include "engine/tail/layout.h"

static bool check_step(struct tail *tail, int index, int64_t *constants, struct error *err)
{
    struct tail_step *step = &tail->steps[index];
    struct tail_operand operands[TAIL_MAX_OPERANDS];
    for (int i = 0; i < step->operand_count; i++) {
        if (step->operands[i] < 0 || step->operands[i] >= index)
            return fail(err, ERR_INVALID_MODEL, "it reads step %d, which does not come before it",
                        step->operands[i]);
        operands[i].dims = tail->steps[step->operands[i]].operation.dims;
    }
    if (!tail_operation_check(&step->operation, operands, step->operand_count, err))
        return false;
    tail->work += tail_operation_work(&step->operation, operands);
    if (step->operation.op != TAIL_CONSTANT)
        return true;
    int64_t count = dims_count(step->operation.dims);
    if ((*constants += count) > TAIL_MAX_CONSTANTS)
        return fail(err, ERR_TOO_LARGE, "there are more than %d constants", TAIL_MAX_CONSTANTS);
    for (int64_t i = 0; i < count; i++)
        if (!isfinite(step->values[i]))
            return fail(err, ERR_INVALID_MODEL, "a constant is infinite or not a number");
    return true;
}

static bool check_outputs(const struct tail *tail, struct error *err)
{
    if (tail->output_count < 1 || tail->output_count > NET_MAX_PORTS)
        return fail(err, ERR_INVALID_MODEL, "it needs 1 to %d outputs", NET_MAX_PORTS);
    for (int i = 0; i < tail->output_count; i++) {
        const struct tail_output *output = &tail->outputs[i];
        if (output->step < 0 || output->step >= tail->step_count)
            return fail(err, ERR_INVALID_MODEL, "there is no step %d for output '%s'", output->step,
                        output->name);
        for (int j = 0; j < i; j++)
            if (strcmp(output->name, tail->outputs[j].name) == 0)
                return fail(err, ERR_INVALID_MODEL, "two outputs are named '%s'", output->name);
    }
    return true;
}

bool tail_prepare(struct tail *tail, struct error *err)
{
    if (tail->step_count > TAIL_MAX_STEPS)
        return fail(err, ERR_TOO_LARGE, "it has more than %d steps", TAIL_MAX_STEPS);
    tail->work = 0;
    tail->memory_size = 0;
    int64_t constants = 0;
    for (int i = 0; i < tail->step_count; i++)
        if (!check_step(tail, i, &constants, err))
            return fail_within(err, "step %d", i);
    if (tail->work > TAIL_MAX_WORK)
        return fail(err, ERR_TOO_LARGE, "it takes %.3g operations a frame, and the limit is %.3g",
                    tail->work, TAIL_MAX_WORK);
    return check_outputs(tail, err) && tail_lay_out(tail, err);
}

bool tail_check_net(const struct tail *tail, const struct net *net, struct error *err)
{
    for (int i = 0; i < tail->step_count; i++) {
        const struct tail_operation *input = &tail->steps[i].operation;
        if (input->op != TAIL_INPUT)
            continue;
        int port = (int)input->arguments[0];
        if (port >= net->output_count ||
            (int64_t)shape_count(net->tensors[net->outputs[port]].shape) != dims_count(input->dims))
            return fail(err, ERR_INVALID_MODEL,
                        "its tail reads output %d as %s, and net.bin has no such output", port,
                        dims_text(input->dims).text);
    }
    return true;
}
