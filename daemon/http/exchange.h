/* One request and its reply on a connection. */
#pragma once

#include "daemon/http/connection.h"
#include "daemon/http/routes/routes.h"

struct http_exchange {
    struct http_request request;
    struct http_connection *connection;
    const struct route *route;
    struct bytes method, token;
    const char *other_verb; /* that the path takes, if it does not take this one */
    bool is_foreign;        /* another site sent it */

    bool has_body;
    size_t declared_size; /* of the body; 0 if it is chunked */
    size_t capacity;      /* of its block */

    struct job job;
    bool step_ok;         /* what the job came to */
    atomic_bool unwanted; /* the call was cancelled, so its body need not be parsed */

    unsigned status;      /* 0 until the reply is made and the call released */
    struct charge charge; /* for the reply */
};

/* Fail if the connection's block might not hold the request's head and a reply's. */
bool headers_check_url(const char *url, struct error *err);
bool headers_check_size(const struct http_exchange *exchange, struct error *err);

/* Routes the request and checks all that its headers tell, before any of the body is kept. */
bool headers_read(struct http_exchange *exchange, const char *verb, const char *path,
                  struct error *err);

/* Hands the reply to the library, which borrows it until the exchange ends. */
enum MHD_Result headers_send_reply(struct http_exchange *exchange);
