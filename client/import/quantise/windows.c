#include "client/import/quantise/windows.h"

#include "base/rng.h"

size_t windows_position(size_t area, size_t each, size_t index)
{
    return each == area ? index % area : (size_t)(rng_next(&(struct rng){index}) % area);
}

bool windows_choose(struct pool *pool, const struct graph *graph, const struct node *node,
                    const struct batch *batch, int tensor, size_t most, struct windows *windows,
                    struct error *err)
{
    struct shape in = node_input_shape(graph, node, 0), out = node_output_shape(graph, node, 0);
    struct node_window w = node->type == NODE_CONVOLUTION
                               ? node->window
                               : (struct node_window){in.h, in.w, 1, 1, 1, 1};
    size_t each = windows_of_frame(shape_area(out), batch->frames, most);
    *windows = (struct windows){in, w, batch->net->tensors[tensor].dtype, each * batch->frames};
    if (!(windows->corners = POOL_NEW(pool, struct window_corner, windows->count, err)))
        return false;
    for (size_t i = 0; i < windows->count; i++) {
        int32_t at = (int32_t)windows_position(shape_area(out), each, i);
        windows->corners[i] =
            (struct window_corner){batch_elements(batch, tensor, i / each),
                                   at / out.w * w.sh - w.top, at % out.w * w.sw - w.left};
    }
    return true;
}

void windows_gather(const struct windows *windows, size_t tap, int16_t *seen)
{
    const struct node_window *w = &windows->window;
    struct shape in = windows->in;
    size_t taps = (size_t)w->kh * (size_t)w->kw, plane = tap / taps * shape_area(in);
    int32_t down = (int32_t)(tap % taps) / w->kw * w->dh,
            across = (int32_t)(tap % taps) % w->kw * w->dw;
    for (size_t i = 0; i < windows->count; i++) {
        const struct window_corner *corner = &windows->corners[i];
        int32_t y = corner->y + down, x = corner->x + across;
        seen[i] = 0;
        if (y >= 0 && y < in.h && x >= 0 && x < in.w)
            seen[i] = (int16_t)element_value(
                windows->dtype, corner->frame[plane + (size_t)y * (size_t)in.w + (size_t)x]);
    }
}

int32_t windows_sum(const int16_t *seen, size_t count)
{
    int32_t sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += seen[i];
    return sum;
}

int32_t windows_dot(const int16_t *a, const int16_t *b, size_t count)
{
    int32_t sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += a[i] * b[i];
    return sum;
}

void windows_factorise(double *matrix, size_t size)
{
    for (size_t i = 0; i < size; i++)
        for (size_t j = 0; j <= i; j++) {
            double *own = matrix + i * size, *other = matrix + j * size, rest = own[j];
            for (size_t k = 0; k < j; k++)
                rest -= own[k] * other[k];
            own[j] = j == i ? sqrt(rest) : rest / other[j];
        }
}
