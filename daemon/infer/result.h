/* What one model made of one frame, or of its regions. */
#pragma once

#include "daemon/codec/encoder.h"
#include "daemon/store/store.h"
#include "proto/message.h"

static inline size_t output_bytes(const struct frame_output *output)
{
    return output_count(output) * (output->dtype == DTYPE_F32 ? sizeof(float) : 1);
}

struct result_timing {
    uint64_t queue_ns, decode_ns, run_ns, tail_ns, total_ns;
    struct group_timing *groups; /* one for each of the placement's; NULL for regions */
};

/* The loop counts its references. Once it is complete, any thread may read it. */
struct result {
    struct pool pool; /* holds the result itself */
    int references;
    struct instance *instance; /* a reference */
    char camera[CAMERA_NAME_MAX + 1];
    bool has_frame_id;
    int64_t frame_id;

    /* Their data is the run's, unless that was asked to copy it. */
    struct frame_outputs outputs;
    struct port *trace;
    int trace_count;
    struct prediction *predictions; /* one for each output; NULL unless it is labelled */
    bool is_of_picture;
    struct picture_region region;
    struct image preview; /* only for camera.watch */
    struct result_timing timing;

    /* References: one for each region; or with `then`, for each box of `boxes_output`, or NULL. */
    struct result **parts;
    int part_count;
    struct instance *then; /* a reference, or NULL */
    int boxes_output;
};

struct result *result_create(struct instance *instance, struct error *err);

/* It takes NULL too. */
void result_release(struct result *result);

/* The first prediction of the model's kind. */
const struct prediction *result_prediction(const struct result *result);

struct result_style {
    bool labelled, draw, tensors, trace;
};

/* About the bytes that its classes, boxes and points take when they are written out. */
uint64_t result_row_bytes(const struct result *result);
/* About the bytes of tensors and masks that it has in this style. */
uint64_t result_bulk_bytes(const struct result *result, struct result_style style);

/* result_encode.c. Each writes fields into the open map. */
void result_encode(const struct result *result, struct result_style style, struct encoder *out);
void result_encode_version(const struct version *version, struct encoder *out);
void result_encode_port(const struct port *port, struct encoder *out);
