/* memory.open. */
#include <unistd.h>

#include "daemon/methods/methods.h"
#include "daemon/service/shared_memory.h"

struct memory_arguments {
    int32_t size;
};

struct memory_result {
    struct memory_block block; /* a copy, for its id and size */
};

static void close_descriptor(struct call *call)
{
    close(call->descriptor);
    call->descriptor = 0;
}

static void start(struct call *call)
{
    const struct memory_arguments *arguments = call->arguments;
    const struct memory_block *block = NULL;
    if (!call->peer->is_local)
        error_set(&call->error, ERR_UNSUPPORTED,
                  "shared memory needs an ipc:// connection; send the frames as `data`");
    else if (call->peer->call_count > 1)
        error_set(&call->error, ERR_BUSY,
                  "other answers are due on this connection; read them first");
    else
        block =
            memory_block_open(call->peer, (size_t)arguments->size, &call->descriptor, &call->error);
    if (block) {
        ((struct memory_result *)call->result)->block = *block;
        call->cleanup = close_descriptor;
    }
    call_finish(call, block);
}

static void encode(const void *data, struct encoder *out)
{
    const struct memory_result *result = data;
    encode_text(out, "id", result->block.id);
    encode_int(out, "size", (int64_t)result->block.bytes.size);
}

static const struct field fields[] = {
    {FIELD_OF(struct memory_arguments, size), field_as_int, 1, INT32_MAX, .required = true},
    {0},
};

const struct method method_memory_open = {"memory.open",
                                          ROLE_INFER,
                                          fields,
                                          sizeof(struct memory_arguments),
                                          sizeof(struct memory_result),
                                          start,
                                          encode};
