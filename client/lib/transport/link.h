/*
 * A raw nanomsg REQ socket to one daemon or several. Raw, because an ordinary one holds a single
 * call and repeats it as it pleases. Nothing here blocks.
 */
#pragma once

#include <poll.h>

#include "base/pool.h"
#include "proto/writer.h"

enum { LINK_MAX_SERVERS = 64 };

struct link {
    int socket; /* -1 when closed */
    int readable, writable;
    int servers;
    uint32_t max_reply_bytes; /* as asked for */
};

#define LINK_CLOSED ((struct link){.socket = -1})

/* Counted since the link was opened, but for `current`. */
struct link_state {
    uint64_t accepted; /* connections that were made, whether or not a greeting followed */
    uint64_t broken;   /* of those */
    uint64_t current;  /* greeted, and not known to be broken */
};

/* The form that nanomsg takes. Refuses what would make it abort. */
const char *link_check_url(struct pool *pool, const char *text, struct error *err);

/* Whether one link can have all these checked URLs. */
bool link_check_company(const char *const *urls, int count, struct error *err);

/* Makes a socket with room for these servers, and connects to none. */
bool link_open(struct link *link, int count, uint32_t max_reply_bytes, struct error *err);
void link_close(struct link *link);

/* Returns an endpoint, or -1. It succeeds with nobody listening, and keeps trying. */
int link_connect(struct link *link, const char *url, struct error *err);
void link_disconnect(struct link *link, int endpoint);

struct link_state link_state(const struct link *link);

enum link_sending { LINK_SENT, LINK_FULL, LINK_FAILED };

/* Gives a request to the next connection in turn, if any can take one now. */
enum link_sending link_send(struct link *link, uint32_t id, const struct writer *request,
                            struct error *err);

struct link_message {
    uint32_t id; /* of the request */
    void *data;
    size_t size;
};

/* False if none has arrived. */
bool link_receive(struct link *link, struct link_message *message);
void link_message_free(struct link_message *message);
