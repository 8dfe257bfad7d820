/* The backend and its workers against the mock of TI's runtime. */
#include <glob.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "board/ti_opencl/ti_opencl.h"
#include "engine/sample/sample_nets.h"
#include "tests/support/random_net.h"
#include "tests/support/run_net.h"
#include "tests/support/test.h"
#include "tests/support/ti_models.h"

enum { EVE = 0, DSP = 1 }; /* the cores, unless a test asks for others */

static const int one_of_each[CORE_KIND_COUNT] = {1, 1};

static struct pool pool;
static struct error err;
static struct ti_opencl_options options;
static struct backend *backend;

struct model {
    const struct net *net;
    struct net_files files;
    const uint8_t *frame;
};

static int set_up(void **state)
{
    (void)state;
    static const char *const settings[] = {"TI_MOCK_EVES",    "TI_MOCK_DSPS",   "TI_MOCK_CMEM_MB",
                                           "TI_MOCK_VERSION", "TI_MOCK_FREEZE", "TI_MOCK_NO_CMEM"};
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        unsetenv(settings[i]);
    struct test_path board = test_scratch("board");
    assert_ok(file_remove_tree(board.text, &err) && file_make_folder(board.text, &err), &err);
    setenv("TI_MOCK_DIR", board.text, 1);
    options = (struct ti_opencl_options)TI_OPENCL_DEFAULTS;
    options.root = getenv("TI_MOCK_DIR");
    options.cores = one_of_each;
    options.library = TEST_PROGRAMS "/libti-mock.so";
    options.worker = TEST_PROGRAMS "/ti-mock-worker";
    options.reclaim = TEST_PROGRAMS "/ti-mock-reclaim";
    options.history = "100,100";
    options.timeout_ms = 200000;
    return 0;
}

static void close_backend(void)
{
    if (backend)
        backend->ops->close(backend);
    backend = NULL;
}

/* Whatever a test did, the mock has no complaint and all CMEM is free again. */
static int tear_down(void **state)
{
    (void)state;
    close_backend();
    pool_free(&pool);
    glob_t accounts;
    assert_int_equal(glob(test_scratch("board/cmem-*").text, 0, NULL, &accounts), GLOB_NOMATCH);
    assert_false(file_exists(test_scratch("board/violations").text));
    return 0;
}

static void open_backend(void)
{
    close_backend();
    assert_ok(backend = ti_opencl_open(&options, &err), &err);
}

static struct model model_of(const struct net *net, enum net_layout layout)
{
    assert_ok(net, &err);
    struct model model = {net, .frame = random_frame(&pool, net, 7)};
    assert_ok(net_write(&pool, net, layout, &model.files, &err), &err);
    return model;
}

static struct model sample(enum sample_kind kind, int side)
{
    return model_of(sample_net(&pool, kind, side, 3, &err), NET_LAYOUT_NEW);
}

static struct prepared_group *prepare(const struct model *model, struct layer_set layers, int core)
{
    struct group_spec spec = {model->net, model->files, layers, backend->core_kinds[core]};
    struct prepared_group *group = backend->ops->prepare(backend, &spec, &err);
    assert_ok(group, &err);
    return group;
}

/* With room for what the groups take and give; with no groups, for every tensor. */
static struct tensor_slot *slots_for(const struct model *model, const struct layer_set *groups,
                                     int group_count)
{
    const struct net *net = model->net;
    struct tensor_slot *slots = POOL_NEW(&pool, struct tensor_slot, net->tensor_count, &err);
    for (int tensor = 0; tensor < net->tensor_count; tensor++) {
        bool wanted = group_count == 0;
        for (int i = 0; i < group_count; i++)
            wanted = wanted || layer_set_gives(net, &groups[i], tensor);
        if (wanted)
            slots[tensor].data = pool_alloc(&pool, tensor_bytes(&net->tensors[tensor]), 1, &err);
    }
    runner_bind_frame(net, slots, model->frame);
    return slots;
}

static const struct runner *run_on_engine(const struct model *model)
{
    return run_net(&pool, model->net, (struct runner_options){.keep_all = true}, model->frame);
}

static bool equals_the_engine(const struct model *model, const struct tensor_slot *slots)
{
    const struct runner *runner = run_on_engine(model);
    for (int i = 0; i < model->net->tensor_count; i++)
        if (slots[i].data && !run_has_tensor(runner, i, slots[i]))
            return false;
    return true;
}

static bool try_group(const struct model *model, struct layer_set layers, int core,
                      struct group_job *job)
{
    struct prepared_group *group = prepare(model, layers, core);
    bool ran = backend->ops->install(backend, core, group, &err) &&
               backend->ops->run(backend, core, group, job, &err);
    backend->ops->release(backend, group);
    return ran;
}

static bool try_whole(const struct model *model, int core, bool trace)
{
    struct layer_set all = net_all_layers(model->net);
    struct group_job job = {slots_for(model, &all, trace ? 0 : 1)};
    if (!try_group(model, all, core, &job))
        return false;
    assert_true(equals_the_engine(model, job.tensors));
    return true;
}

static void order_fault(const char *core, const char *fault)
{
    assert_int_equal(symlink(fault, test_scratch("board/fault-%s", core).text), 0);
}

static void wait_for_restart(int core, uint32_t restarts)
{
    wait_until(backend->ops->status(backend, core).state == CORE_READY);
    assert_int_equal(backend->ops->status(backend, core).restarts, restarts);
}

static void every_core_of_the_board_is_found_and_computes(void **state)
{
    (void)state;
    options.cores = NULL;
    open_backend();
    assert_int_equal(backend->classes[CORE_EVE].count, 2);
    assert_int_equal(backend->classes[CORE_DSP].count, 2);
    assert_true(backend->capabilities.one_group_per_core && !backend->capabilities.frame_range &&
                !backend->capabilities.layer_samples);
    for (int core = 0; core < backend->core_count; core++) {
        struct model model = sample(core % SAMPLE_KIND_COUNT, 16);
        assert_ok(try_whole(&model, core, false), &err);
        assert_ok(try_whole(&model, core, true), &err);
    }
}

static void a_board_with_one_dsp_and_no_eve_works(void **state)
{
    (void)state;
    setenv("TI_MOCK_EVES", "0", 1);
    setenv("TI_MOCK_DSPS", "1", 1);
    open_backend();
    assert_int_equal(backend->core_count, 1);
    struct model model =
        model_of(sample_net(&pool, SAMPLE_CLASSIFIER, 16, 1, &err), NET_LAYOUT_OLD);
    assert_ok(try_whole(&model, 0, false), &err);

    struct group_spec spec = {model.net, model.files, net_all_layers(model.net), CORE_EVE};
    assert_fails(backend->ops->prepare(backend, &spec, &err), &err, ERR_UNSUPPORTED, "no eve");
    spec.kind = CORE_DSP;
    spec.range = RANGE_FRAME;
    assert_fails(backend->ops->prepare(backend, &spec, &err), &err, ERR_UNSUPPORTED, "'auto'");
}

static void any_split_gives_the_same_bytes_and_the_cores_own_times(void **state)
{
    (void)state;
    open_backend();
    for (int seed = 1; seed <= 6; seed++) {
        struct random_net_options shape = {.layers = 10, .within_ti_limits = true};
        struct model model = model_of(random_net(&pool, seed, shape), NET_LAYOUT_NEW);
        struct layer_set all = net_all_layers(model.net), groups[3] = {0};
        int sizes[3] = {0}, count = 0;
        FOR_EACH_LAYER (layer, &all) {
            int group = (count >= seed) + (count >= seed + 2);
            layer_set_add(&groups[group], layer);
            sizes[group]++;
            count++;
        }
        struct group_job job = {slots_for(&model, groups, 3)};
        for (int i = 0; i < 3 && sizes[i]; i++) {
            assert_ok(try_group(&model, groups[i], (seed + i) % 2, &job), &err);
            assert_int_equal(job.run_ns, sizes[i] * NS_PER_MS);
        }
        assert_true(equals_the_engine(&model, job.tensors));
    }
}

static void tis_models_run_in_both_layouts(void **state)
{
    (void)state;
    static const char *const names[] = {"j11_cifar", "mnist_lenet", "mnist_old_layout"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct ti_model ti = ti_model_named(&pool, names[i]);
        if (!backend)
            open_backend();
        assert_ok(try_whole(&(struct model){ti.net, ti.files, ti.frame}, EVE, false), &err);
    }
}

static bool second_frame_is_exact(bool range_history)
{
    struct model model = sample(SAMPLE_SEGMENTER, 16), blank = model;
    blank.frame = pool_alloc(&pool, net_frame_bytes(model.net), 1, &err);
    struct prepared_group *group = prepare(&model, net_all_layers(model.net), EVE);
    group->spec.range_history = range_history;
    struct group_job first = {slots_for(&blank, NULL, 0)}, second = {slots_for(&model, NULL, 0)};
    assert_ok(backend->ops->install(backend, EVE, group, &err) &&
                  backend->ops->run(backend, EVE, group, &first, &err) &&
                  backend->ops->run(backend, EVE, group, &second, &err),
              &err);
    backend->ops->release(backend, group);
    return equals_the_engine(&model, second.tensors);
}

static void the_history_that_freezes_ranges_is_found(void **state)
{
    (void)state;
    static const struct {
        const char *freezing, *history, *note;
        bool independent;
    } cases[] = {
        {"100", "auto", "history 100,100 (found", true},
        {"0", "Auto", "history 0,0 (found", true},
        {"-1", "auto", "history fresh", true},
        {"-1", "fresh", "history fresh", true},
        {"100", "30, 7", "history 30,7 (as given)", false},
    };
    options.cores = (const int[CORE_KIND_COUNT]){[CORE_EVE] = 1};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        setenv("TI_MOCK_FREEZE", cases[i].freezing, 1);
        options.history = cases[i].history;
        open_backend();
        assert_non_null(strstr(backend->note, cases[i].note));
        assert_int_equal(backend->capabilities.independent_frames, cases[i].independent);
        assert_int_equal(second_frame_is_exact(false), cases[i].independent);
    }
}

static void ranges_follow_the_frames_only_in_groups_that_ask_for_it(void **state)
{
    (void)state;
    static const char *const histories[] = {"auto", "fresh"};
    for (size_t i = 0; i < COUNT_OF(histories); i++) {
        options.history = histories[i];
        open_backend();
        assert_true(backend->capabilities.range_history);
        assert_true(second_frame_is_exact(false));
        assert_false(second_frame_is_exact(true));
    }
}

/* The tensors of the other layers come from the engine, as they would from a cpu core. */
static void groups_run_between_layers_that_ti_does_not_know(void **state)
{
    (void)state;
    open_backend();
    int extended = 0;
    for (int seed = 1; seed <= 12; seed++) {
        struct random_net_options shape = {.layers = 10, .extended = true};
        struct model model = model_of(random_net(&pool, seed, shape), NET_LAYOUT_NEW);
        const struct net *net = model.net;
        const struct runner *runner = run_on_engine(&model);
        struct layer_set all = net_all_layers(net), known = {0};
        FOR_EACH_LAYER (layer, &all)
            if (!layer_is_extended(&net->layers[layer]))
                layer_set_add(&known, layer);
        struct group_job job = {slots_for(&model, &known, seed % 2)};
        for (int tensor = 0; tensor < net->tensor_count; tensor++)
            if (!layer_set_has(&known, net->tensors[tensor].producer))
                job.tensors[tensor] = runner->run.tensors[tensor];
        assert_ok(try_group(&model, known, seed % 3 ? EVE : DSP, &job), &err);
        assert_true(equals_the_engine(&model, job.tensors));
        if (net_is_extended(net)) {
            struct group_spec spec = {net, model.files, all, CORE_EVE};
            assert_fails(backend->ops->prepare(backend, &spec, &err), &err, ERR_UNSUPPORTED,
                         "place it on the cpu");
            extended++;
        }
    }
    assert_true(extended > 6);
}

/* CMEM has no room for a third core, so a restart also shows that a dead worker's is reclaimed. */
static void only_a_core_that_gives_no_reply_takes_the_others_down(void **state)
{
    (void)state;
    static const char *const faults[] = {"process:error", "initialize:outside", "initialize:shape",
                                         "process:crash", "process:exit",       "setup:crash",
                                         "cleanup:exit"};
    enum { WITH_A_REPLY = 3 };
    setenv("TI_MOCK_CMEM_MB", "150", 1);
    open_backend();
    struct model model = sample(SAMPLE_CLASSIFIER, 16);
    for (int i = 0; i < (int)COUNT_OF(faults); i++) {
        order_fault("eve1", faults[i]);
        assert_fails(try_whole(&model, EVE, false), &err, ERR_UNAVAILABLE, "eve0");
        wait_for_restart(EVE, i + 1);
        wait_for_restart(DSP, MAX(i + 1 - WITH_A_REPLY, 0));
        assert_ok(try_whole(&model, EVE, false) && try_whole(&model, DSP, false), &err);
    }
}

static void a_refused_load_names_the_way_out_and_costs_no_restart(void **state)
{
    (void)state;
    options.network_heap = 256 << 10;
    open_backend();
    struct model small = sample(SAMPLE_CLASSIFIER, 16), middling = sample(SAMPLE_CLASSIFIER, 96);
    struct model large = sample(SAMPLE_CLASSIFIER, 208);
    assert_fails(try_whole(&large, EVE, false), &err, ERR_TOO_LARGE, "raise --ti-network-heap");
    assert_ok(try_whole(&middling, EVE, false), &err);
    assert_fails(try_whole(&middling, EVE, true), &err, ERR_TOO_LARGE, "of a trace");
    order_fault("eve1", "setup:error");
    assert_fails(try_whole(&small, EVE, false), &err, ERR_UNSUPPORTED, "another layout");
    order_fault("eve1", "initialize:error");
    assert_fails(try_whole(&small, EVE, false), &err, ERR_UNSUPPORTED, "tidlctl check");
    assert_ok(try_whole(&small, EVE, false), &err);
    wait_for_restart(EVE, 0);

    options.param_heap = small.files.param.size;
    open_backend();
    assert_fails(try_whole(&small, EVE, false), &err, ERR_TOO_LARGE, "raise --ti-param-heap");
}

static void heaps_shrink_to_fit_cmem_unless_they_were_given(void **state)
{
    (void)state;
    setenv("TI_MOCK_CMEM_MB", "140", 1);
    open_backend();
    assert_non_null(strstr(backend->note, "network heap 56"));
    close_backend();
    options.network_heap = 64 << 20;
    assert_fails(ti_opencl_open(&options, &err), &err, ERR_TOO_LARGE, "room for 1 of 2 cores");
}

static void a_board_that_cannot_work_says_why(void **state)
{
    (void)state;
    setenv("TI_MOCK_EVES", "0", 1);
    setenv("TI_MOCK_DSPS", "0", 1);
    assert_fails(ti_opencl_open(&options, &err), &err, ERR_UNAVAILABLE, "eve=0,dsp=0");
    setenv("TI_MOCK_VERSION", "01.01.18.02", 1);
    assert_fails(ti_opencl_open(&options, &err), &err, ERR_UNSUPPORTED, "Processor SDK 6.1");
    setenv("TI_MOCK_NO_CMEM", "1", 1);
    assert_fails(ti_opencl_open(&options, &err), &err, ERR_UNAVAILABLE, "cmemk");
    options.library = "libm.so.6";
    assert_fails(ti_opencl_open(&options, &err), &err, ERR_UNSUPPORTED, "is not TI's");
    options.library = "libabsent.so";
    assert_fails(ti_opencl_open(&options, &err), &err, ERR_NOT_FOUND, "--ti-library");
    options.worker = TEST_PROGRAMS "/absent";
    assert_fails(ti_opencl_open(&options, &err), &err, ERR_UNAVAILABLE, "--ti-worker");
    options.history = "101,5";
    assert_fails(ti_opencl_open(&options, &err), &err, ERR_INVALID_ARGUMENT, "such as 20,5");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    log_open("test", LOG_LEVEL_ERROR, false);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    const struct CMUnitTest tests[] = {
        TEST(every_core_of_the_board_is_found_and_computes),
        TEST(a_board_with_one_dsp_and_no_eve_works),
        TEST(any_split_gives_the_same_bytes_and_the_cores_own_times),
        TEST(tis_models_run_in_both_layouts),
        TEST(the_history_that_freezes_ranges_is_found),
        TEST(only_a_core_that_gives_no_reply_takes_the_others_down),
        TEST(ranges_follow_the_frames_only_in_groups_that_ask_for_it),
        TEST(groups_run_between_layers_that_ti_does_not_know),
        TEST(a_refused_load_names_the_way_out_and_costs_no_restart),
        TEST(heaps_shrink_to_fit_cmem_unless_they_were_given),
        TEST(a_board_that_cannot_work_says_why),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
