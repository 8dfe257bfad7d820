/*
 * A frame's way: from the loop to a decoder and back if it is a picture, then to the cores and
 * back. A raw frame stays where the socket put it, and large results where the cores put them.
 */
#include "base/clock.h"
#include "daemon/methods/arguments.h"
#include "daemon/methods/inference.h"
#include "daemon/methods/methods.h"
#include "daemon/stopping.h"

static bool fail_cancelled(struct call *call)
{
    return fail(&call->error, ERR_UNAVAILABLE,
                STOPPING ", and the frame still waited after --drain-seconds; send it "
                         "again later");
}

static void release_frame(struct call *call)
{
    frame_release(&((struct inference *)call->state)->frame);
}

static void answer(struct job *job)
{
    struct inference *inference = CONTAINER_OF(job, struct inference, job);
    struct call *call = inference->call;
    enum frame_outcome outcome = inference->frame.outcome;
    call->cleanup = release_frame;
    if (outcome == FRAME_DONE)
        inference_write(inference, &call->result);
    else if (outcome == FRAME_CANCELLED)
        fail_cancelled(call);
    else
        call->error = inference->frame.error;
    call_finish(call, outcome == FRAME_DONE);
}

/* On a core's thread. */
static void frame_done(struct frame *frame)
{
    struct inference *inference = CONTAINER_OF(frame, struct inference, frame);
    mailbox_post(inference->call->service->options.mailbox, &inference->job);
}

static void cancel_frame(struct call *call)
{
    frame_cancel(&((struct inference *)call->state)->frame);
}

/* Marks the same camera's earlier frames that are with the decoders. True if there are any. */
static bool replace_older(const struct inference *newer, bool overtaken)
{
    bool found = false;
    struct list_node *head = &newer->call->service->decoding;
    for (struct list_node *link = head->next; newer->frame.live_key && link != head;
         link = link->next) {
        struct inference *older = CONTAINER_OF(link, struct inference, decoding);
        if (older->frame.live_key == newer->frame.live_key &&
            older->call->arrived_ns <= newer->call->arrived_ns) {
            older->unwanted = true;
            older->overtaken |= overtaken;
            found = true;
        }
    }
    return found;
}

static bool submit(struct inference *inference)
{
    struct call *call = inference->call;
    inference->job = (struct job){.done = answer};
    inference->frame.done = frame_done;
    call->cancel = cancel_frame;
    if (!frame_submit(call->instance->pipeline, &inference->frame, &call->error))
        return false;
    replace_older(inference, true);
    return true;
}

/* Counts a frame that the scheduler never saw. */
static void record_drop(const struct call *call, enum frame_outcome outcome)
{
    stats_record_frame(pipeline_stats(call->instance->pipeline), &(struct frame_record){outcome});
}

static bool make_frame(struct inference *inference, struct error *err)
{
    struct call *call = inference->call;
    const struct limits *limits = call->service->limits;
    struct picture_limits allowed = {(uint64_t)limits->max_pixels, limits->max_scans,
                                     "--max-pixels", "--max-scans"};
    struct picture_size size;
    if (!picture_measure(&inference->picture, allowed, &size, err) ||
        !budget_take(&call->service->budget, size.decode_bytes, "decoding the picture", err))
        return false;

    const struct instance *instance = call->instance;
    struct pool scratch = {0};
    uint8_t *frame = pool_alloc(&call->pool, net_frame_bytes(instance->net), 1, err);
    bool ok =
        frame && meta_make_frame(&scratch, &instance->meta, instance->net, &inference->picture,
                                 allowed, frame, &inference->region, err);
    inference->frame.input = frame;
    pool_free(&scratch);
    budget_give(&call->service->budget, (size_t)size.decode_bytes);
    return ok;
}

/* On a decoder's thread. It leaves the call's error alone if it skips the picture. */
static void decode(struct job *job)
{
    struct inference *inference = CONTAINER_OF(job, struct inference, job);
    uint64_t start = clock_ns();
    if (inference->unwanted || start >= inference->frame.deadline_ns)
        return;
    inference->decoded = make_frame(inference, &inference->call->error);
    inference->decode_ns = clock_ns() - start;
}

static bool check_decoded(struct inference *inference)
{
    struct call *call = inference->call;
    if (call->cancelled) {
        record_drop(call, FRAME_CANCELLED);
        return fail_cancelled(call);
    }
    if (inference->decoded && !inference->overtaken)
        return true;
    if (!inference->decoded && call->error.code != ERR_NONE) {
        record_drop(call, FRAME_FAILED);
        return false;
    }
    if (inference->unwanted) {
        record_drop(call, FRAME_REPLACED);
        return fail(&call->error, ERR_BUSY, "a newer frame from the same camera replaced this one");
    }
    record_drop(call, FRAME_EXPIRED);
    return fail(&call->error, ERR_DEADLINE_EXCEEDED,
                "the deadline passed while the picture waited to be decoded; send fewer, or raise "
                "deadline_ms");
}

static void decoded(struct job *job)
{
    struct inference *inference = CONTAINER_OF(job, struct inference, job);
    list_remove(&inference->decoding);
    inference->call->service->decoding_count--;
    if (!check_decoded(inference) || !submit(inference))
        call_finish(inference->call, false);
}

static void cancel_decoding(struct call *call)
{
    ((struct inference *)call->state)->unwanted = true;
}

static bool start_decoding(struct inference *inference)
{
    struct call *call = inference->call;
    struct service *service = call->service;
    bool full =
        service->decoding_count >= service->limits->max_queue + service->decoders.thread_count;
    if (!replace_older(inference, false) && full) {
        record_drop(call, FRAME_REFUSED);
        return fail(&call->error, ERR_BUSY,
                    "%d pictures wait to be decoded; try again, or raise --max-queue",
                    service->limits->max_queue);
    }
    list_append(&service->decoding, &inference->decoding);
    service->decoding_count++;
    call->cancel = cancel_decoding;
    inference->job = (struct job){decode, decoded};
    worker_submit(&service->decoders, &inference->job);
    return true;
}

static bool start_frame(struct call *call)
{
    if (call->cancelled)
        return fail_cancelled(call);
    struct inference *inference = CALL_STATE(call, struct inference);
    if (!inference)
        return false;
    inference->call = call;
    return inference_read(inference, &call->error) &&
           (inference->is_picture ? start_decoding(inference) : submit(inference));
}

void inference_start(struct call *call)
{
    if (!start_frame(call))
        call_finish(call, false);
}

static bool wants_trace(const struct call *call)
{
    const msgpack_object *trace = map_find(call->arguments, "trace");
    return trace && (trace->type != MSGPACK_OBJECT_BOOLEAN || trace->via.boolean);
}

void method_infer(struct call *call)
{
    if (wants_trace(call) && !call_require(call, ROLE_ADMIN, "a trace"))
        call_finish(call, false);
    else
        with_instance(call, named_version(call, "model"), inference_start);
}
