#include "client/import/quantise/moments.h"

#include "client/import/parallel.h"

#define MOST_SCALE 1.25

/* Channels err together, so they confirm each other less than their number suggests. */
#define NOISE_FACTOR 2

/* With one picture, an estimate from this many values is half trusted. */
#define VALUES_FOR_TRUST 500.0

struct worker {
    float *input, *output;
    void *scratch;
};

struct meter {
    const struct profile *profile;
    struct node linear;
    const struct batch *batch;
    int tensor;
    struct shape in, out;
    struct worker workers[PARALLEL_MAX_WORKERS];
    struct sums *sums; /* [frame][channel] */
};

/* The source's values that the input stands for in one frame. */
static void read_input(const struct meter *m, size_t frame, float *restrict values)
{
    const struct tensor *held = &m->batch->net->tensors[m->tensor];
    const struct channel_stats *channels = input_channels(m->profile, &m->linear);
    const uint8_t *restrict elements = batch_elements(m->batch, m->tensor, frame);
    size_t area = shape_area(m->in);
    int flip = -dtype_lowest(held->dtype); /* makes signed bytes unsigned, in order */
    for (size_t c = 0; c < (size_t)m->in.c; c++) {
        float step = (float)(q_scale(held->q) / channels[c].gain), centre = channels[c].centre;
        for (size_t i = c * area; i < (c + 1) * area; i++)
            values[i] = (float)((elements[i] ^ flip) - flip) * step + centre;
    }
}

static bool measure_frame(void *context, int worker, size_t frame, struct error *err)
{
    (void)err;
    const struct meter *m = context;
    const struct worker *w = &m->workers[worker];
    read_input(m, frame, w->input);
    float_run_node(m->profile->graph, &m->linear, (const float *const *)&w->input, &w->output,
                   w->scratch);
    size_t area = shape_area(m->out), channels = (size_t)m->out.c;
    for (size_t c = 0; c < channels; c++)
        m->sums[frame * channels + c] = profile_sums_of(w->output + c * area, area);
    return true;
}

static bool measure(struct pool *pool, struct meter *m, struct error *err)
{
    uint64_t scratch = float_node_scratch(m->profile->graph, &m->linear);
    size_t channels = (size_t)m->out.c;
    int workers = parallel_workers(
        scratch + sizeof(float) * ((uint64_t)shape_count(m->in) + shape_count(m->out)));
    for (struct worker *w = m->workers; w < m->workers + workers; w++)
        if (!(w->input = POOL_NEW(pool, float, shape_count(m->in), err)) ||
            !(w->output = POOL_NEW(pool, float, shape_count(m->out), err)) ||
            !(w->scratch = pool_alloc(pool, scratch, 1, err)))
            return false;
    return (m->sums = POOL_NEW(pool, struct sums, (uint64_t)m->batch->frames * channels, err)) &&
           parallel_run(workers, m->batch->frames, measure_frame, m, err);
}

/* One channel in each picture: how far float is ahead, as shares of the channel's deviation. */
struct mismatch {
    double mean, deviation; /* of what the layer gives, over all pictures */
    double shifts[PROFILE_MOST_SAMPLED], log_scales[PROFILE_MOST_SAMPLED];
};

static double mean_square_about(struct sums sums, double values, double centre)
{
    return sums_variance(sums, values) + pow(sums.values / values - centre, 2);
}

static void compare(const struct meter *m, size_t c, struct mismatch *result)
{
    const struct channel_stats *channel = &output_channels(m->profile, &m->linear)[c];
    size_t pictures = m->profile->sampled_pictures, views = m->batch->frames / pictures;
    struct sums got[PROFILE_MOST_SAMPLED] = {0}, all_got = {0}, all_wanted = {0};
    for (size_t frame = 0; frame < m->batch->frames; frame++)
        sums_add(&got[frame / views], m->sums[frame * (size_t)m->out.c + c]);
    for (size_t p = 0; p < pictures; p++) {
        sums_add(&all_got, got[p]);
        sums_add(&all_wanted, channel->sampled[p]);
    }
    double values = (double)views * (double)shape_area(m->out), all = values * (double)pictures;
    /* A deviation below a step does not count. */
    double variance = (sums_variance(all_got, all) + sums_variance(all_wanted, all)) / 2 +
                      pow(channel->reach / 256, 2) + 1e-60;
    result->mean = all_got.values / all;
    result->deviation = sqrt(variance);
    for (size_t p = 0; p < pictures; p++) {
        result->shifts[p] = (channel->sampled[p].values - got[p].values) / values / sqrt(variance);
        result->log_scales[p] =
            (mean_square_about(channel->sampled[p], values, all_wanted.values / all) -
             mean_square_about(got[p], values, result->mean)) /
            variance / 2;
    }
}

/* A mean over the pictures, and the square of its standard error. */
struct sample_mean {
    double value, noise;
};

static struct sample_mean mean_of(const struct meter *m, const double *samples)
{
    double count = (double)m->profile->sampled_pictures;
    struct sums sums = {0};
    for (size_t p = 0; p < m->profile->sampled_pictures; p++)
        sums_add(&sums, (struct sums){samples[p], samples[p] * samples[p]});
    double noise = count > 1 ? sums_variance(sums, count) / (count - 1) * NOISE_FACTOR
                             : sums.squares / (1 + (double)shape_area(m->out) / VALUES_FOR_TRUST);
    return (struct sample_mean){sums.values / count, noise};
}

/*
 * Much of an error belongs to its picture, and correcting for that would harm the next. So each
 * estimate keeps the share that the spread of all shows to be real (James and Stein's rule).
 */
static void shrink(struct sample_mean *estimates, size_t count)
{
    double real = 0;
    for (size_t i = 0; i < count; i++)
        real += (pow(estimates[i].value, 2) - estimates[i].noise) / (double)count;
    for (size_t i = 0; i < count; i++)
        estimates[i].value *= real > 0 ? real / (real + estimates[i].noise) : 0;
}

struct moment_fit *moments_fit(struct pool *pool, const struct profile *profile,
                               const struct node *node, const struct batch *batch, int tensor,
                               struct error *err)
{
    struct meter m = {profile,
                      *node,
                      batch,
                      tensor,
                      node_input_shape(profile->graph, node, 0),
                      node_output_shape(profile->graph, node, 0)};
    m.linear.activation = ACT_NONE;
    size_t count = (size_t)m.out.c, pictures = profile->sampled_pictures;
    struct moment_fit *fits = POOL_NEW(pool, struct moment_fit, count, err);
    struct mismatch *channels = fits ? POOL_NEW(pool, struct mismatch, count, err) : NULL;
    struct sample_mean *shifts =
        channels ? POOL_NEW(pool, struct sample_mean, 2 * (uint64_t)count, err) : NULL;
    if (!shifts || !measure(pool, &m, err))
        return NULL;

    /* The scale that all channels share is estimated apart from their own. */
    double shared[PROFILE_MOST_SAMPLED] = {0};
    for (size_t c = 0; c < count; c++) {
        compare(&m, c, &channels[c]);
        for (size_t p = 0; p < pictures; p++)
            shared[p] += channels[c].log_scales[p] / (double)count;
    }
    struct sample_mean common = mean_of(&m, shared), *log_scales = shifts + count;
    for (size_t c = 0; c < count; c++) {
        for (size_t p = 0; p < pictures; p++)
            channels[c].log_scales[p] -= shared[p];
        shifts[c] = mean_of(&m, channels[c].shifts);
        log_scales[c] = mean_of(&m, channels[c].log_scales);
    }
    shrink(&common, 1);
    shrink(shifts, count);
    shrink(log_scales, count);
    for (size_t c = 0; c < count; c++) {
        double scale = CLAMP(exp(common.value + log_scales[c].value), 1 / MOST_SCALE, MOST_SCALE);
        fits[c] = (struct moment_fit){scale, shifts[c].value * channels[c].deviation +
                                                 (1 - scale) * channels[c].mean};
    }
    return fits;
}
