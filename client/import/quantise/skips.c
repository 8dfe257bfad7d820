/*
 * A sum cannot scale a channel, so all tensors along a chain of residual blocks share their gains.
 * If one block makes some channels a hundred times larger, no gains suit both the tensors before it
 * and those after, and channels are left with a level or two. A per-channel scale on that block's
 * skip connection cuts the chain in two. It costs time and rounds once more, so it is added only
 * where it takes away a noticeable part of the whole network's noise.
 */
#include "client/import/quantise/skips.h"

#include <string.h>

#include "client/import/quantise/gains.h"

/* What a cut must save: of the noise that free gains would leave, and of the results' variance. */
#define LEAST_SHARE 0.08
#define LEAST_SAVING 0.0002

enum { MOST_CUTS = 4, ROUNDS = 30 };

struct skip {
    int sum, input; /* a node, and which of its inputs */
};

/* A tensor of a chain. */
struct member {
    const struct channel_stats *values; /* for their reach */
    const struct channel_stats *harms;  /* for their sensitivity */
    double levels, range;
    double rising, falling; /* the two sides of the noise's derivative by log(range) */
};

struct chains {
    const struct profile *profile;
    struct skip cuts[MOST_CUTS];
    int cut_count;
    bool *visited;          /* for each tensor */
    struct member *members; /* of the chain being weighed */
    int member_count;
};

static bool is_sum(const struct profile *profile, const struct node *node)
{
    return node->type == NODE_ELTWISE && node->op == ELTWISE_SUM && output_channels(profile, node);
}

static bool is_cut(const struct chains *chains, int sum, int input)
{
    for (int i = 0; i < chains->cut_count; i++)
        if (chains->cuts[i].sum == sum && chains->cuts[i].input == input)
            return true;
    return false;
}

static struct member member_of(const struct profiled_tensor *tensor)
{
    return (struct member){tensor->channels, tensor->channels,
                           tensor->is_unsigned ? UINT8_MAX : INT8_MAX, 1};
}

/* The results' error from rounding a channel, if its top level stands for 1. */
static double rounding_harm(const struct member *member, int c)
{
    return member->harms[c].sensitivity * member->harms[c].active /
           (12 * member->levels * member->levels);
}

/* Adds a tensor to the members, with all that sums tie to it. A cut adds its scaled copy. */
static void gather(struct chains *chains, int tensor)
{
    const struct profile *profile = chains->profile;
    if (chains->visited[tensor])
        return;
    chains->visited[tensor] = true;
    chains->members[chains->member_count++] = member_of(&profile->tensors[tensor]);
    for (int i = 0; i < profile->graph->node_count; i++) {
        const struct node *node = &profile->graph->nodes[i];
        for (int j = 0; is_sum(profile, node) && j < node->input_count; j++) {
            bool writes = node->outputs[0] == tensor;
            if (writes && is_cut(chains, i, j))
                chains->members[chains->member_count++] =
                    (struct member){profile->tensors[node->inputs[j]].channels,
                                    output_channels(profile, node), INT8_MAX, 1};
            else if (writes)
                gather(chains, node->inputs[j]);
            else if (node->inputs[j] == tensor && !is_cut(chains, i, j))
                gather(chains, node->outputs[0]);
        }
    }
}

/* One channel's noise in all members, with the largest gain that lets each hold it. */
static double add_channel_noise(struct member *first, const struct member *end, int c)
{
    double fullest = 0, powers = 0, noise = 0;
    for (const struct member *each = first; each < end; each++)
        fullest = MAX(fullest, each->values[c].reach / each->range);
    for (struct member *each = first; each < end; each++) {
        double own = rounding_harm(each, c) * pow(each->range * fullest, 2);
        each->rising += own;
        noise += own;
        powers += gains_norm_power(each->values[c].reach / each->range / fullest);
    }
    for (struct member *each = first; each < end; each++)
        each->falling +=
            noise * gains_norm_power(each->values[c].reach / each->range / fullest) / powers;
    return noise;
}

/* The least rounding noise of the members, found as in equalise.c but without the weights. */
static double members_noise(const struct chains *chains, int channels)
{
    struct member *first = chains->members, *end = first + chains->member_count;
    double least = INFINITY;
    for (int round = 0; round < ROUNDS; round++) {
        double noise = 0;
        for (int c = 0; c < channels; c++)
            noise += add_channel_noise(first, end, c);
        least = fmin(least, noise);
        for (struct member *each = first; each < end; each++) {
            double step = log((each->falling + 1e-30) / (each->rising + 1e-30)) / GAINS_NORM;
            each->range *= exp(CLAMP(step, -1, 1));
            each->rising = each->falling = 0;
        }
    }
    return least;
}

/* Of the chain or chains at both ends of a skip connection. */
static double noise_around(struct chains *chains, struct skip skip)
{
    const struct graph *graph = chains->profile->graph;
    const struct node *sum = &graph->nodes[skip.sum];
    const int ends[] = {sum->outputs[0], sum->inputs[skip.input]};
    double noise = 0;
    memset(chains->visited, 0, (size_t)graph->tensor_count * sizeof *chains->visited);
    for (size_t i = 0; i < COUNT_OF(ends); i++) {
        chains->member_count = 0;
        gather(chains, ends[i]);
        if (chains->member_count > 0)
            noise += members_noise(chains, graph->tensors[ends[i]].shape.c);
    }
    return noise;
}

/* The network's rounding noise if every channel filled its tensor's range. */
static double noise_with_free_gains(const struct profile *profile)
{
    const struct graph *graph = profile->graph;
    double noise = 0;
    for (const struct node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
        struct member own = member_of(&profile->tensors[node->outputs[0]]);
        for (int c = 0; node_chooses_range(node) && c < node_output_shape(graph, node, 0).c; c++)
            noise += rounding_harm(&own, c) * pow(own.values[c].reach, 2);
    }
    return noise;
}

/* Adds the cut that saves most, if it saves more than `least`. */
static bool add_best_cut(struct chains *chains, double least)
{
    const struct graph *graph = chains->profile->graph;
    struct skip best = {-1};
    for (int i = 0; i < graph->node_count; i++) {
        const struct node *node = &graph->nodes[i];
        for (int j = 0; is_sum(chains->profile, node) && j < node->input_count; j++) {
            /* A branch that only the sum reads takes its gains from it at little cost. */
            if (graph_sole_reader(graph, node->inputs[j]) == i || is_cut(chains, i, j))
                continue;
            struct skip skip = {i, j};
            double saving = noise_around(chains, skip);
            if (saving <= least)
                continue;
            chains->cuts[chains->cut_count++] = skip;
            saving -= noise_around(chains, skip);
            chains->cut_count--;
            if (saving > least) {
                least = saving;
                best = skip;
            }
        }
    }
    if (best.sum < 0)
        return false;
    chains->cuts[chains->cut_count++] = best;
    return true;
}

static bool insert_identity(struct graph *graph, struct skip skip, struct error *err)
{
    struct node identity, *sum = &graph->nodes[skip.sum];
    struct shape shape = node_input_shape(graph, sum, skip.input);
    int scaled = pass_add_tensor(graph, sum->name, "skip", shape, err);
    if (scaled < 0 || !pass_identity_affine(graph, shape.c, &identity, err))
        return false;
    identity.name = graph->tensors[scaled].name;
    identity.inputs[0] = sum->inputs[skip.input];
    identity.outputs[0] = sum->inputs[skip.input] = scaled;
    return graph_insert_node(graph, skip.sum, &identity, err);
}

bool skips_add_rescaling(const struct profile *profile, struct lowered *lowered, struct error *err)
{
    struct pool pool = {0};
    uint64_t tensors = (uint64_t)lowered->graph.tensor_count;
    struct chains chains = {profile};
    bool ok = (chains.visited = POOL_NEW(&pool, bool, tensors, err)) &&
              (chains.members = POOL_NEW(&pool, struct member, tensors + MOST_CUTS, err));
    int layers = lowered->net.layer_count; /* a file that TI's tools can read must stay one */
    int most =
        MIN(MOST_CUTS, (layers <= NET_MAX_TI_LAYERS ? NET_MAX_TI_LAYERS : NET_MAX_LAYERS) - layers);
    double least = fmax(LEAST_SAVING, LEAST_SHARE * noise_with_free_gains(profile));
    for (bool more = ok; more && chains.cut_count < most;)
        more = add_best_cut(&chains, least);
    for (int i = 0; ok && i < chains.cut_count; i++) {
        ok = insert_identity(&lowered->graph, chains.cuts[i], err);
        for (int j = i + 1; j < chains.cut_count; j++)
            chains.cuts[j].sum += chains.cuts[j].sum >= chains.cuts[i].sum;
    }
    pool_free(&pool);
    return ok;
}
