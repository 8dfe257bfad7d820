/*
 * A request's way: its headers are checked, its body is gathered, a worker parses it, the
 * method runs, and another worker encodes the reply. A failure at any step goes to `conclude`.
 */
#include "daemon/http/exchange.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/heap.h"
#include "daemon/stopping.h"

enum {
    SMALL_BODY = 8192,   /* is let in even when the memory is full, as on the RPC socket */
    READ_ON_LOOP = 1024, /* bytes of JSON that take less time to parse than to pass to a thread */
};

static struct http_exchange *exchange_of_job(struct job *job)
{
    return CONTAINER_OF(job, struct http_exchange, job);
}

static unsigned status_of(const struct http_exchange *exchange, bool ok)
{
    const struct call *call = &exchange->request.call;
    if (ok)
        return MHD_HTTP_OK;
    if (exchange->other_verb)
        return MHD_HTTP_METHOD_NOT_ALLOWED;
    if (call->error.code == ERR_UNAUTHORIZED && (exchange->is_foreign || call->role != ROLE_NONE))
        return MHD_HTTP_FORBIDDEN;
    return (unsigned)error_http_status(call->error.code);
}

/* Frees all but the reply, so that a client that reads slowly holds no frame and no model. */
static void conclude(struct http_exchange *exchange, bool ok)
{
    struct http_request *request = &exchange->request;
    struct http_connection *connection = exchange->connection;
    if (!ok)
        request_reply_error(request);
    exchange->status = status_of(exchange, ok);
    request_clear(request);
    call_release(&request->call);
    charge_add(&connection->peer, &exchange->charge, request->reply.capacity);
    if (connection->phase == HTTP_WORKING) {
        MHD_resume_connection(connection->library);
        http_driver_wake(&connection->server->driver);
    }
}

static void write_reply(struct job *job)
{
    struct http_exchange *exchange = exchange_of_job(job);
    struct http_request *request = &exchange->request;
    exchange->step_ok = route_write(exchange->route, request, &request->call.error);
}

static void reply_written(struct job *job)
{
    conclude(exchange_of_job(job), exchange_of_job(job)->step_ok);
}

static void call_done(struct call *call)
{
    struct http_exchange *exchange = CONTAINER_OF(call, struct http_exchange, request.call);
    bool ok = call->error.code == ERR_NONE;
    if (!ok || !exchange->route->write) {
        conclude(exchange, ok);
        return;
    }
    exchange->job = (struct job){write_reply, reply_written};
    if (call->method->role == ROLE_NONE) { /* small, and must not queue up behind real work */
        write_reply(&exchange->job);
        reply_written(&exchange->job);
        return;
    }
    worker_submit(&exchange->connection->server->encoders, &exchange->job);
}

static void read_body(struct job *job)
{
    struct http_exchange *exchange = exchange_of_job(job);
    struct http_request *request = &exchange->request;
    struct error *err = &request->call.error;
    exchange->step_ok =
        exchange->unwanted ? fail_stopping(err) : route_read(exchange->route, request, err);
}

static void start_call(struct http_exchange *exchange)
{
    struct http_request *request = &exchange->request;
    /* Again, as the token may have been revoked while the body came. */
    if (exchange->step_ok && call_authorise(&request->call, exchange->method, exchange->token))
        call_start(&request->call);
    else
        call_finish(&request->call, false);
}

static void body_read(struct job *job)
{
    struct http_exchange *exchange = exchange_of_job(job);
    exchange->connection->server->parsing_count--;
    exchange->request.call.cancel = NULL;
    start_call(exchange);
}

static void cancel_parsing(struct call *call)
{
    CONTAINER_OF(call, struct http_exchange, request.call)->unwanted = true;
}

static void start_work(struct http_exchange *exchange)
{
    struct http_server *server = exchange->connection->server;
    struct call *call = &exchange->request.call;
    int most = call->service->limits->max_queue;
    call->arrived_ns = clock_ns();
    if (call->peer->trusted)
        call->peer->largest_request = MAX(call->peer->largest_request, exchange->request.body.size);
    exchange->job = (struct job){read_body, body_read};
    if (route_parsed_bytes(exchange->route, &exchange->request) <= READ_ON_LOOP) {
        read_body(&exchange->job);
        start_call(exchange);
    } else if (server->parsing_count < most + server->parsers.thread_count) {
        server->parsing_count++;
        call->cancel = cancel_parsing;
        worker_submit(&server->parsers, &exchange->job);
    } else {
        error_set(&call->error, ERR_BUSY,
                  "%d bodies wait to be parsed; try again, or raise --max-queue", most);
        call_finish(call, false);
    }
}

static bool grow_body(struct http_exchange *exchange, size_t needed, struct error *err)
{
    struct call *call = &exchange->request.call;
    if (!service_check_request_size(call->service, needed, err))
        return false;
    size_t most = MIN(call->service->limits->max_request, call->service->budget.limit / 2);
    size_t wanted = exchange->declared_size ? exchange->declared_size : MIN(2 * needed, most);
    size_t capacity = MAX(needed, charge_block_size(call->peer, needed, wanted));
    if (capacity <= SMALL_BODY)
        charge_add(call->peer, &call->charge, capacity - exchange->capacity);
    else if (!charge_take(call->peer, &call->charge, capacity - exchange->capacity, "the call",
                          err))
        return false;
    uint8_t *block = realloc(call->request, capacity);
    if (!block) {
        error_no_memory(err, capacity);
        return false;
    }
    call->request = exchange->request.body.data = block;
    exchange->capacity = capacity;
    return true;
}

static enum MHD_Result receive(struct http_exchange *exchange, const char *data, size_t size)
{
    struct http_request *request = &exchange->request;
    http_connection_received(exchange->connection, size);
    size_t needed = request->body.size + size;
    if (needed > exchange->capacity && !grow_body(exchange, needed, &request->call.error)) {
        call_finish(&request->call, false);
        http_connection_interrupt(exchange->connection, exchange->status, &request->call.error);
        return MHD_NO;
    }
    memcpy(request->body.data + request->body.size, data, size);
    request->body.size = needed;
    return MHD_YES;
}

static enum MHD_Result send_reply(struct http_exchange *exchange)
{
    http_connection_enter(exchange->connection, HTTP_SENDING);
    return headers_send_reply(exchange);
}

static enum MHD_Result begin(struct http_connection *connection, const char *verb, const char *path,
                             void **context)
{
    struct http_exchange *exchange = *context = HEAP_NEW(struct http_exchange);
    exchange->connection = connection;
    http_connection_enter(connection, HTTP_RECEIVING);
    struct call *call = &exchange->request.call;
    call_init(call, &connection->peer, call_done);
    if (!headers_check_size(exchange, &call->error)) {
        call_finish(call, false);
        http_connection_interrupt(connection, MHD_HTTP_REQUEST_HEADER_FIELDS_TOO_LARGE,
                                  &call->error);
        return MHD_NO;
    }
    if (headers_read(exchange, verb, path, &call->error))
        return MHD_YES;
    call_finish(call, false);
    /* The library closes the connection after an early reply, so that is only worth it before a
     * body. */
    connection->left_unread = exchange->has_body;
    return exchange->has_body ? send_reply(exchange) : MHD_YES;
}

static struct http_connection *connection_of(struct MHD_Connection *library)
{
    return MHD_get_connection_info(library, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

void *http_exchange_announce(void *server, const char *url, struct MHD_Connection *library)
{
    (void)server;
    struct http_connection *connection = connection_of(library);
    struct error error;
    if (url && !headers_check_url(url, &error))
        http_connection_interrupt(connection, MHD_HTTP_URI_TOO_LONG, &error);
    else if (connection->phase == HTTP_IDLE)
        http_connection_enter(connection, HTTP_WAITING);
    return NULL;
}

enum MHD_Result http_exchange_handle(void *server, struct MHD_Connection *library, const char *path,
                                     const char *verb, const char *version, const char *data,
                                     size_t *size, void **context)
{
    (void)server, (void)version;
    struct http_connection *connection = connection_of(library);
    struct http_exchange *exchange = *context;
    connection->server->driver.useless_runs = 0;
    if (connection->closing || connection->phase == HTTP_INTERRUPTED)
        return MHD_NO;
    if (!exchange)
        return begin(connection, verb, path, context);
    if (*size > 0 && exchange->status)
        return MHD_NO; /* a body that its headers did not announce */
    if (*size > 0) {
        size_t taken = *size;
        *size = 0;
        return receive(exchange, data, taken);
    }
    if (!exchange->status)
        start_work(exchange);
    if (exchange->status)
        return send_reply(exchange);
    http_connection_enter(connection, HTTP_WORKING);
    MHD_suspend_connection(library);
    return MHD_YES;
}

static void free_exchange(struct http_exchange *exchange)
{
    if (!exchange->status)
        call_release(&exchange->request.call);
    charge_clear(&exchange->connection->peer, &exchange->charge);
    buffer_free(&exchange->request.reply);
    free(exchange);
}

/* Never while the connection is suspended, so no method or worker has the request. */
void http_exchange_end(void *server, struct MHD_Connection *library, void **context,
                       enum MHD_RequestTerminationCode reason)
{
    (void)server;
    struct http_connection *connection = connection_of(library);
    if (*context)
        free_exchange(*context);
    *context = NULL;
    http_connection_enter(connection, HTTP_IDLE);
    /* Left alone, the library would keep it until all older connections are gone. */
    if (reason == MHD_REQUEST_TERMINATED_TIMEOUT_REACHED)
        http_connection_close(connection, "it read no answer for --slow-seconds");
}
