/*
 * A request's way: its headers are checked, its body is gathered, a translator thread reads it, the
 * method runs, and a translator writes the reply. A failure at any step goes to `conclude`.
 */
#include "daemon/http/exchange.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"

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
        reply_error(request, &request->call.error);
    exchange->status = status_of(exchange, ok);
    request_clear(request);
    call_release(&request->call);
    charge_add(&connection->peer, &exchange->charge, request->reply.capacity);
    if (connection->phase == HTTP_WORKING) {
        MHD_resume_connection(connection->library);
        http_wake(connection->server);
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
    worker_submit(&exchange->connection->server->translators, &exchange->job);
}

static void read_body(struct job *job)
{
    struct http_exchange *exchange = exchange_of_job(job);
    struct http_request *request = &exchange->request;
    exchange->step_ok = route_read(exchange->route, request, &request->call.error);
}

static void body_read(struct job *job)
{
    struct http_exchange *exchange = exchange_of_job(job);
    struct http_request *request = &exchange->request;
    request->call.start_instead = exchange->route->start;
    if (exchange->step_ok)
        call_start(&request->call, exchange->method, request_arguments(request), exchange->token);
    else
        call_finish(&request->call, false);
}

static void start_work(struct http_exchange *exchange)
{
    struct http_request *request = &exchange->request;
    request->call.arrived_ns = clock_ns();
    exchange->job = (struct job){read_body, body_read};
    bool is_split = request->has_json_size && exchange->route->read == infer_read;
    if (request->compressed ||
        (is_split ? request->json_size : request->body.size) > READ_ON_LOOP) {
        worker_submit(&exchange->connection->server->translators, &exchange->job);
        return;
    }
    read_body(&exchange->job);
    body_read(&exchange->job);
}

/* Memory follows the bytes that have come, and not the length that the client claims. */
static bool grow_body(struct http_exchange *exchange, size_t needed, struct error *err)
{
    struct call *call = &exchange->request.call;
    if (!service_check_request_size(call->service, needed, err))
        return false;
    size_t most = exchange->declared_size
                      ? exchange->declared_size
                      : MIN(call->service->limits->max_request, call->service->budget.limit / 2);
    size_t capacity = MAX(needed, MIN(2 * needed, most));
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

/* The library cannot reply in the middle of a body, so after a refusal the rest is skipped. */
static void receive(struct http_exchange *exchange, const char *data, size_t size)
{
    struct http_request *request = &exchange->request;
    http_connection_received(exchange->connection, size);
    if (exchange->status)
        return;
    size_t needed = request->body.size + size;
    if (needed > exchange->capacity && !grow_body(exchange, needed, &request->call.error)) {
        call_finish(&request->call, false);
        return;
    }
    memcpy(request->body.data + request->body.size, data, size);
    request->body.size = needed;
}

static enum MHD_Result send_reply(struct http_exchange *exchange)
{
    http_connection_enter(exchange->connection, HTTP_SENDING);
    return headers_send_reply(exchange);
}

static enum MHD_Result begin(struct http_connection *connection, const char *verb, const char *path,
                             void **context)
{
    struct http_exchange *exchange = *context = calloc(1, sizeof *exchange);
    if (!exchange)
        return MHD_NO;
    exchange->connection = connection;
    http_connection_enter(connection, HTTP_RECEIVING);
    struct call *call = &exchange->request.call;
    call_init(call, &connection->peer, call_done);
    call->keeps_inputs = true;
    if (headers_read(exchange, verb, path, &call->error))
        return MHD_YES;
    call_finish(call, false);
    /* A reply at this point costs the connection, so it waits if there is no body to avoid. */
    connection->left_unread = exchange->has_body;
    return exchange->has_body ? send_reply(exchange) : MHD_YES;
}

enum MHD_Result http_exchange_handle(void *server, struct MHD_Connection *library, const char *path,
                                     const char *verb, const char *version, const char *data,
                                     size_t *size, void **context)
{
    (void)server, (void)version;
    struct http_connection *connection =
        MHD_get_connection_info(library, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    struct http_exchange *exchange = *context;
    if (connection->closing)
        return MHD_NO;
    if (!exchange)
        return begin(connection, verb, path, context);
    if (*size > 0) {
        receive(exchange, data, *size);
        *size = 0;
        return MHD_YES;
    }
    if (!exchange->status)
        start_work(exchange);
    if (exchange->status)
        return send_reply(exchange);
    http_connection_enter(connection, HTTP_WORKING);
    MHD_suspend_connection(library);
    return MHD_YES;
}

/* Never while the connection is suspended, so no method or translator has the request. */
void http_exchange_end(void *server, struct MHD_Connection *library, void **context,
                       enum MHD_RequestTerminationCode reason)
{
    (void)server, (void)library, (void)reason;
    struct http_exchange *exchange = *context;
    if (!exchange)
        return;
    *context = NULL;
    if (!exchange->status)
        call_release(&exchange->request.call);
    charge_clear(&exchange->connection->peer, &exchange->charge);
    buffer_free(&exchange->request.reply);
    http_connection_enter(exchange->connection, HTTP_WAITING);
    free(exchange);
}
