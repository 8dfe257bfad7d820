#include "engine/kernels/reference/normalize.h"

#include "engine/kernels/vector/drivers.h"

void vector_run_normalize(struct layer_call *call)
{
    struct shape shape = call_input(call, 0)->shape;
    size_t area = shape_area(shape);
    int32_t *accumulators = call->scratch;
    normalize_find_lengths(call);
    struct range seen = EMPTY_RANGE;
    for (size_t c = 0; call->measure && c < (size_t)shape.c; c++) {
        normalize_accumulate(call, c, accumulators);
        seen = range_joined(seen, vector_range_of_accumulators(accumulators, area));
    }
    if (call->measure)
        call_set_range(call, seen);
    struct narrower narrower = narrower_for(call);
    for (size_t c = 0; c < (size_t)shape.c; c++) {
        normalize_accumulate(call, c, accumulators);
        narrow_in_order(&narrower, accumulators, area, call->out[0] + c * area);
    }
}
