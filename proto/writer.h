/*
 * Writing msgpack. A zeroed writer is ready. Arrays and maps count their own items, and a failure
 * is remembered, so the caller checks once, with writer_check.
 *
 * Every function takes the `key` of the value in the open map, or NULL outside a map.
 */
#pragma once

#include <msgpack.h>

#include "base/buffer.h"
#include "proto/scan.h"

/* Bytes that belong at an offset of the writer's buffer and were not copied there. */
struct loan {
    size_t offset;
    struct bytes bytes;
};

struct writer {
    struct buffer out;   /* the message, unless there are loans */
    struct buffer loans; /* of struct loan, in order */
    size_t lent_bytes;
    int depth;
    struct {
        size_t offset;
        uint32_t count;
        bool is_map;
    } open[SCAN_MAX_DEPTH + 4];
};

void writer_nil(struct writer *writer, const char *key);
void writer_bool(struct writer *writer, const char *key, bool value);
void writer_int(struct writer *writer, const char *key, int64_t value);

/* Writes nil for NaN and the infinities. */
void writer_real(struct writer *writer, const char *key, double value);

/* Writes nil for NULL. Text that is not UTF-8 is made so, since strict decoders refuse it. */
void writer_text(struct writer *writer, const char *key, const char *text);

/* A str of exactly these bytes. */
void writer_string(struct writer *writer, const char *key, struct bytes text);

void writer_bin(struct writer *writer, const char *key, struct bytes bytes);

/* As writer_bin, but large bytes are not copied and must outlive the writer's pieces. */
void writer_bin_lent(struct writer *writer, const char *key, struct bytes bytes);

/* Each opens a container, until writer_end. */
void writer_map(struct writer *writer, const char *key);
void writer_array(struct writer *writer, const char *key);
void writer_end(struct writer *writer);

bool writer_check(const struct writer *writer, struct error *err);

/* Of all pieces together. */
size_t writer_size(const struct writer *writer);

/* The message as pieces to send in order: parts of `out` with the loans between them. */
size_t writer_piece_count(const struct writer *writer);
struct bytes writer_piece(const struct writer *writer, size_t index);

/* Joins the pieces, in room for writer_size bytes. */
void writer_copy(const struct writer *writer, uint8_t *to);

/* Frees everything. The writer is then ready again. */
void writer_free(struct writer *writer);
