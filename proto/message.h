/* The envelopes of msgpack-rpc: [0, id, method, [{arguments}]] and [1, id, error, result]. */
#pragma once

#include "proto/unpack.h"
#include "proto/writer.h"

enum {
    PROTOCOL_VERSION = 1,
    IDENTITY_LEAST_DIGITS = 8, /* that may stand for a version */
};

struct request {
    bool is_notification; /* [2, method, params], which gets no answer */
    uint32_t id;
    const msgpack_object *method;    /* a string */
    const msgpack_object *arguments; /* a map */
};

/* After a failure `id` is the message's if it has one, so that the error can be sent back. */
bool message_read_request(const msgpack_object *message, struct request *request,
                          struct error *err);

/* Whether a message with this first byte is an array, and so worth answering. */
bool message_may_begin_with(uint8_t first);

/* What the first bytes of a call tell, before the rest has arrived. */
struct request_start {
    bool is_notification;
    uint32_t id;
    struct bytes token; /* empty unless it is among those bytes */
};

/* False if the bytes do not reach a call's id. */
bool message_peek_request(struct bytes bytes, struct request_start *start);

/* Leaves the map of arguments open, until message_end_request. */
void message_begin_request(struct writer *writer, uint32_t id, const char *method);
void message_end_request(struct writer *writer);

/* What a program may need to know of an error, beyond its code. X(constant, name on the wire) */
#define ERROR_REASONS(X)                       \
    X(REASON_STOPPING, "stopping")             \
    X(REASON_REPLACED, "replaced")             \
    X(REASON_UNKNOWN_MEMORY, "unknown_memory") \
    X(REASON_RESULT_KIND, "result_kind")

#define REASON_CONSTANT(constant, name) constant,
enum error_reason { REASON_NONE, ERROR_REASONS(REASON_CONSTANT) REASON_COUNT };
#undef REASON_CONSTANT

/* NULL for REASON_NONE. */
const char *error_reason_name(enum error_reason reason);

/* Reads {code, message, reason}. A reason that this release does not know is REASON_NONE. */
bool message_read_error(const msgpack_object *map, struct error *error, enum error_reason *reason,
                        struct error *err);

struct answer {
    uint32_t id;
    enum error_reason reason;
    const msgpack_object *result; /* a map; NULL if the call failed */
    struct error error;           /* the peer's, if the call failed; its text is not trusted */
};

/* Fails only if the message is no answer. */
bool message_read_answer(const msgpack_object *message, struct answer *answer, struct error *err);

enum { ANSWER_HEAD_MAX = 8 };

/* The bytes of a good answer that come before its result. Returns how many. */
size_t message_answer_head(uint32_t id, uint8_t head[ANSWER_HEAD_MAX]);

/* A whole answer that reports an error. */
void message_write_error(struct writer *writer, uint32_t id, const struct error *error,
                         enum error_reason reason);
