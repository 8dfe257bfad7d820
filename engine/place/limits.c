#include "engine/place/limits.h"

#include <stdio.h>
#include <string.h>

#include "engine/place/flow.h"
#include "engine/place/measures.h"

/* How a measure is held against a limit's `bound`. */
enum test { AT_MOST, AT_LEAST, ONE_OF /* a mask of values */, MULTIPLE_OF, NEVER };

struct limit {
    const char *rule;
    uint32_t types;
    unsigned kinds;
    enum severity severity;
    measure_fn *measure;
    enum test test;
    int32_t bound;
    const char *reason; /* a %d is the offending value */
    const char *way_out;
};

#define TYPE(name) LAYER_TYPE_BIT(LAYER_##name)
#define EVE KIND_BIT(CORE_EVE)
#define DSP KIND_BIT(CORE_DSP)
#define VALUE(value) (1 << (value))
#define OR_CPU ", or run the layer on the cpu core, as --groups auto does"

/* Of rows in a run with one name, only the first that is broken is reported. */
/* clang-format off */
static const struct limit limits[] = {
    {"extended-layer", TYPE(TABLE) | TYPE(CHANNEL_PRODUCT) | TYPE(RESIZE) | TYPE(STRIDED_SLICE) |
     TYPE(NORMALIZE), EVE | DSP, SEVERITY_ERROR,
     measure_any_layer, NEVER, 0,
     "TI's library has no such layer",
     "run it on the cpu core or on a DSP with tidld's firmware, as --groups auto does"},
    {"convolution-stride", TYPE(CONVOLUTION), EVE | DSP, SEVERITY_ERROR,
     measure_stride, AT_MOST, 2,
     "stride %d, where TI's library convolves at stride 1 or 2",
     "use stride 2 followed by a pooling" OR_CPU},
    {"convolution-dilation", TYPE(CONVOLUTION), EVE | DSP, SEVERITY_ERROR,
     measure_dilation, ONE_OF, VALUE(1) | VALUE(2) | VALUE(4),
     "dilation %d, where TI's library has 1, 2 and 4",
     "retrain with one of those" OR_CPU},
    {"convolution-padding", TYPE(CONVOLUTION), EVE | DSP, SEVERITY_ERROR,
     measure_padding, AT_MOST, 4,
     "padding %d reaches past the border of 4 that TI's buffers have",
     "use a smaller kernel or dilation" OR_CPU},
    {"convolution-kernel", TYPE(CONVOLUTION), EVE | DSP, SEVERITY_WARNING,
     measure_kernel, AT_MOST, 7,
     "a kernel of %d taps a side, where TI tested up to 7",
     "compare the board's result with `tidlctl diff`, or stack smaller kernels"},
    {"convolution-channels", TYPE(CONVOLUTION), EVE | DSP, SEVERITY_WARNING,
     measure_channels, AT_MOST, 1024,
     "%d channels, where TI documents up to 1024 (though it ships a network with 1280)",
     "compare the board's result with `tidlctl diff`, or narrow the layer"},
    {"dense-flow", TYPE(CONVOLUTION) | TYPE(DECONVOLUTION), EVE | DSP, SEVERITY_WARNING,
     measure_unusable_dense_request, NEVER, 0,
     "the dense flow is asked for, but it takes only 1x1 and 3x3 convolutions at stride 1 and "
     "dilation 1, so the request is ignored or fails",
     "ask for the sparse flow (conv2dKernelType 0), or let `tidlctl import` choose"},
    {"dense-flow-outputs", TYPE(CONVOLUTION), EVE | DSP, SEVERITY_NOTE,
     measure_dense_flow_outputs, AT_LEAST, DENSE_FLOW_LEAST_OUTPUTS,
     "the dense flow with %d outputs; one user saw it fail below 48, though TI's own models do this",
     "if the board's result differs, ask for the sparse flow (conv2dKernelType 0)"},
    {"depthwise-dilation", TYPE(CONVOLUTION), EVE | DSP, SEVERITY_ERROR,
     measure_depthwise_dilation, AT_MOST, 1,
     "a depthwise convolution with dilation %d, which TI's library computes wrongly and silently",
     "retrain with dilation 1 or with fewer groups" OR_CPU},
    {"depthwise-stride", TYPE(CONVOLUTION), EVE | DSP, SEVERITY_WARNING,
     measure_depthwise_stride, AT_MOST, 1,
     "a depthwise convolution with stride %d, which failed in TIDL release 01.01.01.00",
     "use a later release with the sparse flow (conv2dKernelType 0), use stride 1 followed by a "
     "pooling, or put the layer on the cpu core with --groups"},
    {"depthwise-flow", TYPE(CONVOLUTION), EVE | DSP, SEVERITY_WARNING,
     measure_sparse_depthwise, NEVER, 0,
     "a depthwise convolution at stride 1 is known to work only in the dense flow",
     "set conv2dKernelType 1 for it, or let `tidlctl import` choose"},
    {"depthwise-flow", TYPE(CONVOLUTION), EVE | DSP, SEVERITY_WARNING,
     measure_untested_depthwise, NEVER, 0,
     "a depthwise convolution at stride 1 is known to work only in the dense flow, which does not "
     "take this kernel",
     "use a 3x3 kernel, or compare the board's result with `tidlctl diff`"},
    {"fused-pooling", TYPE(CONVOLUTION), EVE | DSP, SEVERITY_WARNING,
     measure_fused_pooling_input, MULTIPLE_OF, 2,
     "a fused pooling halves the odd size %d, which TI's library rounds down and Caffe up",
     "keep the pooling a layer of its own, as `tidlctl import` does"},
    {"deconvolution-groups", TYPE(DECONVOLUTION), EVE | DSP, SEVERITY_ERROR,
     measure_channels_per_group, AT_MOST, 1,
     "%d channels in a group, where TI's library deconvolves each channel by itself",
     "use as many groups as channels, followed by a 1x1 convolution" OR_CPU},
    {"deconvolution-stride", TYPE(DECONVOLUTION), EVE | DSP, SEVERITY_ERROR,
     measure_stride, ONE_OF, VALUE(2),
     "stride %d, where TI's library deconvolves at stride 2",
     "chain layers of stride 2" OR_CPU},
    {"pooling-stride", TYPE(POOLING), EVE | DSP, SEVERITY_ERROR,
     measure_stride, ONE_OF, VALUE(1) | VALUE(2) | VALUE(4),
     "stride %d, where TI's library pools at stride 1, 2 or 4, or globally",
     "retrain with one of those" OR_CPU},
    {"inner-product-size", TYPE(INNER_PRODUCT), EVE | DSP, SEVERITY_ERROR,
     measure_elements, AT_MOST, 4096,
     "%d inputs or outputs, where TI's library takes up to 4096",
     "pool before the layer or narrow it" OR_CPU},
    {"inner-product-shape", TYPE(INNER_PRODUCT), EVE | DSP, SEVERITY_ERROR,
     measure_rows_of_planes, AT_MOST, 1,
     "the input has %d rows, where TI's library needs a flat one (1x1xN)",
     "put a Flatten before the layer" OR_CPU},
    {"inner-product-shape", TYPE(INNER_PRODUCT), EVE | DSP, SEVERITY_WARNING,
     measure_column_height, AT_MOST, 1,
     "the input is %dx1x1, where TI documents a flat one (1x1xN)",
     "put a Flatten before the layer"},
    {"inner-product-multiple", TYPE(INNER_PRODUCT), DSP, SEVERITY_ERROR,
     measure_input_elements, MULTIPLE_OF, 8,
     "%d inputs, where a DSP needs a multiple of 8",
     "run the layer on an EVE or the cpu core, as --groups auto does"},
    {"softmax-shape", TYPE(SOFTMAX), EVE | DSP, SEVERITY_ERROR,
     measure_rows, AT_MOST, 1,
     "the input has %d rows, where TI's library needs a flat one (1x1xN)",
     "put a Flatten before the layer" OR_CPU},
    {"softmax-speed", TYPE(SOFTMAX), EVE, SEVERITY_NOTE,
     measure_input_elements, AT_MOST, 100,
     "SoftMax over %d classes is slow on an EVE, which has no floating-point unit",
     "run the layer on a DSP, as --groups auto does"},
    {"argmax-channels", TYPE(ARGMAX), EVE, SEVERITY_ERROR,
     measure_input_channels, AT_MOST, 15,
     "%d channels, where an EVE takes up to 15",
     "merge classes" OR_CPU},
    {"argmax-channels", TYPE(ARGMAX), DSP, SEVERITY_ERROR,
     measure_input_channels, AT_MOST, 8,
     "%d channels, where a DSP takes 6, or 8 at most",
     "run the layer on an EVE (up to 15) or the cpu core, as --groups auto does"},
    {"argmax-channels", TYPE(ARGMAX), DSP, SEVERITY_WARNING,
     measure_input_channels, AT_MOST, 6,
     "%d channels, where TI documents 6 for a DSP (though it ships a network with 8)",
     "run the layer on an EVE, or compare the board's result with `tidlctl diff`"},
    {"channel-axis", TYPE(CONCAT) | TYPE(SLICE), EVE | DSP, SEVERITY_ERROR,
     measure_plane_axis, NEVER, 0,
     "TI's library joins and slices only across channels, or flat tensors",
     "flatten the tensors first" OR_CPU},
    {"crop-channels", TYPE(CROP), EVE | DSP, SEVERITY_ERROR,
     measure_cropped_channels, NEVER, 0,
     "it drops channels, where TI's library crops only rows and columns",
     "use a Slice for the channels" OR_CPU},
    {"value-per-channel", TYPE(BIAS) | TYPE(SCALE), EVE | DSP, SEVERITY_ERROR,
     measure_bias_per_element, NEVER, 0,
     "it has a value for each element, where TI's library takes one for each channel",
     "fold it into the layer before" OR_CPU},
    {"unfolded-scale", TYPE(SCALE), EVE, SEVERITY_WARNING,
     measure_any_layer, NEVER, 0,
     "a Scale layer by itself gave one user wrong results on an EVE",
     "fold it into a convolution or a BatchNorm, as `tidlctl import` does"},
    {"detection-clip", TYPE(DETECTION_OUTPUT), EVE | DSP, SEVERITY_ERROR,
     measure_extended, NEVER, 0,
     "it clips priors or boxes to the picture, which TI's library does not",
     "run it on the cpu core or on a DSP with tidld's firmware, as --groups auto does"},
    {"detection-heads", TYPE(DETECTION_OUTPUT), EVE | DSP, SEVERITY_WARNING,
     measure_heads, ONE_OF, VALUE(4) | VALUE(5),
     "%d heads, where TI tested 4 and 5",
     "compare the board's result with `tidlctl diff`, or put the layer on the cpu core with --groups"},
};
/* clang-format on */

static bool passes(const struct limit *limit, int32_t value)
{
    switch (limit->test) {
    case AT_MOST:
        return value <= limit->bound;
    case AT_LEAST:
        return value >= limit->bound;
    case ONE_OF:
        return value < 31 && (limit->bound & VALUE(value));
    case MULTIPLE_OF:
        return value % limit->bound == 0;
    case NEVER:
        break;
    }
    return false;
}

/* The value by which the layer breaks the limit on this kind of core, or 0. */
static int32_t violation(const struct limit *limit, enum core_kind kind, const struct net *net,
                         const struct layer *layer)
{
    if (!(limit->types & LAYER_TYPE_BIT(layer->type)) || !(limit->kinds & KIND_BIT(kind)))
        return 0;
    struct measure measure = limit->measure(net, layer);
    for (size_t i = 0; i < COUNT_OF(measure.values); i++) {
        if (measure.values[i] > 0 && !passes(limit, measure.values[i]))
            return measure.values[i];
    }
    return 0;
}

static bool has_code_for(const struct core_class *cores, const struct layer *layer)
{
    return cores->layer_types & LAYER_TYPE_BIT(layer->type);
}

bool limits_allow(const struct place_target *target, enum core_kind kind, const struct net *net,
                  int layer)
{
    const struct core_class *cores = &target->classes[kind];
    if (cores->count == 0 || !has_code_for(cores, &net->layers[layer]))
        return false;
    for (size_t i = 0; cores->ti_library && i < COUNT_OF(limits); i++) {
        if (limits[i].severity == SEVERITY_ERROR &&
            violation(&limits[i], kind, net, &net->layers[layer]))
            return false;
    }
    return true;
}

bool limits_check(struct pool *pool, const struct place_target *target, enum core_kind kind,
                  const struct net *net, int layer, struct findings *findings, struct error *err)
{
    const struct core_class *cores = &target->classes[kind];
    char reason[256];
    if (!has_code_for(cores, &net->layers[layer])) {
        snprintf(reason, sizeof reason, "the firmware of the %s cores has no %s",
                 core_kind_name(kind), layer_type_name(net->layers[layer].type));
        struct finding finding = {layer, SEVERITY_ERROR, "layer-type", reason,
                                  "run the layer on another kind of core, as --groups auto does"};
        return findings_add(pool, findings, finding, err);
    }
    const char *reported = "";
    for (size_t i = 0; cores->ti_library && i < COUNT_OF(limits); i++) {
        const struct limit *limit = &limits[i];
        int32_t value = violation(limit, kind, net, &net->layers[layer]);
        if (!value || strcmp(limit->rule, reported) == 0)
            continue;
        reported = limit->rule;
        snprintf(reason, sizeof reason, limit->reason, (int)value);
        struct finding finding = {layer, limit->severity, limit->rule, reason, limit->way_out};
        if (!findings_add(pool, findings, finding, err))
            return false;
    }
    return true;
}
