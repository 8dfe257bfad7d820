/*
 * Decoded msgpack, and typed fields out of it. Errors are ERR_INVALID_ARGUMENT and name the field.
 * Strings and bins point into the input, which must outlive them.
 */
#pragma once

#include <msgpack.h>

#include "base/pool.h"
#include "proto/scan.h"

/* A zeroed one may be freed. */
struct document {
    msgpack_object root;
    msgpack_zone *zone;
    size_t bytes; /* about what the zone holds */
};

/* Decodes one value that fills `input` exactly. Free the document even after a failure. */
bool document_read(struct document *document, struct bytes input, uint32_t max_values,
                   struct error *err);
bool document_read_within(struct document *document, struct bytes input, struct scan_limits limits,
                          struct error *err);
void document_free(struct document *document);

/* A map's value for a key. NULL if there is none, it is nil, or `map` is NULL or no map. */
const msgpack_object *unpack_find(const msgpack_object *map, const char *key);

/* Whether a value, which may be NULL, is a string with this text. */
bool unpack_is_text(const msgpack_object *value, const char *text);

/* "a map", "an integer" and so on. */
const char *unpack_type_name(const msgpack_object *value);

/*
 * Each reads the field `key` of a map, and fails if it is absent or nil. For an optional field:
 *     if (unpack_find(map, "version") && !unpack_int(map, "version", ...))
 * With a NULL key they read `map` itself, as for an item of an array.
 */
bool unpack_bool(const msgpack_object *map, const char *key, bool *value, struct error *err);
bool unpack_int(const msgpack_object *map, const char *key, int64_t min, int64_t max,
                int64_t *value, struct error *err);
bool unpack_int32(const msgpack_object *map, const char *key, int32_t min, int32_t max,
                  int32_t *value, struct error *err);

/* Any finite number. */
bool unpack_real(const msgpack_object *map, const char *key, double *value, struct error *err);

/* A bin, or a str as old clients send. */
bool unpack_bytes(const msgpack_object *map, const char *key, struct bytes *value,
                  struct error *err);

/* UTF-8 without a NUL, copied into the pool and terminated. */
const char *unpack_text(struct pool *pool, const msgpack_object *map, const char *key,
                        struct error *err);

const msgpack_object *unpack_map(const msgpack_object *map, const char *key, struct error *err);
const msgpack_object_array *unpack_array(const msgpack_object *map, const char *key,
                                         struct error *err);
