/*
 * What calibration learns of each channel of the lowered float graph. Its size does not depend on
 * the number of pictures.
 */
#pragma once

#include <math.h>

#include "client/import/passes/lower.h"

/* A Concat multiplies its coarsest inputs by 254 where 255 would keep their values. */
#define CONCAT_GAIN (254.0 / 255)

enum side { SIDE_HIGH, SIDE_LOW, SIDE_COUNT };

struct interval {
    double low, high;
};

#define UNBOUNDED ((struct interval){-INFINITY, INFINITY})

#define NO_INTERVAL ((struct interval){INFINITY, -INFINITY})

static inline struct interval interval_union(struct interval a, struct interval b)
{
    return (struct interval){MIN(a.low, b.low), MAX(a.high, b.high)};
}

struct sums {
    double values, squares;
};

struct sums profile_sums_of(const float *values, size_t count);

static inline void sums_add(struct sums *to, struct sums more)
{
    to->values += more.values;
    to->squares += more.squares;
}

static inline double sums_variance(struct sums sums, double count)
{
    return fmax(sums.squares / count - pow(sums.values / count, 2), 0);
}

enum { CUT_COUNT = 10, PROFILE_MOST_SAMPLED = 48 /* frames */ };

/* What it costs to saturate one side of a channel at profile_cut_level. */
struct cut {
    float error; /* the results' relative squared error */
    float share; /* of the frames in which it happens */
};

/* All in the source model's units. */
struct channel_stats {
    /* From observe_pictures. These are of the values before the node's activation... */
    struct sums before;
    struct sums *sampled; /* of a node with weights: from each picture that the sweep runs */
    struct sums highest;  /* the part of them from the picture that reached highest */
    float extremes[SIDE_COUNT][2]; /* of the two pictures that went furthest; lows are negated */
    /* ...and these are of the values after it. */
    struct sums after;
    struct interval seen;
    float mean, variance;

    /* From sensitivity_measure. */
    double sensitivity; /* the results' relative squared error for noise of variance 1 here */
    float active;       /* the share of that which no ReLU or flat part of a table stops */
    struct cut cuts[SIDE_COUNT][CUT_COUNT];

    /* From ranges_estimate. */
    struct interval possible; /* whatever the picture; known only near the network's input */
    struct interval expected; /* what other pictures may give, and is worth keeping */
    float centre;             /* taken off before the gain; 0 unless the tensor is shifted */
    float reach;              /* the greatest distance of `expected` from that */
    float spread;             /* the mean square through which a wrong weight does harm */

    double gain; /* from gains_equalise: the network holds (the source's value - centre) * gain */
};

/* Each cut is a third of an octave nearer to the mean than the last. */
static inline double profile_cut_level(const struct channel_stats *channel, enum side side,
                                       double cut)
{
    double end = side == SIDE_HIGH ? channel->seen.high : channel->seen.low;
    return channel->mean + (end - channel->mean) * exp2(-cut / 3);
}

/* A sample of a tensor's float values before its activation, which refit_weights aims at. */
struct targets {
    float *values; /* [channel][frame][each]; NULL if there are none */
    size_t frames, each;
};

struct profiled_tensor {
    struct channel_stats *channels; /* NULL if it is unused, or only carries results to the end */
    bool is_result;                 /* the task's answer is read from it */
    double fixed_gain;              /* the gain that its readers need; 0 if they can undo any */
    bool is_unsigned;
    bool is_shifted; /* its channels have centres */
    bool is_padded;  /* so it must be able to hold zero */
    struct targets targets;
};

/* Where in the results the answer lies. */
enum answer_kind {
    TASK_VALUES,
    TASK_MASK,    /* in which channel is greatest, at each position */
    TASK_OBJECTS, /* in a few cells */
};

/* What hints_consider has found in the ranges of a quantised source. */
struct stored_ranges {
    int count, used;
    bool one_is_passed;                 /* by far */
    const struct graph_tensor *clipped; /* that seems to have lost a Clip, or NULL */
    double bound, reached;              /* of that tensor */
};

struct profile {
    const struct graph *graph;
    struct profiled_tensor *tensors;
    struct channel_stats *channels; /* of all tensors */
    size_t channel_count;
    /* These four are set by the caller. */
    enum answer_kind task;
    bool may_cut;    /* not for TI's library, which moves its ranges to each frame's extremes */
    bool is_flat;    /* the pictures are */
    double evidence; /* how many varied photographs they are worth */
    size_t pictures, frames; /* a picture gives a frame for each of its views */
    size_t sampled_pictures; /* the first, which the sweep runs */
    struct stored_ranges stored;
};

/* Whether the node's layer has accumulators, and a range that calibration chooses. */
bool node_chooses_range(const struct node *node);

/* Whether its layer can undo any gain on its input, and put any on its output. */
static inline bool node_sets_gains(const struct node *node)
{
    return node_has_weights(node) || node->type == NODE_TABLE || node->type == NODE_NORMALIZE;
}

static inline bool node_rectifies(const struct node *node)
{
    return node->activation == ACT_RELU || node->activation == ACT_RELU6;
}

static inline bool node_is_product(const struct node *node)
{
    return node->type == NODE_CHANNEL_PRODUCT ||
           (node->type == NODE_ELTWISE && node->op == ELTWISE_PRODUCT);
}

/* Whether it is a product whose second factor can have any gain. */
bool node_has_free_factor(const struct graph *graph, const struct node *node);

/* `has_tail` says that the outputs' reader undoes their gains and centres. */
bool profile_create(struct pool *pool, const struct graph *graph, bool has_tail,
                    struct profile *profile, struct error *err);

/* How many values each channel of a tensor has had. */
static inline double profile_values(const struct profile *profile, int tensor)
{
    return (double)profile->frames * (double)shape_area(profile->graph->tensors[tensor].shape);
}

static inline struct channel_stats *input_channels(const struct profile *profile,
                                                   const struct node *node)
{
    return profile->tensors[node->inputs[0]].channels;
}

static inline struct channel_stats *output_channels(const struct profile *profile,
                                                    const struct node *node)
{
    return profile->tensors[node->outputs[0]].channels;
}

/* Calls `visit` for each pair of channels between which a node without weights passes values. */
typedef void channel_link_fn(void *context, struct channel_stats *from, struct channel_stats *to);
void profile_visit_links(const struct profile *profile, const struct node *node,
                         channel_link_fn *visit, void *context);
