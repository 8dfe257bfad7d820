/* A KServe inference request, shared by the files that read and answer it. */
#pragma once

#include "daemon/http/request.h"
#include "daemon/methods/infer.h"

struct wanted_output {
    const char *name;
    bool binary, dequantize;
    int32_t classes; /* 0 for the tensor itself */
};

/* The request's `state`. A bare picture has none, and is answered as over RPC. */
struct kserve_request {
    const char *id;             /* may be NULL */
    bool batched;               /* shapes begin with a 1, and so do those of the answer */
    struct field_list outputs;  /* of struct wanted_output */
    struct wanted_output usual; /* for each output, if the request names none */
};

/* "UINT8", "INT8" or "FP32". */
const char *kserve_datatype(enum dtype dtype);

/* A picture or a frame as the whole body, with options in the query. */
bool labelled_read(struct http_request *request, struct error *err);
