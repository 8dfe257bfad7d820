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

enum number_format {
    NUMBER_HALF,
    NUMBER_BFLOAT,
    NUMBER_FLOAT,
    NUMBER_DOUBLE,
    NUMBER_SIGNED,
    NUMBER_UNSIGNED
};

/* One little-endian number of `size` bytes. */
float number_from_bits(enum number_format format, size_t size, uint64_t bits);

/* `count` of them, unaligned. */
void numbers_from_bytes(enum number_format format, size_t size, const uint8_t *bytes, size_t count,
                        float *numbers);
