#include "daemon/http/guard.h"

#include <arpa/inet.h>
#include <string.h>
#include <strings.h>

static bool is(const char *header, const char *value)
{
    return header && strcasecmp(header, value) == 0;
}

static bool is_own_origin(const struct origin_headers *from)
{
    const char *authority = strstr(from->origin, "://");
    return authority && is(from->host, authority + strlen("://"));
}

/* Browsers send Sec-Fetch-Site only to localhost and over TLS, but Origin with every POST. */
bool guard_origin(const struct origin_headers *from, bool may_link, struct error *err)
{
    if (may_link && is(from->fetch_destination, "document"))
        return true;
    bool own = from->fetch_site
                   ? is(from->fetch_site, "same-origin") || is(from->fetch_site, "none")
                   : !from->origin || is_own_origin(from);
    return own || fail(err, ERR_UNAUTHORIZED,
                       "a page of another site sent this request; use the daemon's own dashboard, "
                       "or a client that is not a browser");
}

static bool is_address(const char *name)
{
    struct in_addr address;
    return inet_pton(AF_INET, name, &address) == 1;
}

bool guard_host(const struct origin_headers *from, struct text_list names, struct error *err)
{
    if (!from->host || from->host[0] == '[')
        return true;
    char name[256];
    size_t length = MIN(strcspn(from->host, ":"), sizeof name - 1);
    length -= length > 0 && from->host[length - 1] == '.';
    snprintf(name, sizeof name, "%.*s", (int)length, from->host);

    if (is_address(name) || is(name, "localhost"))
        return true;
    for (int i = 0; i < names.count; i++)
        if (is(name, names.items[i]))
            return true;
    return fail(err, ERR_UNAUTHORIZED,
                "this daemon is not known as \"%s\"; use its address, or start it with --tokens or "
                "with that name as --http-name",
                name);
}
