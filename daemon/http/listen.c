/* --http, as people write it: HOST:PORT, a bare port for loopback, or a URL. */
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "daemon/http/server.h"

static bool parse_address(const char *given, struct url *url, struct error *err)
{
    static const char scheme[] = "http://";
    const char *text = given + (strncasecmp(given, scheme, strlen(scheme)) ? 0 : strlen(scheme));
    const char *colon = strrchr(text, ':'), *port = colon ? colon + 1 : text;
    size_t digits = strspn(port, "0123456789");
    if (digits == 0 || (port[digits] && strcmp(port + digits, "/") != 0) || strstr(text, "://"))
        return fail(err, ERR_INVALID_ARGUMENT, "'%.100s' is not HOST:PORT, such as 127.0.0.1:8000",
                    given);
    struct url_text full;
    if (colon && colon > text)
        snprintf(full.text, sizeof full.text, "%.*s", (int)(port + digits - text), text);
    else
        snprintf(full.text, sizeof full.text, "127.0.0.1:%.*s", (int)digits, port);
    return url_parse(full.text, url, err);
}

bool http_check_address(const char *text, struct error *err)
{
    return parse_address(text, &(struct url){0}, err);
}

static bool add_name(struct pool *pool, struct http_options *options, const char *name,
                     const char *ending, struct error *err)
{
    const char *copy = pool_printf(pool, err, "%s%s", name, ending);
    return copy && text_list_add(pool, &options->names, copy, err);
}

bool http_listen(struct pool *pool, struct http_options *options, struct text_list addresses,
                 struct error *err)
{
    for (int i = 0; i < addresses.count; i++) {
        struct url url;
        if (!parse_address(addresses.items[i], &url, err) ||
            !sockets_listen(&options->sockets, &url, err) ||
            !add_name(pool, options, url.host, "", err))
            return fail_within(err, "--http");
    }
    char own[256] = "";
    return gethostname(own, sizeof own - 1) != 0 ||
           (add_name(pool, options, own, "", err) && add_name(pool, options, own, ".local", err));
}
