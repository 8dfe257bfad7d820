/* Groups from the file, from the caller and from `auto`. */
#include <stdio.h>
#include <string.h>

#include "engine/place/limits.h"
#include "engine/place/place.h"
#include "engine/sample/builder.h"
#include "tests/support/random_net.h"
#include "tests/support/test.h"
#include "tests/support/ti_models.h"

static struct pool pool;
static struct error err;

static struct place_target board(int eve, int dsp, int cpu)
{
    return place_target_of_board((int[]){eve, dsp, cpu});
}

static struct placement *try_place(const struct net *net, struct place_target target,
                                   const char *spec)
{
    struct place_options options = {&target};
    assert_ok(groups_parse(&pool, spec, NULL, 0, &options.request, &err), &err);
    return placement_create(&pool, net, options, &err);
}

/* What must hold of any placement that is given out. */
static void assert_sound(const struct net *net, const struct place_target *target,
                         const struct placement *placement)
{
    struct layer_set layers = net_all_layers(net);
    FOR_EACH_LAYER (index, &layers) {
        int group = placement->group_of[index];
        assert_true(layer_set_has(&placement->groups[group].layers, index));
        assert_true(limits_allow(target, placement->groups[group].kind, net, index));
        assert_true(placement->layer_estimated_ns[index] > 0);
        const struct layer *layer = &net->layers[index];
        for (int i = 0; i < layer->input_count; i++)
            assert_true(placement->group_of[layer_input(net, layer, i)->producer] <= group);
    }
    for (int i = 0; i < placement->group_count; i++) {
        const struct placed_group *group = &placement->groups[i];
        int takes = 0, gives = 0;
        for (int tensor = 0; tensor < net->tensor_count; tensor++) {
            takes += layer_set_takes(net, &group->layers, tensor);
            gives += layer_set_gives(net, &group->layers, tensor);
        }
        assert_true(takes > 0);
        assert_true(group->kind == CORE_CPU || MAX(takes, gives) <= GROUP_MAX_TENSORS);
    }
}

static const char *spec_of(const struct placement *placement)
{
    struct buffer text = {0};
    groups_format(&text, placement->ranges, placement->range_count);
    const char *copy = pool_copy(&pool, text.data, text.size, &err);
    buffer_free(&text);
    return copy;
}

static struct placement *placed(const struct net *net, struct place_target target, const char *spec)
{
    struct placement *placement = try_place(net, target, spec);
    assert_ok(placement, &err);
    assert_sound(net, &target, placement);
    return placement;
}

static bool has_finding(const struct placement *placement, const char *rule)
{
    for (int i = 0; i < placement->findings.count; i++) {
        if (strcmp(placement->findings.items[i].rule, rule) == 0)
            return true;
    }
    return false;
}

/* Convolutions 1 to 4 in group 1. Layer 3 is depthwise, with this dilation. */
static struct net *chain(int dilation)
{
    struct net_builder builder;
    builder_start(&builder, &pool, 1, &err);
    int tensor = build_input(&builder, (struct shape){3, 8, 8}, DTYPE_U8);
    for (int layer = 1; layer <= 4; layer++) {
        struct conv_spec spec = {8, layer == 3 ? 8 : 1,
                                 builder_window(3, 1, layer == 3 ? dilation : 1)};
        tensor = build_convolution(&builder, tensor, spec);
    }
    struct net *net = builder_finish(&builder);
    assert_ok(net, &err);
    return net;
}

static void ranges_must_name_every_layer_once(void **state)
{
    (void)state;
    struct net *net = chain(1);
    static const char *const cases[][2] = {
        {"1-3:eve", "layer 4 (Convolution) is in no group"},
        {"1-3:eve,3-4:dsp", "layer 3 (Convolution) is in two"},
        {"4-1:eve", "backwards"},
        {"1-6:eve", "its layers are 0 to 5"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_fails(try_place(net, board(2, 2, 1), cases[i][0]), &err, ERR_INVALID_ARGUMENT,
                     cases[i][1]);
    assert_string_equal(spec_of(placed(net, board(2, 2, 1), "3-5:dsp,0-2:eve")), "1-2:eve,3-4:dsp");

    struct place_target target = board(2, 2, 1);
    struct layer_range mixed[] = {{1, 2, CORE_EVE, 7}, {3, 4, CORE_DSP, 7}};
    struct place_options options = {&target, {GROUPS_RANGES, mixed, 2}};
    assert_fails(placement_create(&pool, net, options, &err), &err, ERR_INVALID_ARGUMENT,
                 "group 7 is on both");
}

static void groups_that_wait_for_each_other_are_split(void **state)
{
    (void)state;
    struct placement *placement = placed(chain(1), board(2, 2, 1), "1+3-4:eve,2:dsp");
    assert_string_equal(spec_of(placement), "1:eve,2:dsp,3-4:eve");
    assert_true(has_finding(placement, "split-group"));
}

static void a_layer_never_reaches_a_core_that_would_get_it_wrong(void **state)
{
    (void)state;
    struct net *net = chain(2);
    assert_fails(
        try_place(net, board(2, 2, 1), "1-4:dsp"), &err, ERR_UNSUPPORTED,
        "layer 3 (Convolution) cannot run on dsp: a depthwise convolution with dilation 2");
    struct placement *mended = placed(net, board(2, 2, 1), "file");
    assert_string_equal(spec_of(mended), "1-2:eve,3:cpu,4:eve");
    assert_true(has_finding(mended, "moved"));
    assert_true(has_finding(placed(net, board(2, 2, 1), "auto"), "cpu-only"));
    assert_fails(try_place(net, board(2, 2, 0), "auto"), &err, ERR_UNSUPPORTED, "cpu=1");
    assert_fails(try_place(net, board(2, 2, 0), "file"), &err, ERR_UNSUPPORTED, "cpu=1");

    struct place_target target = board(2, 2, 1);
    struct placement *seen =
        placement_create(&pool, net, (struct place_options){&target, .inspect = true}, &err);
    assert_ok(seen, &err);
    assert_string_equal(spec_of(seen), "1-4:eve");
    assert_int_equal(findings_worst_of_layer(&seen->findings, 3)->severity, SEVERITY_ERROR);
}

static void a_missing_kind_is_made_up_for_only_in_the_files_groups(void **state)
{
    (void)state;
    struct net *net = chain(1);
    struct placement *on_dsp = placed(net, board(0, 1, 1), "file");
    assert_string_equal(spec_of(on_dsp), "1-4:dsp");
    assert_true(has_finding(on_dsp, "missing-cores"));
    assert_int_equal(findings_count(&on_dsp->findings, SEVERITY_WARNING), 1);
    struct placement *on_firmware = placed(net, place_target_of_firmware(NULL), "file");
    assert_int_equal(findings_count(&on_firmware->findings, SEVERITY_WARNING), 0);
    assert_string_equal(spec_of(placed(net, board(0, 0, 1), "file")), "1-4:cpu");
    assert_fails(try_place(net, board(0, 1, 1), "1-4:eve"), &err, ERR_UNSUPPORTED, "eve=0,dsp=1");
}

static void a_finding_of_several_layers_is_worded_once(void **state)
{
    (void)state;
    struct findings all = {0};
    for (int layer = 1; layer <= 4; layer++) {
        struct finding finding = {layer, SEVERITY_WARNING, "rule", layer == 2 ? "b" : "a", "c"};
        assert_ok(findings_add(&pool, &all, finding, &err), &err);
    }
    assert_true(!findings_repeats(&all, &all.items[1]) && findings_repeats(&all, &all.items[2]));
    const char *names[] = {"data", "one", "two", "three", "four"};
    assert_string_equal(findings_text(&pool, &all, &all.items[0], chain(1), names, &err),
                        "layer 1 (one) and 2 more: a; c");
    assert_string_equal(findings_text(&pool, &all, &all.items[1], chain(1), names, &err),
                        "layer 2 (two): b; c");
}

static void a_group_has_at_most_16_tensors_each_way(void **state)
{
    (void)state;
    struct net_builder builder;
    builder_start(&builder, &pool, 1, &err);
    int input = build_input(&builder, (struct shape){1, 4, 4}, DTYPE_U8);
    for (int i = 0; i < 17; i++)
        build_batch_norm(&builder, input, ACT_RELU);
    struct net *net = builder_finish(&builder);
    assert_ok(net, &err);
    assert_fails(try_place(net, board(2, 2, 1), "1-17:eve"), &err, ERR_UNSUPPORTED, "gives 17");
    placed(net, board(2, 2, 1), "1-17:cpu");
    assert_string_equal(spec_of(placed(net, board(2, 2, 1), "file")), "1-16:eve,17:eve");
    placed(net, board(1, 0, 0), "auto");
}

static void cores_that_hold_one_group_are_not_given_more(void **state)
{
    (void)state;
    struct net *net = chain(1);
    struct place_target target = board(1, 0, 0);
    target.one_group_per_core[CORE_EVE] = true;
    assert_fails(try_place(net, target, "1-2:eve,3-4:eve"), &err, ERR_UNSUPPORTED, "hold one each");
    net->layers[4].group = FILE_GROUP_DSP;
    assert_string_equal(spec_of(placed(net, target, "file")), "1-4:eve");
}

static void auto_follows_the_speed_that_firmware_announces(void **state)
{
    (void)state;
    struct net *net = chain(1);
    struct place_target target = board(2, 0, 1);
    target.classes[CORE_EVE] = (struct core_class){2, ALL_LAYER_TYPES, .ns_per_mac = 1000};
    assert_string_equal(spec_of(placed(net, target, "auto")), "1-4:cpu");
    target.classes[CORE_EVE].ns_per_mac = 0.01;
    assert_string_equal(spec_of(placed(net, target, "auto")), "1-4:eve");
}

/* Convolutions with a Table after each. Those at `heavy` and twice that are far slower. */
static struct net *tables_between(int blocks, int heavy)
{
    struct net_builder builder;
    builder_start(&builder, &pool, 1, &err);
    int x = build_input(&builder, (struct shape){16, 32, 32}, DTYPE_S8);
    for (int block = 0; block < blocks; block++) {
        int32_t kernel = block == heavy || block == 2 * heavy ? 7 : 1;
        for (int i = 0; i < kernel; i++)
            x = build_convolution(&builder, x,
                                  (struct conv_spec){16, 1, builder_window(kernel, 1, 1)});
        x = build_table(&builder, x, false, false, DTYPE_S8);
    }
    struct net *net = builder_finish(&builder);
    assert_ok(net, &err);
    return net;
}

static void a_few_extended_layers_leave_the_rest_on_the_eves(void **state)
{
    (void)state;
    struct net *net = tables_between(2, -1);
    struct place_target target = board(2, 2, 1);
    for (int inspect = 0; inspect < 2; inspect++) {
        struct placement *placement =
            placement_create(&pool, net, (struct place_options){&target, .inspect = inspect}, &err);
        assert_ok(placement, &err);
        assert_string_equal(spec_of(placement), "1:eve,2:cpu,3:eve,4:cpu");
        assert_int_equal(findings_count(&placement->findings, SEVERITY_ERROR), 0);
        assert_true(has_finding(placement, "cpu-only") && !has_finding(placement, "moved"));
    }
    assert_string_equal(spec_of(placed(net, place_target_of_firmware((int[]){2, 2, 0}), "auto")),
                        "1-4:dsp");
    assert_fails(try_place(net, board(2, 2, 0), "file"), &err, ERR_UNSUPPORTED, "cpu=1");
}

static void many_extended_layers_leave_the_slowest_stretches_to_tis_cores(void **state)
{
    (void)state;
    struct net *net = tables_between(100, 30);
    for (int dedicated = 0; dedicated < 2; dedicated++) {
        struct place_target target = board(2, 0, 1);
        target.one_group_per_core[CORE_EVE] = dedicated;
        struct placement *placement = placed(net, target, "file");
        assert_true(has_finding(placement, "many-groups") && placement->group_count <= 5);
        assert_false(has_finding(placement, "groups-per-core"));
        for (int layer = 0; layer < net->layer_count; layer++)
            if (net->layers[layer].window.kw == 7)
                assert_int_equal(placement->groups[placement->group_of[layer]].kind, CORE_EVE);
    }
}

static void random_networks_get_sound_groups_that_can_be_asked_for_again(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 24; seed++) {
        struct rng rng = {seed};
        struct net *net = random_net(&pool, seed, (struct random_net_options){.layers = 20});
        for (int layer = 0; layer < net->layer_count; layer++)
            net->layers[layer].group = rng_between(&rng, 0, 3);
        struct place_target target = board(rng_between(&rng, 0, 4), rng_between(&rng, 0, 2), 1);
        for (int automatic = 0; automatic < 2; automatic++) {
            struct placement *first = placed(net, target, automatic ? "auto" : "file");
            assert_string_equal(spec_of(placed(net, target, spec_of(first))), spec_of(first));
        }
        pool_free(&pool);
    }
}

static void an_importer_gets_groups_that_need_no_mending(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 12; seed++) {
        struct random_net_options options = {.layers = 12, .within_ti_limits = true};
        struct net *net = random_net(&pool, seed, options);
        place_in_file_groups(net);
        struct placement *placement = placed(net, board(2, 2, 0), "file");
        assert_true(placement->group_count <= 2);
        assert_false(has_finding(placement, "moved"));
        pool_free(&pool);
    }
}

static void tis_models_pass_as_they_are(void **state)
{
    (void)state;
    static const char *const files[] = {
        "graphs-only/tidl_net_mobilenet_1_224.bin",
        "graphs-only/tidl_net_mobilenet_2_224.bin",
        "graphs-only/tidl_net_inceptionv1_224.bin",
        "test/testvecs/config/tidl_models/tidl_net_dense_varibale_block_size.bin",
        "j11_v2",
        "j11_prelu",
        "j11_cifar",
        "j11_controlLayers",
        "squeeze1_1",
        "jdetnet",
        "jseg21",
        "mnist_lenet"};
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        struct net *net = ti_net(&pool, files[i]);
        struct placement *placement = placed(net, board(2, 2, 0), "file");
        assert_false(has_finding(placement, "moved") || has_finding(placement, "split-group"));
        pool_free(&pool);
    }
}

static void the_ssds_groups_interleave(void **state)
{
    (void)state;
    struct placement *placement =
        placed(ti_model_named(&pool, "jdetnet").net, board(2, 2, 1), "file");
    assert_string_equal(spec_of(placement), "1-21+23+25+27+29+31+33+35+37+39:eve,"
                                            "22+24+26+28+30+32+34+36+38+40-43:dsp");
}

/* Each group beyond the first may cost `auto` 2%. */
static void no_single_cut_beats_auto(void **state)
{
    (void)state;
    struct net *net = ti_model_named(&pool, "j11_v2").net;
    for (int eves = 1; eves <= 4; eves *= 2) {
        struct place_target target = board(eves, 2, 0);
        struct placement *automatic = placed(net, target, "auto");
        assert_int_equal(automatic->groups[automatic->group_of[14]].kind, CORE_DSP);
        for (int trial = 0; trial < 2 * 13; trial++) {
            char spec[40];
            snprintf(spec, sizeof spec, trial % 2 ? "1-%d:eve,%d-14:dsp" : "1-%d:dsp,%d-14:eve",
                     trial / 2 + 1, trial / 2 + 2);
            assert_true(automatic->estimated_period_ns <=
                        placed(net, target, spec)->estimated_period_ns * 1.02);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ranges_must_name_every_layer_once),
        cmocka_unit_test(groups_that_wait_for_each_other_are_split),
        cmocka_unit_test(a_layer_never_reaches_a_core_that_would_get_it_wrong),
        cmocka_unit_test(a_missing_kind_is_made_up_for_only_in_the_files_groups),
        cmocka_unit_test(a_finding_of_several_layers_is_worded_once),
        cmocka_unit_test(a_group_has_at_most_16_tensors_each_way),
        cmocka_unit_test(cores_that_hold_one_group_are_not_given_more),
        cmocka_unit_test(auto_follows_the_speed_that_firmware_announces),
        cmocka_unit_test(a_few_extended_layers_leave_the_rest_on_the_eves),
        cmocka_unit_test(many_extended_layers_leave_the_slowest_stretches_to_tis_cores),
        cmocka_unit_test(random_networks_get_sound_groups_that_can_be_asked_for_again),
        cmocka_unit_test(an_importer_gets_groups_that_need_no_mending),
        cmocka_unit_test(tis_models_pass_as_they_are),
        cmocka_unit_test(the_ssds_groups_interleave),
        cmocka_unit_test(no_single_cut_beats_auto),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    pool_free(&pool);
    return failed;
}
