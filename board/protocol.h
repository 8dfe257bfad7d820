/*
 * What the host and the firmware say to each other.
 *
 * Everything is little-endian 32-bit words, so these structs have one layout on every processor.
 * The host asks and the firmware answers, with one request at a time for each core, and their
 * versions must match. Only the host allocates in the shared region, where these rules hold:
 *
 * 1. Whatever changes hands starts on a cache line and is padded to one.
 * 2. The host's mapping is uncached. It copies in aligned blocks, with a barrier between the data
 *    and its message.
 * 3. A core invalidates a model before it plans it, and an input before it reads it. Before it
 *    replies it writes the result back and discards its working memory, so it holds no dirty line.
 * 4. A block is the core's from the request to a valid reply, or else until the core is stopped.
 */
#pragma once

#include "base/endian.h"
#include "board/memory_map.h"
#include "engine/model/layer_set.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
               "messages are sent as they lie in memory");

/* The firmware announces its service under both names: one for each of the host's interfaces. */
#define CHANNEL_FOR_CHAR "rpmsg_chrdev"
#define CHANNEL_FOR_SOCKET "rpmsg-proto"

enum {
    WIRE_MAGIC = 0x444c4454, /* "TDLD" */
    WIRE_VERSION = 2,
    WIRE_SERVICE_ADDRESS = 61,
    WIRE_MAX_BYTES = 496,
    WIRE_MAX_CORES = 16, /* behind one processor */
};

enum wire_type {
    WIRE_HELLO = 1,
    WIRE_PING,
    WIRE_LOAD, /* plans a group; there is no unloading, as a core drops plans by itself */
    WIRE_RUN,  /* plans the group again if need be */
    WIRE_RESET /* of a core behind a relay; answered once it has started afresh */
};

enum wire_status {
    WIRE_OK,
    WIRE_BAD_REQUEST,
    WIRE_REFUSED, /* the firmware cannot run this group */
    WIRE_NO_MEMORY,
    WIRE_DAMAGED,   /* what the core read does not match its checksum */
    WIRE_CORE_LOST, /* a core behind a relay has crashed; with sequence 0 if it was idle */
    WIRE_STATUS_COUNT
};

/* The same in every version. A reply repeats its request's `type`, `core` and `sequence`. */
struct wire_header {
    uint32_t magic, version;
    uint32_t type;
    uint32_t core; /* among those that this processor announces */
    uint32_t sequence;
    union {
        uint32_t reply_to; /* request: an rpmsg address, or 0 for the sender's */
        uint32_t status;   /* reply */
    };
};

/* Part of the shared region. */
struct wire_span {
    uint32_t address, size;
};

/* All that a core needs to plan a group. An `id` is never used for another. */
struct wire_group {
    uint32_t id;
    struct wire_span net, param;
    uint32_t checksum; /* of both files */
    uint32_t range;    /* enum range_mode */
    struct layer_set layers;
};

/*
 * One frame. `input` is a wire_slot for each tensor of the network, then the tensors taken.
 * `result` is a wire_sample for each layer and a Q for each tensor, then the tensors produced.
 */
struct wire_frame {
    struct wire_span input, result, arena;
    uint32_t checksum; /* of the slots, then of each tensor taken */
    uint32_t count_saturation;
};

struct wire_slot {
    uint32_t address; /* 0 if the host does not give or want the tensor */
    int32_t q;
};

struct wire_cycles {
    uint32_t low, high;
};

struct wire_sample {
    struct wire_cycles cycles;
    int32_t low, high;
    uint32_t saturated, sampled;
};

struct wire_request {
    struct wire_header header;
    struct wire_group group; /* LOAD and RUN */
    struct wire_frame frame; /* RUN */
};

struct wire_core {
    uint32_t kind;        /* enum core_kind */
    uint32_t layer_types; /* LAYER_TYPE_BIT of each that it runs */
    uint32_t clock_khz;   /* of its cycle counter */
    uint32_t ps_per_mac;
};

struct wire_hello {
    char release[16];        /* of tidld, padded with NULs */
    struct wire_span window; /* the shared memory that the cores can reach */
    uint32_t relay;          /* 1 if the cores are other processors, which RESET restarts singly */
    uint32_t core_count;
    struct wire_core cores[WIRE_MAX_CORES];
    uint32_t slowdown; /* 0, or how many times longer than its cycles a simulator may take */
};

struct wire_loaded {
    uint32_t arena_bytes;
};

struct wire_ran {
    struct wire_cycles cycles;
    uint32_t checksum; /* of the samples and Qs, then of each tensor produced */
};

struct wire_reply {
    struct wire_header header;
    union {
        struct wire_hello hello;
        struct wire_loaded loaded;
        struct wire_ran ran;
        char reason[400]; /* with any status but WIRE_OK; padded with NULs */
    };
};

_Static_assert(sizeof(struct wire_request) == 148 && sizeof(struct wire_reply) == 424,
               "a change of layout needs a new WIRE_VERSION");

/* How much of a reply with this header is sent. */
static inline size_t wire_reply_size(const struct wire_header *header)
{
    if (header->status != WIRE_OK)
        return sizeof(struct wire_reply);
    return sizeof *header + (header->type == WIRE_HELLO  ? sizeof(struct wire_hello)
                             : header->type == WIRE_LOAD ? sizeof(struct wire_loaded)
                             : header->type == WIRE_RUN  ? sizeof(struct wire_ran)
                                                         : 0);
}

/* Bytes of the samples and Qs with which a result begins. */
static inline size_t wire_report_size(const struct net *net)
{
    return (size_t)net->layer_count * sizeof(struct wire_sample) +
           (size_t)net->tensor_count * sizeof(int32_t);
}

static inline struct wire_cycles wire_cycles_of(uint64_t cycles)
{
    return (struct wire_cycles){(uint32_t)cycles, (uint32_t)(cycles >> 32)};
}

static inline uint64_t wire_cycles_value(struct wire_cycles cycles)
{
    return (uint64_t)cycles.high << 32 | cycles.low;
}

/*
 * Continues a checksum that began as 0. It is there to catch stale cache lines and stray writes.
 * Each step is one-to-one, so a change within one word always shows.
 */
static inline uint32_t wire_checksum(uint32_t sum, const void *data, size_t size)
{
    const uint8_t *at = data;
    for (; size >= 4; at += 4, size -= 4)
        sum = ((sum << 5 | sum >> 27) ^ load_le32(at)) + UINT32_C(0x9e3779b9);
    for (; size > 0; at++, size--)
        sum = ((sum << 5 | sum >> 27) ^ *at) + UINT32_C(0x9e3779b9);
    return sum;
}
