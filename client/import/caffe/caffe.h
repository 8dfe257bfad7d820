/* Inside the Caffe front end. */
#pragma once

#include "caffe.pb-c.h"
#include "client/import/caffe/prototxt.h"
#include "client/import/frontend/frontend.h"

enum { CAFFE_MAX_BLOBS = 256 }; /* bottoms, and tops, of one layer */

/* A layer of the weights file. */
struct stored_layer {
    const char *name, *type;
    Caffe__Blob **blobs;
    char **bottoms, **tops;
    size_t blob_count, bottom_count, top_count;
    bool repeated;                     /* another of its name has blobs too */
    const struct prototxt_field *user; /* the layer of the prototxt that takes its blobs */
    bool skipped;
    bool only_trains;
};

struct caffe_weights {
    struct stored_layer *layers;
    size_t count;
    struct name_table by_name; /* those with blobs */
};

/* The layer being read. */
struct caffe_layer {
    struct builder *b;
    const struct frontend_input *input;
    struct caffe_weights *weights; /* NULL without a weights file */
    struct caffe_settings s;
    struct prototxt_field *block;
    struct prototxt_field *param; /* the block of its type's settings, or NULL */
    struct value_list bottoms;
    const struct value *x; /* the first of them */
    const char **tops;
    int top_count;
};

/* What a type's function returns when it has bound several tops itself. */
extern const struct value caffe_tops_bound;

struct caffe_type {
    const char *name;
    const char *param;
    enum node_type nominal; /* what it would be, were the shapes of its bottoms known */
    int least_bottoms, most_bottoms;
    const struct value *(*build)(struct caffe_layer *layer);
};

/* layers.c. Takes V1's spelling too. A type that TIDL lacks has a row as well. */
const struct caffe_type *caffe_find_type(const char *name);

/* Whether some type has its settings in a block of this name. */
bool caffe_is_param_of_a_type(const char *name);

/* type_names.c */

/* Whether two types are the same but for letter case and underscores. */
bool caffe_same_type(const char *a, const char *b);

/* The name of a type that V1 writes as a number, or NULL. */
const char *caffe_numbered_type(unsigned long number);

/* functions.c */
const struct value *caffe_relu(struct caffe_layer *layer);
const struct value *caffe_relu6(struct caffe_layer *layer);
const struct value *caffe_absolute(struct caffe_layer *layer);
const struct value *caffe_clip(struct caffe_layer *layer);
const struct value *caffe_power(struct caffe_layer *layer);
const struct value *caffe_function(struct caffe_layer *layer);
const struct value *caffe_exponential(struct caffe_layer *layer);

/* learned.c: the types that have weights */
const struct value *caffe_convolution(struct caffe_layer *layer);
const struct value *caffe_depthwise(struct caffe_layer *layer);
const struct value *caffe_deconvolution(struct caffe_layer *layer);
const struct value *caffe_inner_product(struct caffe_layer *layer);
const struct value *caffe_batch_norm(struct caffe_layer *layer);
const struct value *caffe_scale(struct caffe_layer *layer);
const struct value *caffe_bias(struct caffe_layer *layer);
const struct value *caffe_prelu(struct caffe_layer *layer);
const struct value *caffe_normalize(struct caffe_layer *layer);

/* The kernel, stride, padding and dilation of a convolution or pooling. */
struct node_window caffe_window(struct caffe_layer *layer);

/* ssd.c */
const struct value *caffe_prior_box(struct caffe_layer *layer);
const struct value *caffe_detection_output(struct caffe_layer *layer);

/* weights.c */

bool caffe_index_weights(struct builder *b, struct bytes content, struct caffe_weights *weights);

/* How many blobs the weights file has for a layer. */
int caffe_blob_count(const struct caffe_weights *weights, const char *layer);

/* The shape of one of them as stored; old files make every shape four axes with leading ones. */
struct dims caffe_blob_dims(const struct caffe_weights *weights, const char *layer, int index);

/* Whether a layer's blobs are in raw_data, which only NVCaffe and caffe-jacinto write. */
bool caffe_blobs_are_raw(const struct caffe_weights *weights, const char *layer);

/* Accounts for the blobs of a layer that is left out or refused, and so reads none. */
void caffe_skip_blobs(struct caffe_layer *layer, const char *name);

/* Checks that the layer has `count` blobs, or may go without. */
bool caffe_expect_blobs(struct caffe_layer *layer, int count);

/* A blob as a constant of that shape; ones if the layer goes without. */
const struct value *caffe_blob(struct caffe_layer *layer, int index, struct dims dims);

/* unused.c. `path` is that of the weights. */
bool caffe_check_all_used(struct builder *b, struct caffe_weights *weights, const char *path);
