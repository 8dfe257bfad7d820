/*
 * A connection's bytes, nanomsg's or bare msgpack's. The same messages must come out however the
 * bytes are cut up. The first byte holds the switches below, and then a seed for the cuts.
 */
#include <stdlib.h>

#include "daemon/rpc/framer.h"
#include "tests/fuzz/fuzz.h"

enum { OVER_IPC = 1, ANONYMOUS = 2 };

/* This byte stands for a run of them, so that short inputs outgrow the framer's first block. */
enum { FILLER = 'Z', FILLER_RUN = 3000, MAX_STREAM = 80000 };

static const struct limits limits = {
    .max_request = 30000, .max_values = 200, .max_anonymous = 12000};

static struct bytes expand(struct bytes input, struct buffer *stream)
{
    while (input.size > 0 && stream->size < MAX_STREAM) {
        const uint8_t *filler = memchr(input.data, FILLER, input.size);
        struct bytes plain = take_bytes(&input, filler ? (size_t)(filler - input.data) : SIZE_MAX);
        buffer_append(stream, plain.data, plain.size);
        uint8_t *room = take_byte(&input) ? buffer_reserve(stream, FILLER_RUN) : NULL;
        if (room) {
            memset(room, FILLER, FILLER_RUN);
            stream->size += FILLER_RUN;
        }
    }
    return buffer_bytes(stream);
}

/* With no `cuts`, as much as fits. */
static void feed(struct framer *framer, struct bytes *stream, struct rng *cuts)
{
    size_t room;
    uint8_t *space = framer_space(framer, &room);
    REQUIRE(space && room > 0);
    size_t most = !cuts ? room : stream->data[0] == FILLER ? FILLER_RUN : 12;
    size_t size = cuts ? (size_t)rng_between(cuts, 1, (int32_t)most) : room;
    struct bytes piece = take_bytes(stream, MIN(size, room));
    memcpy(space, piece.data, piece.size);
    framer_received(framer, piece.size);
}

static void take_message(struct framer *framer, struct message *message, struct buffer *seen)
{
    REQUIRE(message->body.size <= limits.max_request);
    buffer_printf(seen, "%zu:", message->body.size);
    buffer_append(seen, message->route.backtrace, message->route.backtrace_size);
    buffer_append(seen, message->body.data, message->body.size);

    struct error err = {0};
    struct document document;
    struct request request;
    bool decoded = accepted(
        document_read_within(&document, message->body, limits_for_scan(&limits), &err), &err);
    if (decoded && accepted(message_read_request(&document.root, &request, &err), &err) &&
        !request.is_notification)
        REQUIRE(message->route.wanted && message->route.id == request.id);
    document_free(&document);
    free(message->block);
    charge_clear(framer->peer, &message->charge);
}

static void read_stream(struct bytes stream, int switches, struct rng *cuts, struct buffer *seen)
{
    struct service service = {.limits = &limits, .budget.limit = 1 << 20};
    service.options.tokens_path = switches & ANONYMOUS ? "none" : NULL;
    struct peer peer = {&service, .trusted = !(switches & ANONYMOUS)};
    struct framer framer = {&peer, switches & OVER_IPC};
    struct error err = {0};
    for (;;) {
        struct message message;
        enum framer_event event = framer_next(&framer, &message, &err);
        accepted(event != FRAMER_BROKEN && event != FRAMER_REFUSED, &err);
        if (event == FRAMER_BROKEN || (event == FRAMER_MORE && stream.size == 0))
            break;
        if (event == FRAMER_MORE)
            feed(&framer, &stream, cuts);
        else if (event == FRAMER_MESSAGE)
            take_message(&framer, &message, seen);
        REQUIRE(service.anonymous_bytes <= limits.max_anonymous);
    }
    framer_clear(&framer);
    REQUIRE(peer.held == 0 && service.budget.used == 0 && service.anonymous_bytes == 0);
}

static void run(struct pool *pool, struct bytes input)
{
    (void)pool;
    int switches = take_byte(&input);
    struct buffer stream = {0}, at_once = {0}, in_pieces = {0};
    read_stream(expand(input, &stream), switches, NULL, &at_once);
    read_stream(buffer_bytes(&stream), switches, &(struct rng){(uint64_t)switches}, &in_pieces);
    /* What an unknown peer may hold depends on how much has arrived. */
    REQUIRE(switches & ANONYMOUS || bytes_equal(buffer_bytes(&at_once), buffer_bytes(&in_pieces)));
    buffer_free(&stream);
    buffer_free(&at_once);
    buffer_free(&in_pieces);
}

static void add_call(struct buffer *input, enum wire wire, bool ipc, size_t fillers)
{
    static uint8_t data[12 * FILLER_RUN];
    struct writer call = {0};
    message_begin_request(&call, 70000, "infer");
    writer_text(&call, "token", "secret");
    writer_real(&call, "deadline_ms", 0.5);
    writer_bin(&call, "data", (struct bytes){data, fillers * FILLER_RUN});
    message_end_request(&call);
    if (wire == WIRE_SP) {
        uint8_t head[SP_PREFIX_MAX + SP_ID_SIZE];
        sp_write_prefix(head, ipc, SP_ID_SIZE + call.out.size);
        sp_write_request_id(head + sp_prefix_size(ipc), 1);
        buffer_append(input, head, sp_prefix_size(ipc) + SP_ID_SIZE);
    }
    buffer_append(input, call.out.data, call.out.size - fillers * FILLER_RUN);
    buffer_printf(input, "%.*s", (int)fillers, "ZZZZZZZZZZZZ");
    writer_free(&call);
}

static void make_seeds(struct seeds *seeds)
{
    static const size_t fillers[] = {0, 1, 5, 12};
    for (enum wire wire = WIRE_BARE; wire <= WIRE_SP; wire++) {
        for (int switches = 0; switches <= (OVER_IPC | ANONYMOUS); switches++) {
            for (size_t i = 0; i < COUNT_OF(fillers); i++) {
                struct buffer input = {0};
                buffer_append(&input, sp_request_greeting, wire == WIRE_SP ? SP_GREETING_SIZE : 0);
                add_call(&input, wire, switches & OVER_IPC, fillers[i]);
                add_call(&input, wire, switches & OVER_IPC, 0);
                seeds_add(seeds, (uint8_t)switches, buffer_bytes(&input));
                buffer_free(&input);
            }
        }
    }
}

const struct fuzz_target framing_target = {"framing", 512, run, make_seeds};
