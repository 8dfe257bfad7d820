#include "engine/kernels/reference/normalize.h"

#include "engine/kernels/reference/layers.h"

/* Rounded down, for a value below 2^62. */
static int32_t square_root(uint64_t value)
{
    uint32_t root = 0;
    for (uint32_t bit = UINT32_C(1) << 30; bit; bit >>= 1)
        if ((uint64_t)(root | bit) * (root | bit) <= value)
            root |= bit;
    return (int32_t)root;
}

float normalize_inverse_length(uint64_t squares)
{
    return squares ? 256 / (float)square_root(squares << 16) : 0;
}

static void run_normalize(struct layer_call *call)
{
    normalize_find_lengths(call);
    reference_run_in_parts(call, normalize_accumulate, (size_t)call_input(call, 0)->shape.c);
}

struct kernel reference_normalize(const struct net *net, const struct layer *layer)
{
    return (struct kernel){run_normalize,
                           normalize_scratch_bytes(layer_input(net, layer, 0)->shape)};
}
