#include "tests/support/kernel_runs.h"

#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/support/random_net.h"
#include "tests/support/run_net.h"
#include "tests/support/test.h"

enum { LEFTOVER = 0xa5 }; /* a run must not rely on what the arena held */

struct shared_work {
    void (*work)(void *context, int worker);
    void *context;
};

static void *work_beside(void *argument)
{
    const struct shared_work *shared = argument;
    shared->work(shared->context, 1);
    return NULL;
}

int kernels_shared_layers;

/* A real thread often comes too late, so at times the helper is first and does everything. */
static void share(struct run_helper *helper, void (*work)(void *, int), void *context)
{
    (void)helper;
    pthread_t thread;
    struct shared_work shared = {work, context};
    if (kernels_shared_layers++ % 3 == 0)
        work_beside(&shared);
    assert_int_equal(pthread_create(&thread, NULL, work_beside, &shared), 0);
    sched_yield();
    work(context, 0);
    pthread_join(thread, NULL);
}

/* Memory that touches a guard page. Sanitizers do not see masked vector accesses, but this does. */
struct guarded {
    uint8_t *mapping, *data;
    size_t size;
};

static struct guarded guarded_bytes(size_t count, bool at_end)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE), inner = ROUND_UP(count, page);
    uint8_t *mapping = mmap(NULL, inner + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_true(mapping != MAP_FAILED);
    assert_int_equal(mprotect(mapping + page, inner, PROT_READ | PROT_WRITE), 0);
    return (struct guarded){mapping, mapping + page + (at_end ? inner - count : 0),
                            inner + 2 * page};
}

/* Runs on guarded copies of the arena and the tensors, and brings the tensors back. */
static void run_guarded(struct runner *runner, const uint8_t *frame, bool at_end)
{
    const struct net *net = runner->net;
    static struct guarded copies[NET_MAX_TENSORS];
    static struct tensor_slot slots[NET_MAX_TENSORS];
    struct tensor_slot *kept = runner->run.tensors;
    runner_bind_frame(net, kept, frame);
    for (int i = 0; i < net->tensor_count; i++) {
        copies[i] = guarded_bytes(tensor_bytes(&net->tensors[i]), at_end);
        memcpy(copies[i].data, kept[i].data, tensor_bytes(&net->tensors[i]));
        slots[i] = (struct tensor_slot){copies[i].data, kept[i].q};
    }
    size_t arena_bytes = ROUND_UP(plan_arena_bytes(runner->plan), ARENA_ALIGNMENT);
    struct guarded arena = guarded_bytes(arena_bytes, at_end);
    memset(arena.data, LEFTOVER, arena_bytes);
    struct run run = runner->run;
    run.tensors = slots;
    run.arena = arena.data;
    plan_run(runner->plan, &run);
    munmap(arena.mapping, arena.size);
    for (int i = 0; i < net->tensor_count; i++) {
        memcpy(kept[i].data, copies[i].data, tensor_bytes(&net->tensors[i]));
        kept[i].q = slots[i].q;
        munmap(copies[i].mapping, copies[i].size);
    }
}

const struct runner *kernels_run(struct pool *pool, const struct net *net, const uint8_t *frame,
                                 enum range_mode range, const struct isa *isa)
{
    struct error err;
    static struct run_helper helper = {share};
    struct runner_options options = {range, isa, true, isa->variant % 4 < 2 ? &helper : NULL};
    struct runner *runner = runner_create(pool, net, options, &err);
    assert_ok(runner, &err);
    /* A page's edge sees less than a sanitizer does, so most runs have no guards. */
    static int runs;
    if (++runs % 5 < 2) {
        run_guarded(runner, frame, runs % 5);
    } else {
        memset(runner->run.arena, LEFTOVER, plan_arena_bytes(runner->plan));
        runner_run(runner, frame);
    }
    return runner;
}

void kernels_compare_runs(const struct net *net, const struct run *expected, const struct run *got,
                          const char *what)
{
    for (int i = 0; i < net->tensor_count; i++) {
        const struct tensor *tensor = &net->tensors[i];
        const struct layer *layer = &net->layers[tensor->producer];
        struct tensor_slot want = expected->tensors[i], have = got->tensors[i];
        struct layer_sample range = expected->samples[tensor->producer];
        struct layer_sample seen = got->samples[tensor->producer];
        if (layer->type == LAYER_DATA ||
            (want.q == have.q && range.low == seen.low && range.high == seen.high &&
             (!want.data || memcmp(want.data, have.data, tensor_bytes(tensor)) == 0)))
            continue;
        size_t at = 0;
        while (want.data && at < tensor_bytes(tensor) && want.data[at] == have.data[at])
            at++;
        const struct window *w = &layer->window;
        fail_test(
            "%s: layer %d (%s) differs at byte %zu, with range %d..%d for %d..%d: " SHAPE_FORMAT
            " to " SHAPE_FORMAT
            ", kernel %dx%d, stride %dx%d, dilation %dx%d, padding %dx%d, %d groups",
            what, tensor->producer, layer_type_name(layer->type), at, seen.low, seen.high,
            range.low, range.high, SHAPE_ARGS(layer_input(net, layer, 0)->shape),
            SHAPE_ARGS(tensor->shape), w->kh, w->kw, w->sh, w->sw, w->dh, w->dw, w->ph, w->pw,
            layer->channel_groups);
    }
}

void kernels_compare(const struct runner *expected, const struct runner *got, const struct isa *isa,
                     int seed)
{
    char what[64];
    snprintf(what, sizeof what, "%s, variant %d, seed %d", isa->name, isa->variant, seed);
    const struct net *net = expected->net;
    /* No kernel may write to a frame. */
    for (int i = 0; i < net->input_count; i++)
        assert_true(run_has_tensor(expected, net->inputs[i], got->run.tensors[net->inputs[i]]));
    kernels_compare_runs(net, &expected->run, &got->run, what);
}

uint8_t *kernels_frame(struct pool *pool, const struct net *net, int seed)
{
    uint8_t *frame = random_frame(pool, net, (uint64_t)seed);
    uint8_t flip = net->tensors[net->inputs[0]].dtype == DTYPE_S8 ? 0x80 : 0;
    for (size_t i = 0; seed % 3 && i < net_frame_bytes(net); i++)
        frame[i] = (frame[i] < (seed % 3 == 1 ? 128 : 8) ? 0 : 0xff) ^ flip;
    return frame;
}

const struct isa *kernels_isa(int index)
{
    if (isa_available(index))
        return isa_available(index);
    return isa_available(index - 1) ? isa_avx512_without_vbmi() : NULL;
}
