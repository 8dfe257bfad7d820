/*
 * What calibration learns of each channel of the lowered float graph. Its size does not depend on
 * the number of pictures.
 */
#pragma once

#include "client/import/float/float_runner.h"
#include "client/import/passes/passes.h"

/* Magnitudes in eight bins for each power of two, around the first peak that a channel shows. */
enum { HISTOGRAM_BINS = 192 };

/* All in the source model's units. */
struct channel_stats {
    double sum, squares;
    uint64_t nonzero;
    uint32_t *histogram; /* of the values that are not zero; NULL unless the node rounds anew */
    int first_bin;
    float peak; /* the greatest magnitude */

    /* From profile_finish. */
    float reach;        /* the magnitude to expect on other pictures */
    float spread;       /* the mean square through which a wrong weight does harm */
    float active;       /* the share of elements that no ReLU holds at zero */
    double sensitivity; /* the outputs' relative squared error for noise of variance 1 here */

    double gain; /* from `equalise`: the network holds the source's value times this */
};

struct profiled_tensor {
    struct channel_stats
        *channels;  /* NULL if the tensor is unused, or only carries results to the end */
    bool is_result; /* its values are read as they are, so it must keep its scale */
    float *mean;    /* of each element over the sampled frames, if weights read it */
};

struct profile {
    const struct graph *graph;
    struct profiled_tensor *tensors;
    struct channel_stats *channels; /* of all tensors */
    size_t channel_count;
    size_t frames, sampled_frames;
};

/* Whether the node's layer has accumulators, and a range that calibration chooses. */
bool node_chooses_range(const struct node *node);

bool profile_create(struct pool *pool, const struct graph *graph, struct profile *profile,
                    struct error *err);

/* Adds the frame that the runner, which keeps all tensors, has just run. */
void profile_add(struct profile *profile, const struct float_runner *runner, bool sampled);

/* Fails if the float model overflowed. */
bool profile_finish(struct profile *profile, struct error *err);

/* How much further than the calibration pictures others are expected to reach. */
double profile_margin(const struct profile *profile);

double histogram_bin_centre(const struct channel_stats *channel, int bin);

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
void for_each_channel_link(const struct profile *profile, const struct node *node,
                           channel_link_fn *visit, void *context);

/* Sets every `sensitivity`. Part of profile_finish. */
void estimate_sensitivities(struct profile *profile);
