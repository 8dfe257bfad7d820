#include "client/lib/transport/payload.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/heap.h"
#include "proto/message.h"

enum {
    LEAST_SHARED_BYTES = 32 << 10, /* a smaller frame is as quick through the socket */
    BLOCK_UNIT = 64 << 10,
    ANSWER_WAIT_MS = 100,
    MAX_ANSWER_VALUES = 64,
};

#define REFUSAL_NS (5 * NS_PER_S)

static void unmap(struct shared_block *block)
{
    if (block->data)
        munmap(block->data, block->size);
    *block = (struct shared_block){0};
}

static void forget_answer(struct shared_blocks *shared)
{
    if (shared->descriptor >= 0)
        close(shared->descriptor);
    shared->descriptor = -1;
    shared->answer_size = 0;
    shared->is_asked = false;
}

void payload_close_shared(struct shared_blocks *shared)
{
    if (shared->socket >= 0)
        close(shared->socket);
    shared->socket = -1;
    forget_answer(shared);
    for (struct shared_block *block = shared->blocks; block < shared->blocks + SHARED_MAX_BLOCKS;
         block++) {
        block->id[0] = '\0';
        if (!block->in_use)
            unmap(block);
    }
}

static bool connect_to_daemon(struct shared_blocks *shared)
{
    struct sockaddr_un address = {AF_UNIX};
    memcpy(address.sun_path, shared->path, sizeof shared->path);
    shared->socket = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (shared->socket >= 0 &&
        connect(shared->socket, (struct sockaddr *)&address, sizeof address) == 0)
        return true;
    payload_close_shared(shared);
    return false;
}

static void ask_for_block(struct shared_blocks *shared, size_t size)
{
    if (shared->socket < 0 && !connect_to_daemon(shared))
        return;
    struct writer request = {0};
    message_begin_request(&request, 1, "memory.open");
    if (*shared->token)
        writer_text(&request, "token", shared->token);
    writer_int(&request, "size", (int64_t)ROUND_UP((uint64_t)size, BLOCK_UNIT));
    message_end_request(&request);
    shared->is_asked = send(shared->socket, request.out.data, request.out.size, MSG_NOSIGNAL) ==
                       (ssize_t)request.out.size;
    writer_free(&request);
    if (!shared->is_asked)
        payload_close_shared(shared);
}

static bool map_block(struct shared_blocks *shared, const msgpack_object *message)
{
    struct shared_block *block = shared->blocks, *end = block + SHARED_MAX_BLOCKS;
    while (block < end && block->data)
        block++;
    struct answer answer;
    struct error ignored;
    struct bytes id;
    struct stat status;
    if (block == end || !message_read_answer(message, &answer, &ignored) || !answer.result ||
        !unpack_bytes(answer.result, "id", &id, &ignored) || id.size >= sizeof block->id ||
        fstat(shared->descriptor, &status) != 0 || status.st_size > INT32_MAX)
        return false;
    size_t size = (size_t)status.st_size;
    void *data = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, shared->descriptor, 0);
    if (data == MAP_FAILED)
        return false;
    *block = (struct shared_block){data, size};
    memcpy(block->id, id.data, id.size);
    return true;
}

/* False if the daemon has closed the connection, or the answer is too long. */
static bool read_some(struct shared_blocks *shared)
{
    struct iovec room = {shared->answer + shared->answer_size,
                         sizeof shared->answer - shared->answer_size};
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
    struct msghdr header = {.msg_iov = &room,
                            .msg_iovlen = 1,
                            .msg_control = control,
                            .msg_controllen = shared->descriptor < 0 ? CMSG_LEN(sizeof(int)) : 0};
    ssize_t size = recvmsg(shared->socket, &header, MSG_CMSG_CLOEXEC);
    const struct cmsghdr *rights = size > 0 ? CMSG_FIRSTHDR(&header) : NULL;
    if (rights && rights->cmsg_level == SOL_SOCKET && rights->cmsg_type == SCM_RIGHTS)
        memcpy(&shared->descriptor, CMSG_DATA(rights), sizeof shared->descriptor);
    shared->answer_size += (size_t)MAX(size, 0);
    return size > 0;
}

/* Takes the answer that is due, or notices that the daemon has closed the connection. */
static void receive(struct shared_blocks *shared, int timeout_ms)
{
    while (shared->socket >= 0 && poll(&(struct pollfd){shared->socket, POLLIN}, 1,
                                       shared->is_asked ? timeout_ms : 0) > 0) {
        if (!read_some(shared)) {
            payload_close_shared(shared);
            return;
        }
        struct document document = {0};
        struct error unfinished;
        bool is_whole =
            document_read(&document, (struct bytes){shared->answer, shared->answer_size},
                          MAX_ANSWER_VALUES, &unfinished);
        if (is_whole && !map_block(shared, &document.root))
            shared->refused_until_ns = clock_ns() + REFUSAL_NS;
        document_free(&document);
        if (is_whole) {
            forget_answer(shared);
            return;
        }
    }
}

/* The smallest that will do. `*count` is how many blocks there are. */
static struct shared_block *find_free_block(struct shared_blocks *shared, size_t size, int *count)
{
    struct shared_block *best = NULL;
    *count = 0;
    for (struct shared_block *block = shared->blocks; block < shared->blocks + SHARED_MAX_BLOCKS;
         block++) {
        if (!block->in_use && !block->id[0])
            unmap(block);
        *count += block->data != NULL;
        if (!block->in_use && block->size >= size && (!best || block->size < best->size))
            best = block;
    }
    return best;
}

/* After frames have grown, the old blocks would hold the daemon's memory unused. */
static bool are_all_too_small(const struct shared_blocks *shared, size_t size)
{
    for (size_t i = 0; i < SHARED_MAX_BLOCKS; i++)
        if (shared->blocks[i].in_use || shared->blocks[i].size >= size)
            return false;
    return true;
}

static bool is_any_abandoned(const struct shared_blocks *shared)
{
    for (size_t i = 0; i < SHARED_MAX_BLOCKS; i++)
        if (shared->blocks[i].is_abandoned && shared->blocks[i].id[0])
            return true;
    return false;
}

bool payload_share(struct payload *payload, struct shared_blocks *shared, struct bytes bytes)
{
    if (!shared->path[0] || bytes.size < LEAST_SHARED_BYTES)
        return false;
    if (is_any_abandoned(shared)) /* blocks can only be given back all at once */
        payload_close_shared(shared);
    receive(shared, 0);
    int count;
    struct shared_block *block = find_free_block(shared, bytes.size, &count);
    if (!block && !shared->is_asked && count < SHARED_MAX_BLOCKS &&
        clock_ns() >= shared->refused_until_ns) {
        if (are_all_too_small(shared, bytes.size))
            payload_close_shared(shared);
        ask_for_block(shared, bytes.size);
        receive(shared, ANSWER_WAIT_MS);
        block = find_free_block(shared, bytes.size, &count);
    }
    if (!block)
        return false;
    memcpy(block->data, bytes.data, bytes.size);
    block->in_use = true;
    payload->block = block;
    return true;
}

struct payload *payload_make(struct buffer *spare)
{
    struct payload *payload = HEAP_NEW(struct payload);
    *payload = (struct payload){.references = 1, .spare = spare};
    return payload;
}

const uint8_t *payload_copy(struct payload *payload, struct bytes bytes, struct error *err)
{
    if (payload->copy.data)
        return pool_copy(&payload->pool, bytes.data, bytes.size, err);
    payload->copy = (struct buffer){payload->spare->data, 0, payload->spare->capacity};
    *payload->spare = (struct buffer){0};
    buffer_append(&payload->copy, bytes.data, bytes.size);
    return buffer_check(&payload->copy, err) ? payload->copy.data : NULL;
}

void payload_release(struct payload *payload)
{
    if (!payload || --payload->references > 0)
        return;
    if (payload->block)
        payload->block->in_use = false;
    if (payload->spare->data)
        buffer_free(&payload->copy);
    else
        *payload->spare = payload->copy;
    pool_free(&payload->pool);
    free(payload);
}
