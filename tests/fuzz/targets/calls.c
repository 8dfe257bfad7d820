/* A few msgpack-rpc calls in a row, through the real methods, store and scheduler. */
#include "proto/message.h"
#include "tests/fuzz/rigs/answers.h"
#include "tests/fuzz/rigs/mutate.h"
#include "tests/fuzz/rigs/service.h"

enum { MAX_CALLS = 4, MAX_VALUES = 1 << 20 };

/* Whatever the daemon says, its clients can read. */
static void check_answer(const struct method *method, struct bytes bytes)
{
    struct error err;
    struct document document;
    struct answer answer;
    REQUIRE_OK(document_read(&document, bytes, MAX_VALUES, &err) &&
                   message_read_answer(&document.root, &answer, &err),
               &err);
    REQUIRE(method || answer.error.message[0]);
    bool of_several_models =
        unpack_find(answer.result, "results"); /* which is no one frame's result */
    document_free(&document);
    if (method && !of_several_models && answer_kind(method->name) >= 0)
        REQUIRE_OK(answer_use(answer_kind(method->name), bytes, &err), &err);
}

static void run(struct pool *pool, struct bytes input)
{
    (void)pool;
    bool changed = false;
    for (int i = 0; i < MAX_CALLS && input.size > 0; i++) {
        struct error err;
        struct scan scan = {0};
        struct scan_limits limits = {input.size, MAX_VALUES};
        bool whole = scan_value(&scan, input, limits, &err) == SCAN_DONE;
        struct writer answer = {0};
        const struct method *method =
            rig_call(take_bytes(&input, whole ? (size_t)scan.end : input.size), &answer);
        check_answer(method, buffer_bytes(&answer.out));
        writer_free(&answer);
        changed |= method && method->role == ROLE_ADMIN;
    }
    if (changed)
        rig_reset();
}

/* Each sample alone, and each load with the two calls that follow it. */
static void make_seeds(struct seeds *seeds)
{
    struct writer call = {0};
    for (size_t i = 0; rig_sample_call(i, &call); i++) {
        seeds->add(seeds, buffer_bytes(&call.out));
        if (memmem(call.out.data, call.out.size, "model.load", strlen("model.load")) &&
            rig_sample_call(i + 1, &call) && rig_sample_call(i + 2, &call))
            seeds->add(seeds, buffer_bytes(&call.out));
        writer_free(&call);
    }
}

const struct fuzz_target calls_target = {"calls", 2048, run, make_seeds, mutate_msgpack};
