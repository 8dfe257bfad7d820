#include "client/import/frontend/message.h"

#include <string.h>

#include "base/bytes.h"

/* Unpacked numbers need the most memory, since protobuf-c keeps a record of each. */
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

bool message_refuse(struct bytes content, const char *what, struct error *err)
{
    const char *cause = diagnose(content);
    return fail(err, ERR_INVALID_MODEL, "cannot be read as %s: %s", what,
                cause ? cause : "it is cut short, damaged or something else; copy it again");
}

void *message_unpack(struct pool *pool, const ProtobufCMessageDescriptor *descriptor,
                     struct bytes content, const char *what, struct error *err)
{
    struct arena arena = {pool, (uint64_t)content.size * BYTES_PER_BYTE + BYTES_BESIDES, err};
    ProtobufCAllocator allocator = {arena_alloc, arena_keep, &arena};
    void *message = diagnose(content) ? NULL
                                      : protobuf_c_message_unpack(descriptor, &allocator,
                                                                  content.size, content.data);
    if (!message && !arena.failed)
        (void)message_refuse(content, what, err);
    return arena.failed ? NULL : message;
}
