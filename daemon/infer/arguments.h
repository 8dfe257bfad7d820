/* The arguments of `infer`. */
#pragma once

#include "daemon/infer/inputs.h"

/* A class that `then` passes on. */
struct class_choice {
    const char *label; /* NULL for an index */
    int32_t index;
};

/* One model that the frame goes to. */
struct model_request {
    const char *model;
    struct version_choice version;
    int32_t top;
    struct optional_real threshold;
    struct model_request *then; /* may be NULL */

    /* Within `then`. */
    struct field_list classes; /* of struct class_choice */
    int32_t max;
};

struct infer_arguments {
    struct model_request only;
    struct field_list models;  /* of struct model_request */
    struct field_list inputs;  /* of struct frame_input; `input` is a list of one */
    struct field_list regions; /* of struct picture_rect */
    bool labelled, draw, omits_tensors;

    const char *camera;
    bool latest;
    int32_t priority;
    struct optional_int frame_id, core;
    struct optional_real deadline_ms;
    struct wire_value trace; /* read once the network is known */
};

enum {
    INFER_MAX_MODELS = 16,
    INFER_MAX_REGIONS = 1024,
    THEN_MAX_CLASSES = 256,
    THEN_USUAL_MAX = 32,
    PRIORITY_MAX = 1000
};

extern const struct field infer_fields[];

/* Those about a frame's camera, which KServe has as parameters. Others are ignored. */
extern const struct field infer_camera_fields[];

/* Reads a map like `input`, whose bytes are given apart, as the call's one input. */
bool infer_arguments_give(struct pool *pool, struct infer_arguments *arguments,
                          struct wire_value map, struct bytes data, struct error *err);

/* Refuses arguments that do not go together. */
bool infer_arguments_check(const struct infer_arguments *arguments, struct error *err);

bool infer_arguments_trace(const struct infer_arguments *arguments, const struct net *net,
                           struct layer_set *layers, struct error *err);

static inline bool infer_wants_trace(const struct infer_arguments *arguments)
{
    struct wire_value trace = arguments->trace;
    return value_is(trace, MSGPACK_OBJECT_BOOLEAN) ? trace.shallow.via.boolean
                                                   : !value_is(trace, MSGPACK_OBJECT_NIL);
}
