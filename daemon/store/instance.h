/* A model version made ready to run. It is immutable, but for the fields marked as the loop's. */
#pragma once

#include "daemon/limits/limits.h"
#include "daemon/loop/worker.h"
#include "daemon/scheduler/scheduler.h"
#include "daemon/store/content.h"
#include "engine/meta/meta.h"
#include "proto/writer.h"

struct instance {
    struct pool pool;
    struct content content;
    struct net *net;
    struct meta meta;
    const char *layer_names[NET_MAX_LAYERS];
    const char **tensor_names;
    struct layer_work work[NET_MAX_LAYERS];
    const struct placement *placement;
    struct pipeline *pipeline;
    size_t output_bytes; /* of one frame */

    /* The loop's. */
    struct version *version;
    int references;
    size_t charged; /* to the budget */
    struct job disposal;
    struct store *store;
};

/* An instance with nothing in it, whose pool may be used for the content. */
struct instance *instance_create(struct error *err);

/*
 * Blocks: validates and places `content`, prepares its groups and runs a frame through them.
 * `memory` bounds instance_bytes; past it, `out_of_room` is set too.
 */
bool instance_prepare(struct instance *instance, struct scheduler *scheduler,
                      const struct limits *limits, size_t memory, bool *out_of_room,
                      struct error *err);

size_t instance_bytes(const struct instance *instance);

/* Blocks. Frees all but the struct itself. */
void instance_clear(struct instance *instance);

/* Writes the fields of model.get that never change into the open map. */
bool instance_describe(const struct instance *instance, struct writer *out, struct error *err);

/* Writes a tensor's fields, all but `data`, into the open map. A `q` of 0 is unknown. */
void instance_describe_tensor(const struct instance *instance, int index, int32_t q,
                              struct writer *out);

/* The fields that a layer has in both model.get and stats. */
void instance_describe_layer(const struct instance *instance, int layer, struct writer *out);
