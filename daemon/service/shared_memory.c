#include "daemon/service/shared_memory.h"

#include <errno.h>
#include <fcntl.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/heap.h"
#include "base/text.h"

/* Each block is a mapping, and the kernel limits those. A least charge keeps their number down. */
enum { LEAST_CHARGE = 64 * 1024, MOST_BLOCKS_PER_PEER = 256 };

static const void *map_sealed(size_t size, int *descriptor, struct error *err)
{
    int fd = memfd_create("tidld-frames", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    bool sealed = fd >= 0 && ftruncate(fd, (off_t)size) == 0 &&
                  fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0;
    void *data = sealed ? mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0) : MAP_FAILED;
    if (data != MAP_FAILED) {
        *descriptor = fd;
        return data;
    }
    error_set(err, ERR_UNAVAILABLE, "cannot make shared memory: %s; send the frames as `data`",
              strerror(errno));
    if (fd >= 0)
        close(fd);
    return NULL;
}

struct memory_block *memory_block_open(struct peer *owner, size_t size, int *descriptor,
                                       struct error *err)
{
    if (owner->memory_count == MOST_BLOCKS_PER_PEER) {
        error_set(err, ERR_TOO_LARGE,
                  "a connection may open %d blocks, which is fixed; open larger ones",
                  MOST_BLOCKS_PER_PEER);
        return NULL;
    }
    /* Blocks stay until the connection closes, so waiting would not help. */
    size_t bytes = MAX(size, LEAST_CHARGE);
    if ((uint64_t)owner->held + bytes > charge_peer_share(owner)) {
        error_set(err, ERR_TOO_LARGE,
                  "a connection's shared memory may take %s, a quarter of the daemon's; send the "
                  "frames as `data`, or raise --max-memory",
                  text_of_size(charge_peer_share(owner)).text);
        return NULL;
    }
    struct memory_block *block = HEAP_NEW(struct memory_block);
    *block = (struct memory_block){
        .bytes.size = size, .owner = owner, .budget = &owner->service->budget, .references = 1};
    if (charge_take(owner, &block->charge, bytes, "the shared memory", err))
        block->bytes.data = map_sealed(size, descriptor, err);
    if (!block->bytes.data) {
        charge_clear(owner, &block->charge);
        free(block);
        return NULL;
    }
    uint8_t id[MEMORY_ID_BYTES];
    randombytes_buf(id, sizeof id);
    sodium_bin2hex(block->id, sizeof block->id, id, sizeof id);
    list_append(&owner->service->memories, &block->node);
    owner->memory_count++;
    return block;
}

struct memory_block *memory_block_find(struct service *service, const char *id)
{
    struct list_node *head = &service->memories;
    for (struct list_node *at = head->next; at != head; at = at->next) {
        struct memory_block *block = CONTAINER_OF(at, struct memory_block, node);
        if (strlen(id) + 1 == sizeof block->id &&
            sodium_memcmp(id, block->id, sizeof block->id) == 0) {
            block->references++;
            return block;
        }
    }
    return NULL;
}

void memory_block_release(struct memory_block *block)
{
    if (--block->references > 0)
        return;
    budget_give(block->budget, block->charge.bytes);
    munmap((void *)block->bytes.data, block->bytes.size);
    free(block);
}

void memory_blocks_close(struct peer *owner)
{
    for (struct list_node *at = owner->service->memories.next; owner->memory_count > 0;) {
        struct memory_block *block = CONTAINER_OF(at, struct memory_block, node);
        at = at->next;
        if (block->owner != owner)
            continue;
        owner->memory_count--;
        /* It counts against the budget until the last frame in it has run. */
        owner->held -= block->charge.bytes;
        list_remove(&block->node);
        memory_block_release(block);
    }
}
