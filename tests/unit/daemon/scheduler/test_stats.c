#include <math.h>
#include <string.h>

#include "base/rng.h"
#include "tests/unit/daemon/scheduler/rig/rig.h"

static struct error err;

static int by_size(const void *a, const void *b)
{
    uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;
    return (left > right) - (left < right);
}

static void percentiles_are_within_a_sixteenth(void **state)
{
    (void)state;
    struct rng rng = {1};
    for (int trial = 0; trial < 200; trial++) {
        struct histogram histogram = {0};
        uint64_t times[500];
        int count = rng_between(&rng, 1, COUNT_OF(times));
        double least = rng_between(&rng, 8, 30), spread = 6 * rng_unit(&rng);
        for (int i = 0; i < count; i++) {
            times[i] = (uint64_t)exp2(least + spread * rng_unit(&rng));
            histogram_add(&histogram, times[i]);
        }
        qsort(times, (size_t)count, sizeof times[0], by_size);
        struct time_summary summary = histogram_summary(&histogram);
        uint64_t p50 = times[DIVIDE_UP(count, 2) - 1], p99 = times[DIVIDE_UP(count * 99, 100) - 1];
        assert_true(fabs(summary.p50 * 1000 / p50 - 1) <= 1.0 / 16);
        assert_true(fabs(summary.p99 * 1000 / p99 - 1) <= 1.0 / 16);
        assert_true(summary.p50 <= summary.p99 && summary.p99 <= summary.max);
        assert_true(summary.max == times[count - 1] / 1000.0);
    }
}

static void extreme_times_and_counts_stay_in_order(void **state)
{
    (void)state;
    struct histogram histogram = {0};
    histogram_add(&histogram, 0);
    histogram.buckets[0] = UINT32_MAX - 2;
    for (int i = 0; i < 4; i++)
        histogram_add(&histogram, i < 3 ? 0 : UINT64_MAX / 2);
    struct time_summary summary = histogram_summary(&histogram);
    assert_true(summary.p50 >= 0 && summary.p99 < 1 && summary.max > 1e15);
}

static struct stats_snapshot *snapshot_of(const struct model *model, bool reset)
{
    struct stats_snapshot *snapshot =
        stats_snapshot(rig_pool(), pipeline_stats(model->pipeline), reset, &err);
    assert_ok(snapshot, &err);
    return snapshot;
}

static void run_frames(struct model *model, int count)
{
    for (int i = 0; i < count; i++)
        rig_expect(rig_send(rig_frame(model, (uint64_t)i)), FRAME_DONE);
}

static void every_layer_group_and_core_is_counted(void **state)
{
    (void)state;
    rig_open((struct rig_options){{1, 1, 1}});
    struct model *model = rig_load(rig_net(1), "1-3:eve,4:dsp");
    struct stats_snapshot *before = snapshot_of(model, false);
    assert_true(before->frames.ends[FRAME_DONE] == 0 && before->layers[0].time.count == 0);
    assert_false(before->layers[0].has_saturation);

    run_frames(model, 5);
    struct stats_snapshot *after = snapshot_of(model, false);
    assert_int_equal(after->frames.ends[FRAME_DONE], 5);
    assert_int_equal(after->layer_count, 4);
    double first_group_us = 0;
    for (int i = 0; i < 4; i++) {
        const struct layer_stats *layer = &after->layers[i];
        assert_true(layer->index == i + 1 && layer->time.count == 5 && layer->has_saturation);
        assert_int_equal(layer->core, i < 3 ? CORE_EVE : CORE_DSP);
        assert_int_equal(layer->work.macs, 6 * 6 * 4 * 9 * (i ? 4 : 3));
        assert_int_equal(layer->q, layer_output(model->net, &model->net->layers[i + 1], 0)->q);
        first_group_us += i < 3 ? layer->time.mean : 0;
    }
    assert_true(first_group_us > 0 && first_group_us <= after->groups[0].time.mean);
    assert_true(after->groups[1].queue.count == 5 && after->run.mean <= after->total.mean);
    assert_true(after->cores[1].utilisation > 0 && after->cores[1].utilisation <= 1);
    assert_true(after->cores[2].runs == 0 && after->cores[2].utilisation == 0);
}

static void a_reset_spares_the_lifetime_counters(void **state)
{
    (void)state;
    rig_open((struct rig_options){{1}});
    struct model *model = rig_load(rig_net(1), "file");
    run_frames(model, 3);
    assert_int_equal(snapshot_of(model, true)->frames.ends[FRAME_DONE], 3);
    run_frames(model, 1);
    struct stats_snapshot *after = snapshot_of(model, false);
    assert_true(after->frames.ends[FRAME_DONE] == 1 && after->cores[0].runs == 1);
    assert_true(after->layers[0].time.count == 1 && after->layers[0].has_saturation);
    assert_true(after->lifetime_frames.ends[FRAME_DONE] == 4);
    assert_true(after->layers[0].lifetime_runs == 4 && after->lifetime_total.count == 4);
}

static void a_layer_that_clips_stands_out(void **state)
{
    (void)state;
    rig_open((struct rig_options){{1}});
    struct net *net = rig_net(1);
    struct tensor *narrowed = &net->tensors[net->layers[4].outputs[0]];
    narrowed->min /= 50;
    narrowed->max /= 50;
    struct model *model = rig_load(net, "file");
    run_frames(model, 2);
    const struct layer_stats *layers = snapshot_of(model, false)->layers;
    assert_true(layers[2].saturated < 0.1 && layers[3].saturated > 0.5 && layers[3].saturated <= 1);
}

static void what_is_not_measured_is_absent(void **state)
{
    (void)state;
    rig_open((struct rig_options){{1}, .like_ti_firmware = true});
    struct model *model = rig_load(rig_net(1), "file");
    run_frames(model, 2);
    struct stats_snapshot *snapshot = snapshot_of(model, false);
    assert_true(snapshot->layers[0].time.count == 0 && !snapshot->layers[0].has_saturation);
    assert_true(snapshot->groups[0].time.count == 2 && snapshot->layers[0].estimated_board_us > 0);
}

static void the_timeline_keeps_the_latest_runs(void **state)
{
    (void)state;
    rig_open((struct rig_options){{1, 1}});
    struct model *model = rig_load(rig_net(1), "1-2:eve,3-4:dsp");
    struct stats *stats = pipeline_stats(model->pipeline);
    run_frames(model, 1);
    struct timeline timeline;
    assert_ok(stats_timeline(rig_pool(), stats, &timeline, &err), &err);
    const struct timeline_event *events = timeline.events;
    assert_true(timeline.count == 2 && events[0].frame == events[1].frame);
    assert_true(events[1].core == 1 && events[1].group == 1);
    assert_true(events[0].start_ns < events[0].end_ns && events[0].end_ns <= events[1].start_ns);

    struct tensor_slot slots[8] = {0};
    for (uint64_t frame = 1; frame <= TIMELINE_EVENTS + 10; frame++)
        stats_record_group(stats, &(struct group_record){.frame = frame, .tensors = slots});
    assert_ok(stats_timeline(rig_pool(), stats, &timeline, &err), &err);
    assert_true(timeline.count == TIMELINE_EVENTS && timeline.events[0].frame == 11);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_teardown(name, rig_close)
    const struct CMUnitTest tests[] = {
        TEST(percentiles_are_within_a_sixteenth),    TEST(extreme_times_and_counts_stay_in_order),
        TEST(every_layer_group_and_core_is_counted), TEST(a_reset_spares_the_lifetime_counters),
        TEST(a_layer_that_clips_stands_out),         TEST(what_is_not_measured_is_absent),
        TEST(the_timeline_keeps_the_latest_runs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
