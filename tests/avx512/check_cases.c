/*
 * check-cases < FILE: runs every case on the kernels that the engine picks for this processor,
 * which must be AVX-512, and compares every tensor with the reference's.
 */
#include <stdio.h>
#include <string.h>

#include "base/bytes.h"
#include "engine/model/net_file.h"
#include "tests/avx512/cases.h"

static bool get(struct pool *pool, struct bytes *field, struct error *err)
{
    uint64_t size;
    if (fread(&size, sizeof size, 1, stdin) != 1)
        return fail(err, ERR_INVALID_ARGUMENT, "the cases end early");
    uint8_t *data = POOL_NEW(pool, uint8_t, size, err);
    if (!data)
        return false;
    *field = (struct bytes){data, size};
    return fread(data, 1, size, stdin) == size ||
           fail(err, ERR_INVALID_ARGUMENT, "the cases end early");
}

static bool holds(struct bytes field, const void *data, size_t size)
{
    return field.size == size && memcmp(field.data, data, size) == 0;
}

static bool check_run(struct pool *pool, const struct net *net, const uint8_t *frame,
                      enum range_mode range, const struct isa *isa, struct error *err)
{
    struct runner *runner =
        runner_create(pool, net, (struct runner_options){range, isa, true}, err);
    if (!runner)
        return false;
    /* A run must not rely on what the arena held. */
    memset(runner->run.arena, 0xa5, plan_arena_bytes(runner->plan));
    runner_run(runner, frame);
    for (int i = 0; i < net->tensor_count; i++) {
        const struct tensor *tensor = &net->tensors[i];
        struct scaling found = scaling_of(runner, i);
        struct bytes scaling, elements;
        if (!get(pool, &scaling, err) || !get(pool, &elements, err))
            return false;
        if (!holds(scaling, &found, sizeof found) ||
            !holds(elements, runner->run.tensors[i].data, tensor_bytes(tensor)))
            return fail(err, ERR_INTERNAL, "layer %d (%s) differs from the reference in mode %s",
                        tensor->producer, layer_type_name(net->layers[tensor->producer].type),
                        range_mode_name(range));
    }
    return true;
}

/* One run has the kernels that the engine chooses; in the other the variants take turns. */
static bool check_case(struct pool *pool, int turn, struct error *err)
{
    struct net_files files;
    struct bytes frame;
    if (!get(pool, &files.net, err) || !get(pool, &files.param, err) || !get(pool, &frame, err))
        return false;
    const struct net *net = net_read(pool, files, err);
    struct isa forced = *isa_best();
    forced.variant = 1 + turn % (ISA_VARIANTS + WINOGRAD_VARIANTS);
    return net && check_run(pool, net, frame.data, RANGE_STORED, isa_best(), err) &&
           check_run(pool, net, frame.data, RANGE_FRAME, &forced, err);
}

int main(void)
{
    if (strcmp(isa_best()->name, "avx512") != 0) {
        fprintf(stderr, "check-cases: the engine picked %s, not avx512\n", isa_best()->name);
        return 1;
    }
    for (int count = 0;; count++) {
        struct pool pool = {0};
        struct error err;
        struct bytes name = bytes_of_text("the next name");
        bool ok = get(&pool, &name, &err) && (name.size == 0 || check_case(&pool, count, &err));
        if (!ok)
            fprintf(stderr, "check-cases: %.*s: %s\n", (int)name.size, (const char *)name.data,
                    err.message);
        else if (name.size == 0)
            printf("check-cases: %d networks on avx512 equal the reference\n", count);
        pool_free(&pool);
        if (!ok || name.size == 0)
            return !ok || count == 0;
    }
}
