#include "tests/fuzz/rigs/texts.h"

#include "tests/fuzz/rigs/mutate.h"

void texts_run(const struct text_kind *kinds, size_t count, struct pool *pool, struct bytes input)
{
    struct error err = {0};
    size_t kind = take_byte(&input) % count;
    accepted(kinds[kind].read(pool, input, &err), &err);
}

void texts_add_seeds(const struct text_kind *kinds, size_t count, struct seeds *seeds)
{
    for (size_t kind = 0; kind < count; kind++)
        for (const char *const *sample = kinds[kind].samples; *sample; sample++)
            seeds_add(seeds, (uint8_t)kind, bytes_of_text(*sample));
}

bool texts_mutate(struct bytes input, struct rng *rng, struct buffer *out)
{
    return mutate_text(keep_choice(input, out), rng, out);
}
