#include "daemon/rpc/exchange.h"

#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "base/heap.h"
#include "daemon/service/call.h"

#define NOTIFICATION_ID UINT32_MAX

struct exchange {
    struct call call;
    struct connection *connection;
    struct reply_route route;
    uint8_t head[SP_PREFIX_MAX + SP_BACKTRACE_MAX + ANSWER_HEAD_MAX];
    struct writer answer; /* what follows the head; it may borrow tensors from the result */
    uv_write_t write;     /* for what the socket did not take at once */
};

static uv_buf_t piece_of(struct bytes bytes)
{
    return (uv_buf_t){(char *)bytes.data, bytes.size};
}

static void end(struct exchange *exchange)
{
    struct connection *connection = exchange->connection;
    call_release(&exchange->call);
    writer_free(&exchange->answer);
    free(exchange);
    connection_update(connection);
}

static void written(uv_write_t *write, int status)
{
    struct exchange *exchange = write->data;
    if (status != 0)
        connection_close(exchange->connection, uv_strerror(status));
    end(exchange);
}

/* What goes before the result. An error is whole in `answer`, and needs only the framing. */
static struct bytes make_head(struct exchange *exchange)
{
    const struct framer *framer = &exchange->connection->framer;
    const struct reply_route *route = &exchange->route;
    size_t prefix = framer->wire == WIRE_SP ? sp_prefix_size(framer->ipc) : 0;
    memcpy(exchange->head + prefix, route->backtrace, route->backtrace_size);
    size_t size = prefix + route->backtrace_size;
    if (exchange->call.error.code == ERR_NONE)
        size += message_answer_head(route->id, exchange->head + size);
    if (prefix)
        sp_write_prefix(exchange->head, framer->ipc,
                        size - prefix + writer_size(&exchange->answer));
    return (struct bytes){exchange->head, size};
}

/* A descriptor travels with the first bytes of its answer. Returns what uv_try_write would. */
static int send_with_descriptor(uv_stream_t *stream, uv_buf_t head, int descriptor)
{
    union {
        struct cmsghdr header;
        char space[CMSG_SPACE(sizeof descriptor)];
    } control = {.space = {0}};
    control.header = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(sizeof descriptor), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(&control.header), &descriptor, sizeof descriptor);
    struct msghdr message = {.msg_iov = &(struct iovec){head.base, head.len},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    int fd = -1;
    uv_fileno((uv_handle_t *)stream, &fd);
    ssize_t sent = sendmsg(fd, &message, MSG_DONTWAIT);
    return sent > 0 ? (int)sent : UV_ENOBUFS;
}

/* Writes what the socket takes now and queues the rest. True if `written` is to come. */
static bool write_pieces(struct exchange *exchange, uv_buf_t *pieces, size_t count)
{
    struct connection *connection = exchange->connection;
    uv_stream_t *stream = &connection->socket.stream;
    for (size_t i = 0; i < count; i++)
        connection->bytes_written += pieces[i].len;
    int descriptor = exchange->call.descriptor;
    int status = descriptor ? send_with_descriptor(stream, pieces[0], descriptor)
                            : uv_try_write(stream, pieces, (unsigned)count);
    size_t taken = (size_t)MAX(status, 0);
    for (; count > 0 && taken >= pieces->len; pieces++, count--)
        taken -= pieces->len;
    if (count == 0)
        return false;
    if (status >= 0 || status == UV_EAGAIN) {
        *pieces = (uv_buf_t){pieces->base + taken, pieces->len - taken};
        exchange->write.data = exchange;
        status = uv_write(&exchange->write, stream, pieces, (unsigned)count, written);
    }
    if (status != 0)
        connection_close(connection, uv_strerror(status));
    return status == 0;
}

/* Clears the call unless the answer borrows from it, so that a slow client holds no frame. */
static void encode_answer(struct exchange *exchange)
{
    struct call *call = &exchange->call;
    if (call->error.code != ERR_NONE)
        message_write_error(&exchange->answer, exchange->route.id, &call->error, call->reason);
    else
        call_encode(call, &(struct encoder){&exchange->answer});
    if (exchange->answer.lent_bytes == 0 && !call->descriptor)
        call_clear(call);
    charge_add(call->peer, &call->charge, sizeof *exchange + exchange->answer.out.capacity);
}

static bool send_answer(struct exchange *exchange)
{
    struct call *call = &exchange->call;
    encode_answer(exchange);
    if (!writer_check(&exchange->answer, &call->error)) {
        connection_close(exchange->connection, "there is no memory for an answer");
        return false;
    }
    size_t count = 1 + writer_piece_count(&exchange->answer);
    uv_buf_t *pieces = heap_new(count * sizeof *pieces);
    pieces[0] = piece_of(make_head(exchange));
    for (size_t i = 1; i < count; i++)
        pieces[i] = piece_of(writer_piece(&exchange->answer, i - 1));
    bool queued = write_pieces(exchange, pieces, count);
    free(pieces);
    return queued;
}

static void answer(struct call *call)
{
    struct exchange *exchange = CONTAINER_OF(call, struct exchange, call);
    /* A REQ socket sends its message again until something answers, even a notification. */
    if (!exchange->route.wanted && exchange->route.backtrace_size > 0) {
        exchange->route.wanted = true;
        exchange->route.id = NOTIFICATION_ID;
    }
    if (exchange->route.wanted && exchange->connection->state < CONNECTION_CLOSING &&
        send_answer(exchange))
        connection_update(exchange->connection);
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
    bool ok = message_read_request(&call->document.root, &request, err);
    exchange->route.id = request.id;
    exchange->route.wanted = !request.is_notification;

    struct bytes method, token = {0};
    if (!ok || !unpack_bytes(request.method, NULL, &method, err) ||
        (unpack_find(request.arguments, "token") &&
         !unpack_bytes(request.arguments, "token", &token, err)))
        return false;
    if (!call_authorise(call, method, token) ||
        !call_read_arguments(call, value_of_msgpack(request.arguments)))
        return false;
    call_start(call);
    return true;
}

void exchange_start(struct connection *connection, struct message *message,
                    const struct error *refusal)
{
    struct exchange *exchange = HEAP_NEW(struct exchange);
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
