/*
 * Writes a result as msgpack or as JSON. Each function takes the `key` of the value in the open
 * map, which is plain ASCII, or NULL outside a map. The writer or buffer remembers a failure.
 */
#pragma once

#include <jansson.h>

#include "proto/writer.h"

/* Starts zeroed but for one of the first two fields. */
struct encoder {
    struct writer *msgpack;
    struct buffer *json;
    uint64_t open_maps; /* JSON: a bit for each open container, the innermost lowest */
    bool after_value;
};

void encode_nil(struct encoder *out, const char *key);
void encode_bool(struct encoder *out, const char *key, bool value);
void encode_int(struct encoder *out, const char *key, int64_t value);

/* Each gives nil for what is absent: 0, NaN or an infinity, NULL. */
void encode_int_or_nil(struct encoder *out, const char *key, int64_t value);
void encode_real(struct encoder *out, const char *key, double value);
void encode_text(struct encoder *out, const char *key, const char *text);

/* Base64 in JSON. In msgpack large bytes are lent, and must outlive the writer's pieces. */
void encode_bytes(struct encoder *out, const char *key, struct bytes bytes);

void encode_tree(struct encoder *out, const char *key, const json_t *tree);
void encode_ints(struct encoder *out, const char *key, const int32_t *values, int count);

/* Each opens a container, until encode_end. */
void encode_map(struct encoder *out, const char *key);
void encode_array(struct encoder *out, const char *key);
void encode_end(struct encoder *out);

/* JSON only: begins a value whose text the caller appends to the buffer. */
struct buffer *encode_verbatim(struct encoder *out, const char *key);
