/*
 * libmicrohttpd can reply only before a request's body or after it, and only if the headers have
 * left room in its block. A body that stalls or never ends must be refused all the same.
 */
#pragma once

#include "proto/message.h"

/* Writes an error's reply straight to the socket, and closes its sending side. */
void refusal_send(int fd, unsigned status, const struct error *error, enum error_reason reason);
