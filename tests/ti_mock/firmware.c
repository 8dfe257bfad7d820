/* The four TIDL kernels, which read their arguments by offset. */
#include <stdlib.h>
#include <string.h>

#include "base/endian.h"
#include "engine/model/net_file.h"
#include "tests/ti_mock/mock.h"

enum { CREATE_SIZE = 484428, NET_AT = 8, NET_SIZE = 484384, AFTER_NET = 484392 };

/* Setup leaves this in the net's reserved word, as TI's leaves pointers into the parameter heap. */
enum { STAMP_AT = NET_AT + 28, STAMP = 0x5e707e };

static struct loaded_group group;
static bool initialized;

static struct {
    uint8_t create[CREATE_SIZE];
    const uint8_t *heap;
    size_t heap_size, param_size;
} last_setup;

bool firmware_holds_a_group(void)
{
    return initialized;
}

static int32_t word(const uint8_t *block, size_t offset)
{
    return (int32_t)load_le32(block + offset);
}

#define REQUIRE_WORD(block, offset, expected)                                           \
    REQUIRE(word(block, offset) == (int32_t)(expected), #block " has %d at %d, not %d", \
            (int)word(block, offset), (int)(offset), (int)(expected))

/* `size` 0 takes any. */
static uint8_t *buffer(const struct call *call, int index, size_t size)
{
    const struct argument *argument = &call->arguments[index];
    REQUIRE(argument->form == BUFFER && (!size || argument->size == size),
            "argument %d of %s is no buffer of %zu bytes", index, call->kernel, size);
    return argument->data;
}

static void require_argument_count(const struct call *call, int count)
{
    for (int i = 0; i < MOST_ARGUMENTS; i++)
        REQUIRE((call->arguments[i].form != UNSET) == (i < count), "%s takes %d arguments",
                call->kernel, count);
}

static bool has_fault(const struct call *call, const char *fault)
{
    return strcmp(call->fault, fault) == 0;
}

static void check_create(const uint8_t *create)
{
    REQUIRE(word(create, AFTER_NET) > 0, "group 0 is for Data layers");
    REQUIRE_WORD(create, AFTER_NET + 4, word(create, AFTER_NET));
    REQUIRE_WORD(create, AFTER_NET + 8, 8192);
    REQUIRE_WORD(create, AFTER_NET + 12, 131072);
    REQUIRE_WORD(create, AFTER_NET + 16, 327680);
    for (int at = AFTER_NET + 20; at <= AFTER_NET + 28; at += 4)
        REQUIRE(load_le32(create + at) <= 100, "Create has no percentage at %d", at);
    REQUIRE(load_le32(create + AFTER_NET + 32) <= 2, "buffer reuse is not 0, 1 or 2");
    REQUIRE(word(create, STAMP_AT) != STAMP, "setup is given a Create that it has changed before");
}

/* Unpacked weights take twice the file's size here. */
static void setup(const struct call *call)
{
    require_argument_count(call, 4);
    REQUIRE(!initialized, "setup overwrites the weights of a group that was not cleaned up");
    uint8_t *create = buffer(call, 0, CREATE_SIZE), *param = buffer(call, 1, 0);
    uint8_t *heap = buffer(call, 2, 0), *request = buffer(call, 3, 32);
    size_t param_size = call->arguments[1].size, heap_size = call->arguments[2].size;
    check_create(create);
    REQUIRE_WORD(request, 0, 100);
    REQUIRE_WORD(request, 4, heap_size);
    REQUIRE_WORD(request, 20, 0);
    REQUIRE_WORD(request, 24, CREATE_SIZE);
    REQUIRE_WORD(request, 28, NET_AT);

    int32_t status = has_fault(call, "error") ? -5 : 2 * param_size > heap_size ? -2 : 0;
    store_le32(request + 16, (uint32_t)status);
    last_setup.heap = NULL;
    if (status != 0)
        return;
    memcpy(heap, param, param_size);
    store_le32(create + STAMP_AT, STAMP);
    memcpy(last_setup.create, create, CREATE_SIZE);
    last_setup.heap = heap;
    last_setup.heap_size = heap_size;
    last_setup.param_size = param_size;
}

static void read_group(const uint8_t *create, uint8_t *heap)
{
    pool_free(&group.pool);
    memset(&group, 0, sizeof group);
    group.heap = heap;
    group.history[0] = word(create, AFTER_NET + 20);
    group.history[1] = word(create, AFTER_NET + 24);
    group.margin = word(create, AFTER_NET + 28);
    group.keeps_all = word(create, AFTER_NET + 32) == 0;

    /* A buffer cannot be empty, so one byte stands for an empty param.bin. */
    size_t param_size = last_setup.param_size > 1 ? last_setup.param_size : 0;
    struct net_files files = {{create + NET_AT, NET_SIZE}, {last_setup.heap, param_size}};
    struct error err;
    group.net = net_read(&group.pool, files, &err);
    REQUIRE(group.net, "the network is damaged: %s", err.message);
    REQUIRE(!net_is_extended(group.net), "the network has layers that TI does not know");
    for (int i = 0; i < group.net->layer_count; i++) {
        if (word(create, NET_AT + 32 + 1892 * i + 1880) != word(create, AFTER_NET + 4))
            continue;
        REQUIRE(group.net->layers[i].type != LAYER_DATA, "Data layer %d is in the group", i);
        layer_set_add(&group.layers, i);
        group.layer_count++;
    }
    REQUIRE(group.layer_count > 0, "no layer has the group's id");
}

/* False if the firmware refuses the group. */
static bool apply_defects(void)
{
    FOR_EACH_LAYER (i, &group.layers) {
        const struct layer *layer = &group.net->layers[i];
        if ((int)layer->type == setting("TI_MOCK_MISCOMPUTES", -1))
            group.net->tensors[layer->outputs[0]].max *= 2;
        if ((int)layer->type == setting("TI_MOCK_DIES_OF", -1))
            abort();
        if ((int)layer->type == setting("TI_MOCK_REFUSES", -1))
            return false;
    }
    return true;
}

static void initialize(const struct call *call)
{
    require_argument_count(call, 5);
    REQUIRE(!initialized, "initialize twice without cleanup");
    REQUIRE(last_setup.heap, "initialize without a successful setup");
    uint8_t *create = buffer(call, 0, CREATE_SIZE), *init = buffer(call, 3, 1584);
    REQUIRE(memcmp(create, last_setup.create, CREATE_SIZE) == 0, "Create is not as setup left it");
    REQUIRE(buffer(call, 1, last_setup.heap_size) == last_setup.heap, "another parameter heap");
    size_t local_bytes = call->core[0] == 'd' ? 131072 : 4;
    REQUIRE(call->arguments[4].form == LOCAL && call->arguments[4].size == local_bytes,
            "initialize's last argument is not %zu local bytes", local_bytes);
    REQUIRE_WORD(init, 0, call->arguments[2].size);
    REQUIRE_WORD(init, 4, 131072);
    REQUIRE_WORD(init, 8, 8192);
    REQUIRE_WORD(init, 24, 0);
    REQUIRE_WORD(init, 28, 2);

    read_group(create, buffer(call, 2, 0));
    int32_t status = has_fault(call, "error") || !apply_defects()   ? -6
                     : group_place(&group, call->arguments[2].size) ? 0
                                                                    : -3;
    store_le32(init + 12, (uint32_t)status);
    initialized = status == 0;
    if (!initialized)
        return;
    store_le32(init + 32, group.input_count);
    store_le32(init + 36, group.output_count);
    store_le32(init + 40, 0xa0000000);
    for (int i = 0; i < group.input_count; i++)
        group_describe(&group, group.inputs[i], init + 44 + 48 * i);
    for (int i = 0; i < group.output_count; i++)
        group_describe(&group, group.outputs[i], init + 812 + 48 * i);
    if (has_fault(call, "outside"))
        store_le32(init + 812 + 20, (uint32_t)call->arguments[2].size - 8);
    if (has_fault(call, "shape"))
        store_le32(init + 812 + 16, load_le32(init + 812 + 16) + 1);
}

static void fill_trace(uint8_t *trace)
{
    REQUIRE(group.keeps_all, "a trace while buffers are reused");
    for (int i = 0; group.frames == 1 && i < group.net->layer_count * 16; i++)
        REQUIRE_WORD(trace, 48 * i, -1);
    FOR_EACH_LAYER (i, &group.layers) {
        const struct layer *layer = &group.net->layers[i];
        for (int output = 0; output < layer->output_count; output++)
            group_describe(&group, layer->outputs[output], trace + 48 * (16 * i + output));
    }
}

static void process(const struct call *call)
{
    require_argument_count(call, 4);
    REQUIRE(initialized, "process without initialize");
    uint32_t context = call->arguments[3].value;
    REQUIRE(call->arguments[3].form == VALUE && context < 2, "there is no context %u", context);
    uint8_t *request = buffer(call, 0, 2 * 128) + 128 * context;
    REQUIRE(buffer(call, 1, 0) == group.heap, "process is given another network heap");
    REQUIRE_WORD(request, 20, 0);
    store_le32(request + 16, has_fault(call, "error") ? (uint32_t)-4 : 0);
    if (has_fault(call, "error"))
        return;

    group.on_dsp = call->core[0] == 'd';
    group_compute(&group, context, request + 24);
    if (call->arguments[2].form != NULL_BUFFER)
        fill_trace(buffer(call, 2, (size_t)group.net->layer_count * 16 * 48));
    int cycles_per_ms = call->core[0] == 'e' ? EVE_MHZ * 1000 / 2 : DSP_MHZ * 1000;
    store_le32(request + 8, (uint32_t)(group.layer_count * cycles_per_ms));
    store_le32(request + 12, 0);
}

static void cleanup(const struct call *call)
{
    require_argument_count(call, 0);
    REQUIRE(initialized, "cleanup without initialize");
    initialized = false;
    pool_free(&group.pool);
}

void firmware_execute(struct call *call)
{
    if (strcmp(call->kernel, "setup") == 0)
        setup(call);
    else if (strcmp(call->kernel, "initialize") == 0)
        initialize(call);
    else if (strcmp(call->kernel, "process") == 0)
        process(call);
    else if (strcmp(call->kernel, "cleanup") == 0)
        cleanup(call);
    else
        violation("there is no kernel ocl_tidl_%s", call->kernel);
}
