#include "client/import/quantise/moments.h"

#include "client/import/parallel.h"

/* An estimate from this many values is half trusted. A scale's error grows with the rare peaks. */
#define VALUES_FOR_SHIFT 16.0
#define VALUES_FOR_SCALE 2000.0

#define MOST_SCALE 1.25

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
        m->sums[frame * channels + c] = sums_of(w->output + c * area, area);
    return true;
}

/* Leaves the sums over all frames in the first frame's place. */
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
    if (!(m->sums = POOL_NEW(pool, struct sums, (uint64_t)m->batch->frames * channels, err)) ||
        !parallel_run(workers, m->batch->frames, measure_frame, m, err))
        return false;
    for (size_t i = channels; i < m->batch->frames * channels; i++)
        sums_add(&m->sums[i % channels], m->sums[i]);
    return true;
}

/* The logarithm of the scale that restores a deviation. One below a step does not count. */
static double log_scale(const struct channel_stats *channel, struct sums got, double values)
{
    double least = pow(channel->reach / 256, 2) + 1e-60;
    double ratio =
        (sums_variance(channel->sampled, values) + least) / (sums_variance(got, values) + least);
    return CLAMP(log(ratio) / 2, -log(MOST_SCALE), log(MOST_SCALE));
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
    struct moment_fit *fits = POOL_NEW(pool, struct moment_fit, (uint64_t)m.out.c, err);
    if (!fits || !measure(pool, &m, err))
        return NULL;
    const struct channel_stats *channels = output_channels(profile, node);
    double values = (double)batch->frames * (double)shape_area(m.out), common = 0;
    for (int c = 0; c < m.out.c; c++)
        common += log_scale(&channels[c], m.sums[c], values);
    common *= values / (values * m.out.c + VALUES_FOR_SCALE);
    for (int c = 0; c < m.out.c; c++) {
        double own = log_scale(&channels[c], m.sums[c], values) - common;
        double scale = exp(common + own * values / (values + VALUES_FOR_SCALE));
        double lacking =
            (channels[c].sampled.values - m.sums[c].values) / (values + VALUES_FOR_SHIFT);
        fits[c] = (struct moment_fit){scale, lacking + (1 - scale) * m.sums[c].values / values};
    }
    return fits;
}
