#include "engine/kernels/avx512/drivers.h"
#include "engine/kernels/conv_axis.h"
#include "engine/kernels/vector/drivers.h"

bool avx512_choose_kernel(const struct kernel_request *request, struct kernel *kernel,
                          struct error *err)
{
    const struct layer *layer = request->layer;
    struct kernel_request shared = *request;
    bool ok = true;
    if (layer->type == LAYER_ARGMAX) {
        kernel->run = avx512_run_argmax;
        return true;
    }
    if (layer->type == LAYER_TABLE)
        return avx512_table(request, kernel, err);
    if (layer->type == LAYER_DECONVOLUTION ||
        (layer->type == LAYER_CONVOLUTION && !conv_is_inner_product(request->net, layer))) {
        ok = avx512_convolution(request, kernel, err);
        shared.micro = &micro_avx2; /* for its tile kernels */
    } else if (layer->type == LAYER_POOLING) {
        ok = avx512_max_pooling(request, kernel, err);
    }
    return ok && (kernel->packed || vector_choose_kernel(&shared, kernel, err));
}
