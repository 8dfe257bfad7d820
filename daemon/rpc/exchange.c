#include "daemon/rpc/exchange.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/service/call.h"

enum {
    FEW_PIECES = 8,
    /* With more libuv allocates, and if that fails (1.44) its loop can never end. */
    PIECES_PER_WRITE = 4,
};

struct exchange {
    struct call call;
    struct connection *connection;
    struct reply_route route;
    uint8_t head[SP_PREFIX_MAX + SP_BACKTRACE_MAX + ANSWER_HEAD_MAX];
    uv_write_t *writes; /* for what the socket did not take at once */
    size_t unfinished_writes;
};

static uv_buf_t piece_of(struct bytes bytes)
{
    return (uv_buf_t){(char *)bytes.data, bytes.size};
}

void exchange_greet(struct connection *connection)
{
    /* Nothing has been written before, so the socket has room. */
    uv_buf_t greeting = piece_of((struct bytes){sp_reply_greeting, SP_GREETING_SIZE});
    if (uv_try_write(&connection->socket.stream, &greeting, 1) != SP_GREETING_SIZE)
        connection_close(connection, "cannot greet");
}

static void end(struct exchange *exchange)
{
    struct connection *connection = exchange->connection;
    call_release(&exchange->call);
    free(exchange->writes);
    free(exchange);
    connection_settle(connection);
}

static void written(uv_write_t *write, int status)
{
    struct exchange *exchange = write->data;
    if (status != 0)
        connection_close(exchange->connection, uv_strerror(status));
    if (--exchange->unfinished_writes == 0)
        end(exchange);
}

/* What goes before the call's `result`, which for an error is the whole answer. */
static struct bytes make_head(struct exchange *exchange)
{
    const struct framer *framer = &exchange->connection->framer;
    const struct reply_route *route = &exchange->route;
    size_t prefix = framer->wire == WIRE_SP ? sp_prefix_size(framer->ipc) : 0;
    memcpy(exchange->head + prefix, route->backtrace, route->backtrace_size);
    size_t size = prefix + route->backtrace_size;
    if (exchange->call.error.code == ERR_NONE)
        size += answer_head(route->id, exchange->head + size);
    if (prefix)
        sp_write_prefix(exchange->head, framer->ipc,
                        size - prefix + writer_size(&exchange->call.result));
    return (struct bytes){exchange->head, size};
}

static int queue_pieces(struct exchange *exchange, const uv_buf_t *pieces, size_t count)
{
    exchange->writes = calloc(count / PIECES_PER_WRITE + 1, sizeof *exchange->writes);
    int status = exchange->writes ? 0 : UV_ENOMEM;
    for (size_t first = 0; status == 0 && first < count; first += PIECES_PER_WRITE) {
        uv_write_t *write = &exchange->writes[exchange->unfinished_writes];
        write->data = exchange;
        status = uv_write(write, &exchange->connection->socket.stream, pieces + first,
                          (unsigned)MIN(count - first, PIECES_PER_WRITE), written);
        exchange->unfinished_writes += status == 0;
    }
    return status;
}

/* Writes what the socket takes now and queues the rest. True if `written` is to come. */
static bool write_pieces(struct exchange *exchange, uv_buf_t *pieces, size_t count)
{
    struct connection *connection = exchange->connection;
    uv_stream_t *stream = &connection->socket.stream;
    for (size_t i = 0; i < count; i++)
        connection->bytes_written += pieces[i].len;
    int status = uv_try_write(stream, pieces, (unsigned)count);
    size_t taken = (size_t)MAX(status, 0);
    for (; count > 0 && taken >= pieces->len; pieces++, count--)
        taken -= pieces->len;
    if (count == 0)
        return false;
    if (status >= 0 || status == UV_EAGAIN) {
        *pieces = (uv_buf_t){pieces->base + taken, pieces->len - taken};
        status = queue_pieces(exchange, pieces, count);
    }
    if (status != 0)
        connection_close(connection, uv_strerror(status));
    return exchange->unfinished_writes > 0;
}

static bool send_answer(struct exchange *exchange)
{
    struct call *call = &exchange->call;
    if (call->error.code != ERR_NONE)
        answer_write_error(&call->result, exchange->route.id, &call->error,
                           call->service->draining && call->error.code == ERR_UNAVAILABLE
                               ? REASON_STOPPING
                               : REASON_NONE);
    size_t count = 1 + writer_piece_count(&call->result);
    uv_buf_t few[FEW_PIECES];
    uv_buf_t *pieces = count <= FEW_PIECES ? few : calloc(count, sizeof *pieces);

    bool queued = false;
    if (pieces && writer_check(&call->result, &call->error)) {
        pieces[0] = piece_of(make_head(exchange));
        for (size_t i = 1; i < count; i++)
            pieces[i] = piece_of(writer_piece(&call->result, i - 1));
        queued = write_pieces(exchange, pieces, count);
    } else {
        connection_close(exchange->connection, "there is no memory for an answer");
    }
    if (pieces != few)
        free(pieces);
    return queued;
}

static void answer(struct call *call)
{
    struct exchange *exchange = CONTAINER_OF(call, struct exchange, call);
    if (exchange->route.wanted && exchange->connection->state < CONNECTION_CLOSING &&
        send_answer(exchange))
        connection_settle(exchange->connection);
    else
        end(exchange);
}

static bool start_call(struct exchange *exchange, struct bytes body)
{
    struct call *call = &exchange->call;
    struct error *err = &call->error;
    if (!document_read_within(&call->document, body, limits_for_scan(call->service->limits), err))
        return false;
    struct request request;
    bool ok = request_read(&call->document.root, &request, err);
    exchange->route.id = request.id;
    exchange->route.wanted = !request.is_notification;

    struct bytes method, token = {0};
    if (!ok || !read_bytes(request.method, NULL, &method, err) ||
        (map_find(request.arguments, "token") &&
         !read_bytes(request.arguments, "token", &token, err)))
        return false;
    call_start(call, method, request.arguments, token);
    return true;
}

void exchange_start(struct connection *connection, struct message *message,
                    const struct error *refusal)
{
    struct exchange *exchange = calloc(1, sizeof *exchange);
    if (!exchange) {
        free(message->block);
        charge_clear(&connection->peer, &message->charge);
        connection_close(connection, "there is no memory for a call");
        return;
    }
    struct call *call = &exchange->call;
    exchange->connection = connection;
    exchange->route = message->route;
    call_init(call, &connection->peer, answer);
    call->request = message->block;
    call->charge = message->charge;
    if (refusal)
        call->error = *refusal;
    if (refusal || !start_call(exchange, message->body))
        call_finish(call, false);
}
