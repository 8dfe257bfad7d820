/* An inference request, shared by the files that read it, fit it to the model and answer it. */
#pragma once

#include "daemon/http/request.h"
#include "engine/postprocess/prediction.h"

struct given_input {
    const char *name;
    bool is_picture;
    enum dtype dtype;
    int32_t shape[4];
    uint32_t rank;
    struct bytes data;
};

struct wanted_output {
    const char *name;
    int index; /* among the model's outputs, once it is known */
    bool binary, dequantize;
    int32_t classes; /* 0 for the tensor itself */
};

struct infer_request {
    /* A bare picture or frame, whose answer is classes, boxes or shares rather than tensors. */
    bool labelled;
    struct postprocess_options prediction;
    bool draw;

    const char *id; /* may be NULL */
    bool batched;   /* shapes begin with a 1, and so do those of the answer */
    struct given_input *inputs;
    struct wanted_output *outputs;
    int input_count, output_count;
    struct wanted_output usual; /* for each output, if the request names none */
};

/* "UINT8", "INT8" or "FP32". */
const char *datatype_name(enum dtype dtype);

/* An output of the frame that has run. */
bool infer_output(const struct http_request *request, int index, struct frame_output *output,
                  struct error *err);

bool labelled_read(struct http_request *request, struct error *err);
bool labelled_write(struct http_request *request, struct error *err);

/* Makes a JPEG, PNG or PNM file the `input` argument. */
bool infer_give_picture(struct http_request *request, struct bytes data, struct error *err);
