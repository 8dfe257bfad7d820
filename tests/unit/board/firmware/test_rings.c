/* The firmware's rings and mailbox against the emulator's host end, in one thread. */
#include "tests/support/test.h"

#include <string.h>

#include "base/endian.h"
#include "board/emu/bus.h"
#include "board/firmware/platform.h"
#include "board/firmware/trace.h"

enum { HOST_ADDRESS = 1024, CLOCK_KHZ = 1000 };

static struct board {
    _Alignas(RING_ALIGNMENT) uint8_t pool[BUS_POOL_BYTES];
    char trace[TRACE_SIZE];
    struct resource_table table;
    struct bus bus;
    struct rpmsg_device device;
    uint32_t to_core, to_host; /* the last mailbox words; none waits for the core at 0 */
    uint64_t cycles;
    int idles;
} board;

bool platform_mailbox_read(uint32_t *word)
{
    *word = board.to_core;
    board.to_core = 0;
    return *word != 0;
}

void platform_mailbox_write(uint32_t word)
{
    board.to_host = word;
}

/* The host gets round to its part while the firmware waits. */
void platform_idle(void)
{
    struct bus_message message;
    if (++board.idles < 3)
        return;
    if (!board.table.vdev.status)
        bus_open(&board.bus, board.pool, &board.table);
    else if (!bus_receive(&board.bus, &message))
        fail_test("the firmware waits for nothing");
}

void *platform_address(uint32_t address, uint32_t size)
{
    uint32_t offset = address - DSP2_POOL_ADDRESS;
    if (offset <= BUS_POOL_BYTES && size <= BUS_POOL_BYTES - offset)
        return board.pool + offset;
    return address == TRACE_ADDRESS ? board.trace : NULL;
}

void platform_cache_invalidate(const volatile void *start, size_t size)
{
    (void)start, (void)size;
}

void platform_cache_write_back(const volatile void *start, size_t size)
{
    (void)start, (void)size;
}

void platform_fence(void)
{
}

uint64_t platform_cycles(void)
{
    return board.cycles;
}

static struct bus_message receive(void)
{
    struct bus_message message;
    assert_true(bus_receive(&board.bus, &message));
    return message;
}

static int boot(void **state)
{
    (void)state;
    memset(&board, 0, sizeof board);
    board.table = (struct resource_table)RESOURCE_TABLE(DSP2_POOL_ADDRESS, DSP2_POOL_SIZE);
    rpmsg_open(&board.device, &board.table, CLOCK_KHZ);
    return 0;
}

static void send_to(uint32_t destination, uint32_t reply_to, uint16_t size)
{
    struct bus_message message = {{HOST_ADDRESS, destination, .size = size}};
    store_le32(message.data + offsetof(struct wire_header, reply_to), reply_to);
    assert_true(bus_send(&board.bus, &message));
}

static void layouts_are_those_of_linux(void **state)
{
    (void)state;
    assert_int_equal(sizeof(struct vring_descriptor), 16);
    assert_int_equal(vring_used_offset(256, 4096), 8192);
    assert_int_equal(vring_bytes(256, 4096), 10246);
    assert_int_equal(sizeof(struct rpmsg_header), 16);
    assert_int_equal(sizeof(struct resource_memory), 56);
    assert_int_equal(sizeof(struct resource_trace), 48);
    assert_int_equal(sizeof(struct resource_vdev), 68);
    static const uint32_t types[RESOURCE_COUNT] = {3, 0, 1, 1, 1, 1, 1, 2};
    for (int i = 0; i < RESOURCE_COUNT; i++)
        assert_int_equal(load_le32((uint8_t *)&board.table + board.table.offsets[i]), types[i]);
}

static void announces_both_names_once_the_driver_is_ready(void **state)
{
    (void)state;
    assert_int_equal(board.idles, 3);
    const char *const names[] = {"rpmsg_chrdev", "rpmsg-proto"};
    for (int i = 0; i < 2; i++) {
        struct bus_message message = receive();
        assert_int_equal(message.header.destination, 53);
        assert_int_equal(message.header.size, 40);
        assert_string_equal((char *)message.data, names[i]);
        assert_int_equal(load_le32(message.data + 32), 61);
    }
    assert_non_null(strstr(board.trace, "protocol 2\nserving at address 61\n"));
}

static void a_silent_host_gets_the_long_announcement_once(void **state)
{
    (void)state;
    receive(), receive();
    struct rpmsg_request request;
    board.cycles = 3000 * CLOCK_KHZ;
    assert_false(rpmsg_receive(&board.device, &request) || rpmsg_receive(&board.device, &request));
    struct bus_message message = receive();
    assert_int_equal(message.header.size, 72);
    assert_int_equal(load_le32(message.data + 64), 61);
    assert_false(bus_receive(&board.bus, &message));
}

static void messages_survive_the_indexes_wrapping(void **state)
{
    (void)state;
    receive(), receive();
    for (uint32_t i = 1; i < 70000; i++) {
        uint16_t size = (uint16_t)(24 + i % (WIRE_MAX_BYTES - 23));
        struct rpmsg_request request;
        send_to(WIRE_SERVICE_ADDRESS, i, size);
        assert_true(rpmsg_receive(&board.device, &request));
        assert_int_equal(board.to_host, RING_FROM_HOST);
        rpmsg_send(&board.device, request.reply_to, request.data, request.size);
        assert_int_equal(board.to_host, RING_TO_HOST);
        struct bus_message echo = receive();
        assert_int_equal(echo.header.destination, i);
        assert_int_equal(echo.header.size, size);
        assert_int_equal(load_le32(echo.data + offsetof(struct wire_header, reply_to)), i);
    }
}

static void full_rings_hold_both_ends_back(void **state)
{
    (void)state;
    for (int i = 0; i < RING_ENTRIES; i++)
        send_to(WIRE_SERVICE_ADDRESS, 0, 24);
    assert_false(bus_send(&board.bus, &(struct bus_message){0}));
    for (int i = 0; i < RING_ENTRIES; i++) {
        struct rpmsg_request request;
        assert_true(rpmsg_receive(&board.device, &request));
        assert_int_equal(request.reply_to, HOST_ADDRESS);
        rpmsg_send(&board.device, request.reply_to, "", 1);
    }
    assert_int_equal(board.idles, 3 + 2); /* for the buffers that the announcements took */
}

static void bad_buffers_are_returned_unread(void **state)
{
    (void)state;
    send_to(60, 0, 24);
    send_to(WIRE_SERVICE_ADDRESS, 0, 23);
    for (int i = 0; i < 4; i++)
        send_to(WIRE_SERVICE_ADDRESS, 0, 24);
    struct vring *ring = &board.bus.rings[RING_FROM_HOST];
    ring->descriptors[2].address = 16;
    ring->descriptors[3].size = 30;
    ring->available->heads[4] = RING_ENTRIES;
    struct rpmsg_request request;
    assert_true(rpmsg_receive(&board.device, &request));
    assert_int_equal(ring->used->index, 6);
}

static void echoes_and_refuses_to_suspend(void **state)
{
    (void)state;
    static const uint32_t answers[][2] = {
        {0xffffff03, 0xffffff04}, {0xffffff10, 0xffffff13}, {0xffffff11, 0xffffff13}};
    for (size_t i = 0; i < COUNT_OF(answers); i++) {
        board.to_core = answers[i][0];
        board.to_host = 0;
        assert_false(rpmsg_receive(&board.device, &(struct rpmsg_request){0}));
        assert_int_equal(board.to_host, answers[i][1]);
    }
}

static void the_log_wraps_within_its_buffer(void **state)
{
    (void)state;
    for (int i = 0; i < 1000; i++)
        trace_line("%d %300s", i, "");
    trace_line("last");
    assert_true(strnlen(board.trace, TRACE_SIZE) < TRACE_SIZE);
    assert_non_null(strstr(board.trace, "last\n"));
    assert_int_equal(board.table.version, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(layouts_are_those_of_linux, boot),
        cmocka_unit_test_setup(announces_both_names_once_the_driver_is_ready, boot),
        cmocka_unit_test_setup(a_silent_host_gets_the_long_announcement_once, boot),
        cmocka_unit_test_setup(messages_survive_the_indexes_wrapping, boot),
        cmocka_unit_test_setup(full_rings_hold_both_ends_back, boot),
        cmocka_unit_test_setup(bad_buffers_are_returned_unread, boot),
        cmocka_unit_test_setup(echoes_and_refuses_to_suspend, boot),
        cmocka_unit_test_setup(the_log_wraps_within_its_buffer, boot),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
