/*
 * Reading a request's map into a C struct, by a table with a row for each field. The struct starts
 * zeroed, and a field that is left out or nil stays so. Errors name the field.
 */
#pragma once

#include "daemon/codec/value.h"

/* One value on its way into its field. */
struct field_input {
    const struct field *field;
    struct wire_value value;
    struct pool *pool;
    void *target;
};

/* A table ends with a zeroed row. */
struct field {
    const char *name;
    size_t offset;
    bool (*read)(const struct field_input *in, struct error *err);
    int64_t min, max; /* of a number, or `max` of a list's length */
    bool required;
    const struct field *members; /* of a map; or for a list, one row without a name for its items */
    size_t item_size;
};

/* A row's first two fields, where the member has the field's name. */
#define FIELD_OF(type, member) #member, offsetof(type, member)

/* As a table's last row, it lets unknown fields pass. */
#define FIELDS_IGNORE_OTHERS  \
    {                         \
        .read = field_ignored \
    }

/* `also` names one more field to let pass, or is NULL. */
bool fields_read(const struct field *fields, const char *also, struct wire_value map,
                 struct pool *pool, void *target, struct error *err);

struct optional_int {
    bool given;
    int64_t value;
};

struct optional_real {
    bool given;
    double value;
};

struct field_list {
    void *items; /* NULL if it was left out */
    int count;
};

/* The rows' `read` functions, each with the type that it fills. */
bool field_as_bool(const struct field_input *in, struct error *err);    /* bool */
bool field_as_negated(const struct field_input *in, struct error *err); /* bool, true for false */
bool field_as_int(const struct field_input *in, struct error *err);     /* int32_t */
bool field_as_int64(const struct field_input *in, struct error *err);   /* int64_t */
bool field_as_optional_int(const struct field_input *in,
                           struct error *err);                       /* struct optional_int */
bool field_as_real(const struct field_input *in, struct error *err); /* double */
bool field_as_optional_real(const struct field_input *in,
                            struct error *err);                       /* struct optional_real */
bool field_as_text(const struct field_input *in, struct error *err);  /* const char * */
bool field_as_bytes(const struct field_input *in, struct error *err); /* struct bytes */
bool field_as_map(const struct field_input *in, struct error *err);   /* the members' struct */
bool field_as_list(const struct field_input *in, struct error *err);  /* struct field_list */
bool field_as_value(const struct field_input *in, struct error *err); /* struct wire_value */
bool field_ignored(const struct field_input *in, struct error *err);

/* For a `read` function of one's own: the same value, to be read into something else. */
static inline struct field_input field_into(const struct field_input *in, void *target)
{
    return (struct field_input){in->field, in->value, in->pool, target};
}
