/* Where a daemon listens: tcp://HOST:PORT, tcp://[IPV6]:PORT or ipc://PATH. */
#pragma once

#include "base/error.h"

#define DEFAULT_URL "tcp://127.0.0.1:5729"

enum { DEFAULT_PORT = 5729, URL_PATH_MAX = 107 /* what a Unix socket's address holds */ };

enum url_scheme { URL_TCP, URL_IPC };

struct url {
    enum url_scheme scheme;
    char host[256]; /* a name, an address without brackets, or "*" for every interface */
    int port;       /* 0 asks a listener to pick one */
    char path[URL_PATH_MAX + 1];
};

/* Takes HOST and HOST:PORT as tcp://, and DEFAULT_PORT where none is given. Resolves nothing. */
bool url_parse(const char *text, struct url *url, struct error *err);

/* The full form, as nanomsg takes it. */
struct url_text {
    char text[280];
};
struct url_text url_format(const struct url *url);
