/*
 * The bytes of a frame, kept until the calls that carry them are done. For a daemon on ipc:// they
 * are copied into memory that it shares, so that they never pass through the socket.
 */
#pragma once

#include "base/buffer.h"
#include "base/pool.h"
#include "proto/url.h"

enum { SHARED_MAX_BLOCKS = 64, SHARED_ID_SIZE = 80, SHARED_MAX_ANSWER = 2048 };

/* Room for one frame. */
struct shared_block {
    uint8_t *data; /* NULL if there is no such block */
    size_t size;
    char id[SHARED_ID_SIZE]; /* empty once the daemon no longer has it */
    bool in_use;
    bool is_abandoned; /* a call that names it got no answer, so the daemon may still read it */
};

/* nanomsg cannot receive a descriptor, so the blocks come over a connection of their own. */
struct shared_blocks {
    char path[URL_PATH_MAX + 1]; /* empty unless the one server is on ipc:// */
    const char *token;
    int socket;                        /* or -1 */
    bool is_asked;                     /* for a block that has not come yet */
    uint8_t answer[SHARED_MAX_ANSWER]; /* as far as it has come */
    size_t answer_size;
    int descriptor; /* that came with its first bytes, or -1 */
    uint64_t refused_until_ns;
    struct shared_block blocks[SHARED_MAX_BLOCKS];
};

struct payload {
    int references;
    struct shared_block *block; /* or NULL */
    struct buffer copy, *spare;
    struct pool pool;
};

/*
 * With one reference and no bytes. `spare` passes one buffer on from frame to frame, since a large
 * frame costs several times more to copy into fresh pages.
 */
struct payload *payload_make(struct buffer *spare);

/* Copies the bytes into its own memory. */
const uint8_t *payload_copy(struct payload *payload, struct bytes bytes, struct error *err);

/* Copies the bytes into a shared block. False if there is none now, and they must go by socket. */
bool payload_share(struct payload *payload, struct shared_blocks *shared, struct bytes bytes);

/* Takes NULL. */
void payload_release(struct payload *payload);

/* Lets go of the daemon's memory. Blocks in use stay mapped until the next call. */
void payload_close_shared(struct shared_blocks *shared);
