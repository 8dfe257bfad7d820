/*
 * A raw nanomsg REQ socket to one daemon or several. Raw, because an ordinary one holds a single
 * call and repeats it as it pleases. Nothing here blocks.
 */
#pragma once

#include <poll.h>

#include "base/pool.h"
#include "proto/writer.h"

enum { REQ_MAX_SERVERS = 64 };

struct req_socket {
    int socket; /* -1 when closed */
    int readable, writable;
    uint32_t max_reply_bytes;
};

#define REQ_CLOSED ((struct req_socket){.socket = -1})

/* Counted since the socket was opened, but for `current`. */
struct req_state {
    uint64_t accepted; /* connections that were made, whether or not a greeting followed */
    uint64_t broken;   /* of those */
    uint64_t current;  /* greeted, and not known to be broken */
};

/* The form that nanomsg takes. Refuses what would make it abort. */
const char *req_check_url(struct pool *pool, const char *text, struct error *err);

/* Whether one socket can have all these checked URLs. */
bool req_check_families(const char *const *urls, int count, struct error *err);

/* Makes a socket that is connected to nothing. */
bool req_open(struct req_socket *req, uint32_t max_reply_bytes, struct error *err);
void req_close(struct req_socket *req);

/* Returns an endpoint, or -1. It succeeds with nobody listening, and keeps trying. */
int req_connect(struct req_socket *req, const char *url, struct error *err);
void req_disconnect(struct req_socket *req, int endpoint);

struct req_state req_state(const struct req_socket *req);

enum req_sending { REQ_SENT, REQ_FULL, REQ_FAILED };

/* Gives a request to the next connection in turn, if any can take one now. */
enum req_sending req_send(struct req_socket *req, uint32_t id, const struct writer *request,
                          struct error *err);

struct req_message {
    uint32_t id; /* of the request */
    void *data;
    size_t size;
};

/* False if none has arrived. */
bool req_receive(struct req_socket *req, struct req_message *message);
void req_message_free(struct req_message *message);
