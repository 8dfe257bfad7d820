#include "engine/kernels/vector/parts.h"

#include <stdatomic.h>

struct parts {
    part_fn *run;
    void *context;
    int32_t count;
    bool backwards;
    atomic_int claimed;
};

static void work(void *context, int worker)
{
    struct parts *parts = context;
    bool backwards = parts->backwards != (worker == 1);
    for (int32_t done = 0;
         atomic_fetch_add_explicit(&parts->claimed, 1, memory_order_relaxed) < parts->count; done++)
        parts->run(parts->context, worker, backwards ? parts->count - 1 - done : done);
}

void parts_run(const struct layer_call *call, int32_t count, bool backwards, part_fn *run,
               void *context)
{
    if (call->helper && count > 1) {
        call->helper->share(call->helper, work, &(struct parts){run, context, count, backwards});
        return;
    }
    for (int32_t done = 0; done < count; done++)
        run(context, 0, backwards ? count - 1 - done : done);
}
