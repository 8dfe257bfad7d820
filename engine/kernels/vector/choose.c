#include "engine/kernels/conv_axis.h"
#include "engine/kernels/vector/drivers.h"

bool vector_choose_kernel(const struct kernel_request *request, struct kernel *kernel,
                          struct error *err)
{
    kernel->micro = request->micro;
    switch (request->layer->type) {
    case LAYER_CONVOLUTION:
        if (!conv_is_inner_product(request->net, request->layer))
            return vector_convolution(request, kernel, err);
        vector_inner_product(request, kernel);
        break;
    case LAYER_DECONVOLUTION:
        return vector_convolution(request, kernel, err);
    case LAYER_INNER_PRODUCT:
        vector_inner_product(request, kernel);
        break;
    case LAYER_BATCH_NORM:
    case LAYER_BIAS:
    case LAYER_ELTWISE:
    case LAYER_CONCAT:
    case LAYER_CHANNEL_PRODUCT:
        vector_elementwise(request, kernel);
        break;
    case LAYER_POOLING:
        vector_pooling(request, kernel);
        break;
    case LAYER_RELU:
        kernel->run = vector_run_relu;
        break;
    case LAYER_ARGMAX:
        kernel->run = vector_run_argmax;
        break;
    case LAYER_TABLE:
        return vector_table(request, kernel, err);
    case LAYER_RESIZE:
        return vector_resize(request, kernel, err);
    case LAYER_STRIDED_SLICE:
        vector_strided_slice(request, kernel);
        break;
    case LAYER_NORMALIZE:
        kernel->run = vector_run_normalize;
        break;
    default: /* they only copy, or work in doubles */
        break;
    }
    return true;
}
