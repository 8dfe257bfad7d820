#include "daemon/service/call.h"

#include <stdlib.h>
#include <string.h>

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
    list_append(&call->service->calls, &call->link);
    call->service->calls_started++;
    peer->call_count++;
}

bool call_require(struct call *call, enum role role, const char *what)
{
    return call->role >= role ||
           fail(&call->error, ERR_UNAUTHORIZED, "%s needs the role %s, and this token's is %s",
                what, role_name(role), role_name(call->role));
}

static const struct method *find_method(const struct method *methods, struct bytes name)
{
    for (const struct method *method = methods; method->name; method++)
        if (strlen(method->name) == name.size && memcmp(method->name, name.data, name.size) == 0)
            return method;
    return NULL;
}

static bool fail_unknown_method(struct call *call, struct bytes name)
{
    struct buffer known = {0};
    for (const struct method *method = call->service->options.methods; method->name; method++)
        buffer_printf(&known, " %s", method->name);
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

/* A peer's only call is always let in, so that an admin can act on a daemon whose memory is full.
 */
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
    call->method = find_method(call->service->options.methods, method);
    if (!authenticate(call, token))
        return false;
    if (!call->method)
        return fail_unknown_method(call, method);
    if (!call_require(call, call->method->role, call->method->name))
        return false;
    return !call->service->draining ||
           fail(&call->error, ERR_UNAVAILABLE, STOPPING "; try again later");
}

static bool admit(struct call *call, struct bytes method, struct bytes token)
{
    charge_identify(call->peer, &call->charge);
    return call_authorise(call, method, token) &&
           map_check_keys(call->arguments, call->method->arguments, &call->error) &&
           charge_overhead(call);
}

void call_start(struct call *call, struct bytes method, const msgpack_object *arguments,
                struct bytes token)
{
    call->arguments = arguments;
    if (!admit(call, method, token)) {
        call_finish(call, false);
        return;
    }
    write_map(&call->result, NULL);
    (call->start_instead ? call->start_instead : call->method->start)(call);
}

/* Frees all but the outcome. */
static void drop_inputs(struct call *call)
{
    if (call->cleanup)
        call->cleanup(call);
    call->cleanup = NULL;
    if (call->instance)
        store_release(call->instance);
    call->instance = NULL;
    pool_free(&call->pool);
    document_free(&call->document);
    free(call->request);
    call->request = NULL;
    charge_clear(call->peer, &call->charge);
}

void call_finish(struct call *call, bool ok)
{
    call->cancel = NULL;
    if (ok) {
        write_end(&call->result);
        ok = writer_check(&call->result, &call->error);
    }
    if (ok) {
        call->error.code = ERR_NONE;
    } else {
        writer_free(&call->result);
        log_debug("connection %llu: %s: %s", (unsigned long long)call->peer->id,
                  call->method ? call->method->name : "call", error_name(call->error.code));
    }
    struct service *service = call->service;
    ptrdiff_t row = call->method ? call->method - service->options.methods : SERVICE_MAX_METHODS;
    service->calls_ended.counts[row][call->error.code]++;
    if (call->result.lent_bytes == 0 && !call->keeps_inputs)
        drop_inputs(call);
    charge_add(call->peer, &call->charge, sizeof *call + call->result.out.capacity);
    call->done(call);
}

void call_release(struct call *call)
{
    writer_free(&call->result);
    drop_inputs(call);
    list_remove(&call->link);
    call->peer->call_count--;
}

void calls_cancel(struct service *service, const struct peer *peer)
{
    for (struct list_node *link = service->calls.next; link != &service->calls; link = link->next) {
        struct call *call = CONTAINER_OF(link, struct call, link);
        if ((peer && call->peer != peer) || call->cancelled)
            continue;
        call->cancelled = true;
        if (call->cancel)
            call->cancel(call);
    }
}
