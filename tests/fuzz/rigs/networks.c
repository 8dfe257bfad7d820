#include "tests/fuzz/rigs/networks.h"

#include <string.h>

#include "engine/model/net_file.h"
#include "engine/run/runner.h"
#include "engine/sample/sample_nets.h"
#include "tests/fuzz/fuzz.h"

enum { MAX_STEPS = 300000, MAX_BYTES = 30000, PLAN_MEMORY = 64 << 20 };

const struct net *small_classifier(void)
{
    static struct pool pool;
    static const struct net *net;
    struct error err;
    if (!net)
        net = sample_net(&pool, SAMPLE_CLASSIFIER, 16, 1, &err);
    REQUIRE_OK(net, &err);
    return net;
}

static bool is_small(const struct net *net)
{
    uint64_t bytes = 0;
    for (int i = 0; i < net->tensor_count; i++)
        bytes += tensor_bytes(&net->tensors[i]);
    return bytes <= MAX_BYTES && net_frame_steps(net) <= MAX_STEPS;
}

static const struct runner *run_with(struct pool *pool, const struct net *net,
                                     struct runner_options options, const uint8_t *frame)
{
    struct error err = {0};
    struct runner *runner = runner_create(pool, net, options, &err);
    REQUIRE_OK(runner, &err);
    runner->run.count_saturation = true;
    runner_run(runner, frame);
    return runner;
}

static void require_same(const struct net *net, const struct run *ours, const struct run *reference)
{
    for (int i = 0; i < net->tensor_count; i++) {
        const struct tensor_slot *a = &ours->tensors[i], *b = &reference->tensors[i];
        if (!a->data)
            continue;
        REQUIRE(a->q == b->q && a->q >= 1 && a->q <= NET_MAX_Q);
        REQUIRE(memcmp(a->data, b->data, tensor_bytes(&net->tensors[i])) == 0);
    }
}

void network_run(struct pool *pool, const struct net *net, uint64_t seed)
{
    if (!is_small(net))
        return;
    struct error err;
    struct rng rng = {seed};
    uint8_t *frame = pool_alloc(pool, net_frame_bytes(net), 1, &err);
    REQUIRE_OK(frame, &err);
    if (rng_chance(&rng, 25))
        memset(frame, rng_chance(&rng, 50) ? UINT8_MAX : INT8_MIN, net_frame_bytes(net));
    else
        rng_fill(&rng, frame, net_frame_bytes(net));

    struct pool plans = {.limit = PLAN_MEMORY};
    struct runner_options options = {rng_chance(&rng, 50) ? RANGE_FRAME : RANGE_STORED,
                                     &isa_reference, true};
    const struct runner *reference = run_with(&plans, net, options, frame);
    options.keep_all = rng_chance(&rng, 50);
    for (int i = 1; isa_available(i); i++) {
        struct isa isa = *isa_available(i);
        isa.variant =
            rng_chance(&rng, 30) ? 0 : rng_between(&rng, 1, ISA_VARIANTS + WINOGRAD_VARIANTS);
        options.isa = &isa;
        require_same(net, &run_with(&plans, net, options, frame)->run, &reference->run);
    }
    pool_free(&plans);
}

void network_rewrite(struct pool *pool, const struct net *net)
{
    struct error err;
    struct net_files first, second;
    REQUIRE_OK(net_write(pool, net, NET_LAYOUT_NEW, &first, &err), &err);
    const struct net *again = net_read(pool, first, &err);
    REQUIRE_OK(again && net_write(pool, again, NET_LAYOUT_NEW, &second, &err), &err);
    REQUIRE(bytes_equal(first.net, second.net) && bytes_equal(first.param, second.param));
}
