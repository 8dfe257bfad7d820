/* The Pooling layer. */
#include "engine/kernels/reference/layers.h"

static void run_windows(struct layer_call *call)
{
    const struct tensor *input = call_input(call, 0), *output = call_output(call, 0);
    struct plane_pooling pooling = {call->layer->pooling, call->layer->window, input->shape,
                                    output->shape,        input->dtype,        output->dtype};
    if (pooling.window.kw == 0) {
        pooling.window = (struct window){input->shape.w, input->shape.h, 1, 1};
        pooling.out = (struct shape){input->shape.c, 1, 1};
    }
    for (size_t c = 0; c < (size_t)input->shape.c; c++)
        reference_pool_plane(&pooling, call->in[0] + c * shape_area(pooling.in),
                             call->out[0] + c * shape_area(pooling.out));
}

static void accumulate_average(const struct layer_call *call, size_t part, int32_t *accumulators)
{
    (void)part;
    const struct tensor *input = call_input(call, 0);
    size_t area = shape_area(input->shape);
    for (size_t c = 0; c < (size_t)input->shape.c; c++) {
        int32_t sum = 0;
        for (size_t i = 0; i < area; i++)
            sum += element_value(input->dtype, call->in[0][c * area + i]);
        accumulators[c] = sum * arith_average_multiplier(area);
    }
}

static void run_global_average(struct layer_call *call)
{
    reference_run_in_parts(call, accumulate_average, 1);
}

struct kernel reference_pooling(const struct net *net, const struct layer *layer)
{
    if (layer->window.kw == 0 && layer->pooling == POOLING_AVERAGE)
        return (struct kernel){run_global_average, reference_scratch_for_parts(net, layer, 1)};
    return (struct kernel){run_windows};
}
