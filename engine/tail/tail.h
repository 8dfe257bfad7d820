/*
 * The float tail: what a source model does after its last 8-bit layer, such as a softmax, a reshape
 * or box arithmetic. It runs on the host. A model that has one answers with the tail's outputs,
 * which have the source's names, shapes and values, and not with the network's.
 */
#pragma once

#include <jansson.h>

#include "engine/model/net.h"
#include "engine/tail/operators.h"

enum {
    TAIL_MAX_STEPS = 1024,
    TAIL_MAX_CONSTANTS = 1 << 18, /* numbers, in all */
    TAIL_MAX_MEMORY = 256 << 20,  /* bytes */
};
#define TAIL_MAX_WORK 4e9

/* A step makes one tensor, which later steps know by the step's index. */
struct tail_step {
    struct tail_operation operation;
    int operand_count;
    int operands[TAIL_MAX_OPERANDS];
    const float *values; /* of a constant */

    /* Set by tail_prepare. */
    int storage;   /* the step whose memory, or whose constant, holds the elements */
    size_t offset; /* of the elements in the tail's memory, or in that constant, in floats */
    bool is_alias; /* they are there already, as in a reshape */
};

struct tail_output {
    const char *name;
    int step;
};

/* A zeroed tail is none. A prepared one never changes, so threads may share it. */
struct tail {
    int step_count, output_count;
    struct tail_step *steps;
    struct tail_output *outputs; /* at most NET_MAX_PORTS */

    /* Set by tail_prepare. */
    size_t memory_size; /* bytes that a run needs */
    double work;        /* a bound on its arithmetic steps */
};

static inline bool tail_exists(const struct tail *tail)
{
    return tail->step_count > 0;
}

/* Checks every step and the limits, so that running needs no checks, and lays out the memory. */
bool tail_prepare(struct tail *tail, struct error *err);

/* Whether each input is an output of this network, with as many elements. */
bool tail_check_net(const struct tail *tail, const struct net *net, struct error *err);

/* model.json's "tail". Reading copies into the pool, and prepares. */
bool tail_from_json(struct pool *pool, const json_t *json, struct tail *tail, struct error *err);
json_t *tail_to_json(const struct tail *tail);

/*
 * One of the network's outputs. The tail takes (element * scale - offsets[c]) / gains[c], where the
 * channels divide the elements into equal runs, as in struct meta_tensor.
 */
struct tail_input {
    const void *data;
    enum dtype dtype;             /* floats need not be aligned */
    float scale;                  /* q_scale of this frame's Q; not used for floats */
    size_t channels;              /* 0 without gains and offsets */
    const float *gains, *offsets; /* either may be NULL */
};

/*
 * Runs a prepared tail on an input for each of net.outputs, in `memory_size` bytes that are aligned
 * for floats. It neither allocates nor fails.
 */
void tail_run(const struct tail *tail, const struct tail_input *inputs, void *memory);

static inline struct dims tail_output_dims(const struct tail *tail, int output)
{
    return tail->steps[tail->outputs[output].step].operation.dims;
}

/* An output's dims_count() values in row-major order, which last until the memory is used again. */
const float *tail_output_values(const struct tail *tail, const void *memory, int output);
