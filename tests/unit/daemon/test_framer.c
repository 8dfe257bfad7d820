/* Streams of calls, some too large, cut at random places. */
#include <string.h>

#include "tests/support/test.h"

#include "base/rng.h"
#include "daemon/rpc/framer.h"

enum { CALLS = 12, MAX_REQUEST = 100000, FIRST_ID = 65530 };

static uint8_t payload[3 * MAX_REQUEST];

struct stream {
    struct buffer bytes;
    size_t body_at[CALLS], body_size[CALLS];
};

static void add_call(struct stream *stream, int index, enum wire wire, bool ipc, struct rng *rng)
{
    static const int sizes[] = {0, 100, 8100, 8192, 40000, 2 * MAX_REQUEST};
    size_t size = (size_t)sizes[rng_between(rng, 0, 5)] + (size_t)rng_between(rng, 0, 99);
    struct writer call = {0};
    message_begin_request(&call, (uint32_t)(FIRST_ID + index), "method");
    writer_bin(&call, "first", (struct bytes){payload, size / 3});
    writer_bin(&call, "second", (struct bytes){payload + 1, size - size / 3});
    writer_int(&call, "last", 70000);
    message_end_request(&call);
    if (wire == WIRE_SP) {
        uint8_t head[SP_PREFIX_MAX + SP_ID_SIZE];
        sp_write_prefix(head, ipc, SP_ID_SIZE + call.out.size);
        sp_write_request_id(head + sp_prefix_size(ipc), (uint32_t)index);
        buffer_append(&stream->bytes, head, sp_prefix_size(ipc) + SP_ID_SIZE);
    }
    stream->body_at[index] = stream->bytes.size;
    stream->body_size[index] = call.out.size;
    buffer_append(&stream->bytes, call.out.data, call.out.size);
    writer_free(&call);
}

static void feed(struct framer *framer, struct bytes *rest, struct rng *rng)
{
    static const size_t pieces[] = {1, 1, 3, 20, 4000, SIZE_MAX};
    size_t room, piece = pieces[rng_between(rng, 0, 5)];
    uint8_t *space = framer_space(framer, &room);
    size_t size = MIN(MIN(room, piece), rest->size);
    assert_true(size > 0);
    memcpy(space, rest->data, size);
    framer_received(framer, size);
    *rest = (struct bytes){rest->data + size, rest->size - size};
}

static void check_stream(struct peer *peer, enum wire wire, bool ipc, struct rng *rng)
{
    struct stream stream = {0};
    if (wire == WIRE_SP)
        buffer_append(&stream.bytes, sp_request_greeting, SP_GREETING_SIZE);
    for (int i = 0; i < CALLS; i++)
        add_call(&stream, i, wire, ipc, rng);

    struct framer framer = {peer, ipc};
    struct bytes rest = buffer_bytes(&stream.bytes);
    int seen = 0;
    for (;;) {
        struct message message;
        struct error err;
        enum framer_event event = framer_next(&framer, &message, &err);
        if (event == FRAMER_MORE && rest.size == 0)
            break;
        if (event == FRAMER_MORE)
            feed(&framer, &rest, rng);
        if (event == FRAMER_MORE || event == FRAMER_GREETING)
            continue;
        assert_true(seen < CALLS && message.route.wanted);
        assert_int_equal(message.route.id, FIRST_ID + seen);
        assert_int_equal(event,
                         stream.body_size[seen] > MAX_REQUEST ? FRAMER_REFUSED : FRAMER_MESSAGE);
        if (event == FRAMER_MESSAGE) {
            assert_int_equal(message.body.size, stream.body_size[seen]);
            assert_int_equal(memcmp(message.body.data, stream.bytes.data + stream.body_at[seen],
                                    message.body.size),
                             0);
        }
        free(message.block);
        charge_clear(peer, &message.charge);
        seen++;
    }
    assert_int_equal(seen, CALLS);
    assert_false(framer_is_midway(&framer));
    assert_null(framer.block);
    assert_int_equal(peer->service->budget.used, 0);
    buffer_free(&stream.bytes);
}

static void every_call_comes_out_whole_or_is_refused_by_its_id(void **state)
{
    (void)state;
    struct limits limits = limits_default();
    limits.max_request = MAX_REQUEST;
    struct service service = {.limits = &limits, .budget.limit = limits.max_memory};
    struct peer peer = {&service, .trusted = true};
    struct rng rng = {1};
    rng_fill(&rng, payload, sizeof payload);
    for (int i = 0; i < 240; i++)
        check_stream(&peer, i % 2 ? WIRE_SP : WIRE_BARE, i % 4 == 1, &rng);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_call_comes_out_whole_or_is_refused_by_its_id),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
