/* What a remote core sends back: a reply to any request, and the report of a frame. */
#include <string.h>

#include "base/clock.h"
#include "board/remoteproc/reply.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/rigs/networks.h"

enum { SEQUENCE = 7, REPORT = 0, CLOCK_KHZ = 600000 };

static void require_printable(const char *text, size_t size)
{
    REQUIRE(memchr(text, 0, size));
    for (; *text; text++)
        REQUIRE(*text >= ' ' && *text <= '~');
}

static void read_reply(enum wire_type type, struct bytes message)
{
    struct wire_header request = {WIRE_MAGIC, WIRE_VERSION, type, 0, SEQUENCE};
    struct wire_reply reply;
    struct error err = {0};
    if (!accepted(reply_check(message, &request, &reply, &err), &err))
        return;
    REQUIRE(reply.header.type == type && reply.header.sequence == SEQUENCE);
    if (reply.header.status != WIRE_OK) {
        require_printable(reply.reason, sizeof reply.reason);
    } else if (type == WIRE_HELLO) {
        require_printable(reply.hello.release, sizeof reply.hello.release);
        REQUIRE(reply.hello.core_count <= WIRE_MAX_CORES && reply.hello.cores[0].clock_khz > 0);
    }
}

static void read_report(struct pool *pool, struct bytes input)
{
    const struct net *net = small_classifier();
    struct layer_set layers = net_all_layers(net);
    struct wire_ran ran = {0};
    ran.cycles.low = take_word(&input);
    ran.cycles.high = take_word(&input);
    struct report_context context = {net, &layers, CLOCK_KHZ, NS_PER_MS};
    struct error err = {0};
    struct group_job job = {
        .tensors = POOL_NEW(pool, struct tensor_slot, net->tensor_count, &err),
        .samples = POOL_NEW(pool, struct layer_sample, net->layer_count, &err),
    };
    REQUIRE_OK(job.tensors && job.samples, &err);
    bool ok = accepted(reply_check_report(input, &ran, &context, &job, &err), &err);
    uint64_t layers_ns = 0;
    FOR_EACH_LAYER (index, &layers) {
        int32_t q = job.tensors[net->layers[index].outputs[0]].q;
        REQUIRE(ok ? q >= 1 && q <= NET_MAX_Q : q == 0);
        layers_ns += job.samples[index].ticks;
    }
    REQUIRE(layers_ns <= job.run_ns);
}

static void run(struct pool *pool, struct bytes input)
{
    int type = take_byte(&input) % (WIRE_RESET + 1);
    if (type == REPORT)
        read_report(pool, input);
    else
        read_reply((enum wire_type)type, input);
}

static void add_report(struct seeds *seeds)
{
    const struct net *net = small_classifier();
    struct wire_cycles total = {100000};
    struct wire_sample sample = {{1000}, -5, 5, 1, 2};
    int32_t q = 256;
    struct buffer report = {0};
    buffer_append(&report, &total, sizeof total);
    for (int i = 0; i < net->layer_count; i++)
        buffer_append(&report, &sample, sizeof sample);
    for (int i = 0; i < net->tensor_count; i++)
        buffer_append(&report, &q, sizeof q);
    seeds_add(seeds, REPORT, buffer_bytes(&report));
    buffer_free(&report);
}

static void make_seeds(struct seeds *seeds)
{
    for (uint32_t type = WIRE_HELLO; type <= WIRE_RESET; type++) {
        struct wire_reply reply = {
            {WIRE_MAGIC, WIRE_VERSION, type, 0, SEQUENCE},
            .hello = {"1.0", {0xa0000000, 1 << 24}, 0, 1, {{CORE_DSP, 2, CLOCK_KHZ, 500}}},
        };
        const uint8_t *bytes = (const uint8_t *)&reply;
        seeds_add(seeds, (uint8_t)type, (struct bytes){bytes, wire_reply_size(&reply.header)});
        reply.header.status = WIRE_REFUSED;
        seeds_add(seeds, (uint8_t)type, (struct bytes){bytes, sizeof reply});
    }
    add_report(seeds);
}

const struct fuzz_target firmware_target = {"firmware", 1024, run, make_seeds};
