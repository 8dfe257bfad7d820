/* Each probe of the self-test must reach the rule that it is about. */
#include <stdlib.h>
#include <string.h>

#include "base/endian.h"
#include "client/cli/selftest/probes.h"
#include "tests/support/test.h"

static struct pool pool;
static struct error err;

struct probed {
    const struct net *net;
    const struct layer *layer;
    const struct tensor *tensor; /* its output */
    struct tensor_slot output;
};

static struct probed probed(const char *name)
{
    const struct probe *probe = selftest_probes;
    while (strcmp(probe->name, name) != 0)
        probe++;
    struct test_case test_case;
    pool_free(&pool);
    pool = (struct pool){0};
    assert_ok(probe_make_case(&pool, probe, &test_case, &err), &err);
    const struct layer *layer = &test_case.net->layers[case_last_layer(&test_case)];
    return (struct probed){test_case.net, layer, layer_output(test_case.net, layer, 0),
                           test_case.expected[layer->outputs[0]]};
}

static int distinct_bytes(struct probed probe)
{
    bool seen[256] = {0};
    int count = 0;
    for (size_t i = 0; i < tensor_bytes(probe.tensor); i++) {
        count += !seen[probe.output.data[i]];
        seen[probe.output.data[i]] = true;
    }
    return count;
}

static void no_output_is_blank(void **state)
{
    (void)state;
    for (const struct probe *probe = selftest_probes; probe->name; probe++)
        if (probe->range != PROBE_ZERO && distinct_bytes(probed(probe->name)) < 2)
            fail_test("%s gives a constant", probe->name);
}

static void limits_are_reached(void **state)
{
    (void)state;
    assert_in_range(probed("zero-range").output.q, NET_MAX_Q / 2, NET_MAX_Q);
    assert_int_equal(probed("least-q").output.q, 1);
    assert_true(probed("wide-range").tensor->max > (127 << 16) / 16);
    assert_in_range(probed("huge-bias").tensor->max, 1 << 30, (1 << 30) + (1 << 20));

    struct probed probe = probed("signed-clip");
    assert_non_null(memchr(probe.output.data, 0x80, tensor_bytes(probe.tensor)));
    probe = probed("largest-weights");
    int64_t sum = 0;
    for (size_t tap = 0; tap < 8 * 3 * 3; tap++)
        sum += abs(params_weight(&probe.layer->weights, tap));
    assert_in_range(255 * sum, (1 << 30) / 10 * 9, 1 << 30);
    probe = probed("steepest-slopes");
    assert_true(params_weight(&probe.layer->slopes, 0) * 256LL / probe.layer->slopes.q > INT32_MAX);
    probe = probed("relu6");
    assert_in_range(6 * probe.output.q >> 8, 32, 96);
    probe = probed("sum-of-unlike-scales");
    assert_true(layer_input(probe.net, probe.layer, 0)->q >
                256 * layer_input(probe.net, probe.layer, 1)->q);
}

static void one_list_of_boxes_ends_early(void **state)
{
    (void)state;
    struct probed probe = probed("few-detections");
    const uint8_t *last =
        probe.output.data + tensor_bytes(probe.tensor) - DETECTION_ROW * sizeof(float);
    assert_true(load_le_float(probe.output.data) == 0 && load_le_float(last) == -1);
    pool_free(&pool);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_output_is_blank),
        cmocka_unit_test(limits_are_reached),
        cmocka_unit_test(one_list_of_boxes_ends_early),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
