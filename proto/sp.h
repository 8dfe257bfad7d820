/*
 * The wire of nanomsg's REQ/REP (Scalability Protocols). After a greeting from each side, a message
 * is a prefix with its length, a backtrace of 32-bit words that the reply repeats, and a body.
 */
#pragma once

#include "base/error.h"

enum {
    SP_GREETING_SIZE = 8,
    SP_PREFIX_MAX = 9,
    SP_ID_SIZE = 4,
    SP_BACKTRACE_MAX = 8 * SP_ID_SIZE,
};

extern const uint8_t sp_request_greeting[SP_GREETING_SIZE];
extern const uint8_t sp_reply_greeting[SP_GREETING_SIZE];
extern const uint8_t sp_publisher_greeting[SP_GREETING_SIZE];
extern const uint8_t sp_subscriber_greeting[SP_GREETING_SIZE];

/* Fails unless the peer is a REQ socket. */
bool sp_check_greeting(const uint8_t greeting[SP_GREETING_SIZE], struct error *err);

/* Over ipc:// a type byte comes before the length. */
static inline size_t sp_prefix_size(bool ipc)
{
    return ipc ? 9 : 8;
}

/* `length` counts the backtrace and the body. Check it before narrowing it to a size_t. */
bool sp_read_prefix(const uint8_t *prefix, bool ipc, uint64_t *length, struct error *err);
void sp_write_prefix(uint8_t *prefix, bool ipc, uint64_t length);

/*
 * The size of the backtrace that opens a message, given the message or at least its first
 * SP_BACKTRACE_MAX bytes. It is 0 if the backtrace does not end within those.
 */
size_t sp_backtrace_size(struct bytes start);

/* The backtrace with which a raw REQ socket opens a request; the id's top bit is set for it. */
void sp_write_request_id(uint8_t backtrace[SP_ID_SIZE], uint32_t id);
