/* The HTTP listeners: libmicrohttpd, driven from the daemon's loop. */
#pragma once

#include "daemon/service/service.h"
#include "daemon/system/sockets.h"

struct http_server;

struct http_options {
    struct sockets sockets;
    struct text_list names; /* that requests may give as their Host */
};

/* Whether the text has the form of a value of --http. */
bool http_check_address(const char *text, struct error *err);

/* Listens on each HOST:PORT, and adds its host and this machine's name to `names`. */
bool http_listen(struct pool *pool, struct http_options *options, struct text_list addresses,
                 struct error *err);

/*
 * Takes over the sockets' descriptors. Without sockets `server` stays NULL, which the functions
 * below accept. Call http_close even after a failure.
 */
bool http_open(struct pool *pool, struct http_server **server, uv_loop_t *loop,
               struct service *service, struct http_options *options, struct error *err);

/* Applies the time limits, and while the service drains, closes connections that are answered. */
void http_tick(struct http_server *server);

void http_stop_listening(struct http_server *server);
void http_close_connections(struct http_server *server);
bool http_is_empty(const struct http_server *server);

/* It must be empty. The pool must last until the loop has run again. */
void http_close(struct http_server *server);
