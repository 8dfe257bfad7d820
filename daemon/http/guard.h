/* Keeps other sites from using a visitor's browser against the daemon. */
#pragma once

#include "base/options.h"

/* Headers of a request; each may be NULL. */
struct origin_headers {
    const char *host, *origin, *fetch_site, *fetch_destination;
};

/* Refuses what a page of another origin sent. With `may_link`, it may still link to this one. */
bool guard_origin(const struct origin_headers *from, bool may_link, struct error *err);

/*
 * Refuses a Host that is neither an address, localhost nor among `names`. A site can point its own
 * name at the daemon, and would then pass for the same origin.
 */
bool guard_host(const struct origin_headers *from, struct text_list names, struct error *err);
