/*
 * Rewrites of the float graph, after which each node is one TIDL layer. All of them are exact.
 *
 * A tensor never changes its meaning: where a pass needs other values it adds a tensor. So one
 * whose index the source graph has too still holds what the source computes there.
 */
#pragma once

#include "base/options.h"
#include "client/import/graph/graph.h"
#include "engine/image/preprocess.h"

/* How the network's inputs arrive, and what the float model makes of them. */
struct input_format {
    enum dtype dtype;
    int32_t q;
    /* The model sees gain * (element * 256 / q) + offset. Further planes are as the third. */
    double gain[PREPROCESS_PLANES], offset[PREPROCESS_PLANES];
};

static inline int input_plane(int channel)
{
    return MIN(channel, PREPROCESS_PLANES - 1);
}

/* Moves the normalisation into the graph, whose inputs become the elements' real values. */
bool pass_normalise_inputs(struct graph *graph, const struct input_format *formats,
                           struct error *err);

/* Merges affine nodes and activations into their neighbours. What is left is NODE_AFFINE. */
bool pass_fold(struct graph *graph, struct error *err);

/* Lets a 1x1 convolution after a channel shuffle read the channels where they are. */
bool pass_merge_shuffles(struct graph *graph, struct error *err);

/*
 * Makes every average divide by its whole window, and restores the source's edges after it. One
 * that TI's cores can run as a global pooling or a convolution becomes that.
 */
bool pass_whole_averages(struct graph *graph, struct text_list *notes, struct error *err);

/* Merges a convolution that has no activation into a 1x1 one after it, where that saves work. */
bool pass_merge_convolutions(struct graph *graph, struct error *err);

/* Gives the first convolutions that pad a table's output a layer that does it for them. */
bool pass_pad_first_tables(struct graph *graph, struct error *err);

/* Widens kernels with zeros, or crops outputs, until pass_layer_window accepts every window. */
bool pass_even_padding(struct graph *graph, struct error *err);

/* The node's window as a layer holds it. False if no layer gives the same taps and shape. */
bool pass_layer_window(const struct graph *graph, const struct node *node, struct window *window);

/* For the passes */

static inline bool node_has_weights(const struct node *node)
{
    return node->weights.count > 0;
}

static inline bool node_is_pointwise(const struct node *node)
{
    const struct node_window *w = &node->window;
    return node->type == NODE_CONVOLUTION && w->kh == 1 && w->kw == 1 && w->sh == 1 && w->sw == 1 &&
           !w->top && !w->left && !w->bottom && !w->right;
}

static inline bool node_is_global_pooling(const struct node *node)
{
    return node->type == NODE_POOLING && node->window.kw == 0;
}

/* A node's weights as [outputs][inputs][taps]. */
struct weight_layout {
    size_t outputs, inputs, taps;
    size_t group_outputs; /* how many outputs read the same `inputs` channels */
};

struct weight_layout weight_layout(const struct graph *graph, const struct node *node);

/* The input channel that is the first one read by an output. */
static inline size_t first_input_of(const struct weight_layout *layout, size_t output)
{
    return output / layout->group_outputs * layout->inputs;
}

/* A node that passes `channels` channels on unchanged, without its tensors. */
bool pass_identity_affine(struct graph *graph, int channels, struct node *node, struct error *err);

/* Gives a node the scales, biases and activation of an affine one that follows it. */
void pass_absorb_affine(struct node *producer, const struct node *affine);

/* A new tensor named NAME/SUFFIX. Returns its index, or -1. */
int pass_add_tensor(struct graph *graph, const char *name, const char *suffix, struct shape shape,
                    struct error *err);

/*
 * Gives node `at` a new output of `shape`, and puts `follower` after it to make the old one from
 * that. The follower is named NAME/SUFFIX. Returns it.
 */
struct node *pass_add_follower(struct graph *graph, int at, struct shape shape,
                               struct node follower, const char *suffix, struct error *err);

/* The node that alone reads a tensor, directly or through a Flatten; or -1. */
int pass_reader_past_flatten(const struct graph *graph, int tensor);

/* That node if it is an inner product, and otherwise NULL. */
struct node *pass_sole_inner_product(struct graph *graph, int tensor);

/* Whether a window of the node reaches past its input. */
bool pass_reads_padding(const struct graph *graph, const struct node *node);
