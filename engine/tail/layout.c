/*
 * Copying is most of a detector's tail, so tensors share memory where they can. A reshape or a
 * contiguous view lies in what it reads, and the operands of a contiguous concatenation are
 * computed in their places in it. No step changes a tensor once it is written.
 */
#include "engine/tail/layout.h"

#include <string.h>

enum { ALIGNMENT = POOL_ALIGNMENT / sizeof(float) };

static size_t count_of(const struct tail_step *step)
{
    return (size_t)dims_count(step->operation.dims);
}

static bool is_contiguous_view(const struct tail_operation *operation)
{
    bool contiguous = operation->op == TAIL_VIEW;
    for (int i = 0; contiguous && i < operation->dims.rank; i++)
        contiguous = operation->dims.at[i] == 1 ||
                     operation->arguments[1 + i] ==
                         (double)dims_span(operation->dims, i + 1, operation->dims.rank);
    return contiguous;
}

static void find_aliases(struct tail *tail)
{
    for (int i = 0; i < tail->step_count; i++) {
        struct tail_step *step = &tail->steps[i];
        bool view = is_contiguous_view(&step->operation);
        step->is_alias = view || step->operation.op == TAIL_RESHAPE;
        step->storage = step->is_alias ? tail->steps[step->operands[0]].storage : i;
        step->offset = step->is_alias ? tail->steps[step->operands[0]].offset : 0;
        step->offset += view ? (size_t)step->operation.arguments[0] : 0;
    }
}

/* From the last step back, so that a concatenation has its own place before its operands. */
static void place_in_concatenations(struct tail *tail)
{
    for (int i = tail->step_count - 1; i >= 0; i--) {
        const struct tail_step *whole = &tail->steps[i];
        if (whole->operation.op != TAIL_CONCAT ||
            dims_span(whole->operation.dims, 0, (int)whole->operation.arguments[0]) != 1)
            continue;
        size_t offset = whole->offset;
        for (int j = 0; j < whole->operand_count; j++) {
            const struct tail_step *operand = &tail->steps[whole->operands[j]];
            int writer = operand->is_alias ? operand->storage : whole->operands[j];
            struct tail_step *part = &tail->steps[writer];
            if (part->storage == writer && part->operation.op != TAIL_CONSTANT &&
                count_of(part) == count_of(operand)) {
                part->storage = whole->storage;
                part->offset = offset;
            }
            offset += count_of(operand);
        }
    }
    for (struct tail_step *step = tail->steps; step < tail->steps + tail->step_count; step++) {
        if (!step->is_alias)
            continue;
        step->offset += tail->steps[step->storage].offset;
        step->storage = tail->steps[step->storage].storage;
    }
}

struct block {
    size_t start, end;
    int storage;
};

/* Gives each storage, when it is first written, the first gap between those still to be read. */
static bool find_starts(struct tail *tail, size_t *starts, struct error *err)
{
    int16_t last_use[TAIL_MAX_STEPS] = {0};
    for (int i = 0; i < tail->step_count; i++) {
        starts[i] = tail->steps[i].operation.op == TAIL_CONSTANT ? 0 : SIZE_MAX;
        last_use[tail->steps[i].storage] = (int16_t)i;
        for (int j = 0; j < tail->steps[i].operand_count; j++)
            last_use[tail->steps[tail->steps[i].operands[j]].storage] = (int16_t)i;
    }
    for (int i = 0; i < tail->output_count; i++)
        last_use[tail->steps[tail->outputs[i].step].storage] = TAIL_MAX_STEPS;
    struct block live[TAIL_MAX_STEPS]; /* in order of start */
    for (int i = 0, live_count = 0; i < tail->step_count; i++) {
        int storage = tail->steps[i].storage, kept = 0, at = 0;
        if (starts[storage] != SIZE_MAX)
            continue;
        for (int j = 0; j < live_count; j++)
            if (last_use[live[j].storage] >= i)
                live[kept++] = live[j];
        size_t start = 0, size = ROUND_UP(count_of(&tail->steps[storage]), ALIGNMENT);
        for (; at < kept && live[at].start < start + size; at++)
            start = live[at].end;
        if (start + size > TAIL_MAX_MEMORY / sizeof(float))
            return fail(err, ERR_TOO_LARGE, "it needs more than %d MB", TAIL_MAX_MEMORY >> 20);
        memmove(live + at + 1, live + at, (size_t)(kept - at) * sizeof *live);
        live[at] = (struct block){start, start + size, storage};
        live_count = kept + 1;
        starts[storage] = start;
        tail->memory_size = MAX(tail->memory_size, (start + size) * sizeof(float));
    }
    return true;
}

bool tail_lay_out(struct tail *tail, struct error *err)
{
    size_t starts[TAIL_MAX_STEPS] = {0};
    find_aliases(tail);
    place_in_concatenations(tail);
    if (!find_starts(tail, starts, err))
        return false;
    for (int i = 0; i < tail->step_count; i++)
        tail->steps[i].offset += starts[tail->steps[i].storage];
    return true;
}
