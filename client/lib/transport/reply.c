#include "client/lib/transport/reply.h"

#include <stdlib.h>

/* Room for a model with 100,000 labels, and about 25 MB once decoded. */
enum { MAX_VALUES = 1 << 20, MAX_DECODED_BYTES = 64 << 20 };

void reply_blame(struct error *err)
{
    if (err->code != ERR_INVALID_ARGUMENT && err->code != ERR_TOO_LARGE)
        return;
    struct error cause = *err;
    error_set(err, ERR_INTERNAL,
              "the answer makes no sense: %s; check that the server is tidld, of a like release",
              cause.message);
}

static bool decode(struct reply *reply, bool *from_daemon, struct error *err)
{
    struct bytes bytes = {reply->message.data, reply->message.size};
    struct answer answer;
    if (!document_read(&reply->document, bytes, MAX_VALUES, err) ||
        !answer_read(&reply->document.root, &answer, err)) {
        reply_blame(err);
        return false;
    }
    reply->result = answer.result;
    *from_daemon = !answer.result;
    if (*from_daemon)
        *err = answer.error;
    return answer.result;
}

struct reply *reply_read(struct link_message *message, bool *from_daemon, struct error *err)
{
    *from_daemon = false;
    struct reply *reply = malloc(sizeof *reply);
    if (!reply) {
        link_message_free(message);
        error_no_memory(err, sizeof *reply);
        return NULL;
    }
    *reply = (struct reply){*message, .pool.limit = message->size + MAX_DECODED_BYTES};
    if (decode(reply, from_daemon, err))
        return reply;
    reply_free(reply);
    return NULL;
}

void reply_free(struct reply *reply)
{
    if (!reply)
        return;
    pool_free(&reply->pool);
    document_free(&reply->document);
    link_message_free(&reply->message);
    free(reply);
}
