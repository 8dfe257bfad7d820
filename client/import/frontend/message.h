/* What front ends need to read Protocol Buffers files. */
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "base/pool.h"

/*
 * Decodes into the pool, taking no more memory than an honest file of that size can need. Nesting
 * is bounded by our schemas, in which no message contains itself. `what` is for the error: "an ONNX
 * model".
 */
void *message_unpack(struct pool *pool, const ProtobufCMessageDescriptor *descriptor,
                     struct bytes content, const char *what, struct error *err);

/* Fails with what the file seems to be, if it is not `what`. */
bool message_refuse(struct bytes content, const char *what, struct error *err);
