#include "client/import/frontend/message.h"

#include <math.h>
#include <string.h>

#include "base/bytes.h"

/* The dearest honest encoding is unpacked numbers: protobuf-c keeps a record of each. */
enum { BYTES_PER_BYTE = 48, BYTES_BESIDES = 1 << 20 };

struct arena {
    struct pool *pool;
    uint64_t budget;
    struct error *err;
    bool failed;
};

static void *arena_alloc(void *data, size_t size)
{
    struct arena *arena = data;
    if (size > arena->budget)
        return NULL;
    arena->budget -= size;
    void *memory = pool_alloc(arena->pool, size, 1, arena->err);
    arena->failed |= !memory;
    return memory;
}

static void arena_keep(void *data, void *pointer)
{
    (void)data;
    (void)pointer;
}

/* What people have in place of a model, and the way out of each. */
static const char *diagnose(struct bytes content)
{
    if (content.size == 0)
        return "it is empty";
    if (bytes_start_with(content, "version https://git-lfs"))
        return "it is a Git LFS pointer; fetch the file with git lfs pull";
    if (bytes_start_with(content, "<!") || bytes_start_with(content, "<html"))
        return "it is a web page; download the raw file";
    if (bytes_start_with(content, "PK\3\4"))
        return "it is a zip archive or a PyTorch checkpoint; unpack it, or export it to ONNX";
    return NULL;
}

void *message_unpack(struct pool *pool, const ProtobufCMessageDescriptor *descriptor,
                     struct bytes content, const char *what, struct error *err)
{
    struct arena arena = {pool, (uint64_t)content.size * BYTES_PER_BYTE + BYTES_BESIDES, err};
    ProtobufCAllocator allocator = {arena_alloc, arena_keep, &arena};
    const char *cause = diagnose(content);
    void *message =
        cause ? NULL
              : protobuf_c_message_unpack(descriptor, &allocator, content.size, content.data);
    if (!message && !arena.failed)
        error_set(err, ERR_INVALID_MODEL, "cannot be read as %s: %s", what,
                  cause ? cause : "it is cut short, damaged or something else; copy it again");
    return arena.failed ? NULL : message;
}

static float half_to_float(uint16_t bits)
{
    int exponent = bits >> 10 & 31;
    int fraction = bits & 1023;
    float magnitude = exponent == 31  ? (fraction ? NAN : INFINITY)
                      : exponent == 0 ? ldexpf((float)fraction, -24)
                                      : ldexpf((float)(fraction + 1024), exponent - 25);
    return bits >> 15 ? -magnitude : magnitude;
}

float number_from_bits(enum number_format format, size_t size, uint64_t bits)
{
    union {
        uint32_t bits;
        float value;
    } single = {(uint32_t)(format == NUMBER_BFLOAT ? bits << 16 : bits)};
    union {
        uint64_t bits;
        double value;
    } twice = {bits};
    size_t unused = (64 - 8 * size) % 64;
    switch (format) {
    case NUMBER_HALF:
        return half_to_float((uint16_t)bits);
    case NUMBER_DOUBLE:
        return (float)twice.value;
    case NUMBER_SIGNED:
        return (float)((int64_t)(bits << unused) >> unused);
    case NUMBER_UNSIGNED:
        return (float)bits;
    default:
        return single.value;
    }
}

void numbers_from_bytes(enum number_format format, size_t size, const uint8_t *bytes, size_t count,
                        float *numbers)
{
    for (size_t i = 0; i < count; i++, bytes += size) {
        uint64_t bits = 0;
        for (size_t j = 0; j < size; j++)
            bits |= (uint64_t)bytes[j] << 8 * j;
        numbers[i] = number_from_bits(format, size, bits);
    }
}
