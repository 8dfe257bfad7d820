/*
 * Networks with seeded random weights, layer by layer. Each call returns its output tensor. After
 * a failure the calls do nothing, and builder_finish reports it.
 */
#pragma once

#include "base/rng.h"
#include "engine/model/resize.h"

struct weight_style {
    int width;        /* bytes each */
    int32_t spread;   /* most weights are well within this of zero */
    int32_t zero;     /* the stored value that stands for 0 */
    int zero_percent; /* of the weights */
    int wild_percent; /* of the weights, which take any stored value */
};

struct net_builder {
    struct pool *pool;
    struct net *net;
    struct rng rng;
    struct error *err;
    bool failed;
    int32_t group;             /* of the layers added from now on */
    struct weight_style style; /* likewise */
};

struct conv_spec {
    int32_t channels, groups;
    struct window window;
    enum activation activation;
    enum pooling pooling;
    bool transposed;
    bool without_bias;
};

void builder_start(struct net_builder *builder, struct pool *pool, uint64_t seed,
                   struct error *err);

/* Makes every tensor that nobody reads an output, validates, and calibrates on noise. */
struct net *builder_finish(struct net_builder *builder);

struct shape builder_shape(const struct net_builder *builder, int tensor);

/* A square window that keeps the size at stride 1. */
struct window builder_window(int32_t kernel, int32_t stride, int32_t dilation);

int build_input(struct net_builder *builder, struct shape shape, enum dtype dtype);
int build_convolution(struct net_builder *builder, int input, struct conv_spec spec);
int build_inner_product(struct net_builder *builder, int input, int32_t outputs,
                        enum activation activation);
int build_batch_norm(struct net_builder *builder, int input, enum activation activation);
int build_bias(struct net_builder *builder, int input);
int build_pooling(struct net_builder *builder, int input, enum pooling kind, struct window window);
int build_relu(struct net_builder *builder, int input, enum activation activation);
int build_eltwise(struct net_builder *builder, const int *inputs, int count, enum eltwise_op op,
                  enum activation activation);
int build_concat(struct net_builder *builder, const int *inputs, int count, bool flat);
int build_crop(struct net_builder *builder, int input, struct shape shape, int32_t y, int32_t x);

/* A hard-swish, with a mapping and a function of its own for each channel if so asked. */
int build_table(struct net_builder *builder, int input, bool mapping_each, bool function_each,
                enum dtype dtype);
int build_channel_product(struct net_builder *builder, int input, int factors);
int build_resize(struct net_builder *builder, int input, int32_t h, int32_t w, bool bilinear,
                 enum resize_coordinates coordinates);
int build_strided_slice(struct net_builder *builder, int input, struct shape shape,
                        const struct axis_map axes[AXIS_COUNT]);
/* Gives offsets to the ChannelProduct or StridedSlice that made a tensor, and returns that. */
int build_offsets(struct net_builder *builder, int tensor);
int build_normalize(struct net_builder *builder, int input, bool scale_each, bool across_pixels);

/* These two have a second output, which follows the one returned. */
int build_slice(struct net_builder *builder, int input, int32_t first_channels);
int build_split(struct net_builder *builder, int input);

/* SoftMax, ArgMax, Flatten or DropOut. */
int build_plain(struct net_builder *builder, int input, enum layer_type type);

/* An SSD head on each map and the DetectionOutput. As in TI's SSD, all but the convolutions go to
 * group 2. */
int build_detector(struct net_builder *builder, const int *maps, int count, int32_t classes);
