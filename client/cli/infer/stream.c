#include "client/cli/infer/stream.h"

#include <errno.h>
#include <poll.h>
#include <string.h>

#include "base/log.h"
#include "client/cli/command/interrupt.h"
#include "client/cli/output/progress.h"

enum { MAX_BYTES_IN_FLIGHT = 64 << 20 /* for each server */, WAKE_MS = 200 };

/* A frame between being read and being reported. */
struct slot {
    struct pool pool;
    struct input input;
    size_t bytes;                                          /* that count as in flight */
    size_t due;                                            /* results */
    const struct tidld_result *results[STREAM_MAX_MODELS]; /* by model; NULL where one failed */
    struct error error;                                    /* ERR_NONE unless one did */
    bool is_fatal;                                         /* every later frame would fail too */
};

struct stream {
    struct target *target;
    struct stream_sources *sources;
    struct saving *saving;
    const struct stream_settings *settings;
    struct stream_totals *totals;
    struct progress progress;

    struct slot *slots; /* a ring of target->window */
    uint64_t started, reported;
    uint64_t bytes_in_flight;
    struct input inputs[STREAM_MAX_INPUTS]; /* of the next frame */
    int inputs_read;
    bool has_ended;
};

static struct slot *slot_of(const struct stream *stream, uint64_t number)
{
    return &stream->slots[number % (uint64_t)stream->target->window];
}

/* ---- Starting frames ---- */

static bool submit(struct stream *stream, struct slot *slot)
{
    const struct stream_sources *sources = stream->sources;
    struct tidld_frame frame = stream->settings->frame, named[STREAM_MAX_INPUTS];
    frame.frame_id = frame.camera ? (int64_t)stream->started : 0;
    for (int i = 0; sources->names[0] && i < sources->count; i++) {
        named[i] = (struct tidld_frame){.input_name = sources->names[i]};
        input_to_frame(&stream->inputs[i], &named[i]);
        frame.inputs = named;
        frame.input_count++;
    }
    if (!frame.inputs)
        input_to_frame(&slot->input, &frame);
    struct bytes *data = &slot->input.picture.data;
    if (stream->saving->draw &&
        !(data->data = pool_copy(&slot->pool, data->data, data->size, &slot->error)))
        return false;
    struct tidld_error error;
    if (tidld_submit(stream->target->client, &frame, slot, &error))
        return true;
    slot->is_fatal = error.code == TIDLD_INVALID_ARGUMENT; /* the servers differ */
    return errors_import(&error, &slot->error);
}

/* One input from each reader. After a fault the others are still read, to stay in step. */
static enum input_reader_state read_inputs(struct stream *stream, struct slot *slot)
{
    struct stream_sources *sources = stream->sources;
    for (int *i = &stream->inputs_read; *i < sources->count; ++*i) {
        struct error fault;
        enum input_reader_state state =
            input_reader_next(&sources->readers[*i], &stream->inputs[*i], &fault);
        if (state == INPUT_WAIT || (state == INPUT_END && *i == 0))
            return state;
        if (state == INPUT_END)
            error_set(&fault, ERR_INVALID_ARGUMENT, "--input %s has no more frames",
                      sources->names[*i]);
        slot->is_fatal |= state == INPUT_END;
        if (!slot->error.code && (*i == 0 || state == INPUT_FAULT))
            slot->input = stream->inputs[*i];
        if (!slot->error.code && state != INPUT_FRAME)
            slot->error = fault;
    }
    stream->inputs_read = 0;
    return slot->error.code ? INPUT_FAULT : INPUT_FRAME;
}

static bool wants_frames(const struct stream *stream)
{
    return !stream->has_ended && stream->started < stream->settings->most_frames &&
           !interrupt_was_asked();
}

static bool has_room(const struct stream *stream)
{
    uint64_t waiting = stream->started - stream->reported;
    uint64_t most_bytes = (uint64_t)MAX_BYTES_IN_FLIGHT * (uint64_t)stream->target->server_count;
    return waiting < (uint64_t)stream->target->window &&
           (waiting < 2 || stream->bytes_in_flight < most_bytes);
}

/* Starts a frame if it can. Returns the descriptor that has nothing to read yet, or -1. */
static int start_frame(struct stream *stream)
{
    if (!wants_frames(stream) || !has_room(stream))
        return -1;
    struct slot *slot = slot_of(stream, stream->started);
    enum input_reader_state state = read_inputs(stream, slot);
    if (state == INPUT_WAIT)
        return stream->sources->readers[stream->inputs_read].file.descriptor;
    stream->has_ended = state == INPUT_END;
    if (state == INPUT_FRAME && submit(stream, slot)) {
        slot->due = 1 + stream->settings->frame.also_count;
        slot->bytes = slot->input.picture.data.size;
        stream->bytes_in_flight += slot->bytes;
    }
    stream->started += !stream->has_ended;
    return -1;
}

/* ---- Taking results ---- */

/* No error ends a live stream that has had results, since the daemon may come back. */
static bool is_fatal(const struct stream *stream, const struct tidld_error *error)
{
    if (stream->settings->frame.latest && (stream->totals->done > 0 || error->code == TIDLD_BUSY))
        return false;
    return !error->from_daemon || error->code == TIDLD_UNAUTHORIZED ||
           error->code == TIDLD_NOT_FOUND;
}

static size_t position_of(const struct stream *stream, const struct slot *slot, const char *model)
{
    const struct tidld_frame *frame = &stream->settings->frame;
    size_t position = 0;
    while (position < frame->also_count &&
           (slot->results[position] ||
            strcmp(position ? frame->also[position - 1] : frame->model, model) != 0))
        position++;
    return position;
}

static size_t count_results(const struct slot *slot)
{
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(slot->results); i++)
        count += slot->results[i] != NULL;
    return count;
}

/* They are taken as they come, so that a frame that was replaced is freed at once. */
static void take_results(struct stream *stream)
{
    const struct tidld_result *result;
    struct tidld_error error;
    for (void *tag; tidld_take(stream->target->client, &result, &tag, &error);) {
        struct slot *slot = tag;
        if (result) {
            const struct tidld_result **place =
                &slot->results[position_of(stream, slot, result->model)];
            tidld_free(*place); /* only if the daemon names a model that it was not asked for */
            *place = result;
        } else if (!slot->is_fatal) {
            slot->is_fatal = is_fatal(stream, &error);
            errors_import(&error, &slot->error);
        }
        if (--slot->due == 0 && count_results(slot) == 0) {
            pool_free(&slot->pool);
            stream->bytes_in_flight -= slot->bytes;
            slot->bytes = 0;
        }
    }
}

/* ---- Reporting ---- */

static bool report_results(struct stream *stream, struct slot *slot, struct error *err)
{
    const struct tidld_result *results[STREAM_MAX_MODELS];
    struct frame_result done = {stream->reported, slot->input, results};
    for (size_t i = 0; i < COUNT_OF(results); i++)
        if (slot->results[i])
            results[done.result_count++] = slot->results[i];
    if (!saving_add(&slot->pool, stream->saving, stream->target, &done, err))
        return false;
    stream->totals->done++;
    if (stream->settings->report == REPORT_NOTHING)
        return true;
    progress_yield(&stream->progress);
    return stream->settings->report == REPORT_JSON
               ? frame_result_print_json(&done, err)
               : frame_result_print(&done, stream->settings->report == REPORT_LINES, err);
}

static bool report_failure(struct stream *stream, const struct slot *slot, struct error *err)
{
    enum error_code code = slot->error.code;
    const struct tidld_frame *frame = &stream->settings->frame;
    if (frame->latest &&
        (code == ERR_BUSY || (code == ERR_DEADLINE_EXCEEDED && frame->deadline_ms))) {
        stream->totals->skipped += count_results(slot) == 0;
        return true;
    }
    if (slot->is_fatal) {
        *err = slot->error;
        return false;
    }
    stream->totals->failed++;
    progress_clear(&stream->progress);
    fflush(stdout);
    log_error("%s: %s", input_name(&slot->input).text, slot->error.message);
    return stream->settings->report != REPORT_JSON ||
           frame_result_print_failure_json(stream->reported, &slot->input, &slot->error, err);
}

static void clear_slot(struct stream *stream, struct slot *slot)
{
    for (size_t i = 0; i < COUNT_OF(slot->results); i++)
        tidld_free(slot->results[i]);
    pool_free(&slot->pool);
    stream->bytes_in_flight -= slot->bytes;
    *slot = (struct slot){0};
}

static bool can_report(const struct stream *stream)
{
    return stream->reported < stream->started && slot_of(stream, stream->reported)->due == 0;
}

static bool report_oldest(struct stream *stream, struct error *err)
{
    struct slot *slot = slot_of(stream, stream->reported);
    bool ok = (!count_results(slot) || report_results(stream, slot, err)) &&
              (!slot->error.code || report_failure(stream, slot, err));
    clear_slot(stream, slot);
    stream->reported++;
    return ok && (fflush(stdout) == 0 || fail_errno(err, errno, "cannot write to standard output"));
}

static bool pump(struct stream *stream, struct error *err)
{
    struct tidld_error error;
    struct pollfd watched[2] = {{tidld_descriptor(stream->target->client, &error), POLLIN},
                                {-1, POLLIN}};
    if (watched[0].fd < 0)
        return errors_import(&error, err);
    while (stream->reported < stream->started || wants_frames(stream)) {
        watched[1].fd = start_frame(stream);
        take_results(stream);
        bool can_start = watched[1].fd < 0 && wants_frames(stream) && has_room(stream);
        if (!can_report(stream) && !can_start &&
            (stream->reported < stream->started || wants_frames(stream)))
            poll(watched, COUNT_OF(watched), WAKE_MS);
        /* A live source is always ready, and must not keep the results back. */
        bool is_due = !can_start || stream->settings->frame.latest;
        while (is_due && can_report(stream)) {
            if (!report_oldest(stream, err))
                return false;
            is_due = stream->settings->frame.latest;
        }
        progress_update(&stream->progress, stream->reported);
    }
    return true;
}

bool stream_run(struct target *target, struct stream_sources *sources, struct saving *saving,
                const struct stream_settings *settings, struct stream_totals *totals,
                struct error *err)
{
    struct pool pool = {0};
    struct stream stream = {target,
                            sources,
                            saving,
                            settings,
                            totals,
                            progress_start("frames", saving->expected),
                            POOL_NEW(&pool, struct slot, target->window, err)};
    bool ok = stream.slots && pump(&stream, err);
    progress_clear(&stream.progress);
    totals->was_cut_short = stream.reported < saving->expected;
    for (uint64_t i = stream.reported; i < stream.started; i++)
        clear_slot(&stream, slot_of(&stream, i));
    pool_free(&pool);
    return ok;
}
