/* Writing protobuf's wire format, for seeds and mutations. */
#pragma once

#include "base/buffer.h"

void put_int(struct buffer *out, int field, int64_t value);
void put_float(struct buffer *out, int field, float value);
void put_bytes(struct buffer *out, int field, struct bytes bytes);
void put_text(struct buffer *out, int field, const char *text);

/* Frees `message`, which is then ready for the next. */
void put_message(struct buffer *out, int field, struct buffer *message);

/* Packed floats between 0.25 and 1, which serve as any layer's weights. */
void put_weights(struct buffer *out, int field, size_t count);
