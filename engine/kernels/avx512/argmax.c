#include "engine/kernels/avx512/bytes64.h"
#include "engine/kernels/avx512/drivers.h"

void avx512_run_argmax(struct layer_call *call)
{
    const struct tensor *input = call_input(call, 0);
    const int64_t area = (int64_t)shape_area(input->shape), channels = input->shape.c;
    const __m512i flips = _mm512_set1_epi8(input->dtype == DTYPE_S8 ? INT8_MIN : 0);
    const uint8_t *in = call->in[0];
    for (int64_t i = 0; i < area; i += VECTOR) {
        uint64_t lanes = first_lanes(area - i);
        __m512i greatest = _mm512_setzero_si512(), best = greatest;
        for (int64_t c = 0; c < channels; c++) {
            prefetch_at(in, c * area + i + 8 * VECTOR);
            __m512i values = load_lanes(lanes, in, c * area + i) ^ flips;
            best = _mm512_mask_set1_epi8(best, _mm512_cmpge_epu8_mask(values, greatest), (char)c);
            greatest = _mm512_max_epu8(greatest, values);
        }
        _mm512_mask_storeu_epi8(call->out[0] + i, lanes, best);
    }
}
