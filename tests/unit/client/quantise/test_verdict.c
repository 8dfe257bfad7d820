/* Which figures pass. Those of classifiers are from imports whose real loss was measured. */
#include "client/import/verdict.h"
#include "tests/support/test.h"

static bool passes(struct closeness pictures, struct closeness views)
{
    static struct net net;
    struct verdict verdict = {pictures, views};
    verdict_reach(&verdict, &net, &(struct meta){0}, false);
    return verdict_passes(&verdict);
}

static const struct closeness none;

static struct closeness scores(size_t frames, double error, double noise, double margin)
{
    struct output_closeness output = {error, .slope = 1, .are_scores = true, true, noise, margin};
    return (struct closeness){frames, 1, 1, {output}, {{"y", PREDICTION_CLASSES}}};
}

static struct closeness counted(enum prediction_kind kind, double error, struct agreement agreement)
{
    return (struct closeness){10, 1, 1, {{error, .slope = 1}}, {{"y", kind, agreement}}};
}

static void scores_are_judged_by_noise_over_margin(void **state)
{
    (void)state;
    assert_true(passes(scores(4, 0.4, 0.47, 2.7), none));
    assert_false(passes(scores(4, 0.36, 0.7, 2), none));
    /* A model that scales all its scores is no worse for it. */
    assert_true(passes(scores(10, 0.2, 3, 30), none));
    assert_false(passes(scores(10, 0.5, 7, 30), none));
    /* Nor is it better, if they are tiny. */
    assert_false(passes(scores(10, 0.9, 0.01, 0.01), none));
}

static void views_can_show_what_few_pictures_hide(void **state)
{
    (void)state;
    assert_true(passes(scores(1, 0.1, 0.26, 3), scores(9, 0.85, 0.55, 0.5)));
    assert_false(passes(scores(1, 0.1, 0.06, 3), scores(9, 0.8, 1.05, 0.5)));
}

static void values_beside_scores_and_embeddings_are_judged_as_values(void **state)
{
    (void)state;
    struct closeness embedding = scores(10, 0.4, 0.02, 0.01), both = scores(10, 0.1, 0.1, 3);
    embedding.outputs[0].look_like_logits = false;
    assert_false(passes(embedding, none));
    both.answers[0].are_classes = true;
    both.output_count = both.answer_count = 2;
    both.answers[1] = (struct answer_closeness){"age", PREDICTION_VALUES};
    both.outputs[1] = (struct output_closeness){0.1, .slope = 1};
    assert_true(passes(both, none));
    both.outputs[1].error = 0.4;
    assert_false(passes(both, none));
}

static void a_detector_is_judged_by_its_boxes(void **state)
{
    (void)state;
    assert_true(passes(counted(PREDICTION_BOXES, 0.45, (struct agreement){13, 12}), none));
    assert_false(passes(counted(PREDICTION_BOXES, 0.1, (struct agreement){40, 25}), none));
    assert_false(passes(counted(PREDICTION_BOXES, 0.9, (struct agreement){0, 0}), none));
    /* Saturated scores are all equal. */
    assert_true(passes(counted(PREDICTION_BOXES, 0.01, (struct agreement){20, 2}), none));
}

static void a_channel_counts_only_where_values_are_the_answer(void **state)
{
    (void)state;
    struct closeness mask = counted(PREDICTION_MASK, 0.1, (struct agreement){1000, 990});
    struct closeness values = counted(PREDICTION_VALUES, 0.1, (struct agreement){0});
    assert_true(passes(values, none));
    mask.outputs[0].worst_channel_error = values.outputs[0].worst_channel_error = 0.9;
    assert_true(passes(mask, none));
    assert_false(passes(values, none));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(scores_are_judged_by_noise_over_margin),
        cmocka_unit_test(views_can_show_what_few_pictures_hide),
        cmocka_unit_test(values_beside_scores_and_embeddings_are_judged_as_values),
        cmocka_unit_test(a_detector_is_judged_by_its_boxes),
        cmocka_unit_test(a_channel_counts_only_where_values_are_the_answer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
