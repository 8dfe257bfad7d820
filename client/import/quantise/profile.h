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

struct sums {
    double values, squares;
};

/* All in the source model's units. */
struct channel_stats {
    /* From profile_observe. These are of the values before the node's activation... */
    struct sums before;
    struct sums highest;           /* the part of them from the picture that reached highest */
    float extremes[SIDE_COUNT][2]; /* of the two pictures that went furthest; lows are negated */
    /* ...and these are of the values after it. */
    struct sums after;
    uint64_t nonzero;

    struct interval possible; /* whatever the picture; known only near the network's input */

    /* From profile_finish. */
    struct interval expected; /* what other pictures may give */
    float centre;             /* taken off before the gain; 0 unless the tensor is shifted */
    float reach;              /* the greatest distance of `expected` from that */
    float spread;             /* the mean square through which a wrong weight does harm */
    float active;             /* the share of elements that no ReLU holds at zero */
    double sensitivity;       /* the outputs' relative squared error for noise of variance 1 here */

    double gain;   /* from `equalise`: the network holds (the source's value - centre) * gain */
    float residue; /* from the sweep: the mean by which that is too large, before the gain */
};

struct profiled_tensor {
    struct channel_stats *channels; /* NULL if it is unused, or only carries results to the end */
    bool is_result;                 /* the task's answer is read from it */
    double fixed_gain;              /* the gain that its readers need; 0 if they can undo any */
    bool is_unsigned;
    bool is_shifted; /* its channels have centres */
};

struct profile {
    const struct graph *graph;
    struct profiled_tensor *tensors;
    struct channel_stats *channels; /* of all tensors */
    size_t channel_count;
    bool finds_objects;      /* the answer lies in a few cells of the results; set by the caller */
    size_t pictures, frames; /* a picture gives a frame for each of its views */
    int hints, hints_used;   /* ranges that a quantised source stores */
};

/* Whether the node's layer has accumulators, and a range that calibration chooses. */
bool node_chooses_range(const struct node *node);

/* Whether its layer can undo any gain on its input, and put any on its output. */
static inline bool node_sets_gains(const struct node *node)
{
    return node_has_weights(node) || node->type == NODE_TABLE || node->type == NODE_NORMALIZE;
}

static inline bool node_is_product(const struct node *node)
{
    return node->type == NODE_CHANNEL_PRODUCT ||
           (node->type == NODE_ELTWISE && node->op == ELTWISE_PRODUCT);
}

/* Whether it is a product whose second factor is a table's output that nothing else reads. */
bool node_has_free_factor(const struct graph *graph, const struct node *node);

/* `has_tail` says that the outputs' reader undoes their gains and centres. */
bool profile_create(struct pool *pool, const struct lowered *lowered, bool has_tail,
                    struct profile *profile, struct error *err);

/* Follows profile_observe. Fails if the float model overflowed. */
bool profile_finish(struct profile *profile, struct error *err);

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

/* Parts of profile_finish. They set every `sensitivity`, and then `expected`, `centre`, `reach`. */
void profile_estimate_sensitivities(struct profile *profile);
bool profile_estimate_ranges(struct profile *profile, struct error *err);
