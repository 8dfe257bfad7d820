#include "proto/url.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_"

static bool parse_path(const char *path, struct url *url, struct error *err)
{
    size_t length = strlen(path);
    if (length == 0)
        return fail(err, ERR_INVALID_ARGUMENT, "there is no path; write ipc:///run/tidld.sock");
    if (length > URL_PATH_MAX)
        return fail(err, ERR_INVALID_ARGUMENT,
                    "the path has %zu bytes, and a socket's may have %d; choose a shorter one",
                    length, URL_PATH_MAX);
    url->scheme = URL_IPC;
    memcpy(url->path, path, length + 1);
    return true;
}

static bool is_ipv6_address(const char *host)
{
    char address[INET6_ADDRSTRLEN];
    struct in6_addr parsed;
    size_t length = strcspn(host, "%"); /* an interface may follow */
    snprintf(address, sizeof address, "%.*s", (int)length, host);
    return length < sizeof address && inet_pton(AF_INET6, address, &parsed) == 1;
}

/* Returns what follows the host, or NULL if there is no host. */
static const char *parse_host(const char *text, struct url *url)
{
    bool bracketed = text[0] == '[';
    const char *host = text + bracketed;
    size_t length = bracketed      ? strcspn(host, "]")
                    : *host == '*' ? 1
                                   : strspn(host, NAME_CHARACTERS);
    if (length == 0 || length >= sizeof url->host)
        return NULL;
    memcpy(url->host, host, length);
    if (bracketed && (host[length] != ']' || !is_ipv6_address(url->host)))
        return NULL;
    return host + length + bracketed;
}

static bool parse_host_and_port(const char *text, struct url *url, struct error *err)
{
    const char *rest = parse_host(text, url);
    if (rest && (strcmp(rest, "") == 0 || strcmp(rest, "/") == 0)) {
        url->port = DEFAULT_PORT;
        return true;
    }
    if (!rest || *rest != ':' || strchr(rest + 1, ':'))
        return fail(err, ERR_INVALID_ARGUMENT,
                    "this is not a host and a port; write tcp://HOST:PORT, tcp://[IPV6]:PORT or "
                    "ipc://PATH");
    char digits[32];
    size_t length = strlen(++rest);
    length -= length > 0 && rest[length - 1] == '/';
    snprintf(digits, sizeof digits, "%.*s", (int)length, rest);
    int64_t port;
    if (!text_to_int(digits, 0, UINT16_MAX, &port, err))
        return fail_within(err, "the port");
    url->port = (int)port;
    return true;
}

static bool parse(const char *text, struct url *url, struct error *err)
{
    if (strncasecmp(text, "ipc://", 6) == 0)
        return parse_path(text + 6, url, err);
    if (strncasecmp(text, "tcp://", 6) == 0)
        return parse_host_and_port(text + 6, url, err);
    if (strstr(text, "://"))
        return fail(err, ERR_INVALID_ARGUMENT, "the scheme is unknown; use tcp:// or ipc://");
    return parse_host_and_port(text, url, err);
}

bool url_parse(const char *text, struct url *url, struct error *err)
{
    *url = (struct url){URL_TCP};
    return parse(text, url, err) || fail_within(err, "URL \"%.300s\"", text);
}

struct url_text url_format(const struct url *url)
{
    struct url_text out;
    if (url->scheme == URL_IPC)
        snprintf(out.text, sizeof out.text, "ipc://%s", url->path);
    else
        snprintf(out.text, sizeof out.text,
                 strchr(url->host, ':') ? "tcp://[%s]:%d" : "tcp://%s:%d", url->host, url->port);
    return out;
}
