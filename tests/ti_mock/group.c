/* A group's padded tensors, its computation, and ranges that follow earlier frames. */
#include <string.h>

#include "base/endian.h"
#include "tests/ti_mock/mock.h"

enum { BORDER_BYTE = 0xa5, FIRST_OFFSET = 4096 };

/* Boxes are bytes to the firmware. Pitches are wider than they need be, so none can be assumed. */
struct geometry {
    uint32_t channels, height, width, pitch, plane_rows;
};

static struct geometry geometry_of(const struct tensor *tensor)
{
    struct shape shape = tensor->shape;
    if (tensor->dtype == DTYPE_F32)
        shape = (struct shape){1, 1, (int32_t)tensor_bytes(tensor)};
    return (struct geometry){shape.c, shape.h, shape.w, ROUND_UP(shape.w + 8, 16), shape.h + 9};
}

static size_t padded_size(struct geometry g)
{
    return (size_t)g.channels * g.plane_rows * g.pitch;
}

static uint8_t *padded_row(const struct loaded_group *group, int tensor, uint32_t context,
                           size_t row)
{
    struct geometry g = geometry_of(&group->net->tensors[tensor]);
    return group->heap + group->offsets[tensor] + context * group->context_size +
           (row / g.height * g.plane_rows + row % g.height + 4) * g.pitch + 4;
}

/* They are listed backwards, so that only their ids tell them apart. */
static void list_ports(struct loaded_group *group)
{
    for (int tensor = group->net->tensor_count - 1; tensor >= 0; tensor--) {
        bool taken = layer_set_takes(group->net, &group->layers, tensor);
        bool given = layer_set_gives(group->net, &group->layers, tensor);
        REQUIRE(group->input_count + taken <= 16 && group->output_count + given <= 16,
                "a group with more than 16 inputs or outputs");
        if (taken)
            group->inputs[group->input_count++] = tensor;
        if (given)
            group->outputs[group->output_count++] = tensor;
        bool inside = layer_set_has(&group->layers, group->net->tensors[tensor].producer);
        if (taken || given || (inside && group->keeps_all)) {
            group->offsets[tensor] = FIRST_OFFSET + group->context_size;
            group->context_size += padded_size(geometry_of(&group->net->tensors[tensor]));
        }
    }
}

bool group_place(struct loaded_group *group, size_t heap_size)
{
    list_ports(group);
    if (FIRST_OFFSET + 2 * (size_t)group->context_size > heap_size)
        return false;
    memset(group->heap + FIRST_OFFSET, BORDER_BYTE, 2 * (size_t)group->context_size);

    struct error err;
    for (int tensor = 0; tensor < group->net->tensor_count; tensor++) {
        if (!group->offsets[tensor])
            continue;
        size_t size = tensor_bytes(&group->net->tensors[tensor]);
        group->slots[tensor].data = pool_alloc(&group->pool, size, 1, &err);
        REQUIRE(group->slots[tensor].data, "%s", err.message);
    }
    size_t arena_size = 0;
    for (enum range_mode mode = RANGE_STORED; mode <= RANGE_FRAME; mode++) {
        struct plan_options options = {&group->layers, mode, isa_best()};
        group->plans[mode] = plan_create(&group->pool, group->net, options, &err);
        REQUIRE(group->plans[mode], "%s", err.message);
        arena_size = MAX(arena_size, plan_arena_bytes(group->plans[mode]));
    }
    group->arena = pool_alloc(&group->pool, arena_size + ARENA_ALIGNMENT, 1, &err);
    REQUIRE(group->arena, "%s", err.message);
    return true;
}

/* Nothing says what Q the firmware gives to layers whose outputs are not on a scale. */
static int32_t reported_q(const struct loaded_group *group, int tensor)
{
    enum layer_type type = group->net->layers[group->net->tensors[tensor].producer].type;
    bool unscaled = type == LAYER_SOFTMAX || type == LAYER_ARGMAX || type == LAYER_DETECTION_OUTPUT;
    return unscaled ? -1 : group->slots[tensor].q;
}

void group_describe(const struct loaded_group *group, int index, uint8_t *buf)
{
    const struct tensor *tensor = &group->net->tensors[index];
    struct geometry g = geometry_of(tensor);
    store_le32(buf + 0, tensor->id);
    store_le32(buf + 4, 1);
    store_le32(buf + 8, g.channels);
    store_le32(buf + 12, g.height);
    store_le32(buf + 16, g.width);
    store_le32(buf + 20, group->offsets[index]);
    store_le32(buf + 24, g.channels * g.plane_rows);
    store_le32(buf + 28, g.pitch);
    store_le32(buf + 32, group->context_size);
    store_le32(buf + 36, reported_q(group, index));
    store_le32(buf + 40, tensor->min);
    store_le32(buf + 44, tensor->max);
}

/* Wipes what it has read, after which only a write to the border can have left anything else. */
static void take_input(struct loaded_group *group, int tensor, uint32_t context)
{
    struct geometry g = geometry_of(&group->net->tensors[tensor]);
    for (size_t row = 0; row < (size_t)g.channels * g.height; row++) {
        uint8_t *at = padded_row(group, tensor, context, row);
        memcpy(group->slots[tensor].data + row * g.width, at, g.width);
        memset(at, BORDER_BYTE, g.width);
    }
    const uint8_t *all = group->heap + group->offsets[tensor] + context * group->context_size;
    REQUIRE(all[0] == BORDER_BYTE && memcmp(all, all + 1, padded_size(g) - 1) == 0,
            "the host wrote into the border of tensor %d", tensor);
}

static void give_output(struct loaded_group *group, int index, uint32_t context)
{
    const struct tensor *tensor = &group->net->tensors[index];
    uint8_t *data = group->slots[index].data;
    size_t size = tensor_bytes(tensor);
    /* Past the mark that ends a list of boxes there is only rubbish. */
    for (size_t at = 0; tensor->dtype == DTYPE_F32 && at < size; at += 28) {
        if (load_le_float(data + at) < 0) {
            memset(data + at + 4, 0x3f, size - at - 4);
            break;
        }
    }
    struct geometry g = geometry_of(tensor);
    for (size_t row = 0; row < (size_t)g.channels * g.height; row++)
        memcpy(padded_row(group, index, context, row), data + row * g.width, g.width);
}

static int32_t blend(int32_t past, int32_t now, int past_percent, int margin)
{
    int64_t mean = ((int64_t)past * past_percent + (int64_t)now * (100 - past_percent)) / 100;
    return (int32_t)CLAMP(mean * (100 + margin) / 100, -INT32_MAX, INT32_MAX);
}

/* TI's exact update is unknown. This one has the documented shape. */
static void follow_last_frame(struct loaded_group *group)
{
    int weight = group->history[group->frames > 10];
    int freezing = setting("TI_MOCK_FREEZE", 100);
    if (group->on_dsp)
        freezing = setting("TI_MOCK_DSP_FREEZE", freezing);
    int past_percent = freezing == 100 ? weight : freezing == 0 ? 100 - weight : 50;
    int drifting = setting("TI_MOCK_DRIFTS", -1);
    if (past_percent == 100 && group->margin == 0 && drifting < 0)
        return;
    struct layer_sample samples[NET_MAX_LAYERS];
    plan_run(group->plans[RANGE_FRAME], &(struct run){group->slots, group->arena, samples});
    FOR_EACH_LAYER (i, &group->layers) {
        struct tensor *output = &group->net->tensors[group->net->layers[i].outputs[0]];
        if (output->min > output->max)
            continue;
        int percent = (int)group->net->layers[i].type == drifting ? 50 : past_percent;
        output->min = blend(output->min, samples[i].low, percent, group->margin);
        output->max = blend(output->max, samples[i].high, percent, group->margin);
    }
}

void group_compute(struct loaded_group *group, uint32_t context, uint8_t *qs)
{
    if (group->frames > 0)
        follow_last_frame(group);
    for (int i = 0; i < group->input_count; i++) {
        /* TI's API leaves the Q of a network's input unset, so the firmware takes the file's. */
        const struct tensor *input = &group->net->tensors[group->inputs[i]];
        bool from_file = group->net->layers[input->producer].type == LAYER_DATA;
        int32_t q = from_file ? input->q : (int32_t)load_le32(qs + 4 * i);
        REQUIRE(q >= 1 && q <= 1 << 24, "input %d has a Q of %d", i, (int)q);
        group->slots[group->inputs[i]].q = q;
        take_input(group, group->inputs[i], context);
    }
    plan_run(group->plans[RANGE_STORED], &(struct run){group->slots, group->arena});
    FOR_EACH_LAYER (i, &group->layers) {
        const struct layer *layer = &group->net->layers[i];
        for (int output = 0; output < layer->output_count; output++) {
            if (group->offsets[layer->outputs[output]])
                give_output(group, layer->outputs[output], context);
        }
    }
    for (int i = 0; i < group->output_count; i++)
        store_le32(qs + 4 * i, reported_q(group, group->outputs[i]));
    group->frames++;
}
