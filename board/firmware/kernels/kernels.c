/* Which C66x kernel a layer gets. */
#include "board/firmware/kernels/kernels.h"

#include "board/firmware/kernels/drivers.h"

static bool choose_kernel(const struct kernel_request *request, struct kernel *kernel,
                          struct error *err)
{
    switch (request->layer->type) {
    case LAYER_CONVOLUTION:
        if (conv_is_inner_product(request->net, request->layer))
            return dsp_choose_inner_product(request, kernel, err);
        return dsp_choose_convolution(request, kernel, err);
    case LAYER_DECONVOLUTION:
        return dsp_choose_convolution(request, kernel, err);
    case LAYER_INNER_PRODUCT:
        return dsp_choose_inner_product(request, kernel, err);
    case LAYER_POOLING:
        return dsp_choose_pooling(request, kernel, err);
    case LAYER_BATCH_NORM:
    case LAYER_BIAS:
    case LAYER_ELTWISE:
    case LAYER_CONCAT:
    case LAYER_CHANNEL_PRODUCT:
        return dsp_choose_linear(request, kernel, err);
    case LAYER_TABLE:
        return dsp_choose_table(request, kernel, err);
    case LAYER_RESIZE:
        return dsp_choose_resize(request, kernel, err);
    case LAYER_NORMALIZE:
        return dsp_choose_normalize(request, kernel, err);
    case LAYER_RELU:
        kernel->run = dsp_run_relu;
        return true;
    case LAYER_ARGMAX:
        kernel->run = dsp_run_argmax;
        return true;
    case LAYER_STRIDED_SLICE:
        kernel->run = dsp_run_strided_slice;
        return true;
    default: /* copies, and the two layers that compute in double */
        return true;
    }
}

const struct isa isa_c66x = {"c66x", choose_kernel};
