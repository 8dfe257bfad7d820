/* The figures of a layer that limits.c holds against TI's limits. */
#pragma once

#include "engine/model/net.h"

/* One figure, or one for each axis. A 0 means that the limit does not concern the layer. */
struct measure {
    int32_t values[2];
};

typedef struct measure measure_fn(const struct net *net, const struct layer *layer);

measure_fn measure_stride, measure_dilation, measure_kernel, measure_padding;
measure_fn measure_channels, measure_input_channels, measure_elements, measure_input_elements;
measure_fn measure_depthwise_stride, measure_depthwise_dilation;
measure_fn measure_dense_flow_outputs, measure_channels_per_group, measure_fused_pooling_input;
measure_fn measure_column_height, measure_rows_of_planes, measure_rows, measure_heads;

/* These give 1 for yes. */
measure_fn measure_unusable_dense_request, measure_sparse_depthwise, measure_untested_depthwise;
measure_fn measure_plane_axis, measure_cropped_channels, measure_bias_per_element, measure_extended,
    measure_any_layer;
