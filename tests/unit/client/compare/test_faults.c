#include "tests/support/test.h"

#include <string.h>

#include "client/compare/compare.h"
#include "tests/support/random_net.h"

enum fault { WEIGHTS, BIAS, NARROW_RANGE, WIDE_RANGE, FAULT_KINDS };

static void plant(struct pool *pool, struct net *net, struct layer *layer, enum fault fault,
                  struct rng *rng)
{
    struct error err;
    struct tensor *output = &net->tensors[layer->outputs[0]];
    struct params *params = fault == WEIGHTS ? &layer->weights : &layer->biases;
    size_t size = params->count * (size_t)params->width;
    if (fault >= NARROW_RANGE) {
        output->min =
            fault == NARROW_RANGE ? output->min / 4 : CLAMP(output->min, -(1 << 28), 1 << 28) * 4;
        output->max =
            fault == NARROW_RANGE ? output->max / 4 : CLAMP(output->max, -(1 << 28), 1 << 28) * 4;
    } else if (size) {
        uint8_t *changed = pool_copy(pool, params->data, size, &err);
        assert_ok(changed, &err);
        if (fault == WEIGHTS)
            changed[rng_between(rng, 0, (int32_t)params->count - 1) * params->width] ^= 0x40;
        else
            memset(changed, 0, size);
        params->data = changed;
    }
}

static struct trace run(struct pool *pool, const struct net *net, const uint8_t *frame)
{
    struct error err;
    struct trace trace;
    assert_ok(trace_run(pool, net, &(struct meta){0}, RANGE_STORED, frame, &trace, &err), &err);
    return trace;
}

/* Tries layers until a fault changes a byte of one's output, and returns that layer. */
static int spoil(struct pool *pool, const struct trace *good, struct trace *bad,
                 const uint8_t *frame, struct rng *rng)
{
    struct error err;
    struct net *net = POOL_NEW(pool, struct net, 1, &err);
    assert_ok(net, &err);
    for (int attempt = 0; attempt < 1000; attempt++) {
        *net = *good->net;
        int index = rng_between(rng, 0, net->layer_count - 1);
        struct layer *layer = &net->layers[index];
        if (layer->type == LAYER_DATA)
            continue;
        plant(pool, net, layer, (enum fault)rng_between(rng, 0, FAULT_KINDS - 1), rng);
        *bad = run(pool, net, frame);
        const struct tensor *output = layer_output(net, layer, 0);
        if (memcmp(trace_find(good, output->id)->data, trace_find(bad, output->id)->data,
                   tensor_bytes(output)) != 0)
            return index;
    }
    fail_test("no fault has any effect");
}

static void a_planted_fault_is_named_and_no_other(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= (uint64_t)test_trials(100); seed++) {
        struct pool pool = {0};
        struct error err;
        struct rng rng = {seed};
        const struct net *net = random_net(&pool, seed, (struct random_net_options){.layers = 12});
        const uint8_t *frame = random_frame(&pool, net, seed);
        struct trace good = run(&pool, net, frame), bad;
        int planted = spoil(&pool, &good, &bad, frame, &rng);
        if (seed % 2) /* as from a board, whose weights are not at hand */
            bad.net = NULL;

        for (int wired = 0; wired < 2; wired++) {
            struct comparison found = {0};
            assert_ok(
                compare_runs(&pool, &good, &bad, wired ? &good : NULL, RANGE_STORED, &found, &err),
                &err);
            int named = found.first_fault < 0
                            ? -1
                            : found.layers[found.first_fault].traced->tensor.producer;
            if (named != planted)
                fail_test("seed %d, wired %d: planted in layer %d, named %d", (int)seed, wired,
                          planted, named);
            for (int i = 0; i < found.count; i++)
                assert_true(found.layers[i].verdict != VERDICT_FAULT || i == found.first_fault);
        }
        pool_free(&pool);
    }
}

static void equal_runs_have_no_fault(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= 10; seed++) {
        struct pool pool = {0};
        struct error err;
        const struct net *net =
            random_net(&pool, seed, (struct random_net_options){12, .extreme = true});
        const uint8_t *frame = random_frame(&pool, net, seed);
        struct trace a = run(&pool, net, frame), b = run(&pool, net, frame);
        struct comparison found = {0};
        assert_ok(compare_runs(&pool, &a, &b, &a, RANGE_STORED, &found, &err), &err);
        assert_int_equal(found.count, net->tensor_count);
        for (int i = 0; i < found.count; i++)
            assert_int_equal(found.layers[i].verdict, VERDICT_SAME);
        pool_free(&pool);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_planted_fault_is_named_and_no_other),
        cmocka_unit_test(equal_runs_have_no_fault),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
