/* The envelopes of msgpack-rpc: [0, id, method, [{arguments}]] and [1, id, error, result]. */
#pragma once

#include "proto/reader.h"
#include "proto/writer.h"

enum { PROTOCOL_VERSION = 1 };

struct request {
    bool is_notification; /* [2, method, params], which gets no answer */
    uint32_t id;
    const msgpack_object *method;    /* a string */
    const msgpack_object *arguments; /* a map */
};

/* After a failure `id` is the message's if it has one, so that the error can be sent back. */
bool request_read(const msgpack_object *message, struct request *request, struct error *err);

/* As much of request_read as the first bytes of an undecoded message tell: all but the pointers. */
bool request_peek(struct bytes start, struct request *request);

/* Leaves the map of arguments open, until request_end. */
void request_begin(struct writer *writer, uint32_t id, const char *method);
void request_end(struct writer *writer);

struct answer {
    uint32_t id;
    const msgpack_object *result; /* a map; NULL if the call failed */
    struct error error;           /* the peer's, if the call failed; its text is not trusted */
};

/* Fails only if the message is no answer. */
bool answer_read(const msgpack_object *message, struct answer *answer, struct error *err);

enum { ANSWER_HEAD_MAX = 8 };

/* The bytes of a good answer that come before its result. Returns how many. */
size_t answer_head(uint32_t id, uint8_t head[ANSWER_HEAD_MAX]);

/* A whole answer that reports an error. */
void answer_write_error(struct writer *writer, uint32_t id, const struct error *error);
