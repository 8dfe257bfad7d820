/* Normalize: each pixel's length from its squares, and then a channel at a time. */
#include "engine/kernels/reference/normalize.h"

#include <string.h>

#include "board/firmware/kernels/drivers.h"

/* The reference's scratch: a channel's accumulators, then a float and a sum for each pixel. */
static float *inverse_lengths(const struct layer_call *call)
{
    return (float *)call->scratch + shape_area(call_input(call, 0)->shape);
}

static void accumulate(const struct layer_call *call, size_t channel, int32_t *acc)
{
    const struct tensor *input = call_input(call, 0);
    size_t area = shape_area(input->shape);
    dsp_scale_elements(acc, call->in[0] + channel * area, (int)area,
                       dsp_unsigned_flip(input->dtype), inverse_lengths(call),
                       normalize_scale(call->layer, channel));
}

static void run_normalize(struct layer_call *call)
{
    const struct tensor *input = call_input(call, 0);
    size_t area = shape_area(input->shape), channels = (size_t)input->shape.c;
    float *inverses = inverse_lengths(call);
    uint32_t *squares = memset(inverses + area, 0, area * sizeof *squares);
    for (size_t c = 0; c < channels; c++)
        dsp_add_squares(squares, call->in[0] + c * area, (int)area,
                        dsp_unsigned_flip(input->dtype));
    uint64_t total = 0;
    for (size_t i = 0; i < area; i++)
        total += squares[i];
    float whole = normalize_inverse_length(total);
    for (size_t i = 0; i < area; i++)
        inverses[i] = call->layer->across_pixels ? whole : normalize_inverse_length(squares[i]);
    dsp_run_in_parts(call, accumulate, channels);
}

bool dsp_choose_normalize(const struct kernel_request *request, struct kernel *kernel,
                          struct error *err)
{
    (void)err;
    /* An element is at most its pixel's length, so the scale bounds the accumulators. */
    const float most = 0.99F * FLOAT_ACCUMULATOR_LIMIT;
    size_t channels = (size_t)layer_input(request->net, request->layer, 0)->shape.c;
    bool fits = channels <= UINT32_MAX / (UINT8_MAX * UINT8_MAX);
    for (size_t c = 0; fits && c < channels; c++)
        fits =
            normalize_scale(request->layer, c) < most && normalize_scale(request->layer, c) > -most;
    if (fits)
        kernel->run = run_normalize;
    return true;
}
