/* A source graph as TIDL's layers, and the way back from each layer to its real weights. */
#pragma once

#include "client/import/passes/passes.h"

struct lowered {
    struct graph graph;                        /* after all passes */
    struct input_format inputs[NET_MAX_PORTS]; /* in the order of their nodes */

    /* Valid but for its parameters: they have their counts, and no data. */
    struct net net;
    const char *names[NET_MAX_LAYERS];
    const struct node
        *nodes[NET_MAX_LAYERS];         /* NULL for a closing Data layer or an added Flatten */
    int graph_tensors[NET_MAX_TENSORS]; /* for each of net.tensors */
    struct text_list notes;
};

/* `lowered` is zeroed but for `inputs`. Whatever the result, its graph is to be freed. */
bool lower(struct lowered *lowered, const struct graph *source, struct error *err);

/* The last step of `lower`: writes a layer for each node. */
bool lower_to_layers(struct lowered *lowered, struct error *err);

/* Makes a layer's outputs u8 if they are lifted above zero, or gives them the type that follows. */
void lower_set_type(struct lowered *lowered, int index, bool is_lifted);
