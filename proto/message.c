#include "proto/message.h"

#include <string.h>

enum message_type { TYPE_REQUEST, TYPE_ANSWER, TYPE_NOTIFICATION };

/* First bytes of msgpack values, for reading a call that msgpack-c cannot decode yet. */
enum {
    FIXED_MAP = 0x80,
    FIXED_ARRAY = 0x90,
    FIXED_STR = 0xa0,
    UINT_8 = 0xcc,
    INT_64 = 0xd3,
    STR_8 = 0xd9,
    STR_32 = 0xdb,
    ARRAY_16 = 0xdc,
    MAP_16 = 0xde,
};

#define REQUEST_FORM "a call is [0, id, method, [{named arguments}]]"

/* The items of an array that has this length and opens with this type, or NULL. */
static const msgpack_object *envelope(const msgpack_object *message, enum message_type type,
                                      uint32_t length)
{
    if (message->type != MSGPACK_OBJECT_ARRAY || message->via.array.size != length)
        return NULL;
    const msgpack_object *items = message->via.array.ptr;
    return items[0].type == MSGPACK_OBJECT_POSITIVE_INTEGER && items[0].via.u64 == type ? items
                                                                                        : NULL;
}

static bool read_id(const msgpack_object *value, uint32_t *id, struct error *err)
{
    if (value->type != MSGPACK_OBJECT_POSITIVE_INTEGER || value->via.u64 > UINT32_MAX)
        return fail(err, ERR_INVALID_ARGUMENT, "the id must be an unsigned 32-bit integer");
    *id = (uint32_t)value->via.u64;
    return true;
}

static const msgpack_object *arguments_of(const msgpack_object *params)
{
    static const msgpack_object none = {.type = MSGPACK_OBJECT_MAP};
    if (params->type != MSGPACK_OBJECT_ARRAY || params->via.array.size > 1)
        return NULL;
    if (params->via.array.size == 0)
        return &none;
    const msgpack_object *only = params->via.array.ptr;
    /* Lua and PHP cannot tell an empty map from an empty array. */
    if (only->type == MSGPACK_OBJECT_ARRAY && only->via.array.size == 0)
        return &none;
    return only->type == MSGPACK_OBJECT_MAP ? only : NULL;
}

bool message_read_request(const msgpack_object *message, struct request *request, struct error *err)
{
    *request = (struct request){0};
    const msgpack_object *items = envelope(message, TYPE_REQUEST, 4);
    if (items) {
        if (!read_id(&items[1], &request->id, err))
            return false;
        request->method = &items[2];
    } else if ((items = envelope(message, TYPE_NOTIFICATION, 3))) {
        request->is_notification = true;
        request->method = &items[1];
    } else {
        if (message->type == MSGPACK_OBJECT_ARRAY && message->via.array.size >= 2)
            read_id(&message->via.array.ptr[1], &request->id, err);
        return fail(err, ERR_INVALID_ARGUMENT, "the message is not a call; " REQUEST_FORM);
    }
    if (request->method->type != MSGPACK_OBJECT_STR && request->method->type != MSGPACK_OBJECT_BIN)
        return fail(err, ERR_INVALID_ARGUMENT, "the method is %s, not a string; " REQUEST_FORM,
                    unpack_type_name(request->method));
    request->arguments = arguments_of(request->method + 1);
    if (!request->arguments)
        return fail(err, ERR_INVALID_ARGUMENT,
                    "the parameters are not one map in an array; " REQUEST_FORM);
    return true;
}

/* Takes an unsigned integer of any width off the front. */
static bool take_unsigned(struct bytes *rest, uint64_t *value)
{
    if (rest->size == 0)
        return false;
    uint8_t first = rest->data[0];
    if (first >= FIXED_MAP && (first < UINT_8 || first > INT_64))
        return false;
    size_t width = first < FIXED_MAP ? 0 : (size_t)1 << (first & 3);
    if (rest->size <= width)
        return false;
    *value = width ? 0 : first;
    for (size_t i = 1; i <= width; i++)
        *value = *value << 8 | rest->data[i];
    *rest = (struct bytes){rest->data + 1 + width, rest->size - 1 - width};
    return true;
}

/* Takes the header of an array or a map off the front, given its shortest and 16-bit forms. */
static bool take_header(struct bytes *rest, uint8_t fixed, uint8_t wide)
{
    uint8_t first = rest->size ? rest->data[0] : 0;
    size_t size = (first & 0xf0) == fixed ? 1 : first == wide ? 3 : first == wide + 1 ? 5 : 0;
    if (size == 0 || rest->size < size)
        return false;
    *rest = (struct bytes){rest->data + size, rest->size - size};
    return true;
}

/* Takes a whole value off the front. `text` gets a str's bytes, and is empty for anything else. */
static bool take_value(struct bytes *rest, struct bytes *text)
{
    struct scan scan = {0};
    struct error err;
    if (scan_value(&scan, *rest, (struct scan_limits){SIZE_MAX, UINT32_MAX}, &err) != SCAN_DONE)
        return false;
    size_t size = (size_t)scan.end;
    uint8_t first = rest->data[0];
    size_t header = size;
    if ((first & 0xe0) == FIXED_STR)
        header = 1;
    else if (first >= STR_8 && first <= STR_32)
        header = 1 + ((size_t)1 << (first - STR_8));
    *text = (struct bytes){rest->data + header, size - header};
    *rest = (struct bytes){rest->data + size, rest->size - size};
    return true;
}

static struct bytes find_token(struct bytes rest)
{
    struct bytes key, value;
    if (take_value(&rest, &value) && take_header(&rest, FIXED_ARRAY, ARRAY_16) &&
        take_header(&rest, FIXED_MAP, MAP_16))
        while (take_value(&rest, &key) && take_value(&rest, &value))
            if (key.size == strlen("token") && memcmp(key.data, "token", key.size) == 0)
                return value;
    return (struct bytes){0};
}

bool message_may_begin_with(uint8_t first)
{
    return (first & 0xf0) == FIXED_ARRAY || first == ARRAY_16 || first == ARRAY_16 + 1;
}

bool message_peek_request(struct bytes bytes, struct request_start *start)
{
    *start = (struct request_start){0};
    uint64_t type, id = 0;
    if (!take_header(&bytes, FIXED_ARRAY, ARRAY_16) || !take_unsigned(&bytes, &type))
        return false;
    if (type != TYPE_NOTIFICATION &&
        (type != TYPE_REQUEST || !take_unsigned(&bytes, &id) || id > UINT32_MAX))
        return false;
    *start = (struct request_start){type == TYPE_NOTIFICATION, (uint32_t)id, find_token(bytes)};
    return true;
}

void message_begin_request(struct writer *writer, uint32_t id, const char *method)
{
    writer_array(writer, NULL);
    writer_int(writer, NULL, TYPE_REQUEST);
    writer_int(writer, NULL, id);
    writer_text(writer, NULL, method);
    writer_array(writer, NULL);
    writer_map(writer, NULL);
}

void message_end_request(struct writer *writer)
{
    writer_end(writer);
    writer_end(writer);
    writer_end(writer);
}

const char *error_reason_name(enum error_reason reason)
{
#define REASON_NAME(constant, name) name,
    static const char *const names[] = {NULL, ERROR_REASONS(REASON_NAME)};
    return names[reason];
}

bool message_read_error(const msgpack_object *map, struct error *error, enum error_reason *reason,
                        struct error *err)
{
    *reason = REASON_COUNT - 1;
    while (*reason && !unpack_is_text(unpack_find(map, "reason"), error_reason_name(*reason)))
        --*reason;
    struct bytes code, message;
    if (!unpack_bytes(map, "code", &code, err) || !unpack_bytes(map, "message", &message, err))
        return fail_within(err, "the answer's error");
    error_set(error, error_code_named((const char *)code.data, code.size), "%.*s",
              (int)MIN(message.size, sizeof error->message),
              message.size ? (const char *)message.data : "");
    return true;
}

bool message_read_answer(const msgpack_object *message, struct answer *answer, struct error *err)
{
    *answer = (struct answer){0};
    const msgpack_object *items = envelope(message, TYPE_ANSWER, 4);
    if (!items)
        return fail(err, ERR_INVALID_ARGUMENT, "the message is not [1, id, error, result]");
    if (!read_id(&items[1], &answer->id, err))
        return false;
    if (items[2].type != MSGPACK_OBJECT_NIL)
        return message_read_error(&items[2], &answer->error, &answer->reason, err);
    if (items[3].type != MSGPACK_OBJECT_MAP)
        return fail(err, ERR_INVALID_ARGUMENT, "the answer's result is %s, not a map",
                    unpack_type_name(&items[3]));
    answer->result = &items[3];
    return true;
}

static int append_to_head(void *cursor, const char *data, size_t size)
{
    uint8_t **at = cursor;
    memcpy(*at, data, size);
    *at += size;
    return 0;
}

size_t message_answer_head(uint32_t id, uint8_t head[ANSWER_HEAD_MAX])
{
    uint8_t *at = head;
    msgpack_packer packer = {&at, append_to_head};
    msgpack_pack_array(&packer, 4);
    msgpack_pack_uint8(&packer, TYPE_ANSWER);
    msgpack_pack_uint32(&packer, id);
    msgpack_pack_nil(&packer);
    return (size_t)(at - head);
}

void message_write_error(struct writer *writer, uint32_t id, const struct error *error,
                         enum error_reason reason)
{
    writer_array(writer, NULL);
    writer_int(writer, NULL, TYPE_ANSWER);
    writer_int(writer, NULL, id);
    writer_map(writer, NULL);
    writer_text(writer, "code", error_name(error->code));
    writer_text(writer, "message", error->message);
    if (reason != REASON_NONE)
        writer_text(writer, "reason", error_reason_name(reason));
    writer_end(writer);
    writer_nil(writer, NULL);
    writer_end(writer);
}
