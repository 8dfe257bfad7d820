/*
 * bench-xnnpack NET: the instructions that XNNPACK's int8 operators take for each layer, as lines
 * of an index and a count. They do not depend on the data, so all of it is zeros. Layers that it
 * has no operator for, and its change of layout, count as nothing.
 */
#include <stdio.h>
#include <xnnpack.h>

#include "base/file.h"
#include "engine/model/net_file.h"
#include "tests/bench/a15/counter.h"

/* Zero points and scales, and the output's range. */
#define QUANTISED 0, 1.0F
#define WHOLE_RANGE INT8_MIN, INT8_MAX

struct operands {
    struct shape in, out;
    const struct window *window;
    int8_t *input, *output;
    const int8_t *weights;
};

static struct counter *counter;

static void require(enum xnn_status status)
{
    if (status != xnn_status_success) {
        fprintf(stderr, "XNNPACK failed with status %d\n", status);
        exit(1);
    }
}

static uint64_t count(xnn_operator_t op)
{
    uint64_t before = counter->instructions;
    require(xnn_run_operator(op, NULL));
    uint64_t instructions = counter->instructions - before;
    xnn_delete_operator(op);
    return instructions;
}

/* What the last window needs past the input's end. */
static uint32_t pad_after(int32_t in, int32_t out, int32_t reach, int32_t stride, int32_t pad)
{
    return (uint32_t)MAX((out - 1) * stride + reach - pad - in, 0);
}

#define PAD_AFTER(o, side)                                                                    \
    pad_after((o).in.side, (o).out.side, ((o).window->k##side - 1) * (o).window->d##side + 1, \
              (o).window->s##side, (o).window->p##side)
#define WINDOW_ARGUMENTS(o)                                                           \
    (o).window->ph, PAD_AFTER(o, w), PAD_AFTER(o, h), (o).window->pw, (o).window->kh, \
        (o).window->kw, (o).window->sh, (o).window->sw, (o).window->dh, (o).window->dw

static uint64_t max_pooling(struct operands o)
{
    xnn_operator_t op;
    require(xnn_create_max_pooling2d_nhwc_s8(WINDOW_ARGUMENTS(o), o.in.c, o.in.c, o.in.c,
                                             WHOLE_RANGE, 0, &op));
    require(xnn_setup_max_pooling2d_nhwc_s8(op, 1, o.in.h, o.in.w, o.input, o.output, NULL));
    return count(op);
}

static uint64_t convolution(struct operands o, int32_t groups)
{
    xnn_operator_t op;
    require(xnn_create_convolution2d_nhwc_qs8(WINDOW_ARGUMENTS(o), groups, o.in.c / groups,
                                              o.out.c / groups, o.in.c, o.out.c, QUANTISED, 0.001F,
                                              o.weights, NULL, QUANTISED, WHOLE_RANGE, 0, &op));
    require(xnn_setup_convolution2d_nhwc_qs8(op, 1, o.in.h, o.in.w, o.input, o.output, NULL));
    return count(op);
}

static uint64_t deconvolution(struct operands o, int32_t groups)
{
    const struct window *w = o.window;
    xnn_operator_t op;
    require(xnn_create_deconvolution2d_nhwc_qs8(
        w->ph, w->pw, w->ph, w->pw, w->kh, w->kw, w->sh, w->sw, 1, 1, groups, o.in.c / groups,
        o.out.c / groups, o.in.c, o.out.c, QUANTISED, 0.001F, o.weights, NULL, QUANTISED,
        WHOLE_RANGE, 0, &op));
    require(
        xnn_setup_deconvolution2d_nhwc_qs8(op, 1, o.in.h, o.in.w, 0, 0, o.input, o.output, NULL));
    return count(op);
}

static uint64_t inner_product(struct operands o)
{
    size_t inputs = shape_count(o.in), outputs = shape_count(o.out);
    xnn_operator_t op;
    require(xnn_create_fully_connected_nc_qs8(inputs, outputs, inputs, outputs, QUANTISED, 0.001F,
                                              o.weights, NULL, QUANTISED, WHOLE_RANGE, 0, &op));
    require(xnn_setup_fully_connected_nc_qs8(op, 1, o.input, o.output, NULL));
    return count(op);
}

static uint64_t global_average(struct operands o)
{
    xnn_operator_t op;
    require(xnn_create_global_average_pooling_nwc_qs8(o.in.c, o.in.c, o.in.c, QUANTISED, QUANTISED,
                                                      WHOLE_RANGE, 0, &op));
    require(
        xnn_setup_global_average_pooling_nwc_qs8(op, 1, shape_area(o.in), o.input, o.output, NULL));
    return count(op);
}

static uint64_t sum(struct operands o)
{
    size_t length = shape_count(o.in);
    xnn_operator_t op;
    require(xnn_create_add_nd_qs8(QUANTISED, QUANTISED, QUANTISED, WHOLE_RANGE, 0, &op));
    require(xnn_setup_add_nd_qs8(op, 1, &length, 1, &length, o.input, o.input, o.output, NULL));
    return count(op);
}

/* Its sigmoid is a look-up in one table, as any pointwise function would be. */
static uint64_t table(struct operands o)
{
    xnn_operator_t op;
    require(xnn_create_sigmoid_nc_qs8(o.in.c, o.in.c, o.in.c, QUANTISED, INT8_MIN, 1.0F / 256,
                                      WHOLE_RANGE, 0, &op));
    require(xnn_setup_sigmoid_nc_qs8(op, shape_area(o.in), o.input, o.output, NULL));
    return count(op);
}

static uint64_t convolve_and_pool(const struct net *net, const struct layer *layer,
                                  struct operands o)
{
    const struct window halving = {2, 2, 2, 2, 1, 1};
    struct operands pooled = {convolution_shape(net, layer), o.out, &halving, o.output, o.input};
    o.out = pooled.in;
    return convolution(o, layer->channel_groups) + (layer->pooling ? max_pooling(pooled) : 0);
}

static uint64_t count_layer(const struct net *net, const struct layer *layer, struct operands o)
{
    switch (layer->type) {
    case LAYER_CONVOLUTION:
        return convolve_and_pool(net, layer, o);
    case LAYER_DECONVOLUTION:
        return deconvolution(o, layer->channel_groups);
    case LAYER_INNER_PRODUCT:
        return inner_product(o);
    case LAYER_POOLING:
        return layer->window.kw ? max_pooling(o) : global_average(o);
    case LAYER_ELTWISE:
        return sum(o);
    case LAYER_TABLE:
        return table(o);
    default:
        return 0;
    }
}

static bool count_layers(struct pool *pool, const struct net *net, struct error *err)
{
    for (int i = 0; i < net->layer_count; i++) {
        const struct layer *layer = &net->layers[i];
        if (layer->type == LAYER_DATA)
            continue;
        struct operands o = {layer_input(net, layer, 0)->shape, layer_output(net, layer, 0)->shape,
                             &layer->window};
        size_t room = MAX(shape_count(o.in), 4 * shape_count(o.out)) + 4096;
        o.input = pool_alloc(pool, room, 1, err);
        o.output = pool_alloc(pool, room, 1, err);
        o.weights = pool_alloc(pool, layer->weights.count, 1, err);
        if (!o.input || !o.output || !o.weights)
            return false;
        printf("%d %llu\n", i, (unsigned long long)count_layer(net, layer, o));
        pool_free(pool);
    }
    return true;
}

int main(int argc, char **argv)
{
    struct pool pool = {0}, operands = {0};
    struct error err = {.message = "usage: bench-xnnpack NET, under plugin.c"};
    struct bytes file;
    counter = counter_open();
    require(xnn_initialize(NULL));
    const struct net *net = counter && argc == 2 && file_read(&pool, argv[1], &file, &err)
                                ? net_read_graph(&pool, file, &err)
                                : NULL;
    bool ok = net && count_layers(&operands, net, &err);
    if (!ok)
        fprintf(stderr, "%s\n", err.message);
    return ok ? 0 : 1;
}
