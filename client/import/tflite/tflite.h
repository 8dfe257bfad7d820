/*
 * Inside the TFLite front end. Its pictures are NHWC, and the builder's are planes. Each operator
 * works in the layout that its input came in, and a tensor is transposed only when the other is
 * asked for. Quantised tensors become the real numbers that they stand for.
 */
#pragma once

#include "client/import/frontend/frontend.h"
#include "client/import/tflite/flatbuffer.h"

/* The numbers of the fields that more than one file reads. */
enum { MODEL_BUFFERS = 4 };
enum { TENSOR_SHAPE, TENSOR_TYPE, TENSOR_BUFFER, TENSOR_NAME, TENSOR_QUANTISATION };

struct tflite_tensor {
    const struct value *as_stored, *as_planes; /* either is NULL until it is needed */
    bool made_as_planes;
    /* Between SPACE_TO_BATCH_ND and its inverse the planes stay whole, and these are the blocks. */
    int32_t block_rows, block_columns;
};

/* The model, and the operator being read. */
struct tflite_reader {
    struct builder *b;
    struct flat_table model;
    struct flat_vector stored_tensors;
    struct tflite_tensor *tensors;

    const struct tflite_operator *op;
    struct flat_vector inputs, outputs;
    struct flat_table options;
    struct bytes custom_options;
    bool planes; /* the operator takes and gives tensors of four axes as planes */
    int32_t block_rows, block_columns; /* of its first input, and then of its output */
};

enum tflite_layout { LAYOUT_STORED, LAYOUT_PLANES, LAYOUT_EITHER };

enum { TFLITE_CUSTOM = 32, NO_ACTIVATION = -1 };

struct tflite_operator {
    int code;
    const char *name;
    const struct value *(*build)(struct tflite_reader *r);
    enum tflite_layout layout;
    int activation_field; /* of its options, or NO_ACTIVATION */
    enum tail_op tail_op; /* for a function that serves several */
};

/* Each table ends with a zeroed row. */
extern const struct tflite_operator tflite_layers[], tflite_arithmetic[], tflite_shaping[];

/* What an operator's function returns when it has set its outputs itself. */
extern const struct value tflite_outputs_set;

/* tensors.c */

/* By the schema's TensorType. Its size is 0 if it is not read. */
struct number_type tflite_number_type(int64_t type);

const char *tflite_tensor_name(struct tflite_reader *r, int32_t tensor);
struct dims tflite_tensor_dims(struct tflite_reader *r, int32_t tensor);
struct bytes tflite_buffer(struct tflite_reader *r, int64_t index);

/* The real values of a quantised tensor's least and greatest integers. False if it has no scale. */
bool tflite_tensor_range(struct tflite_reader *r, int32_t tensor, float *low, float *high);

/* A tensor in the layout that the file has, or as planes after ones are put before its axes. */
const struct value *tflite_tensor(struct tflite_reader *r, int32_t index, bool planes);

bool tflite_has_input(const struct tflite_reader *r, int index);

/* An input in the operator's layout. */
const struct value *tflite_input(struct tflite_reader *r, int index);

/* An input that must be a constant, as it is stored. */
const struct value *tflite_constant(struct tflite_reader *r, int index);

/* A constant list of at most DIMS_MAX_RANK integers. */
bool tflite_list(struct tflite_reader *r, int index, struct dims *list);

/* Where an axis of the file is in the operator's layout. */
bool tflite_axis(struct tflite_reader *r, int rank, int64_t given, int *axis);

/* Sets an output, which is in the operator's layout if it has four axes. */
bool tflite_set_output(struct tflite_reader *r, int index, const struct value *value);

/* The value of an operator that cannot be computed, in the layout that the file has. */
const struct value *tflite_refuse(struct tflite_reader *r, const char *reason);

/* detection.c */
const struct value *tflite_detection(struct tflite_reader *r);

/* Adds the outputs "scores" and "boxes", by MediaPipe's ObjectDetectorOptions. */
bool tflite_decode_by_metadata(struct builder *b, struct flat_table options,
                               const struct value *offsets, const struct value *scores);

/* sparse.c: the constant that stored values, without their zeros, stand for. */
const struct value *tflite_densify(struct builder *b, struct flat_table sparsity,
                                   const struct value *values, struct dims dims);

/* metadata.c: the input's normalisation and the labels, where the file has them. */
bool tflite_describe(struct tflite_reader *r, struct flat_vector inputs);

/* Sets `*added` if the metadata has a detector's anchors, and its decoded outputs are added. */
bool tflite_add_described_outputs(struct tflite_reader *r, struct flat_vector outputs, bool *added);
