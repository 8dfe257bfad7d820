/* Layers that only move bytes. */
#include <string.h>

#include "engine/kernels/reference/layers.h"

/* Slice deals its input out; Split, Flatten and DropOut give all of it to each output. */
void reference_run_copy(struct layer_call *call)
{
    const uint8_t *in = call->in[0];
    for (int i = 0; i < call->layer->output_count; i++) {
        size_t size = tensor_bytes(call_output(call, i));
        memcpy(call->out[i], in, size);
        if (call->layer->type == LAYER_SLICE)
            in += size;
    }
}

void reference_run_crop(struct layer_call *call)
{
    struct shape in = call_input(call, 0)->shape, out = call_output(call, 0)->shape;
    const uint8_t *corner = call->in[0] + call->layer->crop_y * in.w + call->layer->crop_x;
    for (int32_t c = 0; c < out.c; c++)
        for (int32_t y = 0; y < out.h; y++)
            memcpy(call->out[0] + (c * out.h + y) * out.w, corner + (c * in.h + y) * in.w,
                   (size_t)out.w);
}
