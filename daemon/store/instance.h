/* A model version made ready to run. It is immutable, but for the fields marked as the loop's. */
#pragma once

#include "daemon/limits/limits.h"
#include "daemon/loop/worker.h"
#include "daemon/scheduler/scheduler.h"
#include "daemon/store/content.h"
#include "engine/postprocess/prediction.h"

struct instance {
    struct pool pool;
    struct content content;
    struct net *net;
    struct meta meta;
    const char *layer_names[NET_MAX_LAYERS];
    const char **tensor_names;
    const struct placement *placement;
    struct pipeline *pipeline;
    struct frame_outputs outputs; /* the tail's or else the network's, without data */
    struct frame_output output_items[NET_MAX_PORTS];
    enum prediction_kind kind; /* of its result */
    int logit_layer;           /* of a classifier whose logits can be watched for clipping; or -1 */
    size_t output_bytes;       /* of one frame, with the tail's memory */

    /* The loop's. */
    struct version *version;
    uint64_t frames_submitted;
    int references;
    size_t charged; /* to the budget */
    struct job disposal;
    struct store *store;
};

/* The kind of a model's result: that of the first output which is more than plain values. */
bool instance_find_kind(struct pool *pool, struct frame_outputs outputs, const struct meta *meta,
                        enum prediction_kind *kind, struct error *err);

/* Parses a stored version's model.json into `meta`. */
bool instance_read_meta(struct instance *instance, struct bytes text, struct error *err);

/*
 * Blocks: validates and places `content` with `meta`, prepares its groups and runs a frame through
 * them. `memory` bounds instance_bytes; past it, `out_of_room` is set too.
 */
bool instance_prepare(struct instance *instance, struct scheduler *scheduler,
                      const struct limits *limits, size_t memory, bool *out_of_room,
                      struct error *err);

size_t instance_bytes(const struct instance *instance);

/* Blocks. Frees all but the struct itself. */
void instance_clear(struct instance *instance);

/* Tensor `index` of the network, with the Q that it has in one frame; 0 if that is unknown. */
struct frame_output instance_tensor(const struct instance *instance, int index, int32_t q,
                                    const void *data);
