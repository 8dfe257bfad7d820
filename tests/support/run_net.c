#include "tests/support/run_net.h"

#include <string.h>

#include "tests/support/test.h"

struct runner *run_net(struct pool *pool, const struct net *net, struct runner_options options,
                       const uint8_t *frame)
{
    struct error err;
    struct runner *runner = runner_create(pool, net, options, &err);
    assert_ok(runner, &err);
    memset(runner->run.arena, 0xa5, plan_arena_bytes(runner->plan));
    runner_run(runner, frame);
    return runner;
}

bool run_has_tensor(const struct runner *runner, int tensor, struct tensor_slot slot)
{
    struct tensor_slot own = runner->run.tensors[tensor];
    return slot.data && slot.q == own.q &&
           memcmp(slot.data, own.data, tensor_bytes(&runner->net->tensors[tensor])) == 0;
}
