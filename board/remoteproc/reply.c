#include "board/remoteproc/reply.h"

#include <string.h>

#include "base/clock.h"
#include "base/endian.h"

enum {
    SLOWEST_CLOCK_KHZ = 1000,
    FASTEST_CLOCK_KHZ = 10000000,
    SLOWEST_PS_PER_MAC = 10000000,
    /* A core announces its nominal clock, and a board may run it faster. */
    CLOCK_TOLERANCE = 4,
};

#define bad_reply(err, ...) fail(err, ERR_UNAVAILABLE, "a bad reply: " __VA_ARGS__)

bool reply_check_header(struct bytes message, struct wire_header *header, struct error *err)
{
    if (message.size < sizeof *header)
        return bad_reply(err, "%zu bytes are too few for a header", message.size);
    memcpy(header, message.data, sizeof *header);
    if (header->magic != WIRE_MAGIC)
        return bad_reply(err, "it is not in tidld's protocol");
    if (header->version != WIRE_VERSION)
        return fail(err, ERR_UNAVAILABLE,
                    "the firmware speaks protocol %u and this tidld speaks %d; install the "
                    "firmware of the same release",
                    header->version, WIRE_VERSION);
    return true;
}

static void make_printable(char *text, size_t size)
{
    text[size - 1] = '\0';
    for (; *text; text++)
        if (*text < ' ' || *text > '~')
            *text = '?';
}

static bool check_hello(struct wire_hello *hello, struct error *err)
{
    make_printable(hello->release, sizeof hello->release);
    if (hello->relay > 1 || hello->core_count < 1 ||
        hello->core_count > (hello->relay ? WIRE_MAX_CORES : 1))
        return bad_reply(err, "%u cores, with relay %u", hello->core_count, hello->relay);
    if (hello->window.size > UINT32_MAX - hello->window.address)
        return bad_reply(err, "the shared window ends past 4 GB");
    for (uint32_t i = 0; i < hello->core_count; i++) {
        const struct wire_core *core = &hello->cores[i];
        if ((core->kind != CORE_EVE && core->kind != CORE_DSP) ||
            core->layer_types & ~ALL_LAYER_TYPES)
            return bad_reply(err, "core %u has kind %u and layer types %#x", i, core->kind,
                             core->layer_types);
        if (core->clock_khz < SLOWEST_CLOCK_KHZ || core->clock_khz > FASTEST_CLOCK_KHZ ||
            core->ps_per_mac < 1 || core->ps_per_mac > SLOWEST_PS_PER_MAC)
            return bad_reply(err, "core %u claims %u kHz and %u ps per MAC", i, core->clock_khz,
                             core->ps_per_mac);
    }
    return true;
}

bool reply_check(struct bytes message, const struct wire_header *request, struct wire_reply *reply,
                 struct error *err)
{
    memset(reply, 0, sizeof *reply);
    const struct wire_header *header = &reply->header;
    if (!reply_check_header(message, &reply->header, err))
        return false;
    if (header->type != request->type || header->core != request->core ||
        header->sequence != request->sequence)
        return bad_reply(err, "it answers request %u of type %u, and %u of type %u was asked",
                         header->sequence, header->type, request->sequence, request->type);
    if (header->status >= WIRE_STATUS_COUNT)
        return bad_reply(err, "there is no status %u", header->status);
    if (message.size != wire_reply_size(header))
        return bad_reply(err, "it has %zu bytes in place of %zu", message.size,
                         wire_reply_size(header));
    memcpy(reply, message.data, message.size);
    if (header->status != WIRE_OK) {
        make_printable(reply->reason, sizeof reply->reason);
        return true;
    }
    return header->type != WIRE_HELLO || check_hello(&reply->hello, err);
}

static struct wire_sample sample_at(struct bytes report, int layer)
{
    struct wire_sample sample;
    memcpy(&sample, report.data + (size_t)layer * sizeof sample, sizeof sample);
    return sample;
}

static int32_t q_at(struct bytes report, const struct net *net, int tensor)
{
    size_t start = (size_t)net->layer_count * sizeof(struct wire_sample);
    return (int32_t)load_le32(report.data + start + (size_t)tensor * sizeof(int32_t));
}

static double ns_of(struct wire_cycles cycles, const struct report_context *context)
{
    return (double)wire_cycles_value(cycles) * NS_PER_MS / context->clock_khz;
}

static bool check_layer(struct bytes report, const struct net *net, int index,
                        uint64_t *cycles_left, struct error *err)
{
    struct wire_sample sample = sample_at(report, index);
    if (wire_cycles_value(sample.cycles) > *cycles_left)
        return bad_reply(err, "the layers up to %d took longer than their group", index);
    *cycles_left -= wire_cycles_value(sample.cycles);

    const struct layer *layer = &net->layers[index];
    uint64_t elements = 0;
    for (int i = 0; i < layer->output_count; i++) {
        int32_t q = q_at(report, net, layer->outputs[i]);
        if (q < 1 || q > NET_MAX_Q)
            return bad_reply(err, "layer %d has a Q of %d", index, q);
        elements += shape_count(layer_output(net, layer, i)->shape);
    }
    if (sample.saturated > sample.sampled || sample.sampled > elements)
        return bad_reply(err, "layer %d has %u of %u outputs saturated", index, sample.saturated,
                         sample.sampled);
    return true;
}

bool reply_check_report(struct bytes report, const struct wire_ran *ran,
                        const struct report_context *context, struct group_job *job,
                        struct error *err)
{
    const struct net *net = context->net;
    if (report.size != wire_report_size(net))
        return bad_reply(err, "its report has %zu bytes", report.size);
    double run_ns = ns_of(ran->cycles, context);
    if (run_ns > (double)(context->elapsed_ns + NS_PER_MS) * CLOCK_TOLERANCE)
        return bad_reply(err, "it claims %.3g ms for a frame that was back in %.3g",
                         run_ns / NS_PER_MS, (double)context->elapsed_ns / NS_PER_MS);
    uint64_t cycles_left = wire_cycles_value(ran->cycles);
    FOR_EACH_LAYER (index, context->layers) {
        if (!check_layer(report, net, index, &cycles_left, err))
            return false;
    }

    job->run_ns = (uint64_t)run_ns;
    FOR_EACH_LAYER (index, context->layers) {
        const struct layer *layer = &net->layers[index];
        for (int i = 0; i < layer->output_count; i++)
            job->tensors[layer->outputs[i]].q = q_at(report, net, layer->outputs[i]);
        struct wire_sample sample = sample_at(report, index);
        if (job->samples)
            job->samples[index] =
                (struct layer_sample){(uint64_t)ns_of(sample.cycles, context), sample.low,
                                      sample.high, sample.saturated, sample.sampled};
    }
    return true;
}
