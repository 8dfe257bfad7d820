/* Loading and swapping, cuts, and backends with fewer capabilities. */
#include "engine/sample/sample_nets.h"
#include "tests/support/random_net.h"
#include "tests/unit/daemon/scheduler/rig/rig.h"

static struct error err;

/* Deals the layers out at random, so that groups interleave and wait for each other. */
static struct group_request random_groups(const struct net *net, struct rng *rng)
{
    struct layer_range *ranges = POOL_NEW(rig_pool(), struct layer_range, net->layer_count, &err);
    assert_ok(ranges, &err);
    int groups = rng_between(rng, 2, 6), change_percent = rng_between(rng, 10, 100), group = 0;
    for (int layer = 0; layer < net->layer_count; layer++) {
        group = rng_chance(rng, change_percent) ? rng_between(rng, 0, groups - 1) : group;
        ranges[layer] = (struct layer_range){layer, layer, group % CORE_KIND_COUNT, group};
    }
    return (struct group_request){GROUPS_RANGES, ranges, net->layer_count};
}

static void run_randomly_cut(const struct net *net, uint64_t seed)
{
    struct rng rng = {seed};
    struct pipeline_spec spec = {.range = seed % 2 ? RANGE_FRAME : RANGE_STORED};
    struct model *model = rig_try_load(net, random_groups(net, &rng), spec, &err);
    assert_ok(model, &err);
    struct test_frame *frames[3];
    for (int i = 0; i < 3; i++) {
        frames[i] = rig_frame(model, rng_next(&rng));
        for (int layer = 0; i == 1 && layer < net->layer_count; layer += rng_between(&rng, 1, 3))
            layer_set_add(&frames[i]->frame.trace, layer);
        rig_send(frames[i]);
    }
    for (int i = 0; i < 3; i++)
        rig_expect(frames[i], FRAME_DONE);
    rig_expect(rig_send(rig_frame(model, 0)), FRAME_DONE); /* in memory that was used before */
    rig_unload(model);
}

static void random_cuts_give_the_bytes_of_the_uncut_run(void **state)
{
    for (uint64_t seed = 0; seed < 40; seed++) {
        rig_open((struct rig_options){{2, 2, 1}});
        struct random_net_options options = {.layers = 16, .extreme = seed % 3 == 0};
        struct net *net = seed < 2 * SAMPLE_KIND_COUNT
                              ? sample_net(rig_pool(), (enum sample_kind)(seed / 2), 16, seed, &err)
                              : random_net(rig_pool(), seed, options);
        assert_ok(net, &err);
        run_randomly_cut(net, seed);
        rig_close(state);
    }
}

static void a_failed_load_leaves_the_running_model_alone(void **state)
{
    (void)state;
    rig_open((struct rig_options){{1, 1}});
    struct model *running = rig_load(rig_net(1), "file");
    struct net *net = rig_net(2);
    net->layers[4].group = FILE_GROUP_DSP;
    struct group_request file = {GROUPS_FILE};
    fake_fail_prepare(1);
    assert_fails(rig_try_load(net, file, (struct pipeline_spec){0}, &err), &err, ERR_TOO_LARGE,
                 "group 2 (dsp): no room");
    fake_fail_next(1, ERR_INTERNAL, CORE_READY);
    assert_fails(rig_try_load(net, file, (struct pipeline_spec){0}, &err), &err, ERR_INTERNAL,
                 "trial run");
    assert_fails(rig_try_load(net, file, (struct pipeline_spec){.memory_limit = 4096}, &err), &err,
                 ERR_TOO_LARGE, "is allowed");
    rig_expect(rig_send(rig_frame(running, 1)), FRAME_DONE);
}

static void what_a_backend_cannot_do_is_refused(void **state)
{
    (void)state;
    rig_open((struct rig_options){{1, 1}, .like_ti_firmware = true});
    struct net *net = rig_net(1);
    assert_fails(rig_try_load(net, (struct group_request){GROUPS_FILE},
                              (struct pipeline_spec){.range = RANGE_FRAME}, &err),
                 &err, ERR_UNSUPPORTED, "no range mode 'frame'");
    struct test_frame *frame = rig_frame(rig_load(net, "1-2:eve,3-4:dsp"), 1);
    layer_set_add(&frame->frame.trace, 3);
    assert_fails(rig_try_send(frame, &err), &err, ERR_UNSUPPORTED, "layer 3");
    frame->frame.trace = (struct layer_set){0};
    layer_set_add(&frame->frame.trace, 2);
    rig_expect(rig_send(frame), FRAME_DONE);
}

static void the_trial_frame_leaves_no_history_and_a_group_then_stays_installed(void **state)
{
    (void)state;
    rig_open((struct rig_options){{1}, .like_ti_firmware = true});
    struct model *model = rig_load(rig_net(1), "file");
    for (uint64_t i = 0; i < 5; i++) {
        rig_expect(rig_send(rig_frame(model, i)), FRAME_DONE);
        assert_int_equal(fake_installs(), 1);
    }
}

static void send_burst(struct model *const *models, int model_count)
{
    struct test_frame *frames[24];
    for (int i = 0; i < 24; i++)
        frames[i] = rig_send(rig_frame(models[i % model_count], (uint64_t)i));
    for (int i = 0; i < 24; i++)
        rig_expect(frames[i], FRAME_DONE);
}

/* The rig fails a test in which two cores pause at once, or one runs what it does not hold. */
static void a_swap_takes_over_the_cores_one_at_a_time(void **state)
{
    (void)state;
    rig_open((struct rig_options){{4}, .like_ti_firmware = true});
    struct model *model = rig_load(rig_net(0), "file");
    for (uint64_t swap = 1; swap <= 5; swap++) {
        struct test_frame *in_flight = rig_send(rig_frame(model, swap));
        struct model *next = rig_load(rig_net(swap), "file");
        rig_expect(in_flight, FRAME_DONE);
        rig_unload(model);
        model = next;
        send_burst(&model, 1);
        assert_true(fake_installs() <= 4 + 1);
    }
    struct test_frame *frames[4];
    for (int core = 0; core < 4; core++) {
        fake_hold(core, true);
        frames[core] = rig_frame(model, 1);
    }
    for (int core = 0; core < 4; core++)
        rig_send(frames[core]);
    for (int core = 0; core < 4; core++)
        fake_await_running(core);
    for (int core = 0; core < 4; core++)
        fake_hold(core, false);
    for (int core = 0; core < 4; core++)
        rig_expect(frames[core], FRAME_DONE);
}

static void more_groups_than_cores_take_turns(void **state)
{
    (void)state;
    rig_open((struct rig_options){{1}, .like_ti_firmware = true});
    struct model *models[] = {rig_load(rig_net(1), "1-2:eve,3-4:eve"),
                              rig_load(rig_net(2), "file")};
    send_burst(models, 2);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_teardown(name, rig_close)
    const struct CMUnitTest tests[] = {
        TEST(random_cuts_give_the_bytes_of_the_uncut_run),
        TEST(a_failed_load_leaves_the_running_model_alone),
        TEST(what_a_backend_cannot_do_is_refused),
        TEST(the_trial_frame_leaves_no_history_and_a_group_then_stays_installed),
        TEST(a_swap_takes_over_the_cores_one_at_a_time),
        TEST(more_groups_than_cores_take_turns),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
