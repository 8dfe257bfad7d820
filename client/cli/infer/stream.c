#include "client/cli/infer/stream.h"

#include <errno.h>

#include "base/log.h"
#include "client/cli/command/interrupt.h"
#include "client/cli/output/progress.h"

enum { MAX_BYTES_IN_FLIGHT = 64 << 20 /* for each server */, WAKE_MS = 200 };

/* A frame between being read and being reported. */
struct slot {
    struct pool pool;
    struct input input;
    bool is_in_flight; /* or else it has failed already */
    struct error error;
};

struct stream {
    struct target *target;
    struct input_reader *reader;
    struct saving *saving;
    const struct stream_settings *settings;
    struct stream_totals *totals;
    struct progress progress;

    struct slot *slots; /* a ring of target->window */
    uint64_t started, reported;
    uint64_t bytes_in_flight;
    bool input_reader_has_ended;
};

static struct slot *slot_of(const struct stream *stream, uint64_t number)
{
    return &stream->slots[number % (uint64_t)stream->target->window];
}

static bool submit(const struct stream *stream, struct slot *slot)
{
    struct picture *picture = &slot->input.picture;
    struct tidld_frame frame = stream->settings->frame;
    input_to_frame(&slot->input, &frame);
    picture->data.data = NULL;
    if (stream->saving->draw) {
        picture->data.data = pool_copy(&slot->pool, frame.data, frame.size, &slot->error);
        if (!picture->data.data)
            return false;
    }
    struct tidld_error error;
    return tidld_submit(stream->target->client, &frame, NULL, &error) ||
           import_error(&error, &slot->error);
}

static bool wants_frames(const struct stream *stream)
{
    return !stream->input_reader_has_ended && stream->started < stream->settings->most_frames &&
           !interrupt_was_asked();
}

static bool has_room(const struct stream *stream)
{
    uint64_t waiting = stream->started - stream->reported;
    uint64_t most_bytes = (uint64_t)MAX_BYTES_IN_FLIGHT * (uint64_t)stream->target->server_count;
    return waiting < (uint64_t)stream->target->window &&
           (waiting < 2 || stream->bytes_in_flight < most_bytes);
}

/* Returns the descriptor that has nothing to read yet, or -1. */
static int start_frames(struct stream *stream)
{
    while (wants_frames(stream) && has_room(stream)) {
        struct slot *slot = slot_of(stream, stream->started);
        enum input_reader_state state =
            input_reader_next(stream->reader, &slot->input, &slot->error);
        if (state == INPUT_WAIT)
            return stream->reader->file.descriptor;
        stream->input_reader_has_ended = state == INPUT_END;
        if (stream->input_reader_has_ended)
            break;
        slot->is_in_flight = state == INPUT_FRAME && submit(stream, slot);
        stream->bytes_in_flight += slot->input.picture.data.size;
        stream->started++;
    }
    return -1;
}

static bool report_result(struct stream *stream, struct slot *slot,
                          const struct tidld_result *result, struct error *err)
{
    const struct stream_settings *settings = stream->settings;
    struct frame_result done = {stream->reported, slot->input,
                                target_describe(stream->target, result, err), result};
    if (!done.served)
        return false;
    done.predictions =
        served_predictions(&slot->pool, done.served, result, settings->prediction, err);
    if (!done.predictions || !saving_add(&slot->pool, stream->saving, &done, err))
        return false;
    stream->totals->done++;
    if (settings->report == REPORT_NOTHING)
        return true;
    progress_yield(&stream->progress);
    return settings->report == REPORT_JSON
               ? frame_result_print_json(&done, err)
               : frame_result_print(&done, settings->report == REPORT_LINES, err);
}

static bool report_failure(struct stream *stream, const struct slot *slot, struct error *err)
{
    enum error_code code = slot->error.code;
    const struct tidld_frame *frame = &stream->settings->frame;
    if (frame->latest &&
        (code == ERR_BUSY || (code == ERR_DEADLINE_EXCEEDED && frame->deadline_ms))) {
        stream->totals->skipped++;
        return true;
    }
    stream->totals->failed++;
    progress_clear(&stream->progress);
    fflush(stdout);
    log_error("%s: %s", input_name(&slot->input).text, slot->error.message);
    return stream->settings->report != REPORT_JSON ||
           frame_result_print_failure_json(stream->reported, &slot->input, &slot->error, err);
}

/* Whether every later frame would fail too. A camera goes on, since the daemon may come back. */
static bool is_hopeless(const struct stream *stream, const struct tidld_error *error)
{
    if (stream->settings->frame.latest && stream->totals->done > 0)
        return false;
    return !error->from_daemon || error->code == TIDLD_UNAUTHORIZED ||
           error->code == TIDLD_NOT_FOUND;
}

static bool report_oldest(struct stream *stream, struct error *err)
{
    struct slot *slot = slot_of(stream, stream->reported);
    const struct tidld_result *result = NULL;
    if (slot->is_in_flight) {
        struct tidld_error error;
        result = tidld_next(stream->target->client, NULL, &error);
        if (!result && is_hopeless(stream, &error))
            return import_error(&error, err);
        if (!result)
            import_error(&error, &slot->error);
    }
    bool ok = result ? report_result(stream, slot, result, err) : report_failure(stream, slot, err);
    tidld_free(result);
    pool_free(&slot->pool);
    stream->bytes_in_flight -= slot->input.picture.data.size;
    stream->reported++;
    return ok && (fflush(stdout) == 0 || fail_errno(err, errno, "cannot write to standard output"));
}

static bool pump(struct stream *stream, struct error *err)
{
    for (;;) {
        int descriptor = start_frames(stream);
        bool any_waits = stream->reported < stream->started;
        if (!any_waits && !wants_frames(stream))
            return true;
        bool is_ready = (any_waits && !slot_of(stream, stream->reported)->is_in_flight) ||
                        tidld_wait(stream->target->client, descriptor, WAKE_MS);
        if (is_ready && !report_oldest(stream, err))
            return false;
        progress_update(&stream->progress, stream->reported);
    }
}

bool stream_run(struct target *target, struct input_reader *reader, struct saving *saving,
                const struct stream_settings *settings, struct stream_totals *totals,
                struct error *err)
{
    struct pool pool = {0};
    struct stream stream = {target,
                            reader,
                            saving,
                            settings,
                            totals,
                            progress_start("frames", saving->expected),
                            POOL_NEW(&pool, struct slot, target->window, err)};
    bool ok = stream.slots && pump(&stream, err);
    progress_clear(&stream.progress);
    totals->was_cut_short = stream.reported < saving->expected;
    for (uint64_t i = stream.reported; i < stream.started; i++)
        pool_free(&slot_of(&stream, i)->pool);
    pool_free(&pool);
    return ok;
}
