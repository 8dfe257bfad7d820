#include "client/import/quantise/quantise.h"

#include <math.h>
#include <string.h>

#include "client/import/quantise/closeness.h"
#include "client/import/quantise/gains.h"
#include "client/import/quantise/sweep.h"

enum {
    MOST_SAMPLED = 48,        /* frames that are run in 8 bits, layer by layer */
    SAMPLE_BYTES = 256 << 20, /* for all their tensors, of which few are alive at once */
    HOLD_OUT_FROM = 20,       /* with fewer pictures, none can be spared */
    HOLD_OUT_EVERY = 10,
    FEW_PICTURES = 8, /* with fewer, all may happen to be dull */
    MOST_MEASURED = 32,
};

/* Frames that are kept, end to end. */
struct kept_frames {
    uint8_t *bytes;
    size_t count, wanted;
};

struct calibration {
    struct import *import;
    struct import_progress progress;
    struct pool pool;
    struct float_runner *runner;
    struct profile profile;
    uint8_t *frame; /* the one being read */
    struct kept_frames sampled, held_out;
};

static size_t affordable_frames(const struct net *net)
{
    uint64_t bytes = 1;
    for (int i = 0; i < net->tensor_count; i++)
        bytes += tensor_bytes(&net->tensors[i]);
    return (size_t)CLAMP(SAMPLE_BYTES / bytes, 1, MOST_SAMPLED);
}

/* Whether item `index` of `total` is one of those to keep, which are spread evenly. */
static bool is_picked(const struct kept_frames *kept, size_t index, size_t total)
{
    return ((uint64_t)index + 1) * kept->wanted / total > kept->count;
}

static void keep(struct kept_frames *kept, const uint8_t *frame, size_t size)
{
    memcpy(kept->bytes + kept->count++ * size, frame, size);
}

static bool make_room(struct calibration *c, struct kept_frames *kept, size_t wanted,
                      struct error *err)
{
    kept->wanted = MIN(wanted, affordable_frames(c->import->net));
    kept->bytes = pool_alloc(&c->pool, kept->wanted, net_frame_bytes(c->import->net), err);
    return kept->bytes;
}

static bool read_validation(struct calibration *c, struct frames *frames, struct error *err)
{
    size_t size = net_frame_bytes(c->import->net);
    if (!make_room(c, &c->held_out, MIN(frames->count, MOST_MEASURED), err))
        return false;
    for (size_t i = 0; i < frames->count; i++) {
        if (!frames_next(frames, c->frame, err))
            return false;
        if (is_picked(&c->held_out, i, frames->count))
            keep(&c->held_out, c->frame, size);
    }
    return true;
}

static void profile_frame(struct calibration *c, bool sampled)
{
    feed_lowered(c->import->lowered, c->runner, c->frame);
    float_runner_run(c->runner);
    profile_add(&c->profile, c->runner, sampled);
}

/* Ranges from a few dull pictures would clip ordinary ones, so vivid copies count as well. */
static void profile_vivid_copies(struct calibration *c)
{
    size_t size = net_frame_bytes(c->import->net);
    for (size_t i = 0; i < c->sampled.count; i++) {
        memcpy(c->frame, c->sampled.bytes + i * size, size);
        if (raise_contrast(c->import->net, c->frame))
            profile_frame(c, false);
    }
}

static bool profile_frames(struct calibration *c, struct frames *frames, struct error *err)
{
    size_t size = net_frame_bytes(c->import->net), total = frames->count;
    uint8_t *frame = c->frame;
    bool holds_out = c->held_out.count == 0 && total >= HOLD_OUT_FROM;
    if (holds_out && !make_room(c, &c->held_out, MIN(total / HOLD_OUT_EVERY, MOST_MEASURED), err))
        return false;
    size_t profiled = total - (holds_out ? c->held_out.wanted : 0);
    if (!make_room(c, &c->sampled, profiled, err))
        return false;
    for (size_t i = 0; i < total; i++) {
        if (c->progress.report)
            c->progress.report(c->progress.context, "pictures calibrated on", i, total);
        if (!frames_next(frames, frame, err))
            return false;
        if (holds_out && is_picked(&c->held_out, i, total)) {
            keep(&c->held_out, frame, size);
            continue;
        }
        bool sampled = is_picked(&c->sampled, c->profile.frames, profiled);
        if (sampled)
            keep(&c->sampled, frame, size);
        profile_frame(c, sampled);
    }
    c->import->calibrated_on = c->profile.frames;
    if (total < FEW_PICTURES)
        profile_vivid_copies(c);
    return profile_finish(&c->profile, err);
}

static bool quantise_to(struct calibration *c, int bits, struct error *err)
{
    struct import *import = c->import;
    struct sweep_inputs inputs = {&c->profile, c->runner, c->sampled.bytes, bits, c->progress};
    const struct kept_frames *measured = c->held_out.count ? &c->held_out : &c->sampled;
    import->weight_bits = bits;
    import->held_out = c->held_out.count > 0;
    import->measured_on = MIN(measured->count, MOST_MEASURED);
    return equalise(&c->profile, bits, err) &&
           sweep_layers(&import->pool, import->lowered, &inputs, err) &&
           measure_closeness(import, measured->bytes, import->measured_on, c->progress, err);
}

/* Wide weights run at about half the speed, so they have to be needed and to help. */
static bool choose_bits(struct calibration *c, struct error *err)
{
    struct import *import = c->import;
    if (!quantise_to(c, 8, err))
        return false;
    double narrow = least_cosine(import);
    if (narrow >= IMPORT_TARGET_COSINE || import->source.random_weights)
        return true;
    if (!quantise_to(c, IMPORT_MAX_WEIGHT_BITS, err))
        return false;
    double wide = least_cosine(import);
    if (wide < IMPORT_TARGET_COSINE && 1 - wide > 0.75 * (1 - narrow))
        return quantise_to(c, 8, err);
    return import_warn(import, err,
                       "8-bit weights reach a cosine of only %.4f, so these have %d "
                       "bits and run about half as fast; --weight-bits 8 keeps the speed",
                       narrow, IMPORT_MAX_WEIGHT_BITS);
}

static bool export_gains(const struct calibration *c, struct floats *gains, struct error *err)
{
    const struct lowered *lowered = c->import->lowered;
    for (int i = 0; i < lowered->net.tensor_count; i++) {
        int tensor = lowered->graph_tensors[i];
        const struct channel_stats *channels = c->profile.tensors[tensor].channels;
        size_t count = channels ? (size_t)lowered->graph.tensors[tensor].shape.c : 0;
        bool scaled = false;
        for (size_t j = 0; j < count; j++)
            scaled |= fabs(channels[j].gain - 1) > 1e-6;
        if (!scaled)
            continue;
        gains[i] = (struct floats){POOL_NEW(&c->import->pool, float, count, err), count};
        if (!gains[i].data)
            return false;
        for (size_t j = 0; j < count; j++)
            gains[i].data[j] = (float)channels[j].gain;
    }
    return true;
}

bool quantise(struct import *import, struct quantise_options *options, struct floats *gains,
              struct error *err)
{
    const struct graph *graph = &import->lowered->graph;
    struct calibration c = {import, options->progress};
    if (!(c.runner = float_runner_create(graph, FLOAT_KEEP_ALL, err)))
        return false;
    c.frame = pool_alloc(&c.pool, 1, net_frame_bytes(import->net), err);
    bool ok = c.frame && profile_create(&c.pool, graph, &c.profile, err) &&
              read_validation(&c, &options->validation, err) &&
              profile_frames(&c, &options->calibration, err) &&
              (options->weight_bits ? quantise_to(&c, options->weight_bits, err)
                                    : choose_bits(&c, err)) &&
              export_gains(&c, gains, err);
    frames_close(&options->calibration);
    frames_close(&options->validation);
    float_runner_destroy(c.runner);
    pool_free(&c.pool);
    return ok;
}
