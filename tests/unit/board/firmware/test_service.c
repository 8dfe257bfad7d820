/* What the firmware answers to requests that no sound host would send. */
#include "tests/support/test.h"

#include <string.h>

#include "base/rng.h"
#include "board/emu/processes.h"
#include "board/firmware/runtime/heap.h"
#include "board/firmware/service.h"
#include "engine/sample/sample_nets.h"

enum {
    PARAM_AT = 1 << 19,
    INPUT_AT = 3 << 18,
    RESULT_AT = INPUT_AT + 8192,
    ARENA_AT = RESULT_AT + 8192,
    REGION_BYTES = 1 << 20
};

static uint8_t shared[REGION_BYTES];
static struct wire_slot slots[NET_MAX_TENSORS];
static struct pool pool;
static const struct net *net;
static struct firmware_service service = {.plans.isa = &isa_reference};
static struct wire_request sound;
static struct wire_reply reply;

/* While `heap_in_use`, the engine allocates as on a DSP: the linker sends its calls here. */
static _Alignas(16) uint8_t heap_memory[1 << 20];
static struct heap heap;
static bool heap_in_use;

void *__real_calloc(size_t count, size_t size), *__wrap_calloc(size_t count, size_t size);
void __real_free(void *memory), __wrap_free(void *memory);

void *__wrap_calloc(size_t count, size_t size)
{
    if (!heap_in_use)
        return __real_calloc(count, size);
    void *memory = heap_take(&heap, count * size);
    return memory ? memset(memory, 0, count * size) : NULL;
}

void __wrap_free(void *memory)
{
    heap_in_use ? heap_give(&heap, memory) : __real_free(memory);
}

static struct wire_span span_at(uint32_t offset, size_t size)
{
    return (struct wire_span){EMU_REGION_ADDRESS + offset, (uint32_t)size};
}

static void write_slots(struct wire_request *request)
{
    size_t size = (size_t)net->tensor_count * sizeof *slots;
    memcpy(shared + INPUT_AT, slots, size);
    request->frame.checksum = wire_checksum(wire_checksum(0, slots, size), shared + INPUT_AT + 4096,
                                            net_frame_bytes(net));
}

static int set_up(void **state)
{
    (void)state;
    static struct machine machine = {.region = {EMU_REGION_ADDRESS, REGION_BYTES},
                                     .shared = shared};
    static struct emulated dsp = {&machine, CORE_DSP};
    platform_attach(&dsp);

    struct error err;
    struct net_files files;
    assert_ok(net = sample_net(&pool, SAMPLE_CLASSIFIER, 16, 1, &err), &err);
    assert_ok(net_write(&pool, net, NET_LAYOUT_NEW, &files, &err), &err);
    memcpy(shared, files.net.data, files.net.size);
    memcpy(shared + PARAM_AT, files.param.data, files.param.size);
    uint32_t sum =
        wire_checksum(wire_checksum(0, shared, files.net.size), files.param.data, files.param.size);
    sound = (struct wire_request){
        {WIRE_MAGIC, WIRE_VERSION, WIRE_RUN},
        {1, span_at(0, files.net.size), span_at(PARAM_AT, files.param.size), sum, RANGE_STORED,
         net_all_layers(net)},
        {span_at(INPUT_AT, 8192), span_at(RESULT_AT, 8192),
         span_at(ARENA_AT, REGION_BYTES - ARENA_AT)},
    };
    slots[net->inputs[0]] = (struct wire_slot){span_at(INPUT_AT + 4096, 0).address, 256};
    slots[net->outputs[0]].address = span_at(RESULT_AT + 4096, 0).address;
    write_slots(&sound);
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    plan_cache_clear(&service.plans);
    pool_free(&pool);
    return 0;
}

static uint32_t status_of(const struct wire_request *request)
{
    size_t size =
        service_answer(&service, (struct bytes){(const uint8_t *)request, sizeof *request}, &reply);
    assert_int_equal(size, wire_reply_size(&reply.header));
    return reply.header.status;
}

#define assert_refused(change, status)                 \
    do {                                               \
        struct wire_request request = sound;           \
        request.group.id = 2;                          \
        plan_cache_clear(&service.plans);              \
        (change);                                      \
        assert_int_equal(status_of(&request), status); \
        assert_true(reply.reason[0]);                  \
    } while (0)

static void foreign_bytes_get_no_answer(void **state)
{
    (void)state;
    assert_int_equal(service_answer(&service, (struct bytes){(uint8_t *)&sound, 23}, &reply), 0);
    assert_int_equal(service_answer(&service, (struct bytes){shared, sizeof sound}, &reply), 0);
}

static void another_version_is_told_ours(void **state)
{
    (void)state;
    assert_refused(request.header.version = WIRE_VERSION + 1, WIRE_BAD_REQUEST);
    assert_int_equal(reply.header.version, WIRE_VERSION);
}

static void each_bad_field_is_refused(void **state)
{
    (void)state;
    assert_int_equal(status_of(&sound), WIRE_OK);
    assert_refused(request.header.type = WIRE_RESET, WIRE_BAD_REQUEST);
    assert_refused(request.group.net.address -= 4096, WIRE_BAD_REQUEST);
    assert_refused(request.group.param.size = UINT32_MAX, WIRE_BAD_REQUEST);
    assert_refused(request.group.range = 2, WIRE_BAD_REQUEST);
    assert_refused(request.group.checksum++, WIRE_DAMAGED);
    assert_refused(layer_set_add(&request.group.layers, 255), WIRE_REFUSED);
    assert_refused(request.frame.input.address += 4, WIRE_BAD_REQUEST);
    assert_refused(request.frame.result.size = 4096, WIRE_BAD_REQUEST);
    assert_refused(request.frame.arena.size = 0, WIRE_BAD_REQUEST);
    assert_refused(request.frame.checksum++, WIRE_DAMAGED);

    struct wire_slot output = slots[net->outputs[0]];
    slots[net->outputs[0]].address = 0;
    assert_refused(write_slots(&request), WIRE_BAD_REQUEST);
    slots[net->outputs[0]] = output;
    write_slots(&sound);
}

static void the_plan_unused_for_longest_makes_way(void **state)
{
    (void)state;
    plan_cache_clear(&service.plans);
    struct wire_request request = sound;
    request.header.type = WIRE_LOAD;
    for (request.group.id = 2; request.group.id <= PLAN_CACHE_ENTRIES + 1; request.group.id++) {
        assert_int_equal(status_of(&request), WIRE_OK);
        assert_int_equal(status_of(&sound), WIRE_OK);
    }
    /* Only a group that must be planned again notices a wrong checksum. */
    request.group.checksum++;
    for (request.group.id = 1; request.group.id <= 3; request.group.id++)
        assert_int_equal(status_of(&request), request.group.id == 2 ? WIRE_DAMAGED : WIRE_OK);
}

static void plans_make_way_when_the_heap_is_full(void **state)
{
    (void)state;
    plan_cache_clear(&service.plans);
    heap_in_use = true;
    heap_open(&heap, heap_memory, 4096);
    assert_int_equal(status_of(&sound), WIRE_NO_MEMORY);
    heap_open(&heap, heap_memory, sizeof heap_memory);
    struct wire_request request = sound;
    for (; request.group.id <= 2 * sizeof heap_memory / sizeof(struct net); request.group.id++)
        assert_int_equal(status_of(&request), WIRE_OK);
    plan_cache_clear(&service.plans);
    assert_non_null(heap_take(&heap, sizeof heap_memory - 32));
    heap_in_use = false;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(foreign_bytes_get_no_answer),
        cmocka_unit_test(another_version_is_told_ours),
        cmocka_unit_test(each_bad_field_is_refused),
        cmocka_unit_test(the_plan_unused_for_longest_makes_way),
        cmocka_unit_test(plans_make_way_when_the_heap_is_full),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
