/* From the words of a fetch packet to operations. */
#pragma once

#include "board/emu/c66x/isa/op.h"

enum { FETCH_BYTES = 32 };

struct instruction {
    struct op ops[2]; /* an access that moves its pointer has a second */
    int op_count;
    uint32_t bits, size;
    uint32_t next; /* the address of the one that follows */
    bool parallel; /* with that one */
};

/*
 * Decodes the instruction at `address`, which lies in `fetch_packet`. False if there is none, but
 * `bits`, `size` and `next` are set even then. The operations point at `registers` and into
 * themselves, so they must not be moved.
 */
bool c66x_decode(const uint8_t fetch_packet[FETCH_BYTES], uint32_t address,
                 const uint32_t *registers, struct instruction *instruction);
