/* One message's way from a connection to a method, and its answer's way back. */
#pragma once

#include "daemon/rpc/connection.h"

void exchange_greet(struct connection *connection);

/* Takes the message over. With a `refusal`, that is the answer. */
void exchange_start(struct connection *connection, struct message *message,
                    const struct error *refusal);
