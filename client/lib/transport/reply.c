#include "client/lib/transport/reply.h"
#include "base/heap.h"

#include <stdlib.h>

/* Room for a model with 100,000 labels, and about 25 MB once decoded. */
enum { MAX_VALUES = 1 << 20 };

void reply_mark_malformed(struct error *err)
{
    if (err->code != ERR_INVALID_ARGUMENT && err->code != ERR_TOO_LARGE)
        return;
    struct error cause = *err;
    error_set(err, ERR_INTERNAL,
              "the answer makes no sense: %s; check that the server is tidld, of a like release",
              cause.message);
}

const msgpack_object *reply_part(const struct reply *reply, size_t index)
{
    const msgpack_object *all = unpack_find(reply->result, "results");
    bool has_it = all && all->type == MSGPACK_OBJECT_ARRAY && index < all->via.array.size;
    return has_it ? &all->via.array.ptr[index] : NULL;
}

bool reply_read_failure(const msgpack_object *part, struct failure *failure)
{
    const msgpack_object *error = unpack_find(part, "error");
    if (!error)
        return false;
    struct error fault;
    *failure = (struct failure){0};
    failure->from_daemon = message_read_error(error, &failure->error, &failure->reason, &fault);
    if (!failure->from_daemon) {
        failure->error = fault;
        reply_mark_malformed(&failure->error);
    }
    return true;
}

struct reply *reply_read(struct req_message *message, struct failure *failure)
{
    *failure = (struct failure){0};
    struct reply *reply = HEAP_NEW(struct reply);
    *reply = (struct reply){*message, .references = 1};
    struct bytes bytes = {message->data, message->size};
    struct answer answer;
    if (!document_read(&reply->document, bytes, MAX_VALUES, &failure->error) ||
        !message_read_answer(&reply->document.root, &answer, &failure->error))
        reply_mark_malformed(&failure->error);
    else if (!(reply->result = answer.result))
        *failure = (struct failure){answer.error, true, answer.reason};
    if (reply->result)
        return reply;
    reply_release(reply);
    return NULL;
}

void reply_release(struct reply *reply)
{
    if (!reply || --reply->references > 0)
        return;
    document_free(&reply->document);
    req_message_free(&reply->message);
    free(reply);
}
