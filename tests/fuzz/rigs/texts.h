/* For a target that reads several kinds of text. An input's first byte says which. */
#pragma once

#include "tests/fuzz/fuzz.h"

struct text_kind {
    bool (*read)(struct pool *pool, struct bytes input, struct error *err);
    const char *samples[7]; /* ending in NULL */
};

void texts_run(const struct text_kind *kinds, size_t count, struct pool *pool, struct bytes input);
void texts_add_seeds(const struct text_kind *kinds, size_t count, struct seeds *seeds);
bool texts_mutate(struct bytes input, struct rng *rng, struct buffer *out);
