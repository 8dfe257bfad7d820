#include "client/compare/pairing.h"

#include <math.h>

#define LEAST_LIKENESS 0.5 /* the cosine below which two unnamed tensors are not paired */

struct likeness {
    double cosine, steps_per_unit;
};

static struct likeness likeness_of(const struct traced *traced, enum dtype dtype,
                                   const float *values)
{
    uint8_t flip = traced->untyped && traced->plus_128 && dtype == DTYPE_S8 ? 0x80 : 0;
    double both = 0, own = 0, other = 0;
    for (size_t i = 0; i < shape_count(traced->tensor.shape); i++) {
        double element = dtype == DTYPE_F32 ? traced_element(traced, i)
                                            : (double)element_value(dtype, traced->data[i] ^ flip);
        both += element * values[i];
        own += element * element;
        other += (double)values[i] * values[i];
    }
    /* Real values must agree in size as well as in direction. */
    double norm = dtype == DTYPE_F32 ? (own + other) / 2 : sqrt(own * other);
    return own * other > 0 ? (struct likeness){both / norm, both / other} : (struct likeness){0};
}

/* Pairs a tensor with the most alike of its size. That also tells a dump's type and Q. */
static int pair_by_values(const struct graph *graph, const struct float_runner *runner,
                          const bool *taken, struct traced *traced)
{
    const double tie = 1e-9; /* the earliest of equally alike tensors wins */
    struct likeness best = {LEAST_LIKENESS};
    enum dtype best_type = traced->tensor.dtype;
    int found = -1;
    for (int n = 0; n < graph->node_count; n++) {
        for (int o = 0; o < graph->nodes[n].output_count; o++) {
            int t = graph->nodes[n].outputs[o];
            if (taken[t] ||
                shape_count(graph->tensors[t].shape) != shape_count(traced->tensor.shape))
                continue;
            for (enum dtype dtype = DTYPE_U8; dtype <= DTYPE_F32; dtype++) {
                if (traced->untyped ? dtype == DTYPE_F32 : dtype != traced->tensor.dtype)
                    continue;
                struct likeness likeness =
                    likeness_of(traced, dtype, float_runner_tensor(runner, t));
                if (likeness.cosine > best.cosine + tie) {
                    best = likeness;
                    best_type = dtype;
                    found = t;
                }
            }
        }
    }
    traced_set_type(traced, best_type);
    if (found >= 0 && !traced->tensor.q && best_type != DTYPE_F32)
        traced->tensor.q = (int32_t)fmin(fmax(round(256 * best.steps_per_unit), 1), NET_MAX_Q);
    return found;
}

int *pairing_find(struct pool *pool, const struct graph *graph, const struct float_runner *runner,
                  struct trace *tested, struct error *err)
{
    int *pairs = POOL_NEW(pool, int, tested->count, err), named = 0;
    bool *taken = POOL_NEW(pool, bool, graph->tensor_count, err);
    if (!pairs || !taken)
        return NULL;
    for (int i = 0; i < tested->count; i++) {
        const struct traced *traced = &tested->items[i];
        int t = traced->described.source ? graph_find_tensor(graph, traced->described.source) : -1;
        bool fits =
            t >= 0 && shape_count(graph->tensors[t].shape) == shape_count(traced->tensor.shape);
        pairs[i] = fits ? t : -1;
        named += fits;
    }
    for (int i = 0; named <= graph->input_count && i < tested->count; i++) {
        if (pairs[i] < 0 && !tested->items[i].partial)
            pairs[i] = pair_by_values(graph, runner, taken, &tested->items[i]);
        if (pairs[i] >= 0)
            taken[pairs[i]] = true;
    }
    return pairs;
}
