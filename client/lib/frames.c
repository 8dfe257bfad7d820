/* Running frames, one at a time or several in flight. */
#include <stdlib.h>

#include "base/clock.h"
#include "base/heap.h"
#include "client/lib/errors.h"
#include "client/lib/frame_call.h"
#include "client/lib/servers.h"

enum { MAX_RESULTS_DUE = 4096 };

/* One call, which gives a result for each of its models. */
struct pending_frame {
    struct client_call call;
    size_t models, taken;
    int version; /* that its first model was asked for */
    uint64_t started_ns;
    void *tag;
    struct pending_frame *next;
};

static bool hold(struct tidld *client, const struct tidld_frame *given, size_t size,
                 bool may_borrow, struct held_frame *held, struct tidld_error *error)
{
    struct error err;
    if (!frame_hold(client, given, size, may_borrow, held, &err))
        return errors_export(&err, error);
    const struct tidld_frame *frame = &held->frame;
    for (size_t i = frame->identity != NULL; i <= frame->also_count; i++)
        if (!servers_check_frame(client, frame_model(frame, i), i ? 0 : frame->version, error))
            return false;
    return !frame->then || servers_check_frame(client, frame->then, 0, error);
}

/* The next model's result, out of a call that is done. */
static const struct tidld_result *take_result(struct tidld *client, struct pending_frame *pending,
                                              struct tidld_error *error)
{
    const struct client_call *call = &pending->call;
    const msgpack_object *map = call->reply ? call->reply->result : NULL;
    size_t index = pending->taken++;
    if (map && pending->models > 1 && reply_part(call->reply, index))
        map = reply_part(call->reply, index);
    struct failure failure;
    if (reply_read_failure(map, &failure))
        return errors_export_failure(&failure, error);
    struct tidld_result *result = client_result(call, map, &record_of_result, error);
    if (result) {
        result->round_trip_us = (double)(call->answered_ns - pending->started_ns) / NS_PER_US;
        servers_note_result(client, index ? 0 : pending->version, result);
    }
    return result;
}

static void wait_for(struct tidld *client, const struct pending_frame *pending)
{
    while (pending->call.state != CALL_DONE)
        client_wait(client, &pending->call, -1, -1);
}

const struct tidld_result *tidld_infer_sized(struct tidld *client, const struct tidld_frame *frame,
                                             size_t size, struct tidld_error *error)
{
    struct pending_frame pending = {.models = 1, .started_ns = clock_ns()};
    struct held_frame held;
    struct error err;
    bool ok = hold(client, frame, size, true, &held, error);
    if (ok &&
        !((!held.frame.also_count ||
           fail(&err, ERR_INVALID_ARGUMENT, "`also` gives several results; use tidld_submit")) &&
          frame_start_call(client, &held, 0, 1, &pending.call, &err)))
        ok = errors_export(&err, error);
    payload_release(held.payload);
    if (!ok)
        return NULL;
    pending.version = held.frame.version;
    wait_for(client, &pending);
    const struct tidld_result *result = take_result(client, &pending, error);
    client_call_clear(&pending.call);
    return result;
}

/* A call that cannot start ends at once with its error, so that every model gives its result. */
static void start(struct tidld *client, const struct held_frame *held, size_t first,
                  struct pending_frame *pending)
{
    *(client->oldest ? &client->newest->next : &client->oldest) = pending;
    client->newest = pending;
    client->results_due += pending->models;
    struct client_call *call = &pending->call;
    struct error err;
    if (!frame_start_call(client, held, first, pending->models, call, &err)) {
        call->failure = (struct failure){err};
        call->state = CALL_DONE;
        client_arm_descriptor(client, true);
    }
}

/* Out of shared memory each model gets its own call, so that a slow one holds no other up. */
static bool submit(struct tidld *client, const struct held_frame *held, struct pending_frame common,
                   struct error *err)
{
    size_t models = 1 + held->frame.also_count, calls = held->payload->block ? models : 1;
    if (client->results_due + models > MAX_RESULTS_DUE)
        return fail(err, ERR_BUSY, "%d frames are in flight; take some results with tidld_next",
                    MAX_RESULTS_DUE);
    for (size_t i = 0; i < calls; i++) {
        struct pending_frame *pending = HEAP_NEW(struct pending_frame);
        *pending = common;
        pending->models = models / calls;
        pending->version = i ? 0 : held->frame.version;
        start(client, held, i, pending);
    }
    return true;
}

bool tidld_submit_sized(struct tidld *client, const struct tidld_frame *frame, size_t size,
                        void *tag, struct tidld_error *error)
{
    struct pending_frame common = {.started_ns = clock_ns(), .tag = tag};
    struct held_frame held;
    struct error err;
    bool ok = hold(client, frame, size, false, &held, error) &&
              (submit(client, &held, common, &err) || errors_export(&err, error));
    payload_release(held.payload);
    return ok;
}

size_t tidld_in_flight(const struct tidld *client)
{
    return client->results_due;
}

/* `before` is NULL for the oldest. */
static void remove_after(struct tidld *client, struct pending_frame *before)
{
    struct pending_frame **place = before ? &before->next : &client->oldest, *pending = *place;
    *place = pending->next;
    if (client->newest == pending)
        client->newest = before;
    client_call_clear(&pending->call);
    free(pending);
}

static const struct tidld_result *take_after(struct tidld *client, struct pending_frame *before,
                                             void **tag, struct tidld_error *error)
{
    struct pending_frame *pending = before ? before->next : client->oldest;
    if (tag)
        *tag = pending->tag;
    const struct tidld_result *result = take_result(client, pending, error);
    client->results_due--;
    if (pending->taken == pending->models)
        remove_after(client, before);
    return result;
}

const struct tidld_result *tidld_next(struct tidld *client, void **tag, struct tidld_error *error)
{
    if (!client->oldest) {
        if (tag)
            *tag = NULL;
        struct error err;
        error_set(&err, ERR_INVALID_ARGUMENT, "no frame is in flight; call tidld_submit first");
        return errors_export(&err, error);
    }
    wait_for(client, client->oldest);
    return take_after(client, NULL, tag, error);
}

bool tidld_take(struct tidld *client, const struct tidld_result **result, void **tag,
                struct tidld_error *error)
{
    client_work(client);
    struct pending_frame *before = NULL;
    for (struct pending_frame *pending = client->oldest; pending; pending = pending->next) {
        if (pending->call.state == CALL_DONE) {
            *result = take_after(client, before, tag, error);
            return true;
        }
        before = pending;
    }
    *result = NULL;
    client_arm_descriptor(client, false);
    return false;
}

bool tidld_wait(struct tidld *client, int descriptor, int timeout_ms)
{
    if (!client->oldest && descriptor < 0)
        return false;
    return client_wait(client, client->oldest ? &client->oldest->call : NULL, descriptor,
                       timeout_ms);
}

void tidld_close(struct tidld *client)
{
    if (!client)
        return;
    session_close(&client->session);
    while (client->oldest)
        remove_after(client, NULL);
    client_free(client);
}
