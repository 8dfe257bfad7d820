/* Changes that keep a format's syntax whole, and so reach the checks behind its parser. */
#pragma once

#include "tests/fuzz/fuzz.h"

/* A small number, or one at the edge of some type or limit. */
int64_t wild_int(struct rng *rng);
double wild_real(struct rng *rng);

/* Each appends a changed copy, or returns false if the input is not of its format. */
bool mutate_text(struct bytes input, struct rng *rng, struct buffer *out);
bool mutate_msgpack(struct bytes input, struct rng *rng, struct buffer *out);
bool mutate_protobuf(struct bytes input, struct rng *rng, struct buffer *out);

/* For an input whose first byte is a choice: copies that byte and returns the rest. */
struct bytes keep_choice(struct bytes input, struct buffer *out);

/* An index below `count`, which is not 0. */
static inline size_t pick(struct rng *rng, size_t count)
{
    return (size_t)(rng_next(rng) % count);
}
