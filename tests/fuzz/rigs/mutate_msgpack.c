#include "proto/unpack.h"
#include "tests/fuzz/rigs/mutate.h"

enum { MAX_VALUES = 10000, MAX_TEXT = 300 };

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size) __attribute__((weak));

struct choice {
    struct rng *rng;
    size_t seen;
    msgpack_object *value;
};

static void choose(struct choice *choice, msgpack_object *value)
{
    if (pick(choice->rng, ++choice->seen) == 0)
        choice->value = value;
    for (uint32_t i = 0; value->type == MSGPACK_OBJECT_ARRAY && i < value->via.array.size; i++)
        choose(choice, &value->via.array.ptr[i]);
    for (uint32_t i = 0; value->type == MSGPACK_OBJECT_MAP && i < value->via.map.size; i++)
        choose(choice, &value->via.map.ptr[i].val);
}

static msgpack_object *pick_value(msgpack_object *root, struct rng *rng)
{
    struct choice choice = {rng, 0, root};
    choose(&choice, root);
    return choice.value;
}

static msgpack_object wild_value(struct rng *rng)
{
    int64_t number = wild_int(rng);
    switch (rng_between(rng, 0, 5)) {
    case 0:
        return (msgpack_object){(msgpack_object_type)rng_between(rng, 0, MSGPACK_OBJECT_BIN)};
    case 1:
        return (msgpack_object){MSGPACK_OBJECT_FLOAT64, .via.f64 = wild_real(rng)};
    default:
        return (msgpack_object){number < 0 ? MSGPACK_OBJECT_NEGATIVE_INTEGER
                                           : MSGPACK_OBJECT_POSITIVE_INTEGER,
                                .via.i64 = number};
    }
}

static int append(void *out, const char *bytes, size_t size)
{
    buffer_append(out, bytes, size);
    return 0;
}

/* `text` is room for a changed string. */
static void change(msgpack_object *root, uint8_t text[MAX_TEXT], struct rng *rng)
{
    msgpack_object *value = pick_value(root, rng), *other = pick_value(root, rng);
    msgpack_object_union *via = &value->via;
    bool in_kind = rng_chance(rng, 75);
    if (in_kind && value->type == MSGPACK_OBJECT_MAP && via->map.size > 0) {
        size_t dropped = pick(rng, via->map.size--);
        via->map.ptr[dropped] = via->map.ptr[via->map.size];
    } else if (in_kind && value->type == MSGPACK_OBJECT_ARRAY && via->array.size > 0) {
        via->array.size--;
    } else if (in_kind && value->type == MSGPACK_OBJECT_STR && via->str.size <= MAX_TEXT &&
               LLVMFuzzerMutate) {
        if (via->str.size)
            memcpy(text, via->str.ptr, via->str.size);
        via->str.size = (uint32_t)LLVMFuzzerMutate(text, via->str.size, MAX_TEXT);
        via->str.ptr = (const char *)text;
    } else if (!in_kind && other->type != MSGPACK_OBJECT_MAP &&
               other->type != MSGPACK_OBJECT_ARRAY) {
        *value = *other;
    } else {
        *value = wild_value(rng);
    }
}

/* The input may be several values in a row, of which one is changed. */
bool mutate_msgpack(struct bytes input, struct rng *rng, struct buffer *out)
{
    struct error err;
    struct scan_limits limits = {input.size, MAX_VALUES};
    struct bytes value;
    for (;;) {
        struct scan scan = {0};
        if (scan_value(&scan, input, limits, &err) != SCAN_DONE)
            return false;
        value = take_bytes(&input, (size_t)scan.end);
        if (input.size == 0 || rng_chance(rng, 50))
            break;
        buffer_append(out, value.data, value.size);
    }
    struct document document;
    bool ok = document_read(&document, value, MAX_VALUES, &err);
    if (ok) {
        uint8_t text[MAX_TEXT];
        change(&document.root, text, rng);
        msgpack_pack_object(&(msgpack_packer){out, append}, document.root);
        buffer_append(out, input.data, input.size);
    }
    document_free(&document);
    return ok;
}
