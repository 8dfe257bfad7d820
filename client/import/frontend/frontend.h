/* A source format. To add one, define one of these and list it in source.c. */
#pragma once

#include "client/import/frontend/operators.h"

struct frontend_input {
    const char *path, *weights_path; /* for messages */
    struct bytes network;
    struct bytes weights;  /* `data` is NULL if there are none */
    bool may_lack_weights; /* learned values that are missing are then anything of the right size */
    bool may_read_files;
};

struct frontend {
    const char *format;
    const char *extension;
    const char *weights_extension; /* NULL if the weights are in the network's file */

    /* Whether a file that starts so looks like this format. */
    bool (*recognise)(struct bytes start);

    /* Describes every layer to the builder, then adds the outputs. Errors name the file. */
    bool (*read)(struct builder *b, const struct frontend_input *input);
};

extern const struct frontend caffe_frontend, onnx_frontend, tflite_frontend;
