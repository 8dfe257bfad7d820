#include "engine/kernels/reference/table.h"

#include "engine/kernels/reference/layers.h"

struct table_line table_line(const struct layer *layer, int32_t input_q, size_t channel)
{
    struct table_mapping mapping = table_stored_mapping(layer, channel);
    float steps = (float)layer->factors.q / 256;
    return (struct table_line){
        .knots = &layer->knots,
        .first_knot = table_first_knot(layer, channel),
        .last_segment = (float)(layer->knot_count - 2),
        .step = mapping.in_scale * (256 / (float)input_q),
        .start = mapping.in_offset,
        .scale = mapping.out_scale * steps,
        .offset = mapping.out_offset * steps,
    };
}

/* The output for each input byte. */
static void table_fill(const struct table_line *line, enum dtype input_type,
                       const struct requant *requant, uint8_t bytes[256])
{
    for (int byte = 0; byte < 256; byte++)
        bytes[byte] =
            requantise(requant, table_accumulator(line, element_value(input_type, (uint8_t)byte)));
}

/* Every value between a channel's extremes counts, which spares kernels a histogram. */
static void measure(struct layer_call *call, size_t channels, size_t length)
{
    enum dtype dtype = call_input(call, 0)->dtype;
    struct range seen = EMPTY_RANGE;
    for (size_t c = 0; c < channels; c++) {
        struct range elements = EMPTY_RANGE;
        for (size_t i = c * length; i < (c + 1) * length; i++)
            elements = range_with(elements, element_value(dtype, call->in[0][i]));
        struct table_line line = table_line(call->layer, call->input_qs[0], c);
        for (int element = elements.low; element <= elements.high; element++)
            seen = range_with(seen, table_accumulator(&line, element));
    }
    call_set_range(call, seen);
}

void reference_run_table(struct layer_call *call)
{
    const struct tensor *input = call_input(call, 0);
    size_t channels = table_channels(call->layer), length = shape_count(input->shape) / channels;
    if (call->measure)
        measure(call, channels, length);
    for (size_t c = 0; c < channels; c++) {
        struct table_line line = table_line(call->layer, call->input_qs[0], c);
        const uint8_t *in = call->in[0] + c * length;
        uint8_t *out = call->out[0] + c * length, bytes[256];
        bool whole = length >= sizeof bytes;
        if (whole)
            table_fill(&line, input->dtype, &call->requant, bytes);
        for (size_t i = 0; i < length; i++)
            out[i] = whole
                         ? bytes[in[i]]
                         : requantise(&call->requant,
                                      table_accumulator(&line, element_value(input->dtype, in[i])));
    }
}
