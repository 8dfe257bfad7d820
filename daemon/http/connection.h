/* What the server, its connections and their exchanges know of each other. */
#pragma once

#include "daemon/http/driver.h"
#include "daemon/http/server.h"
#include "daemon/service/peer.h"
#include "daemon/system/stream.h"

struct http_server {
    struct service *service;
    struct text_list names;
    uv_loop_t *loop;
    struct http_driver driver;
    int hangups; /* an epoll descriptor that tells whose client has stopped sending */
    /* Separate threads, so that no reply waits behind other clients' large bodies. */
    struct worker parsers, encoders;
    int parsing_count;
    struct stream_listeners listeners;

    struct list_node connections, lingering;
};

enum http_phase {
    HTTP_WAITING, /* for a request's headers */
    HTTP_RECEIVING,
    HTTP_WORKING, /* the library has suspended the connection */
    HTTP_SENDING,
    HTTP_IDLE,
    HTTP_INTERRUPTED, /* the last phase: see http_connection_interrupt */
};

struct http_connection {
    struct http_server *server;
    struct MHD_Connection *library;
    int fd;
    struct list_node node;
    struct peer peer;
    enum http_phase phase;
    bool input_ended;   /* though some of it may still be unread */
    bool closing;       /* the peer is closed, and the library is about to notice */
    bool left_unread;   /* a request was refused before its end */
    uint64_t since_ms;  /* of uv_now(): when the phase began, or a body last made progress */
    size_t since_bytes; /* of body since then */
};

/* The library's MHD_NotifyConnectionCallback. */
void http_connection_notify(void *context, struct MHD_Connection *library, void **own,
                            enum MHD_ConnectionNotificationCode event);

void http_connection_enter(struct http_connection *connection, enum http_phase phase);
void http_connection_received(struct http_connection *connection, size_t size);
void http_connections_tick(struct http_server *server);

/* Drops its unsent reply, and a frame that still waits. It may be called again. */
void http_connection_close(struct http_connection *connection, const char *why);

/* Refuses the request at a moment when the library cannot (see refusal.h), which ends the
 * connection. */
void http_connection_interrupt(struct http_connection *connection, unsigned status,
                               const struct error *error);

/*
 * Closing a socket with unread input resets it, and the client would lose the reply that says why.
 * So a copy of the descriptor stays a while, and what arrives is thrown away.
 */
void linger_start(struct http_server *server, int fd);
void linger_tick(struct http_server *server);

/* The library's callbacks: for a request's first line, for its other parts, and for its end. */
void *http_exchange_announce(void *server, const char *url, struct MHD_Connection *library);
enum MHD_Result http_exchange_handle(void *server, struct MHD_Connection *library, const char *path,
                                     const char *verb, const char *version, const char *data,
                                     size_t *size, void **context);
void http_exchange_end(void *server, struct MHD_Connection *library, void **context,
                       enum MHD_RequestTerminationCode reason);
