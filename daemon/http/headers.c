/* The headers of requests and of replies. */
#include <string.h>
#include <strings.h>

#include "base/bytes.h"
#include "base/text.h"
#include "daemon/http/exchange.h"
#include "daemon/http/guard.h"

#define JSON_SIZE_HEADER "Inference-Header-Content-Length"

enum {
    ANONYMOUS_BODY_BYTES = 256, /* for /rpc/ping */
    HEAD_BYTES = 14 * 1024,     /* of the connection's block; the rest is for the reply's headers */
    ENTRY_BYTES = 64,           /* that the library adds for each header, cookie and query option */
    URL_BYTES = 4096,
    URL_PARTS = 64,
};

static const char *header(const struct http_exchange *exchange, const char *name)
{
    return MHD_lookup_connection_value(exchange->connection->library, MHD_HEADER_KIND, name);
}

/* The library hangs up without a word if it has no room for the options. */
bool headers_check_url(const char *url, struct error *err)
{
    if (strlen(url) > URL_BYTES)
        return fail(err, ERR_TOO_LARGE,
                    "the URL has %zu bytes, and the limit is %d, which is fixed", strlen(url),
                    URL_BYTES);
    int parts = 1;
    for (const char *at = url; (at = strchr(at, '&')); at++)
        parts++;
    return parts <= URL_PARTS ||
           fail(err, ERR_TOO_LARGE, "the URL has %d options, and no route takes more than %d",
                parts, REQUEST_MAX_OPTIONS);
}

bool headers_check_size(const struct http_exchange *exchange, struct error *err)
{
    struct MHD_Connection *library = exchange->connection->library;
    const char *cookies = header(exchange, "Cookie"); /* which the library copies */
    int entries = MHD_get_connection_values(library, MHD_HEADER_KIND, NULL, NULL) +
                  MHD_get_connection_values(library, MHD_COOKIE_KIND, NULL, NULL) +
                  MHD_get_connection_values(library, MHD_GET_ARGUMENT_KIND, NULL, NULL);
    size_t bytes =
        MHD_get_connection_info(library, MHD_CONNECTION_INFO_REQUEST_HEADER_SIZE)->header_size +
        (size_t)entries * ENTRY_BYTES + (cookies ? strlen(cookies) : 0);
    return bytes <= HEAD_BYTES ||
           fail(err, ERR_TOO_LARGE,
                "the headers take %s, and the limit is %s, which is fixed; send fewer, or clear "
                "this host's cookies",
                text_of_size(bytes).text, text_of_size(HEAD_BYTES).text);
}

/* A page that has no token can do nothing, so with --tokens any Host will do. */
static bool check_origin(struct http_exchange *exchange, const char *path, struct error *err)
{
    const struct http_server *server = exchange->connection->server;
    struct origin_headers from = {header(exchange, "Host"), header(exchange, "Origin"),
                                  header(exchange, "Sec-Fetch-Site"),
                                  header(exchange, "Sec-Fetch-Dest")};
    bool ok = guard_origin(&from, strcmp(path, "/") == 0, err) &&
              (server->service->options.tokens_path || guard_host(&from, server->names, err));
    exchange->is_foreign = !ok;
    return ok;
}

static struct bytes bearer_token(const char *authorization)
{
    static const char scheme[] = "Bearer ";
    if (!authorization || strncasecmp(authorization, scheme, strlen(scheme)) != 0)
        return (struct bytes){0};
    const char *rest = authorization + strlen(scheme);
    struct bytes token = bytes_of_text(rest + strspn(rest, " \t"));
    while (token.size > 0 && strchr(" \t", token.data[token.size - 1]))
        token.size--;
    return token;
}

static bool authorise(struct http_exchange *exchange, struct error *err)
{
    struct call *call = &exchange->request.call;
    const char *method = exchange->route->method;
    exchange->method = bytes_of_text(method ? method : exchange->request.name);
    exchange->token = bearer_token(header(exchange, "Authorization"));
    if (call_authorise(call, exchange->method, exchange->token))
        return true;
    return err->code == ERR_UNAUTHORIZED && exchange->token.size == 0 &&
           fail(err, ERR_UNAUTHORIZED,
                "this daemon needs a token; send the header 'Authorization: Bearer TOKEN'");
}

static bool read_size(const struct http_exchange *exchange, const char *name, size_t *size,
                      struct error *err)
{
    const char *text = header(exchange, name);
    int64_t value = 0;
    if (text && !text_to_int(text, 0, INT64_MAX, &value, err))
        return fail_within(err, "%s", name);
    *size = (size_t)value;
    return service_check_request_size(exchange->request.call.service, (uint64_t)value, err);
}

static bool read_encoding(struct http_exchange *exchange, struct error *err)
{
    const char *encoding = header(exchange, "Content-Encoding");
    exchange->request.compressed = encoding && *encoding && strcasecmp(encoding, "identity") != 0;
    return !exchange->request.compressed || strcasecmp(encoding, "gzip") == 0 ||
           strcasecmp(encoding, "deflate") == 0 ||
           fail(err, ERR_UNSUPPORTED, "Content-Encoding is \"%.40s\"; use gzip, deflate or none",
                encoding);
}

static bool check_body(struct http_exchange *exchange, struct error *err)
{
    struct http_request *request = &exchange->request;
    request->has_json_size = header(exchange, JSON_SIZE_HEADER);
    if (!read_size(exchange, "Content-Length", &exchange->declared_size, err) ||
        !read_size(exchange, JSON_SIZE_HEADER, &request->json_size, err) ||
        !budget_could_fit(&request->call.service->budget, exchange->declared_size, "the call",
                          err) ||
        !read_encoding(exchange, err))
        return false;
    const char *chunked = header(exchange, "Transfer-Encoding");
    if (chunked && strcasecmp(chunked, "chunked") != 0)
        return fail(err, ERR_UNSUPPORTED,
                    "Transfer-Encoding is \"%.40s\"; use chunked, and Content-Encoding to compress",
                    chunked);
    if (chunked && header(exchange, "Content-Length"))
        return fail(err, ERR_INVALID_ARGUMENT,
                    "the request has both Content-Length and Transfer-Encoding; send one");
    return request->call.role != ROLE_NONE ||
           (!chunked && !request->compressed && exchange->declared_size <= ANONYMOUS_BODY_BYTES) ||
           fail(err, ERR_UNAUTHORIZED, "a request with such a body needs a token");
}

static enum MHD_Result add_option(void *request, enum MHD_ValueKind kind, const char *name,
                                  const char *value)
{
    (void)kind;
    return !*name || request_add_option(request, name, value ? value : "") ? MHD_YES : MHD_NO;
}

bool headers_read(struct http_exchange *exchange, const char *verb, const char *path,
                  struct error *err)
{
    struct http_request *request = &exchange->request;
    const char *length = header(exchange, "Content-Length");
    exchange->has_body =
        header(exchange, "Transfer-Encoding") || (length && strcmp(length, "0") != 0);
    if (exchange->connection->peer.surplus)
        return peer_fail_surplus(&exchange->connection->peer, err);
    if (!check_origin(exchange, path, err))
        return false;
    exchange->route = route_find(request, verb, path, &exchange->other_verb, err);
    if (!exchange->route || !authorise(exchange, err) || !check_body(exchange, err))
        return false;
    MHD_get_connection_values(exchange->connection->library, MHD_GET_ARGUMENT_KIND, add_option,
                              request);
    return request->call.error.code == ERR_NONE;
}

static bool add_headers(const struct http_exchange *exchange, struct MHD_Response *response)
{
    const struct http_request *request = &exchange->request;
    const struct peer *peer = &exchange->connection->peer;
    char json_size[24];
    snprintf(json_size, sizeof json_size, "%zu", request->reply_json_size);
    const char *json = request->reply.size ? "application/json" : NULL;
    const char *const headers[][2] = {
        {"Content-Type", request->content_type ? request->content_type : json},
        {JSON_SIZE_HEADER, request->reply_json_size ? json_size : NULL},
        {"Allow", exchange->other_verb},
        {"WWW-Authenticate", exchange->status == MHD_HTTP_UNAUTHORIZED ? "Bearer" : NULL},
        {"Connection", peer->surplus || peer->service->draining ? "close" : NULL},
        {"Cache-Control", "no-store"},
        {"X-Content-Type-Options", "nosniff"},
        {"X-Frame-Options", "DENY"},
        {"Cross-Origin-Resource-Policy", "same-origin"},
        {"Content-Security-Policy",
         "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
         "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
         "require-trusted-types-for 'script'"},
    };
    for (size_t i = 0; i < COUNT_OF(headers); i++)
        if (headers[i][1] &&
            MHD_add_response_header(response, headers[i][0], headers[i][1]) != MHD_YES)
            return false;
    return true;
}

enum MHD_Result headers_send_reply(struct http_exchange *exchange)
{
    const struct http_request *request = &exchange->request;
    struct bytes body =
        request->constant_reply.data ? request->constant_reply : buffer_bytes(&request->reply);
    struct MHD_Response *response =
        request->reply.failed
            ? NULL
            : MHD_create_response_from_buffer(body.size, (void *)body.data, MHD_RESPMEM_PERSISTENT);
    if (!response)
        return MHD_NO;
    enum MHD_Result queued =
        add_headers(exchange, response)
            ? MHD_queue_response(exchange->connection->library, exchange->status, response)
            : MHD_NO;
    MHD_destroy_response(response);
    return queued;
}
