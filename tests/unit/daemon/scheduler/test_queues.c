/* Who runs where and when, and what becomes of frames that do not. */
#include <string.h>

#include "base/clock.h"
#include "tests/unit/daemon/scheduler/rig/rig.h"

static struct error err;

static struct test_frame *send(struct model *model)
{
    static uint64_t seed;
    return rig_send(rig_frame(model, ++seed));
}

/* A frame that keeps the core until fake_hold lets it go. */
static struct test_frame *occupy(struct model *model, int core)
{
    fake_hold(core, true);
    struct test_frame *frame = send(model);
    fake_await_running(core);
    return frame;
}

static struct test_frame *send_live(struct model *model, uint64_t key)
{
    struct test_frame *frame = rig_frame(model, key);
    frame->frame.live_key = key;
    return rig_send(frame);
}

static void frames_pipeline_and_spread_over_every_core(void **state)
{
    (void)state;
    struct scheduler *scheduler = rig_open((struct rig_options){{2, 2}});
    struct model *model = rig_load(rig_net(1), "1-2:eve,3-4:dsp");
    struct test_frame *frames[4];
    fake_hold(2, true);
    fake_hold(3, true);
    for (int i = 0; i < 4; i++) {
        if (i == 2) {
            fake_await_running(2);
            fake_await_running(3);
            fake_hold(0, true);
            fake_hold(1, true);
        }
        frames[i] = send(model);
    }
    for (int core = 0; core < 4; core++) {
        fake_await_running(core);
        assert_true(scheduler_core_report(scheduler, core).running);
    }
    assert_true(scheduler_stalled_ns(scheduler) > 0);
    for (int core = 0; core < 4; core++)
        fake_hold(core, false);
    for (int i = 0; i < 4; i++)
        rig_expect(frames[i], FRAME_DONE);
    assert_int_equal(scheduler_stalled_ns(scheduler), 0);
}

static void a_model_returns_to_the_core_that_it_warmed(void **state)
{
    (void)state;
    rig_open((struct rig_options){{3}});
    struct model *models[] = {rig_load(rig_net(1), "file"), rig_load(rig_net(2), "file")};
    for (int i = 0; i < 10; i++) {
        struct test_frame *frame = send(models[i % 2]);
        rig_wait(frame);
        assert_int_equal(frame->frame.groups[0].core, i % 2);
        rig_expect(frame, FRAME_DONE);
    }
}

static void a_full_queue_refuses_at_once_and_only_its_own_model(void **state)
{
    (void)state;
    rig_open((struct rig_options){{1}, .queue_limit = 2});
    struct model *flooded = rig_load(rig_net(1), "file"), *other = rig_load(rig_net(2), "file");
    struct test_frame *running = occupy(flooded, 0);
    struct test_frame *frames[] = {running, send(flooded), send(flooded), send(other)};
    struct test_frame *extra = rig_frame(flooded, 1);
    assert_fails(rig_try_send(extra, &err), &err, ERR_BUSY, "limit of 2 frames");
    fake_hold(0, false);
    for (size_t i = 0; i < COUNT_OF(frames); i++)
        rig_expect(frames[i], FRAME_DONE);
    assert_false(rig_is_finished(extra));
    rig_expect(rig_send(extra), FRAME_DONE);
}

static void a_slow_later_group_holds_back_new_frames(void **state)
{
    (void)state;
    struct scheduler *scheduler = rig_open((struct rig_options){{1, 1}});
    struct model *model = rig_load(rig_net(1), "1-2:eve,3-4:dsp");
    struct test_frame *frames[20] = {occupy(model, 1)};
    for (int i = 1; i < 20; i++)
        frames[i] = send(model);
    wait_until(fake_runs(0) >= 3 && !scheduler_core_report(scheduler, 0).running);
    assert_int_equal(fake_runs(0), 3);
    fake_hold(1, false);
    for (int i = 0; i < 20; i++) {
        rig_expect(frames[i], FRAME_DONE);
        assert_int_equal(frames[i]->finished, i + 1);
    }
}

static void a_flood_from_one_model_does_not_delay_another(void **state)
{
    (void)state;
    rig_open((struct rig_options){{1}});
    uint64_t start = clock_ns();
    struct model *quiet = rig_load(rig_net(1), "file"), *flooded = rig_load(rig_net(2), "file");
    uint64_t loading = clock_ns() - start;
    struct test_frame *flood[20] = {occupy(flooded, 0)};
    for (int i = 1; i < 20; i++)
        flood[i] = send(flooded);
    struct test_frame *late = send(quiet);
    clock_sleep_until(clock_ns() + loading); /* so that it has had more time than `quiet` */
    fake_hold(0, false);
    rig_expect(late, FRAME_DONE);
    assert_int_equal(late->finished, 2);
    for (int i = 0; i < 20; i++)
        rig_expect(flood[i], FRAME_DONE);
}

static void a_late_frame_is_dropped_while_the_core_is_still_busy(void **state)
{
    (void)state;
    rig_open((struct rig_options){{1}});
    struct model *model = rig_load(rig_net(1), "file");
    struct test_frame *running = occupy(model, 0), *in_time = rig_frame(model, 1);
    in_time->frame.deadline_ns = UINT64_MAX - 1;
    rig_send(in_time);
    struct test_frame *late = rig_frame(model, 2);
    late->frame.deadline_ns = clock_ns();
    assert_fails(rig_try_send(late, &err), &err, ERR_DEADLINE_EXCEEDED, "deadline_ms");
    do
        late->frame.deadline_ns = clock_ns() + 10 * NS_PER_MS;
    while (!rig_try_send(late, &err));
    rig_expect(late, FRAME_EXPIRED);
    assert_int_equal(late->frame.error.code, ERR_DEADLINE_EXCEEDED);
    fake_hold(0, false);
    rig_expect(running, FRAME_DONE);
    rig_expect(in_time, FRAME_DONE);
    assert_int_equal(fake_runs(0), 2);
}

static void only_a_cameras_newest_frame_waits_and_it_keeps_the_place(void **state)
{
    (void)state;
    rig_open((struct rig_options){{1}, .queue_limit = 2});
    struct model *model = rig_load(rig_net(1), "file");
    fake_hold(0, true);
    struct test_frame *running = send_live(model, 7), *old = send_live(model, 7);
    struct test_frame *other_camera = send_live(model, 8), *new = send_live(model, 7);
    rig_expect(old, FRAME_REPLACED);
    assert_int_equal(old->frame.error.code, ERR_BUSY);
    fake_hold(0, false);
    rig_expect(running, FRAME_DONE);
    rig_expect(new, FRAME_DONE);
    rig_expect(other_camera, FRAME_DONE);
    assert_true(new->finished < other_camera->finished);
}

static struct test_frame *send_from(struct model *model, uint64_t source, int priority)
{
    struct test_frame *frame = rig_frame(model, source);
    frame->frame.source = source;
    frame->frame.priority = priority;
    return rig_send(frame);
}

static void a_source_that_has_had_less_goes_first_though_it_comes_later(void **state)
{
    (void)state;
    rig_open((struct rig_options){{1}});
    struct model *model = rig_load(rig_net(1), "file");
    static const uint64_t sources[] = {2, 1, 1, 1};
    for (size_t i = 0; i < COUNT_OF(sources); i++)
        rig_expect(send_from(model, sources[i], 0), FRAME_DONE);
    for (int i = 0; i < 10; i++)
        rig_expect(send_from(model, 3, 1), FRAME_DONE);
    struct test_frame *running = occupy(model, 0), *ahead = send_from(model, 1, 0);
    struct test_frame *behind = send_from(model, 2, 0), *urgent = send_from(model, 3, 1);
    fake_hold(0, false);
    struct test_frame *order[] = {running, urgent, behind, ahead};
    for (int i = 0; i < 4; i++) {
        rig_expect(order[i], FRAME_DONE);
        assert_int_equal(order[i]->finished, running->finished + i);
    }
}

static void a_cameras_frame_is_replaced_across_a_swap(void **state)
{
    (void)state;
    rig_open((struct rig_options){{1}});
    struct model *before = rig_load(rig_net(1), "file"), *after = rig_load(rig_net(2), "file");
    struct test_frame *running = occupy(before, 0), *old = send_live(before, 7);
    struct test_frame *new = send_live(after, 7);
    rig_expect(old, FRAME_REPLACED);
    fake_hold(0, false);
    rig_expect(running, FRAME_DONE);
    rig_expect(new, FRAME_DONE);
}

static void a_cancelled_frame_starts_no_further_group(void **state)
{
    (void)state;
    rig_open((struct rig_options){{1, 1}});
    struct model *model = rig_load(rig_net(1), "1-2:eve,3-4:dsp");
    struct test_frame *running = occupy(model, 0), *waiting = send(model);
    frame_cancel(&waiting->frame);
    assert_true(rig_is_finished(waiting));
    frame_cancel(&waiting->frame);
    frame_cancel(&running->frame);
    assert_false(rig_is_finished(running));
    fake_hold(0, false);
    rig_expect(running, FRAME_CANCELLED);
    rig_expect(waiting, FRAME_CANCELLED);
    assert_int_equal(fake_runs(0) + fake_runs(1), 1);
}

static void draining_answers_what_was_accepted_and_takes_no_more(void **state)
{
    (void)state;
    struct scheduler *scheduler = rig_open((struct rig_options){{1, 1}});
    struct model *model = rig_load(rig_net(1), "1-2:eve,3-4:dsp");
    struct test_frame *frames[30];
    for (int i = 0; i < 30; i++)
        frames[i] = send(model);
    scheduler_drain(scheduler);
    for (int i = 0; i < 30; i++) {
        assert_true(rig_is_finished(frames[i]));
        rig_expect(frames[i], FRAME_DONE);
    }
    assert_fails(rig_try_send(rig_frame(model, 1), &err), &err, ERR_UNAVAILABLE, "stopping");
}

static void a_frame_from_a_failed_core_is_tried_once_elsewhere(void **state)
{
    (void)state;
    struct scheduler *scheduler = rig_open((struct rig_options){{2}});
    struct model *model = rig_load(rig_net(1), "file");
    fake_fail_next(0, ERR_UNAVAILABLE, CORE_READY);
    rig_expect(send(model), FRAME_DONE);
    assert_true(fake_runs(0) == 1 && fake_runs(1) == 1);
    assert_int_equal(scheduler_core_report(scheduler, 0).failures, 1);

    fake_fail_next(0, ERR_UNAVAILABLE, CORE_READY);
    fake_fail_next(1, ERR_UNAVAILABLE, CORE_READY);
    struct test_frame *fatal = send(model);
    rig_expect(fatal, FRAME_FAILED);
    assert_non_null(strstr(fatal->frame.error.message, "group 1 on core 0 (eve): the fake"));
    rig_expect(send(model), FRAME_DONE);
}

static void other_failures_are_not_tried_again(void **state)
{
    (void)state;
    rig_open((struct rig_options){{2}});
    struct model *model = rig_load(rig_net(1), "file");
    fake_fail_next(0, ERR_TOO_LARGE, CORE_READY);
    rig_expect(send(model), FRAME_FAILED);
    assert_int_equal(fake_runs(1), 0);
}

static void frames_wait_for_a_core_that_restarts(void **state)
{
    (void)state;
    struct scheduler *scheduler = rig_open((struct rig_options){{1}, .restart_wait_ms = 600000});
    struct model *model = rig_load(rig_net(1), "file");
    fake_fail_next(0, ERR_UNAVAILABLE, CORE_RESTARTING);
    struct test_frame *first = send(model), *second = send(model);
    wait_until(scheduler_core_report(scheduler, 0).waiting >= 2);
    fake_set_state(0, CORE_READY);
    rig_expect(first, FRAME_DONE);
    rig_expect(second, FRAME_DONE);
    assert_int_equal(first->finished, 1);
}

static void frames_do_not_wait_for_ever(void **state)
{
    (void)state;
    rig_open((struct rig_options){{1, 1}, .restart_wait_ms = 20});
    struct model *model = rig_load(rig_net(1), "1-2:eve,3-4:dsp");
    fake_set_state(1, CORE_OFFLINE);
    struct test_frame *frames[8];
    for (int i = 0; i < 8; i++)
        frames[i] = send(model);
    for (int i = 0; i < 8; i++) {
        rig_expect(frames[i], FRAME_FAILED);
        assert_non_null(strstr(frames[i]->frame.error.message, "no dsp core has been ready"));
    }
}

static struct test_frame *pinned_to(struct model *model, int core)
{
    struct test_frame *frame = rig_frame(model, 1);
    frame->frame.pinned = true;
    frame->frame.core = core;
    return frame;
}

static void a_pinned_frame_runs_on_its_core_or_not_at_all(void **state)
{
    (void)state;
    rig_open((struct rig_options){{2, 1, 1}, .like_ti_firmware = true});
    struct model *model = rig_load(rig_net(1), "1-2:eve,3-4:dsp");
    rig_expect(rig_send(pinned_to(model, 1)), FRAME_DONE);
    fake_fail_next(1, ERR_UNAVAILABLE, CORE_RESTARTING);
    rig_expect(rig_send(pinned_to(model, 1)), FRAME_FAILED);
    rig_expect(rig_send(pinned_to(model, 1)), FRAME_FAILED);
    assert_true(fake_runs(0) == 0 && fake_runs(1) == 2);
    assert_fails(rig_try_send(pinned_to(model, 3), &err), &err, ERR_INVALID_ARGUMENT, "no group");
    assert_fails(rig_try_send(pinned_to(model, 4), &err), &err, ERR_INVALID_ARGUMENT, "0 to 3");
}

int main(void)
{
#define TEST(name) cmocka_unit_test_teardown(name, rig_close)
    const struct CMUnitTest tests[] = {
        TEST(frames_pipeline_and_spread_over_every_core),
        TEST(a_model_returns_to_the_core_that_it_warmed),
        TEST(a_full_queue_refuses_at_once_and_only_its_own_model),
        TEST(a_slow_later_group_holds_back_new_frames),
        TEST(a_flood_from_one_model_does_not_delay_another),
        TEST(a_late_frame_is_dropped_while_the_core_is_still_busy),
        TEST(only_a_cameras_newest_frame_waits_and_it_keeps_the_place),
        TEST(a_source_that_has_had_less_goes_first_though_it_comes_later),
        TEST(a_cameras_frame_is_replaced_across_a_swap),
        TEST(a_cancelled_frame_starts_no_further_group),
        TEST(draining_answers_what_was_accepted_and_takes_no_more),
        TEST(a_frame_from_a_failed_core_is_tried_once_elsewhere),
        TEST(other_failures_are_not_tried_again),
        TEST(frames_wait_for_a_core_that_restarts),
        TEST(frames_do_not_wait_for_ever),
        TEST(a_pinned_frame_runs_on_its_core_or_not_at_all),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
