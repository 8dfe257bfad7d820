/* The backend on the emulator, at moments that a client of the daemon cannot arrange. */
#include "tests/support/test.h"

#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "board/emu/faults.h"
#include "board/emu/kernel.h"
#include "board/remoteproc/remoteproc.h"
#include "tests/support/random_net.h"
#include "tests/support/run_net.h"

enum { EVE = 0, DSP = 1 };

static struct test_path root;
static pid_t emulator;
static struct backend *backend;
static struct pool pool;
static struct error err;

struct model {
    struct prepared_group *group;
    const struct net *net;
    const uint8_t *frame;
    struct runner *reference;
};

static int start(void **state)
{
    (void)state;
    root = test_scratch("board");
    emulator = fork();
    if (emulator == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        struct machine machine = {
            root.text,
            {1, 1},
            {{CORE_EVE, ALL_LAYER_TYPES, 650000, 1000}, {CORE_DSP, ALL_LAYER_TYPES, 750000, 1000}},
            &isa_reference,
            {EMU_REGION_ADDRESS, 8 << 20}};
        _exit(!emu_kernel_run(&machine, &err));
    }
    struct test_path class = test_scratch("board/sys/class/remoteproc");
    wait_until(file_exists(class.text));
    struct remoteproc_options options = REMOTEPROC_DEFAULTS;
    options.root = root.text;
    options.boot_timeout_ms = WAIT_SECONDS * 1000;
    options.core_timeout_ms = *state ? *(int *)*state : WAIT_SECONDS * 1000;
    assert_ok(backend = remoteproc_open(&options, &err), &err);
    return 0;
}

static uint64_t used(void)
{
    return backend->ops->shared_memory(backend).used;
}

static int stop(void **state)
{
    (void)state;
    kill(emulator, SIGCONT);
    wait_until(used() == 0);
    backend->ops->close(backend);
    kill(emulator, SIGTERM);
    int status;
    waitpid(emulator, &status, 0);
    pool_free(&pool);
    return status;
}

static struct model load(uint64_t seed, int core, enum range_mode range)
{
    struct model model = {.net =
                              random_net(&pool, seed, (struct random_net_options){12, seed % 2})};
    struct group_spec spec = {model.net, .layers = net_all_layers(model.net),
                              backend->core_kinds[core], range};
    assert_ok(net_write(&pool, model.net, NET_LAYOUT_NEW, &spec.files, &err), &err);
    assert_ok(model.group = backend->ops->prepare(backend, &spec, &err), &err);
    model.frame = random_frame(&pool, model.net, seed);
    model.reference = run_net(&pool, model.net,
                              (struct runner_options){range, &isa_reference, true}, model.frame);
    return model;
}

/* Asks for every tensor, as a trace does. A frame that runs at all must be right. */
static bool run(const struct model *model, int core)
{
    const struct net *net = model->net;
    struct group_job job = {POOL_NEW(&pool, struct tensor_slot, net->tensor_count, &err)};
    for (int t = 0; t < net->tensor_count; t++)
        job.tensors[t].data = pool_alloc(&pool, tensor_bytes(&net->tensors[t]), 1, &err);
    runner_bind_frame(net, job.tensors, model->frame);
    if (!backend->ops->run(backend, core, model->group, &job, &err))
        return false;
    for (int t = 0; t < net->tensor_count; t++)
        assert_true(run_has_tensor(model->reference, t, job.tensors[t]));
    return true;
}

static bool is_ready(int core)
{
    return backend->ops->status(backend, core).state == CORE_READY;
}

/* Each model takes the place of the last, so a core that missed an invalidation would show it. */
static void random_networks_give_the_reference_bytes(void **state)
{
    (void)state;
    for (int seed = 1; seed <= 16; seed++) {
        int core = seed / 2 % 2;
        struct model model = load((uint64_t)seed, core, seed % 3 ? RANGE_STORED : RANGE_FRAME);
        assert_ok(run(&model, core), &err);
        backend->ops->release(backend, model.group);
        assert_int_equal(used(), 0);
    }
}

static void a_damaged_model_is_written_again(void **state)
{
    (void)state;
    struct model model = load(1, DSP, RANGE_STORED);
    assert_ok(faults_order(root.text, "dsp0=scribble", &err), &err);
    assert_fails(run(&model, DSP), &err, ERR_UNAVAILABLE, "dsp0 (40800000.dsp) failed: it crashed");
    wait_until(is_ready(DSP));
    assert_ok(run(&model, DSP), &err);
    assert_int_equal(backend->ops->status(backend, DSP).restarts, 1);
    assert_int_equal(backend->ops->status(backend, EVE).restarts, 0);
    backend->ops->release(backend, model.group);
}

/*
 * With the emulated kernel frozen, a core neither answers nor can be stopped. False if a ping found
 * that out before the frame did, so that nothing was pinned.
 */
static bool pin_on_frozen(int core)
{
    struct model model = load(1, core, RANGE_STORED);
    uint64_t loaded = used();
    kill(emulator, SIGSTOP);
    waitpid(emulator, NULL, WUNTRACED);
    assert_false(run(&model, core));
    assert_int_equal(err.code, ERR_UNAVAILABLE);
    bool pinned = strstr(err.message, "no reply within");
    backend->ops->release(backend, model.group);
    if (pinned)
        assert_true(used() > loaded); /* by the block for the trace */
    kill(emulator, SIGCONT);
    wait_until(is_ready(EVE) && is_ready(DSP) && used() == 0);
    return pinned;
}

static void a_late_core_keeps_its_memory_until_it_is_stopped(void **state)
{
    (void)state;
    wait_until(pin_on_frozen(EVE));
    wait_until(pin_on_frozen(DSP));
}

int main(void)
{
    log_open("test", LOG_LEVEL_ERROR, false);
    static int short_timeout_ms = 400;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(random_networks_give_the_reference_bytes, start, stop),
        cmocka_unit_test_setup_teardown(a_damaged_model_is_written_again, start, stop),
        cmocka_unit_test_prestate_setup_teardown(a_late_core_keeps_its_memory_until_it_is_stopped,
                                                 start, stop, &short_timeout_ms),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
