/*
 * Reads FlatBuffers without a schema: callers know each field's number. Whatever is absent, or lies
 * outside the file, reads as its default or as empty; the second also sets `damaged`.
 */
#pragma once

#include "client/import/frontend/numbers.h"

struct flat_file {
    struct bytes content;
    bool damaged;
};

struct flat_table {
    struct flat_file *file;
    size_t at; /* 0 if absent */
};

struct flat_vector {
    struct flat_file *file;
    size_t at, count;
};

struct flat_table flat_root(struct flat_file *file);
bool flat_has(struct flat_table table, int field);
struct flat_table flat_table(struct flat_table table, int field);

/* A signed field of `size` bytes. */
int64_t flat_int(struct flat_table table, int field, size_t size, int64_t otherwise);
float flat_float(struct flat_table table, int field, float otherwise);

/* A vector, or a string, whose items have `size` bytes. Tables in a vector take 4. */
struct flat_vector flat_vector(struct flat_table table, int field, size_t size);
struct bytes flat_bytes(struct flat_table table, int field);

struct flat_table flat_table_at(struct flat_vector vector, int64_t index);
int32_t flat_int_at(struct flat_vector vector, int64_t index);

static inline const uint8_t *flat_items(struct flat_vector vector)
{
    return vector.file->content.data + vector.at;
}

/* A number in a FlexBuffers map, which is how custom operators keep their options. */
double flat_flex_number(struct bytes map, const char *key, double otherwise);
