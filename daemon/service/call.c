#include "daemon/service/call.h"

#include <stdlib.h>
#include <string.h>

#include "base/bytes.h"
#include "base/clock.h"
#include "base/log.h"
#include "daemon/stopping.h"

/* About what a call holds besides its request and result: itself, and its pool's first block. */
enum { CALL_OVERHEAD = 20 * 1024 };

void call_init(struct call *call, struct peer *peer, void (*done)(struct call *call))
{
    call->service = peer->service;
    call->peer = peer;
    call->done = done;
    call->arrived_ns = clock_ns();
    list_append(&call->service->calls, &call->node);
    call->service->calls_started++;
    peer->call_count++;
}

bool call_require(struct call *call, enum role role, const char *what)
{
    return call->role >= role ||
           fail(&call->error, ERR_UNAUTHORIZED, "%s needs the role %s, and this token's is %s",
                what, role_name(role), role_name(call->role));
}

/* The method's row, or the row past the last for an unknown name. */
static int find_method(const struct method *const *methods, struct bytes name)
{
    int row = 0;
    while (methods[row] && (strlen(methods[row]->name) != name.size ||
                            memcmp(methods[row]->name, name.data, name.size) != 0))
        row++;
    return row;
}

static bool fail_unknown_method(struct call *call, struct bytes name)
{
    struct buffer known = {0};
    for (const struct method *const *method = call->service->options.methods; *method; method++)
        buffer_printf(&known, " %s", (*method)->name);
    error_set(&call->error, ERR_UNSUPPORTED, "unknown method \"%.*s\"; the methods are:%s",
              (int)MIN(name.size, 64), name.size ? (const char *)name.data : "",
              buffer_text(&known));
    buffer_free(&known);
    return false;
}

static bool authenticate(struct call *call, struct bytes token)
{
    call->role = service_role(call->service, token);
    if (call->method && call->method->role == ROLE_NONE)
        return true;
    call->peer->trusted = call->role != ROLE_NONE;
    if (call->peer->trusted)
        return true;
    return fail(&call->error, ERR_UNAUTHORIZED, "%s",
                token.size ? "the token is not known; use one from the daemon's --tokens file"
                           : "this daemon needs a token; pass `token`, or set TIDLD_TOKEN");
}

/* A peer's only call is always let in, so that an admin can act when the memory is full. */
static bool charge_overhead(struct call *call)
{
    size_t bytes = CALL_OVERHEAD + call->document.bytes;
    if (call->peer->call_count > 1 && call->peer->trusted)
        return charge_take(call->peer, &call->charge, bytes, "the call", &call->error);
    charge_add(call->peer, &call->charge, bytes);
    return true;
}

bool call_authorise(struct call *call, struct bytes method, struct bytes token)
{
    const struct method *const *methods = call->service->options.methods;
    charge_identify(call->peer, &call->charge);
    call->method = methods[find_method(methods, method)];
    if (!authenticate(call, token))
        return false;
    if (!call->method)
        return fail_unknown_method(call, method);
    if (!call_require(call, call->method->role, call->method->name))
        return false;
    return !call->service->draining || fail_stopping(&call->error);
}

void *call_arguments(struct call *call)
{
    if (!call->arguments)
        call->arguments =
            pool_alloc(&call->pool, 1, MAX(call->method->arguments_size, 1), &call->error);
    return call->arguments;
}

bool call_read_arguments(struct call *call, struct wire_value map)
{
    static const struct field none[] = {{0}};
    const struct field *fields = call->method->fields ? call->method->fields : none;
    return call_arguments(call) &&
           fields_read(fields, "token", map, &call->pool, call->arguments, &call->error);
}

void call_start(struct call *call)
{
    if (charge_overhead(call) && call_arguments(call))
        call->result = pool_alloc(&call->pool, 1, MAX(call->method->result_size, 1), &call->error);
    if (call->result)
        call->method->start(call);
    else
        call_finish(call, false);
}

void call_finish(struct call *call, bool ok)
{
    struct service *service = call->service;
    const char *name = call->method ? call->method->name : "";
    call->cancel = NULL;
    if (ok)
        call->error.code = ERR_NONE;
    else
        log_debug("connection %llu: %s: %s", (unsigned long long)call->peer->id,
                  *name ? name : "call", error_name(call->error.code));
    if (call->reason == REASON_NONE)
        call->reason = service_reason(service, &call->error);
    service->calls_ended
        .counts[find_method(service->options.methods, bytes_of_text(name))][call->error.code]++;
    call->done(call);
}

void call_encode(const struct call *call, struct encoder *out)
{
    encode_map(out, NULL);
    if (call->method->encode)
        call->method->encode(call->result, out);
    encode_end(out);
}

void call_clear(struct call *call)
{
    if (call->cleanup)
        call->cleanup(call);
    call->cleanup = NULL;
    pool_free(&call->pool);
    document_free(&call->document);
    free(call->request);
    call->request = call->arguments = call->result = NULL;
    charge_clear(call->peer, &call->charge);
}

void call_release(struct call *call)
{
    call_clear(call);
    list_remove(&call->node);
    call->peer->call_count--;
}

void calls_cancel(struct service *service, const struct peer *peer)
{
    for (struct list_node *at = service->calls.next; at != &service->calls; at = at->next) {
        struct call *call = CONTAINER_OF(at, struct call, node);
        if ((peer && call->peer != peer) || call->cancelled)
            continue;
        call->cancelled = true;
        if (call->cancel)
            call->cancel(call);
    }
}
