/* The host's checks of what a core sends back. */
#include "tests/support/test.h"

#include <string.h>

#include "base/endian.h"
#include "base/rng.h"
#include "board/remoteproc/reply.h"
#include "engine/sample/sample_nets.h"

static const struct wire_header asked = {WIRE_MAGIC, WIRE_VERSION, WIRE_HELLO, 0, 7};
static const struct wire_reply hello = {
    {WIRE_MAGIC, WIRE_VERSION, WIRE_HELLO, 0, 7},
    .hello = {"1.0", {0x90000000, 1 << 20}, 0, 1, {{CORE_DSP, ALL_LAYER_TYPES, 750000, 12000}}},
};
static struct wire_reply accepted;
static struct error err;

static bool accepts(const struct wire_reply *reply, size_t size)
{
    return reply_check((struct bytes){(const uint8_t *)reply, size}, &asked, &accepted, &err);
}

#define assert_rejected(change, words)                                                       \
    do {                                                                                     \
        struct wire_reply reply = hello;                                                     \
        (change);                                                                            \
        assert_fails(accepts(&reply, wire_reply_size(&reply.header)), &err, ERR_UNAVAILABLE, \
                     words);                                                                 \
    } while (0)

static void only_the_exact_length_will_do(void **state)
{
    (void)state;
    for (size_t size = 0; size <= sizeof hello; size++)
        assert_int_equal(accepts(&hello, size), size == 24 + sizeof hello.hello);
}

static void each_bad_field_is_named(void **state)
{
    (void)state;
    assert_rejected(reply.header.magic++, "protocol");
    assert_rejected(reply.header.version = 9, "speaks protocol 9");
    assert_rejected(reply.header.type = WIRE_RUN, "was asked");
    assert_rejected(reply.header.core = 1, "was asked");
    assert_rejected(reply.header.sequence = 6, "request 6");
    assert_rejected(reply.header.status = WIRE_STATUS_COUNT, "no status");
    assert_rejected(reply.hello.core_count = 0, "0 cores");
    assert_rejected(reply.hello.core_count = 2, "2 cores");
    assert_rejected((reply.hello.relay = 1, reply.hello.core_count = 17), "17 cores");
    assert_rejected(reply.hello.window.size = 0x70000000, "4 GB");
    assert_rejected(reply.hello.cores[0].kind = CORE_CPU, "kind 2");
    assert_rejected(reply.hello.cores[0].layer_types = UINT32_MAX, "layer types");
    assert_rejected(reply.hello.cores[0].clock_khz = 0, "0 kHz");
    assert_rejected(reply.hello.cores[0].ps_per_mac = 0, "0 ps");
}

static void a_reason_is_made_plain_text(void **state)
{
    (void)state;
    struct wire_reply reply = hello;
    reply.header.status = WIRE_REFUSED;
    memset(reply.reason, 0xff, sizeof reply.reason);
    memcpy(reply.reason, "no\033[2J\n", 7);
    assert_ok(accepts(&reply, sizeof reply), &err);
    assert_memory_equal(accepted.reason, "no?[2J??", 8);
    assert_int_equal(strlen(accepted.reason), sizeof reply.reason - 1);
}

static void what_survives_mutation_is_safe_to_use(void **state)
{
    (void)state;
    struct rng rng = {3};
    size_t size = wire_reply_size(&hello.header);
    int survivors = 0;
    for (int round = 0; round < 20000; round++) {
        struct wire_reply reply = hello;
        for (int flips = rng_between(&rng, 1, 3); flips > 0; flips--)
            ((uint8_t *)&reply)[rng_between(&rng, 0, 75)] ^=
                (uint8_t)(1 << rng_between(&rng, 0, 7));
        if (!accepts(&reply, size))
            continue;
        survivors++;
        assert_int_equal(accepted.hello.core_count, 1);
        assert_in_range(accepted.hello.cores[0].kind, CORE_EVE, CORE_DSP);
        assert_in_range(strlen(accepted.hello.release), 0, 15);
    }
    assert_true(survivors > 0);
}

/* A report on layer 1 alone, from a core of 500 MHz. */
struct report {
    struct wire_sample sample;
    int32_t q;
    uint64_t cycles;
};

static bool read_report(const struct net *net, struct report report, struct group_job *job)
{
    static uint8_t bytes[16384];
    memcpy(bytes + sizeof report.sample, &report.sample, sizeof report.sample);
    size_t qs_at = (size_t)net->layer_count * sizeof report.sample;
    store_le32(bytes + qs_at + 4 * (size_t)net->layers[1].outputs[0], (uint32_t)report.q);
    struct report_context context = {net, &(struct layer_set){{1 << 1}}, 500000, 1000000};
    return reply_check_report((struct bytes){bytes, wire_report_size(net)},
                              &(struct wire_ran){wire_cycles_of(report.cycles)}, &context, job,
                              &err);
}

static void a_report_is_used_whole_or_not_at_all(void **state)
{
    (void)state;
    struct pool pool = {0};
    const struct net *net = sample_net(&pool, SAMPLE_CLASSIFIER, 16, 1, &err);
    assert_ok(net, &err);
    static struct tensor_slot tensors[NET_MAX_TENSORS];
    static struct layer_sample samples[NET_MAX_LAYERS];
    struct group_job job = {tensors, samples};
    static const struct {
        struct report report;
        const char *words;
    } bad[] = {
        {{{{400}}, 0, 500}, "Q of 0"},
        {{{{400}}, NET_MAX_Q + 1, 500}, "Q of"},
        {{{{501}}, 256, 500}, "longer than their group"},
        {{{{400}}, 256, UINT64_MAX}, "claims"},
        {{{{400}, .saturated = 2, .sampled = 1}, 256, 500}, "2 of 1"},
        {{{{400}, .sampled = UINT32_MAX}, 256, 500}, "saturated"},
    };
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        assert_fails(read_report(net, bad[i].report, &job), &err, ERR_UNAVAILABLE, bad[i].words);
        assert_int_equal(job.run_ns + samples[1].ticks, 0);
    }
    assert_ok(read_report(net, (struct report){{{400}, -5, 9, 1, 2}, 777, 500}, &job), &err);
    assert_int_equal(job.run_ns, 1000);
    assert_memory_equal(&samples[1], (&(struct layer_sample){800, -5, 9, 1, 2}), sizeof samples[1]);
    assert_int_equal(tensors[net->layers[1].outputs[0]].q, 777);
    pool_free(&pool);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_exact_length_will_do),
        cmocka_unit_test(each_bad_field_is_named),
        cmocka_unit_test(a_reason_is_made_plain_text),
        cmocka_unit_test(what_survives_mutation_is_safe_to_use),
        cmocka_unit_test(a_report_is_used_whole_or_not_at_all),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
