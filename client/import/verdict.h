/* How close a package comes to the float model, and whether that is good enough to write it. */
#pragma once

#include "engine/postprocess/agreement.h"

/* An output of the 8-bit network. Of SoftMax, ArgMax and DetectionOutput it is what they read. */
struct output_closeness {
    /* Root mean squares, as shares of how much the float model's values vary in their channel. */
    double error, worst_channel_error;
    double slope;                /* of the values against the float model's; 1 is right */
    double cosine, worst_cosine; /* the mean and the least over the frames */
    /* Of the scores of classes: the error among the best, and the float model's mean lead. */
    bool are_scores, look_like_logits; /* the first may be a guess from the shape */
    double score_noise, margin;
    bool is_mean_score; /* as in graph_tensor */
};

/* An output of the model, after any tail, as the post-processor reads it. */
struct answer_closeness {
    const char *name;
    enum prediction_kind kind;
    struct agreement agreement;
    /* Of classes: whether they surely are, and the mean probability of the best one. */
    bool are_classes;
    double confidence, float_confidence;
};

struct closeness {
    size_t frames;
    int output_count, answer_count;
    struct output_closeness outputs[NET_MAX_PORTS]; /* for each of net.outputs */
    struct answer_closeness answers[NET_MAX_PORTS];
};

struct verdict {
    struct closeness pictures; /* as they are */
    struct closeness views;    /* other views of them, where they are few, dull or flat */
    struct closeness probes;   /* synthetic pictures, which cannot fail the package */
    double probe_severity;     /* what they would give as views */
    double severity;           /* the worst measure over its limit, so that above 1 is a failure */
    bool by_views;             /* that measure is of `views` */
    char reason[256];          /* that measure, in words */
};

static inline bool verdict_passes(const struct verdict *verdict)
{
    return verdict->severity <= 1;
}

/* Whether points are read from where maps are highest. */
static inline bool verdict_reads_peaks(const struct meta *meta)
{
    return meta->decode.decoder == DECODE_HEATMAPS || meta->decode.decoder == DECODE_MOVENET;
}

/* How much the pictures differ to the network: little if they are dull or much alike. */
enum variety { VARIETY_ORDINARY, VARIETY_OF_ONE_KIND, VARIETY_LITTLE };

/* Sets the severities and the reason. */
void verdict_reach(struct verdict *verdict, const struct net *net, const struct meta *meta,
                   enum variety variety);
