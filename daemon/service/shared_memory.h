/*
 * Memory that a client on ipc:// writes its frames into. The daemon makes it and seals its size, so
 * no client can make a read of it fault. It has no name, and only its random id gives access.
 */
#pragma once

#include "daemon/service/charge.h"

enum { MEMORY_ID_BYTES = 16 };

struct memory_block {
    char id[2 * MEMORY_ID_BYTES + 1];
    struct bytes bytes; /* the client may change them at any time */
    struct peer *owner;
    struct budget *budget;
    struct charge charge;
    struct list_node node;
    int references;
};

/* The block lasts until its owner closes. The caller closes the descriptor. */
struct memory_block *memory_block_open(struct peer *owner, size_t size, int *descriptor,
                                       struct error *err);

/* A reference, or NULL. */
struct memory_block *memory_block_find(struct service *service, const char *id);
void memory_block_release(struct memory_block *block);

void memory_blocks_close(struct peer *owner);
