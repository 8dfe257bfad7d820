/* model.json's float tail: read, run and written back. */
#include <stdlib.h>
#include <string.h>

#include "engine/tail/tail.h"
#include "tests/fuzz/rigs/mutate.h"

enum { MAX_WORK = 100000, PORTS = 4 };

/* Single quotes stand for double ones. Each reads step 0, of 1x4x4, and ends in step 3. */
static const char *const programs[] = {
    "{'op':'view','shape':[4,2],'of':[0],'with':[3,4,-2]}, "
    "{'op':'constant','shape':[2],'values':[1,0.5]}, {'op':'div','shape':[4,2],'of':[1,2]}",
    "{'op':'softmax','shape':[1,4,4],'of':[0],'with':[1]}, "
    "{'op':'concat','shape':[2,4,4],'of':[0,1],'with':[0]}, "
    "{'op':'matmul','shape':[2,4,4],'of':[2,0]}",
    "{'op':'pad','shape':[1,5,7],'of':[0],'with':[0.5,0,1,2]}, "
    "{'op':'resize','shape':[1,9,3],'of':[1],'with':[0.5,-0.25,2,0.5]}, "
    "{'op':'reduce_max','shape':[1,1,3],'of':[2],'with':[1]}",
    "{'op':'argmax','shape':[1,4,1],'of':[0],'with':[2,1]}, "
    "{'op':'gather','shape':[1,4,4],'of':[0,1],'with':[1]}, "
    "{'op':'where','shape':[1,4,4],'of':[1,2,0]}",
    "{'op':'reshape','shape':[4,4],'of':[0]}, {'op':'sigmoid','shape':[4,4],'of':[1]}, "
    "{'op':'suppress','shape':[5,3],'of':[1,2],'with':[0.1,0.5,2]}",
};

static bool use(struct pool *pool, struct bytes input)
{
    static uint8_t bytes[MAX_WORK];
    struct error err = {0};
    struct tail tail, again;
    json_t *json = json_loadb((const char *)input.data, input.size, 0, NULL);
    bool ok = json && accepted(tail_from_json(pool, json, &tail, &err), &err);
    json_decref(json);
    if (!ok || tail.work > MAX_WORK)
        return false;
    json = tail_to_json(&tail);
    REQUIRE_OK(tail_from_json(pool, json, &again, &err) || err.code == ERR_TOO_LARGE, &err);
    json_decref(json);

    for (int i = 0; i < tail.step_count; i++)
        if (tail.steps[i].operation.op == TAIL_INPUT &&
            tail.steps[i].operation.arguments[0] >= PORTS)
            return false;
    struct tail_input inputs[PORTS];
    for (int i = 0; i < PORTS; i++)
        inputs[i] = (struct tail_input){bytes, i % 2 ? DTYPE_U8 : DTYPE_S8, i < 2 ? 0.1F : 1e37F};
    rng_fill(&(struct rng){1}, bytes, 256);
    void *memory = malloc(tail.memory_size);
    tail_run(&tail, inputs, memory);
    for (int i = 0; i < tail.output_count; i++)
        touch((struct bytes){(const uint8_t *)tail_output_values(&tail, memory, i),
                             (size_t)dims_count(tail_output_dims(&tail, i)) * sizeof(float)});
    free(memory);
    return true;
}

static void run(struct pool *pool, struct bytes input)
{
    use(pool, input);
}

static void make_seeds(struct seeds *seeds)
{
    for (size_t i = 0; i < COUNT_OF(programs); i++) {
        struct error err;
        char *text = pool_printf(&seeds->pool, &err,
                                 "{'outputs':[{'name':'y','step':3}], "
                                 "'steps':[{'op':'input','shape':[1,4,4],'with':[0]}, %s]}",
                                 programs[i]);
        REQUIRE_OK(text, &err);
        for (char *at = text; (at = strchr(at, '\''));)
            *at = '"';
        REQUIRE(use(&seeds->pool, bytes_of_text(text)));
        seeds->add(seeds, bytes_of_text(text));
    }
}

const struct fuzz_target tail_target = {"tail", 2048, run, make_seeds, mutate_text};
