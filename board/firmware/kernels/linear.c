/* BatchNorm, Bias, EltWise, Concat and ChannelProduct: sums of inputs, each times a factor. */
#include <string.h>

#include "board/firmware/kernels/drivers.h"
#include "engine/kernels/spans.h"

/* The pair kernel reads a byte past its last pixel. */
enum { TERM_BYTES = DSP_PIECE + 8 };

static void apply_slope(const struct span *span, int32_t *acc, int count)
{
    int64_t most = UINT8_MAX * (int64_t)MAX(span->factors[0], -span->factors[0]) +
                   MAX(span->bias, -span->bias);
    if (most * MAX(span->slope, -span->slope) <= INT32_MAX)
        dsp_slope(acc, count, span->slope);
    else
        for (int i = 0; i < count; i++)
            acc[i] = prelu(acc[i], span->slope);
}

static int32_t *accumulate(const struct span *span, const uint8_t *const *in, size_t at, int count)
{
    struct dsp_l1 *l1 = dsp_l1();
    struct tap_pair pairs[LAYER_MAX_TENSORS];
    int32_t start = span->bias, *acc = l1->acc;
    bool fits = true;
    for (int k = 0; k < span->terms; k++) {
        uint8_t flip = dsp_signed_flip(span->dtypes[k]);
        dsp_move_run(l1->pixels.bytes + k * TERM_BYTES, in[k] + at, count, flip);
        pairs[k] = (struct tap_pair){(uint16_t)span->factors[k], k * TERM_BYTES};
        start += flip * span->factors[k];
        fits &= span->factors[k] >= INT16_MIN && span->factors[k] <= INT16_MAX;
    }
    if (fits)
        dsp_sum_pairs(acc, pairs, span->terms, l1->pixels.bytes, (count + 7) >> 3, start);
    for (int i = 0; !fits && i < count; i++) {
        acc[i] = start;
        for (int k = 0; k < span->terms; k++)
            acc[i] += span->factors[k] * (int8_t)l1->pixels.bytes[k * TERM_BYTES + i];
    }
    if (span->has_slope)
        apply_slope(span, acc, count);
    return acc;
}

static void measure_span(const struct span *span, void *context)
{
    struct range *seen = context;
    if (span_is_monotonic(span)) {
        struct range elements = dsp_element_range(span->in[0], span->length, span->dtypes[0]);
        *seen = range_joined(*seen, span_range(span, elements));
        return;
    }
    for (size_t at = 0; at < span->length; at += DSP_PIECE) {
        int count = (int)MIN(span->length - at, DSP_PIECE);
        *seen = range_joined(*seen, dsp_range_of(accumulate(span, span->in, at, count), count));
    }
}

struct writer {
    struct dsp_narrower narrower;
    size_t worth_a_table;
};

/* A long single term goes through its outputs for all 256 bytes. A Concat often changes none. */
static void look_term_up(const struct span *span, struct writer *writer)
{
    uint8_t *table = dsp_l1()->spare.bytes, *bytes = table + 256;
    for (int i = 0; i < 256; i++)
        bytes[i] = (uint8_t)i;
    const uint8_t *in = bytes;
    dsp_narrow_run(&writer->narrower, table, accumulate(span, &in, 0, 256), 256);
    if (memcmp(table, bytes, 256) == 0)
        dsp_move_run(span->out, span->in[0], (int)span->length, 0);
    else
        dsp_look_up_run(span->out, span->in[0], table, span->length);
}

static void write_span(const struct span *span, void *context)
{
    struct writer *writer = context;
    if (span->terms == 1 && span->length >= writer->worth_a_table) {
        look_term_up(span, writer);
        return;
    }
    for (size_t at = 0; at < span->length; at += DSP_PIECE) {
        int count = (int)MIN(span->length - at, DSP_PIECE);
        dsp_narrow_run(&writer->narrower, span->out + at, accumulate(span, span->in, at, count),
                       count);
    }
}

static void run_linear(struct layer_call *call)
{
    if (call->measure) {
        struct range seen = EMPTY_RANGE;
        spans_visit(call, measure_span, &seen);
        call_set_range(call, seen);
    }
    struct writer writer = {dsp_narrower_for(&call->requant, 0), dsp_worth_a_table(call->layer)};
    spans_visit(call, write_span, &writer);
}

static void run_product_or_maximum(struct layer_call *call)
{
    dsp_run_in_parts(call, reference_accumulate_eltwise, (size_t)call_output(call, 0)->shape.c);
}

bool dsp_choose_linear(const struct kernel_request *request, struct kernel *kernel,
                       struct error *err)
{
    (void)err;
    if (request->layer->type == LAYER_ELTWISE && request->layer->op != ELTWISE_SUM)
        kernel->run = run_product_or_maximum;
    else if (dsp_spans_are_long(request->net, request->layer))
        *kernel = (struct kernel){run_linear};
    return true;
}
