/* What model.get tells of a version. It outlives the instance that it was made from. */
#pragma once

#include "daemon/store/instance.h"

/* An input or output. Its `data` is NULL, and its Q is 0 where that depends on the frame. */
struct port {
    struct frame_output tensor;
    int id; /* TI's dataId */
};

struct layer_description {
    int index, group; /* the group counts from 1 */
    const char *name;
    enum layer_type type;
    enum core_kind core;
    struct layer_work work;
    uint64_t estimated_ns;
    struct shape shape; /* of its first output, like the dtype */
    enum dtype dtype;
    int32_t *inputs; /* layer indexes */
    int input_count;
};

/* What a program that uses the model would notice. Each aspect is described in words. */
#define ASPECTS(X)                           \
    X(ASPECT_KIND, "kind")                   \
    X(ASPECT_INPUTS, "inputs")               \
    X(ASPECT_OUTPUTS, "outputs")             \
    X(ASPECT_LABELS, "labels")               \
    X(ASPECT_PREPROCESSING, "preprocessing") \
    X(ASPECT_RANGE, "range")

#define ASPECT_CONSTANT(constant, name) constant,
enum aspect { ASPECTS(ASPECT_CONSTANT) ASPECT_COUNT };
#undef ASPECT_CONSTANT

const char *aspect_name(enum aspect aspect);

struct description {
    struct pool pool; /* holds the description itself */
    size_t bytes;     /* about what it takes */
    enum prediction_kind kind;
    const char *aspects[ASPECT_COUNT];
    struct port *inputs, *outputs;
    struct layer_description *layers; /* all but the Data layers, in order */
    struct layer_range *ranges;
    const char **labels, **warnings;
    int input_count, output_count, layer_count, range_count, group_count, label_count,
        warning_count;
    json_t *meta;
    size_t frame_bytes, memory_bytes;
    uint64_t estimated_latency_ns, estimated_period_ns;
};

struct description *description_create(const struct instance *instance, struct error *err);

/* It takes NULL too. */
void description_free(struct description *description);
