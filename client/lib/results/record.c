#include "client/lib/results/record.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "client/lib/errors.h"
#include "proto/json/json.h"

enum { MAX_DECODED_BYTES = 64 << 20 };

/* What lies before a result in memory. */
struct holder {
    struct reply *reply;
    const msgpack_object *map;
    struct pool pool;
    const char *json;
    uint64_t result[];
};

/* How every list lies in the public structs. */
struct list {
    void *items;
    size_t count;
};

static bool read_item(struct pool *pool, const msgpack_object *value,
                      const struct record_field *field, void *items, size_t index,
                      struct error *err)
{
    if (field->type == FIELD_INTS)
        return unpack_int32(value, NULL, 0, INT32_MAX, &((int32_t *)items)[index], err);
    const void **slot = &((const void **)items)[index];
    if (field->type == FIELD_TEXTS)
        return (*slot =
                    value->type == MSGPACK_OBJECT_NIL ? "" : unpack_text(pool, value, NULL, err));
    void *item = pool_alloc(pool, 1, field->record->size, err);
    *slot = item;
    return item && unpack_map(value, NULL, err) &&
           record_read(pool, value, field->record, item, err);
}

static bool read_list(struct pool *pool, const msgpack_object *map,
                      const struct record_field *field, void *place, struct error *err)
{
    const msgpack_object_array *array = unpack_array(map, field->key, err);
    if (!array)
        return false;
    size_t item_size = field->type == FIELD_INTS ? sizeof(int) : sizeof(void *);
    struct list list = {pool_alloc(pool, array->size, item_size, err), array->size};
    if (!list.items)
        return false;
    for (size_t i = 0; i < list.count; i++)
        if (!read_item(pool, &array->ptr[i], field, list.items, i, err))
            return fail_within(err, "%s[%zu]", field->key, i);
    memcpy(place, &list, sizeof list);
    return true;
}

/* A kind that a later daemon added reads as none. */
static enum tidld_kind kind_of(const msgpack_object *name)
{
    static const char *const names[] = {[TIDLD_KIND_CLASSES] = "classes",
                                        [TIDLD_KIND_BOXES] = "boxes",
                                        [TIDLD_KIND_MASK] = "mask",
                                        [TIDLD_KIND_POINTS] = "points",
                                        [TIDLD_KIND_VALUES] = "values"};
    for (size_t kind = TIDLD_KIND_CLASSES; kind < COUNT_OF(names); kind++)
        if (unpack_is_text(name, names[kind]))
            return (enum tidld_kind)kind;
    return TIDLD_KIND_NONE;
}

static bool read_field(struct pool *pool, const msgpack_object *map,
                       const struct record_field *field, void *place, struct error *err)
{
    switch (field->type) {
    case FIELD_BOOL:
        return unpack_bool(map, field->key, place, err);
    case FIELD_INT:
    case FIELD_INDEX:
        return unpack_int32(map, field->key, 0, INT32_MAX, place, err);
    case FIELD_SIGNED:
        return unpack_int32(map, field->key, INT32_MIN, INT32_MAX, place, err);
    case FIELD_COUNT:
        return unpack_int(map, field->key, 0, INT64_MAX, place, err);
    case FIELD_REAL:
        return unpack_real(map, field->key, place, err);
    case FIELD_KIND:
        *(enum tidld_kind *)place = kind_of(unpack_find(map, field->key));
        return true;
    case FIELD_PART:
        map = unpack_map(map, field->key, err);
        return map && read_item(pool, map, field, place, 0, err);
    case FIELD_TEXT:
    case FIELD_NAME:
        return (*(const char **)place = unpack_text(pool, map, field->key, err));
    case FIELD_MAP:
        map = unpack_map(map, field->key, err);
        return map && record_read(pool, map, field->record, place, err);
    default:
        return read_list(pool, map, field, place, err);
    }
}

static void mark_absent(const struct record_field *field, void *place)
{
    if (field->type == FIELD_INDEX)
        *(int *)place = -1;
    if (field->type == FIELD_REAL)
        *(double *)place = NAN;
    if (field->type == FIELD_NAME)
        *(const char **)place = "";
    if (field->type == FIELD_MAP)
        for (const struct record_field *inner = field->record->fields; inner->key; inner++)
            mark_absent(inner, (char *)place + inner->offset);
}

bool record_read(struct pool *pool, const msgpack_object *map, const struct record *record,
                 void *object, struct error *err)
{
    for (const struct record_field *field = record->fields; field->key; field++) {
        void *place = (char *)object + field->offset;
        if (field->need == OPTIONAL && !unpack_find(map, field->key))
            mark_absent(field, place);
        else if (!read_field(pool, map, field, place, err))
            return false;
    }
    return !record->finish || record->finish(pool, map, object, err);
}

void *record_make_result(struct reply *reply, const msgpack_object *map,
                         const struct record *record, struct error *err)
{
    struct pool pool = {.limit = reply->message.size + MAX_DECODED_BYTES};
    struct holder *holder = pool_alloc(&pool, 1, sizeof *holder + record->size, err);
    if (!holder || !record_read(&pool, map, record, holder->result, err)) {
        pool_free(&pool);
        reply_mark_malformed(err);
        return NULL;
    }
    reply->references++;
    holder->reply = reply;
    holder->map = map;
    holder->pool = pool;
    return holder->result;
}

const msgpack_object *record_result_map(const void *result)
{
    return CONTAINER_OF(result, struct holder, result)->map;
}

void tidld_free(const void *result)
{
    if (!result)
        return;
    const struct holder *holder = CONTAINER_OF(result, struct holder, result);
    struct pool pool = holder->pool; /* which the holder lies in */
    reply_release(holder->reply);
    pool_free(&pool);
}

const char *record_json(struct pool *pool, const msgpack_object *value, struct error *err)
{
    json_t *json = json_from_msgpack(value, JSON_BINS_BASE64, err);
    if (!json)
        return NULL;
    size_t flags = JSON_COMPACT | JSON_ENCODE_ANY;
    size_t size = json_dumpb(json, NULL, 0, flags);
    char *text = pool_alloc(pool, (uint64_t)size + 1, 1, err);
    if (text && (size == 0 || json_dumpb(json, text, size, flags) != size)) {
        error_no_memory(err, size);
        text = NULL;
    }
    json_decref(json);
    return text;
}

const char *tidld_json(const void *result, struct tidld_error *error)
{
    struct holder *holder = CONTAINER_OF(result, struct holder, result);
    struct error err;
    if (!holder->json) {
        holder->pool.limit = 0; /* the text is in proportion to the message */
        holder->json = record_json(&holder->pool, holder->map, &err);
    }
    return holder->json ? holder->json : errors_export(&err, error);
}
