/* Turning an answer's maps into the public structs, as tables of fields describe them. */
#pragma once

#include "client/lib/transport/reply.h"

enum field_type {
    FIELD_BOOL,
    FIELD_INT,    /* int, never negative; 0 if absent */
    FIELD_INDEX,  /* the same, but -1 if absent */
    FIELD_SIGNED, /* int; 0 if absent */
    FIELD_COUNT,  /* int64_t, never negative; 0 if absent */
    FIELD_REAL,   /* double; NAN if absent */
    FIELD_TEXT,
    FIELD_NAME,  /* text; "" if absent */
    FIELD_KIND,  /* enum tidld_kind */
    FIELD_PART,  /* a pointer to a `record`; NULL if absent */
    FIELD_MAP,   /* `record`'s fields, whose offsets count from this field's */
    FIELD_LIST,  /* pointers to `record`s */
    FIELD_TEXTS, /* const char *const * */
    FIELD_INTS,  /* const int * */
};

/* A table ends with a zeroed row. In a struct, a list is followed by its size_t count. */
struct record_field {
    const char *key;
    enum field_type type;
    size_t offset;
    enum { OPTIONAL, REQUIRED } need;
    const struct record *record;
};

struct record {
    size_t size;
    const struct record_field *fields;
    /* Reads and checks what a table cannot express. May be NULL. */
    bool (*finish)(struct pool *pool, const msgpack_object *map, void *object, struct error *err);
};

/* Fills in `object`. */
bool record_read(struct pool *pool, const msgpack_object *map, const struct record *record,
                 void *object, struct error *err);

/* Decodes `map`, which lies in the reply. tidld_free frees the result. */
void *record_make_result(struct reply *reply, const msgpack_object *map,
                         const struct record *record, struct error *err);

/* The map that record_make_result was given. */
const msgpack_object *record_result_map(const void *result);

/* A value as JSON text in the pool. */
const char *record_json(struct pool *pool, const msgpack_object *value, struct error *err);

extern const struct record record_of_info, record_of_model, record_of_list, record_of_change,
    record_of_result, record_of_stats;

/* A tensor, and a frame's output with its meaning. */
extern const struct record record_of_tensor, record_of_output;

/* Reads `shape`. Of more than three sides, `channels` takes all but the last two. */
bool record_read_shape(const msgpack_object *map, int *channels, int *height, int *width,
                       struct error *err);

/* The rows that a layer has in both model.get and stats, for a file that has defined AT. */
/* clang-format off */
#define RECORD_LAYER_FIELDS                              \
    {"index", FIELD_INT, AT(index), REQUIRED},           \
    {"name", FIELD_TEXT, AT(name), REQUIRED},            \
    {"type", FIELD_TEXT, AT(type), REQUIRED},            \
    {"group", FIELD_INT, AT(group)},                     \
    {"core", FIELD_TEXT, AT(core), REQUIRED},            \
    {"macs", FIELD_COUNT, AT(macs)},                     \
    {"nonzero_macs", FIELD_COUNT, AT(nonzero_macs)},     \
    {"estimated_board_us", FIELD_REAL, AT(estimated_board_us)}
/* clang-format on */
