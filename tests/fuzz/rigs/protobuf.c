#include "tests/fuzz/rigs/protobuf.h"

#include <math.h>

#include "base/endian.h"
#include "tests/fuzz/rigs/mutate.h"

enum { WIRE_VARINT, WIRE_64_BITS, WIRE_BYTES, WIRE_32_BITS = 5 };
enum { MAX_DEPTH = 8, MAX_NAME = 24, MAX_FIELD = 1000 };

static void put_varint(struct buffer *out, uint64_t value)
{
    do {
        uint8_t byte = (uint8_t)((value & 127) | (value > 127 ? 128 : 0));
        buffer_append(out, &byte, 1);
    } while (value >>= 7);
}

static void put_tag(struct buffer *out, int field, int wire)
{
    put_varint(out, (uint64_t)field << 3 | (uint64_t)wire);
}

static void append_float(struct buffer *out, float value)
{
    uint8_t bytes[sizeof value];
    store_le_float(bytes, value);
    buffer_append(out, bytes, sizeof bytes);
}

void put_int(struct buffer *out, int field, int64_t value)
{
    put_tag(out, field, WIRE_VARINT);
    put_varint(out, (uint64_t)value);
}

void put_float(struct buffer *out, int field, float value)
{
    put_tag(out, field, WIRE_32_BITS);
    append_float(out, value);
}

void put_bytes(struct buffer *out, int field, struct bytes bytes)
{
    put_tag(out, field, WIRE_BYTES);
    put_varint(out, bytes.size);
    buffer_append(out, bytes.data, bytes.size);
}

void put_text(struct buffer *out, int field, const char *text)
{
    put_bytes(out, field, bytes_of_text(text));
}

void put_message(struct buffer *out, int field, struct buffer *message)
{
    put_bytes(out, field, buffer_bytes(message));
    buffer_free(message);
}

void put_weights(struct buffer *out, int field, size_t count)
{
    struct buffer values = {0};
    for (size_t i = 0; i < count; i++)
        append_float(&values, (float)(1 + (i + count) % 4) / 4);
    put_message(out, field, &values);
}

/* Mutating without a schema: bytes that read as a message are taken for one. */

struct field {
    int number, wire;
    struct bytes whole, payload;
};

static uint64_t take_varint(struct bytes *input)
{
    uint64_t value = 0;
    uint8_t byte = 128;
    for (int shift = 0; shift < 64 && byte > 127; shift += 7) {
        byte = take_byte(input);
        value |= (uint64_t)(byte & 127) << shift;
    }
    return value;
}

static bool take_field(struct bytes *input, struct field *field)
{
    struct bytes start = *input;
    uint64_t tag = take_varint(input), size = 0;
    if (tag >> 3 == 0 || tag >> 3 > MAX_FIELD || input->size == 0)
        return false;
    *field = (struct field){(int)(tag >> 3), (int)(tag & 7)};
    if (field->wire == WIRE_VARINT)
        take_varint(input);
    else if (field->wire == WIRE_BYTES)
        size = take_varint(input);
    else if (field->wire == WIRE_32_BITS)
        size = sizeof(float);
    else
        return false;
    if (size > input->size)
        return false;
    field->payload = take_bytes(input, (size_t)size);
    field->whole = (struct bytes){start.data, start.size - input->size};
    return true;
}

static bool is_message(struct bytes bytes)
{
    struct field field;
    bool ok = bytes.size > 0;
    while (ok && bytes.size > 0)
        ok = take_field(&bytes, &field);
    return ok;
}

struct mutation {
    struct rng *rng;
    size_t fields, names; /* seen so far */
    struct field chosen;
    struct bytes name; /* a short string from anywhere */
};

static void choose(struct mutation *mutation, struct bytes message, int depth)
{
    for (struct field field; take_field(&message, &field);) {
        if (pick(mutation->rng, ++mutation->fields) == 0)
            mutation->chosen = field;
        if (field.wire != WIRE_BYTES)
            continue;
        if (depth < MAX_DEPTH && is_message(field.payload))
            choose(mutation, field.payload, depth + 1);
        else if (field.payload.size <= MAX_NAME && pick(mutation->rng, ++mutation->names) == 0)
            mutation->name = field.payload;
    }
}

static float wild_float(struct rng *rng)
{
    return (float)(rng_chance(rng, 30) ? (double)wild_int(rng) : wild_real(rng));
}

static void change(const struct mutation *mutation, struct buffer *out)
{
    const struct field *field = &mutation->chosen;
    struct rng *rng = mutation->rng;
    if (rng_chance(rng, 25) || (field->wire == WIRE_BYTES && is_message(field->payload))) {
        for (int copies = rng_chance(rng, 60) ? 0 : 2; copies > 0; copies--)
            buffer_append(out, field->whole.data, field->whole.size);
    } else if (field->wire == WIRE_VARINT) {
        put_int(out, field->number, wild_int(rng));
    } else if (field->wire == WIRE_32_BITS) {
        put_float(out, field->number, wild_float(rng));
    } else if (field->payload.size >= sizeof(float) && field->payload.size % sizeof(float) == 0) {
        put_bytes(out, field->number, field->payload);
        size_t back = sizeof(float) * (1 + pick(rng, field->payload.size / sizeof(float)));
        if (!out->failed)
            store_le_float(out->data + out->size - back, wild_float(rng));
    } else {
        put_bytes(out, field->number, mutation->name);
    }
}

static void rewrite(const struct mutation *mutation, struct bytes message, struct buffer *out)
{
    const uint8_t *chosen = mutation->chosen.whole.data;
    for (struct field field; take_field(&message, &field);) {
        if (chosen == field.whole.data) {
            change(mutation, out);
        } else if (chosen > field.whole.data && chosen < field.whole.data + field.whole.size) {
            struct buffer inner = {0};
            rewrite(mutation, field.payload, &inner);
            put_message(out, field.number, &inner);
        } else {
            buffer_append(out, field.whole.data, field.whole.size);
        }
    }
}

bool mutate_protobuf(struct bytes input, struct rng *rng, struct buffer *out)
{
    if (!is_message(input))
        return false;
    struct mutation mutation = {rng};
    choose(&mutation, input, 0);
    rewrite(&mutation, input, out);
    return true;
}
