#include <string.h>

#include "engine/tail/tail.h"

static void load_run(const struct tail_input *input, size_t first, size_t count, float factor,
                     float offset, float *restrict out)
{
    const uint8_t *bytes = input->data;
    if (input->dtype == DTYPE_F32) {
        memcpy(out, bytes + first * sizeof(float), count * sizeof(float));
        for (size_t i = 0; i < count; i++)
            out[i] = out[i] * factor + offset;
    } else if (input->dtype == DTYPE_S8) {
        for (size_t i = 0; i < count; i++)
            out[i] = (float)(int8_t)bytes[first + i] * factor + offset;
    } else {
        for (size_t i = 0; i < count; i++)
            out[i] = (float)bytes[first + i] * factor + offset;
    }
}

static void load(const struct tail_input *input, size_t count, float *out)
{
    size_t channels = MAX(input->channels, 1), run = count / channels;
    float scale = input->dtype == DTYPE_F32 ? 1 : input->scale;
    for (size_t c = 0; c < channels; c++) {
        float gain = input->gains ? input->gains[c] : 1;
        float offset = input->offsets ? input->offsets[c] : 0;
        load_run(input, c * run, run, scale / gain, -offset / gain, out + c * run);
    }
}

static const float *values_of(const struct tail *tail, const float *memory, int index)
{
    const struct tail_step *step = &tail->steps[index], *storage = &tail->steps[step->storage];
    return (storage->operation.op == TAIL_CONSTANT ? storage->values : memory) + step->offset;
}

void tail_run(const struct tail *tail, const struct tail_input *inputs, void *memory)
{
    for (int i = 0; i < tail->step_count; i++) {
        const struct tail_step *step = &tail->steps[i];
        const struct tail_operation *operation = &step->operation;
        if (step->is_alias || operation->op == TAIL_CONSTANT)
            continue;
        float *out = (float *)memory + step->offset;
        struct tail_operand operands[TAIL_MAX_OPERANDS];
        for (int j = 0; j < step->operand_count; j++)
            operands[j] = (struct tail_operand){tail->steps[step->operands[j]].operation.dims,
                                                values_of(tail, memory, step->operands[j])};
        if (operation->op == TAIL_INPUT)
            load(&inputs[(int)operation->arguments[0]], (size_t)dims_count(operation->dims), out);
        else
            tail_operation_run(operation, operands, step->operand_count, out);
    }
}

const float *tail_output_values(const struct tail *tail, const void *memory, int output)
{
    return values_of(tail, memory, tail->outputs[output].step);
}
