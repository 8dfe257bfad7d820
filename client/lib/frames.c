/* Running frames, one at a time or several in flight. */
#include <stdlib.h>
#include <string.h>

#include "base/bytes.h"
#include "base/clock.h"
#include "base/file.h"
#include "client/lib/client.h"
#include "client/lib/errors.h"

enum { MAX_FLIGHTS = 4096 };

struct pending_request {
    struct call call;
    struct pool pool;         /* holds a file's bytes, which the request borrows */
    const char *latest_model; /* of a camera's frame; else NULL */
    uint64_t started_ns;
    void *tag;
    struct pending_request *next;
};

static const char *guess_format(struct bytes data)
{
    if (bytes_start_with(data, "\xff\xd8\xff"))
        return "jpeg";
    return bytes_start_with(data, "\x89PNG\r\n\x1a\n") ? "png" : "raw";
}

static void write_options(struct writer *request, const struct tidld_frame *frame)
{
    write_text(request, "model", frame->model);
    if (frame->version)
        write_int(request, "version", frame->version);
    if (frame->deadline_ms)
        write_int(request, "deadline_ms", frame->deadline_ms);
    if (frame->latest)
        write_bool(request, "latest", true);
    if (frame->core)
        write_int(request, "core", *frame->core);
    if (frame->trace_layer_count) {
        write_array(request, "trace");
        for (size_t i = 0; i < frame->trace_layer_count; i++)
            write_int(request, NULL, frame->trace_layers[i]);
        write_end(request);
    } else if (frame->trace) {
        write_bool(request, "trace", true);
    }
}

static void write_input(struct writer *request, const struct tidld_frame *frame, struct bytes data,
                        bool may_borrow)
{
    write_map(request, "input");
    write_text(request, "format", frame->format ? frame->format : guess_format(data));
    if (frame->width || frame->height) {
        write_int(request, "width", frame->width);
        write_int(request, "height", frame->height);
    }
    (may_borrow ? write_bin_lent : write_bin)(request, "data", data);
    write_end(request);
}

/* The daemon does this for frames that wait there. On a slow link they wait here. */
static bool replace_unsent(struct tidld *client, struct pending_request *flight, const char *model,
                           struct error *err)
{
    flight->latest_model = pool_copy(&flight->pool, model, strlen(model), err);
    if (!flight->latest_model)
        return false;
    for (struct pending_request *older = client->oldest; older; older = older->next) {
        if (older->call.state != CALL_UNSENT || !older->latest_model ||
            strcmp(older->latest_model, model) != 0)
            continue;
        struct error replaced;
        error_set(&replaced, ERR_BUSY, "a newer frame replaced this one before it could be sent");
        channel_give_up(&client->channel, &older->call, &replaced);
    }
    return true;
}

static bool request_send(struct tidld *client, struct pending_request *flight,
                         const struct tidld_frame *given, size_t size, bool may_borrow,
                         struct error *err)
{
    *flight = (struct pending_request){.started_ns = clock_ns()};
    struct tidld_frame frame;
    if (!client_adopt(&frame, sizeof frame, given, size, err))
        return false;
    if (!frame.model || !frame.path == !frame.data)
        return fail(err, ERR_INVALID_ARGUMENT, "a frame needs a model, and either a path or data");
    struct bytes data = {frame.data, frame.size};
    if (frame.path && !file_read(&flight->pool, frame.path, &data, err))
        return false;
    if (frame.latest && !replace_unsent(client, flight, frame.model, err))
        return false;

    struct call *call = &flight->call;
    client_begin(client, call, "infer");
    write_options(&call->request, &frame);
    write_input(&call->request, &frame, data, may_borrow || frame.path);
    if (frame.no_retry || frame.latest)
        call->retry_ns = 0;
    else if (frame.deadline_ms)
        call->retry_ns = frame.deadline_ms * NS_PER_MS;
    return client_start(client, call, err);
}

static const struct tidld_result *land(struct tidld *client, struct pending_request *flight,
                                       struct tidld_error *error)
{
    struct tidld_result *result = client_finish(client, &flight->call, &result_record, error);
    if (result)
        result->round_trip_us = (double)(flight->call.answered_ns - flight->started_ns) / NS_PER_US;
    pool_free(&flight->pool);
    return result;
}

const struct tidld_result *tidld_infer_sized(struct tidld *client, const struct tidld_frame *frame,
                                             size_t size, struct tidld_error *error)
{
    struct pending_request flight;
    struct error err;
    if (request_send(client, &flight, frame, size, true, &err))
        return land(client, &flight, error);
    pool_free(&flight.pool);
    return export_error(&err, error);
}

static struct pending_request *new_flight(const struct tidld *client, struct error *err)
{
    if (client->flight_count == MAX_FLIGHTS) {
        error_set(err, ERR_BUSY, "%d frames are in flight; take some results with tidld_next",
                  MAX_FLIGHTS);
        return NULL;
    }
    struct pending_request *flight = malloc(sizeof *flight);
    if (!flight)
        error_no_memory(err, sizeof *flight);
    return flight;
}

bool tidld_submit_sized(struct tidld *client, const struct tidld_frame *frame, size_t size,
                        void *tag, struct tidld_error *error)
{
    struct error err;
    struct pending_request *flight = new_flight(client, &err);
    if (!flight)
        return export_error(&err, error);
    if (!request_send(client, flight, frame, size, false, &err)) {
        pool_free(&flight->pool);
        free(flight);
        return export_error(&err, error);
    }
    flight->tag = tag;
    *(client->oldest ? &client->newest->next : &client->oldest) = flight;
    client->newest = flight;
    client->flight_count++;
    return true;
}

size_t tidld_in_flight(const struct tidld *client)
{
    return client->flight_count;
}

static struct pending_request *take_oldest(struct tidld *client)
{
    struct pending_request *flight = client->oldest;
    client->oldest = flight->next;
    client->flight_count--;
    return flight;
}

const struct tidld_result *tidld_next(struct tidld *client, void **tag, struct tidld_error *error)
{
    if (tag)
        *tag = client->oldest ? client->oldest->tag : NULL;
    if (!client->oldest) {
        struct error err;
        error_set(&err, ERR_INVALID_ARGUMENT, "no frame is in flight; call tidld_submit first");
        return export_error(&err, error);
    }
    struct pending_request *flight = take_oldest(client);
    const struct tidld_result *result = land(client, flight, error);
    free(flight);
    return result;
}

bool tidld_wait(struct tidld *client, int descriptor, int timeout_ms)
{
    if (!client->oldest && descriptor < 0)
        return false;
    return client_wait(client, client->oldest ? &client->oldest->call : NULL, descriptor,
                       timeout_ms);
}

void flights_drop(struct tidld *client)
{
    while (client->oldest) {
        struct pending_request *flight = take_oldest(client);
        call_clear(&flight->call);
        pool_free(&flight->pool);
        free(flight);
    }
}
