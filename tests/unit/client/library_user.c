/* Every call of libtidld.so, against two empty daemons: library-user URL URL PACKAGE */
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <tidld.h>
#include <unistd.h>

#include "base/rng.h"
#include "tests/support/test.h"

enum { FRAME_BYTES = 3 * 16 * 16, FRAMES = 30 };

static const char *first_url, *second_url, *package;
static struct tidld_error error;

static struct tidld *open_with_model(const char *servers, const char *name)
{
    struct tidld *client = tidld_open(servers, NULL, &error);
    assert_ok(client, &error);
    const struct tidld_model *model =
        tidld_load(client, &(struct tidld_source){.name = name, .package = package}, &error);
    assert_ok(model, &error);
    assert_int_equal(model->inputs[0]->size, FRAME_BYTES);
    tidld_free(model);
    return client;
}

static struct tidld_frame noise_frame(const char *model, uint64_t seed)
{
    static uint8_t bytes[FRAME_BYTES]; /* shared, since tidld_submit must copy it */
    rng_fill(&(struct rng){seed}, bytes, sizeof bytes);
    return (struct tidld_frame){.model = model, .data = bytes, .size = sizeof bytes};
}

static void assert_active(const struct tidld_change *change, int version)
{
    assert_ok(change, &error);
    assert_int_equal(change->active, version);
    tidld_free(change);
}

static void results_keep_their_order_and_their_tags(void **state)
{
    (void)state;
    struct tidld *client = open_with_model(first_url, "order");
    int tags[FRAMES];
    for (int i = 0; i < FRAMES; i++) {
        struct tidld_frame frame = noise_frame("order", (uint64_t)i);
        frame.size -= i == 7;
        assert_ok(tidld_submit(client, &frame, &tags[i], &error), &error);
    }
    for (int i = 0; i < FRAMES; i++) {
        assert_int_equal(tidld_in_flight(client), FRAMES - i);
        void *tag;
        const struct tidld_result *streamed = tidld_next(client, &tag, &error);
        assert_ptr_equal(tag, &tags[i]);
        if (i == 7) {
            assert_null(streamed);
            assert_true(error.code == TIDLD_INVALID_ARGUMENT && error.from_daemon);
            continue;
        }
        struct tidld_frame frame = noise_frame("order", (uint64_t)i);
        const struct tidld_result *alone = tidld_infer(client, &frame, &error);
        assert_ok(streamed && alone, &error);
        assert_memory_equal(streamed->outputs[0]->data, alone->outputs[0]->data,
                            alone->outputs[0]->size);
        assert_true(alone->run_us > 0 && alone->round_trip_us > alone->run_us);
        tidld_free(streamed);
        tidld_free(alone);
    }
    assert_null(tidld_next(client, NULL, &error));
    assert_false(error.from_daemon);
    tidld_close(client);
}

static void waiting_ends_for_a_result_or_a_descriptor(void **state)
{
    (void)state;
    struct tidld *client = open_with_model(first_url, "wait");
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    assert_false(tidld_wait(client, -1, -1));
    assert_false(tidld_wait(client, ends[0], 1));
    struct tidld_frame frame = noise_frame("wait", 1);
    assert_ok(tidld_submit(client, &frame, NULL, &error), &error);
    assert_true(tidld_wait(client, ends[0], -1));
    tidld_free(tidld_next(client, NULL, NULL));
    close(ends[1]);
    assert_false(tidld_wait(client, ends[0], -1));
    close(ends[0]);
    assert_ok(tidld_submit(client, &frame, NULL, &error), &error);
    tidld_close(client); /* with a frame in flight */
}

static void results_can_be_taken_from_a_poll_loop(void **state)
{
    (void)state;
    struct tidld *client = open_with_model(first_url, "poll");
    struct pollfd watched = {tidld_descriptor(client, &error), POLLIN};
    assert_int_equal(poll(&watched, 1, 0), 0);
    int taken[FRAMES] = {0};
    for (int i = 0; i < FRAMES; i++) {
        struct tidld_frame frame = noise_frame("poll", (uint64_t)i);
        frame.camera = i % 2 ? "odd" : "even";
        frame.frame_id = i;
        frame.also = (const char *[]){"absent", "poll"};
        frame.also_count = 2;
        assert_ok(tidld_submit(client, &frame, &taken[i], &error), &error);
    }
    while (tidld_in_flight(client) > 0) {
        assert_int_equal(poll(&watched, 1, -1), 1);
        const struct tidld_result *result;
        for (void *tag; tidld_take(client, &result, &tag, &error); tidld_free(result)) {
            assert_true(result ? result->frame_id == (int *)tag - taken
                               : error.code == TIDLD_NOT_FOUND);
            *(int *)tag += result ? 1 : 10;
        }
    }
    for (int i = 0; i < FRAMES; i++)
        assert_int_equal(taken[i], 12);
    assert_int_equal(poll(&watched, 1, 50), 0);
    tidld_close(client);
}

static void results_outlive_the_client(void **state)
{
    (void)state;
    struct tidld *client = open_with_model(first_url, "typed");
    struct tidld_frame frame = noise_frame("typed", 1);
    frame.trace_layers = (const int[]){1, 2};
    frame.trace_layer_count = 2;
    frame.core = &(int){0};
    const struct tidld_result *result = tidld_infer(client, &frame, &error);
    const struct tidld_info *info = tidld_get_info(client, &error);
    const struct tidld_stats *stats =
        tidld_get_stats(client, "typed", 0, TIDLD_STATS_TIMELINE | TIDLD_STATS_RESET, &error);
    const struct tidld_stats *after = tidld_get_stats(client, "typed", 1, 0, &error);
    assert_ok(result && info && stats && after, &error);
    tidld_close(client);

    assert_int_equal(result->trace_count, 2);
    assert_int_equal(result->trace[1]->layer, 2);
    assert_int_equal(result->groups[0]->core_id, 0);
    assert_string_equal(info->version, tidld_version());
    assert_string_equal(info->cores[1]->kind, "dsp");
    assert_true(tidld_limit(info, "max_queue") > 0 && tidld_limit(info, "max_nothing") == -1);
    assert_non_null(strstr(tidld_json(info, NULL), "\"backend\":\"sim\""));
    assert_int_equal(stats->frames, 1);
    assert_int_equal(stats->span_count, stats->group_count);
    assert_true(stats->layers[0]->time_us.mean > 0 && isnan(after->layers[0]->time_us.mean));
    const void *all[] = {result, info, stats, after};
    for (size_t i = 0; i < COUNT_OF(all); i++)
        tidld_free(all[i]);
}

static void changes_reach_every_server_unless_they_differ(void **state)
{
    (void)state;
    char both[600];
    snprintf(both, sizeof both, "%s,%s", first_url, second_url);
    struct tidld *all = open_with_model(both, "many"), *first = tidld_open(first_url, NULL, NULL);
    struct tidld_source source = {.name = "many",
                                  .package = package,
                                  .meta = "{\"labels\": [\"sky\", {\"label\": \"road\", "
                                          "\"synset\": \"n1\"}, \"car\", \"sign\"]}"};
    tidld_free(tidld_load(all, &source, &error));
    const struct tidld_model *model = tidld_get_model(first, "many", 0, &error);
    assert_ok(model, &error);
    assert_int_equal(model->version, 2);
    assert_string_equal(tidld_label(model, 1), "road");
    assert_string_equal(tidld_label(model, 4), "");
    tidld_free(model);

    assert_active(tidld_rollback(all, "many", &error), 1);
    assert_active(tidld_activate(all, "many", 2, &error), 2);
    assert_active(tidld_delete(all, "many", 1, &error), 2);
    assert_active(tidld_unload(all, "many", &error), 0);

    source.range = "stored";
    tidld_free(tidld_load(first, &source, &error));
    assert_null(tidld_activate(all, "many", 3, &error));
    assert_int_equal(error.code, TIDLD_INVALID_ARGUMENT);
    assert_non_null(strstr(error.message, second_url));
    tidld_close(first);
    tidld_close(all);
}

static void signals_are_left_alone(void **state)
{
    (void)state;
    signal(SIGPIPE, SIG_DFL);
    sigset_t before = {0}, after = {0};
    sigprocmask(SIG_BLOCK, NULL, &before);
    struct tidld *client = open_with_model(first_url, "signals");
    sigprocmask(SIG_BLOCK, NULL, &after);
    assert_memory_equal(&before, &after, sizeof before);
    assert_true(signal(SIGPIPE, SIG_DFL) == SIG_DFL);
    tidld_close(client);
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    first_url = argv[1];
    second_url = argv[2];
    package = argv[3];
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(results_keep_their_order_and_their_tags),
        cmocka_unit_test(waiting_ends_for_a_result_or_a_descriptor),
        cmocka_unit_test(results_can_be_taken_from_a_poll_loop),
        cmocka_unit_test(results_outlive_the_client),
        cmocka_unit_test(changes_reach_every_server_unless_they_differ),
        cmocka_unit_test(signals_are_left_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
