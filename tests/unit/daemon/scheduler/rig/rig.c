#include "tests/unit/daemon/scheduler/rig/rig.h"

#include <pthread.h>
#include <string.h>
#include <time.h>

#include "base/clock.h"
#include "engine/sample/builder.h"
#include "engine/sim/sim.h"
#include "tests/support/random_net.h"
#include "tests/support/run_net.h"

enum { MOST_MODELS = 8 };

struct fake_core {
    bool held, running;
    enum error_code next_failure;
    enum core_state state, state_after_failure;
    struct prepared_group *installed;
    int runs;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;

static struct rig {
    struct pool pool;
    struct backend backend, *sim;
    struct scheduler *scheduler;
    struct model *models[MOST_MODELS];
    struct fake_core fakes[BACKEND_MAX_CORES];
    int groups, prepares_to_failure, installs, finished;
    bool installing;
    const char *misuse;
} rig;

#define LOCKED(...)                       \
    do {                                  \
        pthread_mutex_lock(&lock);        \
        __VA_ARGS__;                      \
        pthread_cond_broadcast(&changed); \
        pthread_mutex_unlock(&lock);      \
    } while (0)

static void wait_for_change(void)
{
    struct timespec until = {time(NULL) + WAIT_SECONDS};
    if (pthread_cond_timedwait(&changed, &lock, &until) != 0)
        abort(); /* the scheduler hangs, so there is no tearing it down */
}

static struct prepared_group *prepare(struct backend *backend, const struct group_spec *spec,
                                      struct error *err)
{
    (void)backend;
    if (rig.prepares_to_failure && --rig.prepares_to_failure == 0) {
        error_set(err, ERR_TOO_LARGE, "no room on the fake core");
        return NULL;
    }
    struct prepared_group *group = rig.sim->ops->prepare(rig.sim, spec, err);
    rig.groups += group != NULL;
    return group;
}

static void release(struct backend *backend, struct prepared_group *group)
{
    pthread_mutex_lock(&lock);
    for (int core = 0; core < backend->core_count; core++) {
        if (rig.fakes[core].installed == group)
            rig.fakes[core].installed = NULL;
    }
    pthread_mutex_unlock(&lock);
    rig.groups--;
    rig.sim->ops->release(rig.sim, group);
}

static bool install(struct backend *backend, int core, struct prepared_group *group,
                    struct error *err)
{
    (void)backend, (void)err;
    LOCKED(rig.misuse = rig.installing ? "two cores paused at once" : rig.misuse;
           rig.installing = true);
    clock_sleep_until(clock_ns() + NS_PER_MS);
    LOCKED(rig.installing = false; rig.fakes[core].installed = group; rig.installs++);
    return true;
}

static enum error_code begin_run(int core, const struct prepared_group *group)
{
    struct fake_core *fake = &rig.fakes[core];
    if (rig.backend.capabilities.one_group_per_core && fake->installed != group)
        rig.misuse = "a group ran where it is not installed";
    if (fake->state != CORE_READY || group->spec.kind != rig.backend.core_kinds[core])
        rig.misuse = "a group ran on a core that is down, or of another kind";
    fake->running = true;
    fake->runs++;
    pthread_cond_broadcast(&changed);
    while (fake->held)
        wait_for_change();
    fake->running = false;
    enum error_code failure = fake->next_failure;
    fake->next_failure = ERR_NONE;
    if (failure == ERR_UNAVAILABLE) {
        fake->state = fake->state_after_failure;
        fake->installed = NULL;
    }
    return failure;
}

static bool run(struct backend *backend, int core, struct prepared_group *group,
                struct group_job *job, struct error *err)
{
    (void)backend;
    enum error_code failure;
    LOCKED(failure = begin_run(core, group));
    if (failure)
        error_set(err, failure, "the fake core failed");
    return !failure && rig.sim->ops->run(rig.sim, core, group, job, err);
}

static struct core_status status(struct backend *backend, int core)
{
    (void)backend;
    pthread_mutex_lock(&lock);
    struct core_status now = {rig.fakes[core].state};
    pthread_mutex_unlock(&lock);
    return now;
}

void fake_hold(int core, bool held)
{
    LOCKED(rig.fakes[core].held = held);
}

void fake_await_running(int core)
{
    LOCKED(while (!rig.fakes[core].running) wait_for_change());
}

void fake_fail_next(int core, enum error_code code, enum core_state then)
{
    LOCKED(rig.fakes[core].next_failure = code; rig.fakes[core].state_after_failure = then);
}

void fake_set_state(int core, enum core_state state)
{
    LOCKED(rig.fakes[core].state = state);
}

void fake_fail_prepare(int after)
{
    rig.prepares_to_failure = after + 1;
}

int fake_runs(int core)
{
    int runs;
    LOCKED(runs = rig.fakes[core].runs);
    return runs;
}

int fake_installs(void)
{
    int installs;
    LOCKED(installs = rig.installs);
    return installs;
}

struct scheduler *rig_open(struct rig_options options)
{
    static const struct backend_ops ops = {
        .prepare = prepare, .release = release, .install = install, .run = run, .status = status};
    struct error err;
    struct sim_options sim = {.isa = isa_best()};
    memcpy(sim.cores, options.cores, sizeof sim.cores);
    rig.sim = sim_open(&sim, &err);
    assert_ok(rig.sim, &err);
    rig.backend = *rig.sim;
    rig.backend.name = "fake";
    rig.backend.ops = &ops;
    if (options.like_ti_firmware)
        rig.backend.capabilities = (struct backend_capabilities){.one_group_per_core = true};
    struct scheduler_options how = {{&rig.backend}, options.queue_limit, options.restart_wait_ms};
    rig.scheduler = scheduler_open(&how, &err);
    assert_ok(rig.scheduler, &err);
    return rig.scheduler;
}

int rig_close(void **state)
{
    (void)state;
    if (rig.scheduler) {
        for (int core = 0; core < rig.backend.core_count; core++)
            fake_hold(core, false);
        scheduler_drain(rig.scheduler);
        for (int i = 0; i < MOST_MODELS; i++) {
            if (rig.models[i])
                rig_unload(rig.models[i]);
        }
        scheduler_close(rig.scheduler);
        rig.sim->ops->close(rig.sim);
    }
    pool_free(&rig.pool);
    const char *misuse = rig.groups ? "a group was never released" : rig.misuse;
    rig = (struct rig){0};
    if (misuse)
        fail_test("%s", misuse);
    return 0;
}

struct pool *rig_pool(void)
{
    return &rig.pool;
}

struct net *rig_net(uint64_t seed)
{
    struct error err;
    struct net_builder builder;
    builder_start(&builder, &rig.pool, seed, &err);
    int tensor = build_input(&builder, (struct shape){3, 6, 6}, DTYPE_U8);
    for (int layer = 1; layer <= 4; layer++)
        tensor =
            build_convolution(&builder, tensor, (struct conv_spec){4, 1, builder_window(3, 1, 1)});
    struct net *net = builder_finish(&builder);
    assert_ok(net, &err);
    return net;
}

struct model *rig_try_load(const struct net *net, struct group_request groups,
                           struct pipeline_spec spec, struct error *err)
{
    struct model *model = POOL_NEW(&rig.pool, struct model, 1, err);
    assert_ok(model, err);
    /* The simulator computes any layer correctly, whatever TI's library would do. */
    struct place_options options = {scheduler_target(rig.scheduler), groups, .inspect = true};
    spec.net = model->net = net;
    model->range = spec.range;
    spec.placement = model->placement = placement_create(&rig.pool, net, options, err);
    assert_ok(model->placement, err);
    model->pipeline = pipeline_create(rig.scheduler, &spec, err);
    if (!model->pipeline)
        return NULL;
    int slot = 0;
    while (rig.models[slot])
        slot++;
    LOCKED(rig.installs = 0; for (int i = 0; i < BACKEND_MAX_CORES; i++) rig.fakes[i].runs = 0);
    return rig.models[slot] = model;
}

struct model *rig_load(const struct net *net, const char *groups)
{
    struct error err;
    struct group_request request;
    assert_ok(groups_parse(&rig.pool, groups, NULL, 0, &request, &err), &err);
    struct model *model = rig_try_load(net, request, (struct pipeline_spec){0}, &err);
    assert_ok(model, &err);
    return model;
}

void rig_unload(struct model *model)
{
    for (int i = 0; i < MOST_MODELS; i++)
        rig.models[i] = rig.models[i] == model ? NULL : rig.models[i];
    pipeline_destroy(model->pipeline);
}

static void note_done(struct frame *frame)
{
    struct test_frame *own = CONTAINER_OF(frame, struct test_frame, frame);
    LOCKED(rig.misuse = own->finished ? "a frame was done twice" : rig.misuse;
           own->finished = ++rig.finished);
}

struct test_frame *rig_frame(struct model *model, uint64_t seed)
{
    struct error err;
    struct test_frame *frame = POOL_NEW(&rig.pool, struct test_frame, 1, &err);
    assert_ok(frame, &err);
    frame->frame.input = random_frame(&rig.pool, model->net, seed);
    frame->frame.done = note_done;
    frame->model = model;
    return frame;
}

bool rig_try_send(struct test_frame *frame, struct error *err)
{
    return frame_submit(frame->model->pipeline, &frame->frame, err);
}

struct test_frame *rig_send(struct test_frame *frame)
{
    struct error err;
    assert_ok(rig_try_send(frame, &err), &err);
    return frame;
}

void rig_wait(struct test_frame *frame)
{
    LOCKED(while (!frame->finished) wait_for_change());
}

bool rig_is_finished(const struct test_frame *frame)
{
    bool finished;
    LOCKED(finished = frame->finished);
    return finished;
}

static void compare_with_uncut_run(const struct model *model, const struct frame *frame)
{
    const struct net *net = model->net;
    struct pool pool = {0};
    struct runner_options options = {model->range, .keep_all = true};
    const struct runner *uncut = run_net(&pool, net, options, frame->input);
    for (int tensor = 0; tensor < net->tensor_count; tensor++) {
        bool wanted = layer_set_has(&frame->trace, net->tensors[tensor].producer);
        for (int i = 0; i < net->output_count; i++)
            wanted |= net->outputs[i] == tensor;
        if (wanted && !run_has_tensor(uncut, tensor, frame->tensors[tensor]))
            fail_test("the output of layer %d differs from the uncut run's",
                      net->tensors[tensor].producer);
    }
    pool_free(&pool);
}

void rig_expect(struct test_frame *frame, enum frame_status status)
{
    rig_wait(frame);
    if (frame->frame.status != status)
        fail_test("the frame is %s and not %s: %s", frame_status_name(frame->frame.status),
                  frame_status_name(status), frame->frame.error.message);
    if (status == FRAME_DONE)
        compare_with_uncut_run(frame->model, &frame->frame);
    frame_release(&frame->frame);
}
