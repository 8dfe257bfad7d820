#include "daemon/codec/fields.h"

#include <string.h>

#include "base/buffer.h"

enum { SHOWN_KEY_BYTES = 64 };

/* The value as the one field of a map, so that the wire's readers check it and name it. */
struct named_value {
    msgpack_object_kv pair;
    msgpack_object map;
};

static const msgpack_object *as_named(const struct field_input *in, struct named_value *named)
{
    const char *name = in->field->name;
    if (!name)
        return &in->value.shallow;
    named->pair = (msgpack_object_kv){
        {MSGPACK_OBJECT_STR, .via.str = {(uint32_t)strlen(name), name}}, in->value.shallow};
    named->map = (msgpack_object){MSGPACK_OBJECT_MAP, .via.map = {1, &named->pair}};
    return &named->map;
}

/* The first two arguments of those readers. */
#define NAMED(in) as_named(in, &(struct named_value){0}), (in)->field->name

bool field_as_bool(const struct field_input *in, struct error *err)
{
    return unpack_bool(NAMED(in), in->target, err);
}

bool field_as_negated(const struct field_input *in, struct error *err)
{
    bool value = true, ok = unpack_bool(NAMED(in), &value, err);
    *(bool *)in->target = !value;
    return ok;
}

bool field_as_int(const struct field_input *in, struct error *err)
{
    return unpack_int32(NAMED(in), (int32_t)in->field->min, (int32_t)in->field->max, in->target,
                        err);
}

bool field_as_int64(const struct field_input *in, struct error *err)
{
    return unpack_int(NAMED(in), in->field->min, in->field->max, in->target, err);
}

bool field_as_optional_int(const struct field_input *in, struct error *err)
{
    struct optional_int *number = in->target;
    number->given = true;
    return unpack_int(NAMED(in), in->field->min, in->field->max, &number->value, err);
}

bool field_as_real(const struct field_input *in, struct error *err)
{
    const struct field *field = in->field;
    double *value = in->target;
    if (!unpack_real(NAMED(in), value, err))
        return false;
    if (field->max == INT64_MAX && *value < (double)field->min)
        return fail(err, ERR_INVALID_ARGUMENT, "\"%s\" must be %g or more, not %g", field->name,
                    (double)field->min, *value);
    return field->max == INT64_MAX ||
           (*value >= (double)field->min && *value <= (double)field->max) ||
           fail(err, ERR_INVALID_ARGUMENT, "\"%s\" must be from %g to %g, not %g", field->name,
                (double)field->min, (double)field->max, *value);
}

bool field_as_optional_real(const struct field_input *in, struct error *err)
{
    struct optional_real *number = in->target;
    struct field_input inner = field_into(in, &number->value);
    number->given = true;
    return field_as_real(&inner, err);
}

bool field_as_text(const struct field_input *in, struct error *err)
{
    return (*(const char **)in->target = unpack_text(in->pool, NAMED(in), err));
}

bool field_as_bytes(const struct field_input *in, struct error *err)
{
    struct blob_source *blobs = in->value.blobs;
    if (!blobs || !in->value.json)
        return unpack_bytes(NAMED(in), in->target, err);
    return blobs->read(blobs, in->value.json, in->target, err) ||
           fail_within(err, "\"%s\"", in->field->name);
}

bool field_as_map(const struct field_input *in, struct error *err)
{
    if (!unpack_map(NAMED(in), err))
        return false;
    if (fields_read(in->field->members, NULL, in->value, in->pool, in->target, err))
        return true;
    return in->field->name && fail_within(err, "%s", in->field->name);
}

bool field_as_list(const struct field_input *in, struct error *err)
{
    const struct field *field = in->field;
    if (!unpack_array(NAMED(in), err))
        return false;
    uint32_t count = in->value.shallow.via.array.size;
    if (count > field->max)
        return fail(err, ERR_INVALID_ARGUMENT, "\"%s\" has %u items, and may have %d", field->name,
                    count, (int)field->max);
    uint8_t *items = pool_alloc(in->pool, count, field->item_size, err);
    *(struct field_list *)in->target = (struct field_list){items, (int)count};
    for (uint32_t i = 0; items && i < count; i++) {
        struct field_input item = {field->members, value_item(in->value, i), in->pool,
                                   items + i * field->item_size};
        if (!field->members->read(&item, err))
            return fail_within(err, "%s[%u]", field->name, i);
    }
    return items;
}

bool field_as_value(const struct field_input *in, struct error *err)
{
    (void)err;
    *(struct wire_value *)in->target = in->value;
    return true;
}

bool field_ignored(const struct field_input *in, struct error *err)
{
    (void)in, (void)err;
    return true;
}

static bool fail_unknown(const struct field *fields, struct bytes key, struct error *err)
{
    struct buffer known = {0};
    for (; fields->name; fields++)
        buffer_printf(&known, " %s", fields->name);
    error_set(err, ERR_INVALID_ARGUMENT, "unknown field \"%.*s\"; the fields are:%s",
              (int)MIN(key.size, SHOWN_KEY_BYTES), key.size ? (const char *)key.data : "",
              known.size ? buffer_text(&known) : " none");
    buffer_free(&known);
    return false;
}

bool fields_read(const struct field *fields, const char *also, struct wire_value map,
                 struct pool *pool, void *target, struct error *err)
{
    uint64_t seen = 0, given = 0;
    for (struct members at = {map}; value_next_member(&at);) {
        struct bytes key;
        if (!unpack_bytes(&at.key.shallow, NULL, &key, err))
            return fail(err, ERR_INVALID_ARGUMENT, "a key is %s, not a string",
                        unpack_type_name(&at.key.shallow));
        const struct field *field = fields;
        while (field->name && !unpack_is_text(&at.key.shallow, field->name))
            field++;
        if (!field->name && field->read)
            continue;
        if (!field->name && !(also && unpack_is_text(&at.key.shallow, also)))
            return fail_unknown(fields, key, err);
        uint64_t bit = UINT64_C(1) << (field - fields);
        if (seen & bit)
            return fail(err, ERR_INVALID_ARGUMENT, "\"%s\" is given twice",
                        field->name ? field->name : also);
        seen |= bit;
        if (!field->name || value_is(at.value, MSGPACK_OBJECT_NIL))
            continue;
        given |= bit;
        if (!field->read(
                &(struct field_input){field, at.value, pool, (char *)target + field->offset}, err))
            return false;
    }
    for (const struct field *field = fields; field->name; field++)
        if (field->required && !(given >> (field - fields) & 1))
            return fail(err, ERR_INVALID_ARGUMENT, "\"%s\" is missing", field->name);
    return true;
}
