/* What a server sends to libtidld. The first byte says which call it answers. */
#include "tests/fuzz/rigs/answers.h"
#include "tests/fuzz/rigs/mutate.h"
#include "tests/fuzz/rigs/service.h"

static void run(struct pool *pool, struct bytes input)
{
    (void)pool;
    struct error err = {0};
    int kind = take_byte(&input);
    if (!answer_use(kind, input, &err))
        REQUIRE(err.code != ERR_NONE);
}

/* A real daemon's answers. */
static void make_seeds(struct seeds *seeds)
{
    struct writer call = {0}, answer = {0};
    for (size_t i = 0; rig_sample_call(i, &call); i++) {
        const struct method *method = rig_call(buffer_bytes(&call.out), &answer);
        seeds_add(seeds, (uint8_t)(method ? answer_kind(method->name) : 0),
                  buffer_bytes(&answer.out));
        writer_free(&call);
        writer_free(&answer);
    }
    rig_reset();
}

static bool mutate(struct bytes input, struct rng *rng, struct buffer *out)
{
    return mutate_msgpack(keep_choice(input, out), rng, out);
}

const struct fuzz_target replies_target = {"replies", 4096, run, make_seeds, mutate};
