#include "client/import/quantise/gains.h"

#include "engine/kernels/arithmetic.h"

#define MOST_GAIN 4096.0
#define NEAR_SIX 4

/* Beyond these no Q gives an output enough levels. */
#define LEAST_OUTPUT_REACH 0.001
#define MOST_OUTPUT_REACH 32000.0

struct families {
    const struct profile *profile;
    struct gain_link *links;
    double link_ratio; /* of the links being visited: the output's gain over the input's */
};

/* Points a channel straight at its family's head, and returns it. */
static struct gain_link *resolve(const struct families *families,
                                 const struct channel_stats *channel)
{
    struct gain_link *links = families->links, *own = &links[channel - families->profile->channels];
    while (links[own->head].head != own->head) {
        own->ratio *= links[own->head].ratio;
        own->head = links[own->head].head;
    }
    return own;
}

static void join(void *context, struct channel_stats *from, struct channel_stats *to)
{
    const struct families *families = context;
    const struct gain_link *in = resolve(families, from), *out = resolve(families, to);
    if (in->head != out->head) {
        struct gain_link *head = &families->links[out->head];
        head->ratio = families->link_ratio * in->ratio / out->ratio;
        head->head = in->head;
    }
}

/* What TIDL truncates acts as a gain: a global average's 4096 / n, and Concat's factor. */
static double inherent_gain(const struct graph *graph, const struct node *node)
{
    if (node->type == NODE_CONCAT)
        return CONCAT_GAIN;
    if (!node_is_global_pooling(node) || node->pooling != POOLING_AVERAGE)
        return 1;
    size_t area = shape_area(node_input_shape(graph, node, 0));
    return area > 1024 ? 1 : arith_average_multiplier(area) * (double)area / 4096;
}

static void pass_gain(void *context, struct channel_stats *from, struct channel_stats *to)
{
    to->gain = from->gain * *(const double *)context;
}

void gains_pass_on(const struct profile *profile, const struct node *node)
{
    double gain = node->type == NODE_CONCAT ? 1 : inherent_gain(profile->graph, node);
    profile_visit_links(profile, node, pass_gain, &gain);
    for (int c = 0; node_is_product(node) && c < node_output_shape(profile->graph, node, 0).c; c++)
        output_channels(profile, node)[c].gain *=
            profile->tensors[node->inputs[1]].channels[c].gain;
}

static void fix_scale(const struct families *families, int tensor, double gain)
{
    const struct channel_stats *channels = families->profile->tensors[tensor].channels;
    for (int c = 0; channels && c < families->profile->graph->tensors[tensor].shape.c; c++) {
        const struct gain_link *own = resolve(families, &channels[c]);
        families->links[own->head].low = families->links[own->head].high = gain / own->ratio;
    }
}

/* ReLU6 cuts at 6 whatever the gain. A channel may grow until it gets there, and shrink only if it
 * has stayed well below. */
static void respect_relu6(const struct families *families, const struct node *node)
{
    const struct channel_stats *channels = output_channels(families->profile, node);
    for (int c = 0; c < node_output_shape(families->profile->graph, node, 0).c; c++) {
        const struct gain_link *own = resolve(families, &channels[c]);
        struct gain_link *head = &families->links[own->head];
        if (channels[c].extremes[SIDE_HIGH][0] > NEAR_SIX)
            head->low = MAX(head->low, 1 / own->ratio);
        head->high = MAX(MIN(head->high, 6 / channels[c].reach / own->ratio), head->low);
    }
}

static void limit_families(const struct families *families)
{
    const struct graph *graph = families->profile->graph;
    for (int i = 0; i < graph->node_count; i++)
        if (graph->nodes[i].activation == ACT_RELU6)
            respect_relu6(families, &graph->nodes[i]);
    for (int i = 0; i < graph->tensor_count; i++)
        if (families->profile->tensors[i].fixed_gain != 0)
            fix_scale(families, i, families->profile->tensors[i].fixed_gain);
    for (int i = 0; i < graph->node_count; i++) {
        const struct node *node = &graph->nodes[i];
        if (node->type == NODE_INPUT || node->type == NODE_SOFTMAX || node->type == NODE_ARGMAX)
            fix_scale(families, node->outputs[0], 1);
        if (node->type == NODE_NORMALIZE)
            fix_scale(families, node->inputs[0], 1);
        if (node_is_product(node))
            fix_scale(families, node->inputs[1], 1);
    }
}

struct gain_link *gains_find_families(struct pool *pool, const struct profile *profile,
                                      struct error *err)
{
    struct families families = {profile,
                                POOL_NEW(pool, struct gain_link, profile->channel_count, err)};
    if (!families.links)
        return NULL;
    for (size_t i = 0; i < profile->channel_count; i++)
        families.links[i] = (struct gain_link){i, 1, 1 / MOST_GAIN, MOST_GAIN};
    for (int i = 0; i < profile->graph->node_count; i++) {
        const struct node *node = &profile->graph->nodes[i];
        families.link_ratio = inherent_gain(profile->graph, node);
        if (!node_has_free_factor(profile->graph, node))
            profile_visit_links(profile, node, join, &families);
    }
    for (size_t i = 0; i < profile->channel_count; i++)
        resolve(&families, &profile->channels[i]);
    limit_families(&families);
    return families.links;
}

/* Tensors that layers without weights connect can only be scaled together. */
struct cluster {
    int parent;
    bool fixed, has_output, has_relu6;
    double reach;
};

static struct cluster *cluster_of(struct cluster *clusters, int tensor)
{
    while (clusters[tensor].parent != tensor)
        tensor = clusters[tensor].parent;
    return &clusters[tensor];
}

static void form_clusters(const struct graph *graph, struct cluster *clusters)
{
    for (int i = 0; i < graph->tensor_count; i++)
        clusters[i].parent = i;
    for (int i = 0; i < graph->node_count; i++) {
        const struct node *node = &graph->nodes[i];
        if (node_sets_gains(node))
            continue;
        int head = cluster_of(clusters, node->outputs[0])->parent;
        for (int j = 0; j < (node_is_product(node) ? 1 : node->input_count); j++)
            cluster_of(clusters, node->inputs[j])->parent = head;
        for (int j = 1; j < node->output_count; j++)
            cluster_of(clusters, node->outputs[j])->parent = head;
    }
}

static bool needs_real_values(const struct node *node)
{
    return node->type == NODE_INPUT || node->type == NODE_SOFTMAX || node->type == NODE_ARGMAX ||
           node->type == NODE_DETECTION;
}

static void describe_clusters(const struct profile *profile, struct cluster *clusters)
{
    const struct graph *graph = profile->graph;
    for (int i = 0; i < graph->node_count; i++) {
        struct cluster *cluster = cluster_of(clusters, graph->nodes[i].outputs[0]);
        cluster->fixed |= needs_real_values(&graph->nodes[i]);
        cluster->has_relu6 |= graph->nodes[i].activation == ACT_RELU6;
        if (graph->nodes[i].type == NODE_NORMALIZE)
            cluster_of(clusters, graph->nodes[i].inputs[0])->fixed = true;
        if (node_is_product(&graph->nodes[i]))
            cluster_of(clusters, graph->nodes[i].inputs[1])->fixed = true;
    }
    for (int i = 0; i < graph->output_count; i++) {
        struct cluster *cluster = cluster_of(clusters, graph->outputs[i]);
        cluster->has_output |= profile->tensors[graph->outputs[i]].fixed_gain != 0;
        cluster->fixed |= !profile->tensors[graph->outputs[i]].channels; /* to record a gain in */
    }
    for (int i = 0; i < graph->tensor_count; i++) {
        const struct channel_stats *channels = profile->tensors[i].channels;
        struct cluster *cluster = cluster_of(clusters, i);
        for (int c = 0; channels && c < graph->tensors[i].shape.c; c++)
            cluster->reach = MAX(cluster->reach, channels[c].reach * channels[c].gain);
    }
}

static double levelling_gain(const struct cluster *cluster)
{
    bool fits_a_q = cluster->reach > LEAST_OUTPUT_REACH && cluster->reach < MOST_OUTPUT_REACH;
    if (cluster->fixed || cluster->reach <= 0 || (cluster->has_output && fits_a_q))
        return 1;
    double gain = CLAMP(cluster->reach, 1, 16) / cluster->reach;
    return cluster->has_relu6 ? MAX(gain, 1) : gain;
}

bool gains_level_tensors(struct pool *pool, struct profile *profile, struct error *err)
{
    const struct graph *graph = profile->graph;
    struct cluster *clusters = POOL_NEW(pool, struct cluster, (uint64_t)graph->tensor_count, err);
    if (!clusters)
        return false;
    form_clusters(graph, clusters);
    describe_clusters(profile, clusters);
    for (int i = 0; i < graph->tensor_count; i++) {
        struct channel_stats *channels = profile->tensors[i].channels;
        for (int c = 0; channels && c < graph->tensors[i].shape.c; c++)
            channels[c].gain *= levelling_gain(cluster_of(clusters, i));
    }
    return true;
}
