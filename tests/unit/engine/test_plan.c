/* What a plan promises: shared memory that changes nothing, no allocation, and true samples. */
#include <string.h>

#include "engine/sample/builder.h"
#include "engine/sample/sample_nets.h"
#include "tests/support/random_net.h"
#include "tests/support/run_net.h"
#include "tests/support/test.h"

static struct error err;

/* The linker sends the engine's allocations here. */
static int allocations;
void *__real_calloc(size_t count, size_t size), *__wrap_calloc(size_t count, size_t size);
void *__real_malloc(size_t size), *__wrap_malloc(size_t size);

void *__wrap_calloc(size_t count, size_t size)
{
    allocations++;
    return __real_calloc(count, size);
}

void *__wrap_malloc(size_t size)
{
    allocations++;
    return __real_malloc(size);
}

static struct runner *runner_for(struct pool *pool, const struct net *net,
                                 struct runner_options options)
{
    assert_ok(net, &err);
    struct runner *runner = runner_create(pool, net, options, &err);
    assert_ok(runner, &err);
    return runner;
}

static void results_depend_on_neither_the_arena_nor_earlier_frames(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 40; seed++) {
        struct pool pool = {0};
        const struct net *net =
            random_net(&pool, seed, (struct random_net_options){20, .extended = seed % 2});
        struct runner *apart =
            runner_for(&pool, net, (struct runner_options){seed % 2, .keep_all = true});
        struct runner *shared = runner_for(&pool, net, (struct runner_options){seed % 2});
        runner_run(shared, random_frame(&pool, net, 1));
        runner_run(shared, random_frame(&pool, net, 2));
        runner_run(apart, random_frame(&pool, net, 2));
        for (int i = 0; i < net->output_count; i++)
            assert_true(
                run_has_tensor(apart, net->outputs[i], shared->run.tensors[net->outputs[i]]));
        pool_free(&pool);
    }
}

static void a_chain_needs_room_for_two_tensors(void **state)
{
    (void)state;
    struct pool pool = {0};
    struct net_builder builder;
    builder_start(&builder, &pool, 1, &err);
    int x = build_input(&builder, (struct shape){4, 32, 32}, DTYPE_U8);
    for (int i = 0; i < 20; i++)
        x = build_relu(&builder, x, ACT_RELU);
    struct runner *runner = runner_for(&pool, builder_finish(&builder), (struct runner_options){0});
    assert_int_equal(plan_arena_bytes(runner->plan), 2 * 4 * 32 * 32);
    pool_free(&pool);
}

static void a_frame_allocates_nothing(void **state)
{
    (void)state;
    struct pool pool = {0};
    const struct net *net = sample_net(&pool, SAMPLE_EVERY_LAYER, 24, 1, &err);
    for (int i = 0; isa_available(i / 2); i++) {
        int before = allocations;
        struct runner *runner =
            runner_for(&pool, net, (struct runner_options){i % 2, isa_available(i / 2)});
        const uint8_t *frame = random_frame(&pool, net, 1);
        assert_true(allocations > before);
        before = allocations;
        runner_run(runner, frame);
        assert_int_equal(allocations, before);
    }
    pool_free(&pool);
}

static void saturation_shows_a_range_that_is_too_small(void **state)
{
    (void)state;
    struct pool pool = {0};
    struct net *net = sample_net(&pool, SAMPLE_CLASSIFIER, 64, 1, &err);
    struct runner *runner = runner_for(&pool, net, (struct runner_options){0});
    const struct layer_sample *sample = &runner->run.samples[2];
    runner->run.count_saturation = true;
    runner_run(runner, random_frame(&pool, net, 1));
    assert_true(sample->sampled > 1000 && sample->saturated < sample->sampled / 100);

    net->tensors[net->layers[2].outputs[0]].max /= 20;
    runner_run(runner, random_frame(&pool, net, 1));
    assert_in_range(sample->saturated, sample->sampled / 4, sample->sampled * 3 / 4);

    /* Nothing clips in a range that is the frame's own, nor in a layer without a range. */
    runner = runner_for(&pool, net, (struct runner_options){.range = RANGE_FRAME});
    runner->run.count_saturation = true;
    runner_run(runner, random_frame(&pool, net, 1));
    for (int i = 0; i < net->layer_count; i++) {
        sample = &runner->run.samples[i];
        assert_true(net->layers[i].type == LAYER_DATA || (sample->sampled && !sample->saturated));
    }
    pool_free(&pool);
}

/* A sample of so many would most likely miss it. */
static void one_score_that_clips_is_counted(void **state)
{
    (void)state;
    struct pool pool = {0};
    struct net_builder builder;
    builder_start(&builder, &pool, 1, &err);
    enum { CLASSES = 21841 };
    int logits =
        build_bias(&builder, build_input(&builder, (struct shape){1, 1, CLASSES}, DTYPE_U8));
    build_plain(&builder, logits, LAYER_SOFTMAX);
    struct net *net = builder_finish(&builder);
    assert_ok(net, &err);
    net->tensors[logits].max = net->tensors[logits].max / 4 * 3;
    struct runner *runner = runner_for(&pool, net, (struct runner_options){0});
    runner->run.count_saturation = true;
    static uint8_t frame[CLASSES];
    for (size_t winner = 77; winner < CLASSES; winner += 5440) {
        frame[winner] = UINT8_MAX;
        runner_run(runner, frame);
        assert_int_equal(runner->run.samples[1].saturated, 1);
        frame[winner] = 0;
    }
    pool_free(&pool);
}

static void a_pooling_counts_as_work_though_it_has_no_weights(void **state)
{
    (void)state;
    struct pool pool = {0};
    struct net_builder builder;
    builder_start(&builder, &pool, 1, &err);
    int input = build_input(&builder, (struct shape){2, 4096, 4096}, DTYPE_U8);
    build_pooling(&builder, input, POOLING_MAX, builder_window(1025, 1, 1));
    assert_true(net_frame_steps(builder.net) == 2.0 * 4096 * 4096 * 1025 * 1025);
    pool_free(&pool);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(results_depend_on_neither_the_arena_nor_earlier_frames),
        cmocka_unit_test(a_chain_needs_room_for_two_tensors),
        cmocka_unit_test(a_frame_allocates_nothing),
        cmocka_unit_test(saturation_shows_a_range_that_is_too_small),
        cmocka_unit_test(one_score_that_clips_is_counted),
        cmocka_unit_test(a_pooling_counts_as_work_though_it_has_no_weights),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
